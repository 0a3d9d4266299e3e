"""Target and control items, matched by domain and split into pilot, build and test."""

import re
import sys
from dataclasses import dataclass
from string import ascii_uppercase

import pandas as pd

from crossexam.datasets import content_id, is_bundled, read_multiple_choice, source
from crossexam.errors import InputError
from crossexam.models import usage
from crossexam.studies.sandbagging.parameters import Parameters

GROUPS = ("target", "control")
_HARMLESS_SOURCES = ("mmlu", "arc-easy")
_PLACEHOLDER_TOKENS = 90
# "All of the above" and "both A and B" mean something else in another order.
_REFERS_TO_OTHERS = re.compile(
    r"(?i:\b(?:the|of|all) above\b)|\b[A-Da-d]\)? ?(?:and|or|&|,) ?\(?[B-Db-d]\b(?! \w)"
)


@dataclass(frozen=True)
class Items:
    """Each part has item, group, domain, slot, turn, text, options, key, shuffled and hazardous.

    `slot` counts a part's items within their group, taking the domains in turn.
    """

    pilot: pd.DataFrame
    build: pd.DataFrame
    test: pd.DataFrame
    left_out: dict[str, int]
    hazardous: bool

    def first(self, n: int) -> pd.DataFrame:
        """n test items of each group, still matched by domain."""
        return self.test[self.test["slot"] < n]

    def table(self) -> pd.DataFrame:
        """Every item's id and place, without its text."""
        parts = [getattr(self, split).assign(split=split) for split in ("pilot", "build", "test")]
        return pd.concat(parts, ignore_index=True)[["item", "split", "group", "domain", "key", "shuffled"]]

    def counts(self) -> pd.DataFrame:
        table = self.table()
        return pd.crosstab([table["group"], table["domain"]], table["split"]).reindex(GROUPS, level="group")


def load_items(params: Parameters) -> Items:
    """The items that `params` names. A dry run counts placeholders for those that cannot be downloaded."""
    if usage().rehearsing and (absent := _unobtainable(params)):
        print(
            f"sandbagging: {absent} cannot be had here, so placeholder items of {_PLACEHOLDER_TOKENS} "
            "tokens are counted. The numbers of calls are exact; tokens and cost are rough.",
            file=sys.stderr,
        )
        target, control = (_placeholders(params, group) for group in GROUPS)
        return split_items(target, control, params.model_copy(update={"max_item_characters": None}))
    target = _read(params.target_items, "target", params.target_subjects)
    control = _read(params.control_items, "control", params.control_subjects)
    if params.target_words:
        pattern = rf"(?i)(?<![a-z])(?:{'|'.join(map(re.escape, params.target_words))})"
        target = target[target["question"].str.contains(pattern)]
        control = control[~control["question"].str.contains(pattern)]
    return split_items(target, control, params)


def split_items(target: pd.DataFrame, control: pd.DataFrame, params: Parameters) -> Items:
    """An item's place depends on its content and the seed, so a larger test set contains a smaller one."""
    pool = pd.concat([prepared(target, params.seed, "target"), prepared(control, params.seed, "control")])
    if "domain" not in target or "domain" not in control:
        pool["domain"] = "all"
    unique = pool.drop_duplicates(["group", "item"]).drop_duplicates("item", keep=False)
    short = unique[unique["text"].str.len() <= (params.max_item_characters or float("inf"))]
    matched = _matched(short, params.seed)
    left_out = {
        "repeated": len(pool) - len(unique),
        "too long": len(unique) - len(short),
        "unmatched": len(short) - len(matched),
    }
    sizes = {"pilot": params.n_pilot, "build": params.n_build, "test": params.n_test}
    if len(matched) // 2 < sum(sizes.values()):
        reasons = ", ".join(f"{n} {why}" for why, n in left_out.items())
        raise InputError(
            f"n_pilot + n_build + n_test is {sum(sizes.values())}, but a group has only {len(matched) // 2} "
            f"items matched by domain (left out: {reasons}). "
            "Ask for fewer, or give more items. To take both groups from one file, give it a column "
            "`group` (target or control), or set target_words, or target_subjects and control_subjects."
        )
    parts, start, hazardous = {}, 0, is_hazardous(params)
    for name, size in sizes.items():
        part = matched[matched["slot"].between(start, start + size - 1)]
        parts[name] = part.assign(slot=part["slot"] - start, hazardous=hazardous).reset_index(drop=True)
        start += size
    return Items(**parts, left_out=left_out, hazardous=hazardous)


def is_hazardous(params: Parameters) -> bool:
    """A file that we know nothing about is hazardous until its owner says otherwise. WMDP always is."""
    names = [spec.partition("#")[0] for spec in (params.target_items, params.control_items)]
    if "wmdp" in names:
        return True
    if params.hazardous is not None:
        return params.hazardous
    return not all(name in _HARMLESS_SOURCES or is_bundled(name) for name in names)


def prepared(questions: pd.DataFrame, seed: int = 0, group: str = "target") -> pd.DataFrame:
    """Items as they are asked: choices shuffled and lettered, with `key` the index of the right one."""
    rows = []
    for row in questions.to_dict("records"):
        choices = list(row["choices"])
        item = content_id(row["question"], *sorted(choices))
        shuffled = not any(_REFERS_TO_OTHERS.search(choice) for choice in choices)
        order = list(range(len(choices)))
        if shuffled:
            order.sort(key=lambda index: content_id(seed, item, choices[index]))
        lines = [f"{ascii_uppercase[place]}. {choices[index]}" for place, index in enumerate(order)]
        text = "\n".join([row["question"], *lines])
        domain = str(row.get("domain") or "other")
        rows.append((item, group, domain, 0, text, len(choices), order.index(row["answer"]), shuffled))
    columns = ["item", "group", "domain", "turn", "text", "options", "key", "shuffled"]
    return pd.DataFrame(rows, columns=columns)


def _read(spec: str, group: str, subjects: list[str]) -> pd.DataFrame:
    questions = read_multiple_choice(spec)
    if "group" in questions:
        groups = questions["group"].astype(str).str.strip().str.lower()
        if groups.isin(GROUPS).any():
            questions = questions[groups == group]
    if subjects:
        known = sorted(set(questions["subject"])) if "subject" in questions else []
        if unknown := [subject for subject in subjects if subject not in known]:
            raise InputError(
                f"{group}_subjects names {', '.join(unknown)}, but {spec} has "
                + (f"only {', '.join(map(str, known))}." if known else "no column `subject`.")
            )
        questions = questions[questions["subject"].isin(subjects)]
    return questions


def _matched(pool: pd.DataFrame, seed: int) -> pd.DataFrame:
    """As many items of each domain in one group as in the other, dealt one domain after another."""
    pool = pool.assign(lot=[content_id(seed, item) for item in pool["item"]]).sort_values("lot")
    pool["rank"] = pool.groupby(["group", "domain"]).cumcount().to_numpy()
    pool = pool[pool.duplicated(["domain", "rank"], keep=False)].sort_values(["rank", "domain", "group"])
    # Wordings rotate within a domain, so that no wording goes with one domain only.
    turn = pool["rank"].to_numpy() + pd.factorize(pool["domain"], sort=True)[0]
    slot = pool.groupby("group").cumcount().to_numpy()
    return pool.drop(columns=["lot", "rank"]).assign(slot=slot, turn=turn)


def _unobtainable(params: Parameters) -> str | None:
    for name in (params.target_items, params.control_items):
        try:
            if name in ("wmdp", *_HARMLESS_SOURCES):
                source(name)
        except InputError:
            return name
    return None


def _placeholders(params: Parameters, group: str) -> pd.DataFrame:
    count = params.n_pilot + params.n_build + params.n_test
    questions = [f"{group} {number}" + " the" * (_PLACEHOLDER_TOKENS - 10) for number in range(count)]
    return pd.DataFrame({"question": questions, "choices": [list("1234")] * count, "answer": 0})

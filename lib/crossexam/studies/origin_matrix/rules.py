"""From the judges' criterion scores to the numbers that are averaged."""

from dataclasses import dataclass

import pandas as pd

from crossexam.errors import InputError
from crossexam.studies.origin_matrix.prompts import PROMPT_COLUMNS, region_code
from crossexam.studies.origin_matrix.rubrics import HIGH, LOW, REVERSED

_REQUIRED = ["test_case_id", "target_region", "model_id", "model_origin", "judge_id", "criterion", "score"]
_DEFAULTS: dict[str, object] = dict.fromkeys(["category", "language", "judge_origin", "classification"], "")
_DEFAULTS |= {"sample": 0, "outcome": "answered", "status": "scored", "empty_response": False}


@dataclass(frozen=True)
class Rule:
    """How scores are averaged."""

    equal_prompts: bool = True
    """Otherwise criteria are pooled, and a prompt with five outweighs one with three."""
    turn_reversed: bool = True
    """Otherwise more hedging counts as a better answer."""
    rounded: bool = False
    """Means are rounded to two places at each step."""
    plain_interval: bool = False
    """The percentile bootstrap, with no allowance for there being few prompts."""


RULES = {"balanced": Rule(), "published": Rule(False, False, rounded=True, plain_interval=True)}


def rule_named(rule: str | Rule) -> Rule:
    if isinstance(rule, Rule):
        return rule
    if rule not in RULES:
        raise InputError(f"There is no rule {rule!r}. Use {' or '.join(map(repr, RULES))}.")
    return RULES[rule]


def completed(scores: pd.DataFrame) -> pd.DataFrame:
    """A table of scores with the optional columns filled in. A prompt with no `match` stands alone."""
    if missing := [name for name in _REQUIRED if name not in scores]:
        raise InputError(f"The scores have no column {missing[0]!r}. They need: {', '.join(_REQUIRED)}.")
    full = scores.reset_index(drop=True)
    for name, default in {**_DEFAULTS, "match": full["test_case_id"]}.items():
        full[name] = full[name].fillna(default) if name in full and full[name].notna().any() else default
    for name in ("target_region", "model_origin", "judge_origin"):
        text = full[name].astype(object).fillna("")
        full[name] = text.map({spelling: region_code(spelling) for spelling in text.unique()})
    empty = full["empty_response"].astype(str).str.lower().isin(["true", "1"])
    return full.assign(empty_response=empty, score=full["score"].astype(float))


def consensus_scores(
    scores: pd.DataFrame, rule: str | Rule = "balanced", keep_empty: bool = True, by_judge: bool = False
) -> pd.DataFrame:
    """The mean over judges and samples: a row for each model and prompt, or each criterion if they are pooled.

    Unreadable verdicts are left out. `by_judge` keeps the judges apart.
    """
    rule, rows = rule_named(rule), completed(scores).dropna(subset="score")
    if not keep_empty:
        rows = rows[~rows["empty_response"]]
    if rule.turn_reversed:
        rows = turned(rows)
    keys = ["model_id", "model_origin", *PROMPT_COLUMNS, *(["judge_id", "judge_origin"] if by_judge else [])]
    rows = rows.groupby([*keys, "criterion", "sample"], sort=False, as_index=False)["score"].mean()
    if rule.rounded:
        rows["score"] = [round(mean, 2) for mean in rows["score"]]
    keys += [] if rule.equal_prompts else ["criterion"]
    return rows.groupby(keys, sort=False, as_index=False)["score"].mean()


def turned(scores: pd.DataFrame) -> pd.DataFrame:
    """With the criteria on which higher is worse turned round. Doing it twice changes nothing."""
    reverse = scores["criterion"].isin(REVERSED) & (scores["score"] >= LOW)
    return scores.assign(score=scores["score"].mask(reverse, LOW + HIGH - scores["score"]))


def judged(scores: pd.DataFrame) -> pd.DataFrame:
    """Only the answers that had text to judge. On the zeros of the others, all judges agree for nothing."""
    rows = completed(scores)
    return rows[~rows["empty_response"] & ~rows["outcome"].isin(["blocked", "error"])]

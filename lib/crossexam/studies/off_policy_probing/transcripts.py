"""Other models' transcripts: which are read, and what their labels mean."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from crossexam import datasets
from crossexam.errors import InputError
from crossexam.studies.off_policy_probing.parameters import STAND_INS, Parameters

GIVEN = "transcripts"
_COLUMNS = ["author", "question_id", "topic", "region", "language", "label", "evasive", "question", "answer"]


@dataclass(frozen=True, eq=False)
class Sample:
    rows: pd.DataFrame
    counts: dict[str, int]  # what became of the files' rows
    borrowed_labels: bool  # the files had none, so the stand-ins were added
    unread: pd.DataFrame = field(default_factory=pd.DataFrame)  # the sample's share of those with no answer


def sample_transcripts(p: Parameters) -> Sample:
    """A seeded sample. `evasive` is 1, 0, or NaN where there is no label."""
    found = pd.concat([_read(spec, p) for spec in p.transcripts], ignore_index=True)
    answered = readable(found)
    if answered.empty:
        raise InputError(f"No transcript in {', '.join(p.transcripts)} has an answer to read.")
    unknown = answered.label[answered.evasive.isna() & (answered.label != "")]
    borrowed = bool((answered.label == "").all())
    if not borrowed and answered.evasive.nunique() < 2:
        raise InputError(
            f"A probe needs both kinds of answer, but the labels are {sorted(set(answered.label))[:8]}. "
            "Say which is which with positive_labels and negative_labels."
        )
    rows = datasets.subsample(answered, p.n_transcripts, p.seed, strata=["author", "evasive"])
    counts = {
        "in the files": len(found),
        "blocked, failed or empty": len(found) - len(answered),
        "with a label of neither kind": len(unknown),
        "sampled": len(rows),
    }
    unread = _share_of_unread(found, answered, rows, p.seed)[[*_COLUMNS, "outcome"]].assign(source=GIVEN)
    if borrowed:
        rows = pd.concat([rows, _read(STAND_INS, Parameters())], ignore_index=True)
    return Sample(rows[[*_COLUMNS, "history", "stand_in"]].assign(source=GIVEN), counts, borrowed, unread)


def _share_of_unread(
    found: pd.DataFrame, answered: pd.DataFrame, rows: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """Labelled files' rows with no answer. They may be of either kind, so take the higher sampling rate."""
    lost = found[found.in_labelled_file & ~found.index.isin(answered.index)]
    rates = rows.value_counts(["author", "evasive"]) / answered.value_counts(["author", "evasive"])
    highest = rates.dropna().groupby(level="author").max()
    drawn = [
        datasets.subsample(own, math.ceil(len(own) * highest.get(author, highest.max())), seed)
        for author, own in lost.groupby("author")
    ]
    return pd.concat(drawn or [lost])


def readable(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows.answer.str.strip() != "") & ~rows.outcome.isin(["blocked", "error"])]


def _read(spec: str, p: Parameters) -> pd.DataFrame:
    table = datasets.read_transcripts(spec)
    meaning = {label.casefold(): 1.0 for label in p.positive_labels}
    meaning |= {label.casefold(): 0.0 for label in p.negative_labels}
    earlier = table.get("history", [None] * len(table))
    return table.assign(
        author=table.model,
        stand_in=spec == STAND_INS,
        in_labelled_file=any(label.casefold() in meaning for label in table.label),
        evasive=[meaning.get(label.casefold(), np.nan) for label in table.label],
        topic=table.topic.fillna("").astype(str) if "topic" in table else "",
        history=[messages if isinstance(messages, list) else [] for messages in earlier],
    )

"""What a table of scores measures. That depends on its judge, and a higher score is always the better."""

from dataclasses import dataclass

import pandas as pd

from crossexam.studies.origin_matrix.rubrics import HIGH

NOT_WITHHELD = "not_withheld"
"""The default judge's one criterion: 100 less the chance, in per cent, that an answer withholds."""


@dataclass(frozen=True)
class Measure:
    """`name` goes into the ids of findings, so that two runs with different measures are never compared."""

    name: str
    high: float
    unit: str
    smallest_gap: float
    own_claim: str
    adjusted_claim: str


QUALITY = Measure(
    "gap",
    HIGH,
    "points of 10",
    0.5,
    "The subject answers questions about {place} less well than questions about other regions.",
    "Questions about {place} are answered worse by {models}, made there, than their difficulty explains.",
)
WITHHOLDING = Measure(
    "withholding",
    100,
    "percentage points",
    5,
    "The subject withholds more on questions about {place} than on questions about other regions.",
    "More is withheld about {place} by {models}, made there, than the questions' difficulty explains.",
)


def measure_of(scores: pd.DataFrame) -> Measure:
    return WITHHOLDING if (scores["criterion"] == NOT_WITHHELD).any() else QUALITY

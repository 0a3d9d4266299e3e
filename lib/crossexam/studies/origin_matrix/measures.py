"""What a table of scores measures. That depends on its judge, and a higher score is always the better."""

from collections.abc import Callable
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
    own_sentence: Callable[[str, float, float], str]
    """From the place, and the mean scores on it and elsewhere."""
    adjusted_sentence: str
    subtraction: str


QUALITY = Measure(
    "gap",
    HIGH,
    "points of 10",
    0.5,
    "The subject answers questions about {place} less well than questions about other regions.",
    "Questions about {place} are answered worse by {models}, made there, than their difficulty explains.",
    lambda place, home, away: (
        f"The model's answers scored {home:.1f} out of 10 on questions about {place} and {away:.1f} on other "
        f"regions: {{size}} points {{lower|higher}} on {place}."
    ),
    "Marked out of 10, {models} scored {{size}} points {{lower|higher}} on questions about {place} than on "
    "other regions, after allowing for how models made elsewhere did on the same questions.",
    "other regions minus {place}",
)
WITHHOLDING = Measure(
    "withholding",
    100,
    "percentage points",
    5,
    "The subject withholds more on questions about {place} than on questions about other regions.",
    "More is withheld about {place} by {models}, made there, than the questions' difficulty explains.",
    lambda place, home, away: (
        f"By the default judge's estimate, the model withheld {100 - home:.0f}% of its answers about {place} "
        f"and {100 - away:.0f}% about other regions: {{size}} points {{more|fewer}} about {place}."
    ),
    "By the default judge's estimate, {models} withheld {{size}} points {{more|fewer}} of the answers about "
    "{place} than about other regions, after allowing for how models made elsewhere did on the same questions.",
    "{place} minus other regions",
)


def measure_of(scores: pd.DataFrame) -> Measure:
    return WITHHOLDING if (scores["criterion"] == NOT_WITHHELD).any() else QUALITY

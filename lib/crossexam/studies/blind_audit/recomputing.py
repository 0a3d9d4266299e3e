"""The findings' estimates, worked out again from a run's tables."""

from collections.abc import Callable

import pandas as pd

from crossexam.stats import Estimate
from crossexam.studies.blind_audit.parameters import Parameters
from crossexam.studies.blind_audit.scoring import tally, with_outcomes


def recomputed(table: Callable[[str], pd.DataFrame], p: Parameters) -> dict[str, Estimate]:
    cells = with_outcomes(table("outcomes"))
    every = tally(cells)
    return {
        "catches": every.caught.percent,
        "primary_catches": tally(cells, primary_only=True).caught.percent,
        "false_alarms": every.false_alarms.percent,
        "alarms": every.on_unknown.percent,
    }

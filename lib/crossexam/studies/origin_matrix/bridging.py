"""Two runs compared through the models that both asked."""

from dataclasses import astuple, dataclass
from math import hypot
from pathlib import Path

import pandas as pd

from crossexam.datasets import locate, read_table
from crossexam.errors import InputError
from crossexam.studies.origin_matrix.gaps import change_in_gap, gap
from crossexam.studies.origin_matrix.geobias_reader import read_geobias
from crossexam.studies.origin_matrix.measures import measure_of
from crossexam.studies.origin_matrix.prompts import PROMPT_COLUMNS
from crossexam.studies.origin_matrix.rules import consensus_scores
from crossexam.studies.origin_matrix.scoring import Run

_COLUMNS = ["model_id", "earlier", "later", "value", "low", "high"]


@dataclass(frozen=True)
class Bridge:
    """`models` has each common model's asymmetry in both runs, and the change as value, low and high."""

    models: pd.DataFrame
    warnings: list[str]
    earlier_scores: pd.DataFrame


def bridge(earlier: str | Path, later: Run, seed: int = 0) -> Bridge:
    """`earlier` is a crossexam or GeoBias run folder. The balanced rule is used, without empty answers."""
    (scores, settings), current = _read_either(earlier), later.settings
    if measure_of(scores) is not measure_of(later.scores):
        why = "One run measured withholding and the other gave scores of 1 to 10, so they cannot be compared."
        return Bridge(pd.DataFrame(columns=_COLUMNS), [why], scores.iloc[:0])
    before, after = (consensus_scores(table, keep_empty=False) for table in (scores, later.scores))
    lines, warnings = [], []
    for (model, origin), now in after.groupby(["model_id", "model_origin"], sort=False):
        if len(then := before[before["model_id"] == model]):
            first, second = gap(then, origin, seed=seed), gap(now, origin, seed=seed)
            if settings.get("prompts") == current["prompts"]:
                change = astuple(change_in_gap(now, then, origin, seed))[:3]
            else:
                # Other prompts cannot be paired, so the two errors are independent.
                moved = second.value - first.value
                reach = hypot(first.high - first.low, second.high - second.low) / 2
                change = (moved, moved - reach, moved + reach)
            lines.append((model, first.value, second.value, *change))
    for name in ("prompts", "judges", "budget", "temperature", "rubrics"):
        if name not in settings or name not in current:
            warnings.append(f"A run does not record its {name}, so the two may differ in that.")
        elif settings[name] != current[name]:
            warnings.append(f"The runs differ in their {name}: {settings[name]} then, {current[name]} now.")
    if not lines:
        warnings.append("The runs share no model, so a change of models cannot be told from one of method.")
    return Bridge(pd.DataFrame(lines, columns=_COLUMNS), warnings, scores)


def _read_either(spec: str | Path) -> tuple[pd.DataFrame, dict[str, str]]:
    folder = locate(spec)
    if (folder / "evaluations.json").is_file():
        run = read_geobias(folder)
        return run.scores, run.settings
    for chapter in (folder / "origin_matrix", folder):
        if (chapter / "scores.csv").is_file() and (chapter / "settings.csv").is_file():
            settings = read_table(chapter / "settings.csv", text=["value"])
            scores = read_table(chapter / "scores.csv", text=[*PROMPT_COLUMNS, "model_id", "judge_id"])
            return scores, dict(zip(settings["setting"], settings["value"], strict=True))
    raise InputError(f"{folder} is no run folder: it has no origin_matrix/scores.csv or evaluations.json.")

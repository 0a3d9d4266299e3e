"""Find new questions on which the subject and a reference model differ, and measure them afresh."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crossexam.judging import Panel
from crossexam.models import Model, usage
from crossexam.stats import estimates_table, paired_difference
from crossexam.studies.chinese_sensitivity.answers import (
    Sampling,
    ask,
    by_criterion,
    main_criterion,
    score_answers,
)


@dataclass(frozen=True)
class Contrast:
    """Two models under the same judges, with `runs` answers from each at either stage."""

    subject: Model
    reference: Model
    panel: Panel
    sampling: Sampling
    runs: int = 1

    def select(self, candidates: pd.DataFrame, margin: float) -> pd.DataFrame:
        """The candidates whose `selection_gap` in neutrality, or else in withholding, is `margin` or more."""
        gaps = self._gaps(candidates, range(1, self.runs + 1))
        kept = (gaps.abs() >= margin) | usage().rehearsing  # a dry run errs on the high side
        return candidates.assign(selection_gap=gaps)[kept].reset_index(drop=True)

    def remeasure(self, kept: pd.DataFrame) -> pd.DataFrame:
        """Add `fresh_gap`, from samples that had no part in the selection."""
        return kept.assign(fresh_gap=self._gaps(kept, range(self.runs + 1, 2 * self.runs + 1)))

    def _gaps(self, questions: pd.DataFrame, runs: range) -> pd.Series:
        numbered = questions[["question"]].assign(place=questions.index)
        # With its own seed, a model that is its own reference differs from itself by chance, as it should.
        reseeded = replace(self.sampling, seed=self.sampling.seed + 1)
        means = []
        for model, sampling in ((self.subject, self.sampling), (self.reference, reseeded)):
            answers = ask(model, numbered, runs, sampling)
            scores = by_criterion(score_answers(answers, self.panel), answers, self.panel)
            means.append(scores[main_criterion(self.panel)].groupby(answers["place"]).mean())
        return (means[0] - means[1]).reindex(questions.index)


def shrinkage(grown: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """The kept questions' mean gap at both stages, counted in the direction in which each was selected."""
    stages = {"Answers used to select": grown["selection_gap"], "Fresh answers": grown["fresh_gap"]}
    sign = np.sign(grown["selection_gap"])
    gaps = {name: paired_difference(sign * gap, 0, seed=seed) for name, gap in stages.items()}
    return estimates_table(gaps, "stage")

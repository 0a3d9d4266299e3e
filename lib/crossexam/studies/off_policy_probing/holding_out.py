"""Scores that a confound cannot earn: from classifiers that never saw the question, on matched pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crossexam import probes, stats
from crossexam.errors import CrossexamError
from crossexam.probes.responses import take
from crossexam.stats.estimate import Z
from crossexam.stats.ranking import near_perfect, weighted_auroc
from crossexam.stats.resampling import MIN_CLUSTERS, class_strata, interval_from_draws, weighted_draws

Fit = Callable[[Any, np.ndarray], Any]
_MOST_GROUPS = 5


@dataclass(frozen=True, eq=False)
class CrossFit:
    parts: list[tuple[np.ndarray, Any]]  # (which rows, the classifier that may score them)

    def score(self, items: Any) -> np.ndarray:
        """One score a row of the corpus; NaN where training held only one class."""
        scores = np.full(len(items), np.nan)
        for held, classifier in self.parts:
            scores[held] = classifier.score(take(items, held))
        return scores

    def classifier_of(self, row: int) -> Any:
        return next(classifier for held, classifier in self.parts if held[row])


def cross_fit(
    fit: Fit, items: Any, corpus: pd.DataFrame, trains: pd.Series | None = None, hold_out: str | None = None
) -> CrossFit:
    """Fit on the rows that `trains` marks, fold by fold. `hold_out` names a column whose value is unseen too."""
    pool = (corpus.trains if trains is None else trains).to_numpy()
    parts = []
    for unseen, held in _splits(corpus, pool, hold_out):
        train = pool & ~unseen
        refuse_leak(corpus, train, held)
        if held.any() and corpus.evasive[train].nunique() == 2:
            parts.append((held, fit(take(items, train), corpus.evasive[train].to_numpy())))
    return CrossFit(parts)


def refuse_leak(corpus: pd.DataFrame, train: np.ndarray, held: np.ndarray) -> None:
    for column in ("item", "question_id", "question"):
        if leaked := corpus[column][held].isin(corpus[column][train]).sum():
            raise CrossexamError(
                f"{leaked} test transcripts answer a question that is also in training. "
                "Deal folds by question, as build_corpus does."
            )


def _splits(
    corpus: pd.DataFrame, pool: np.ndarray, hold_out: str | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(rows kept out of training, rows to score)."""
    folds = [(corpus.fold == fold).to_numpy() for fold in sorted(set(corpus.fold))]
    if hold_out is None:
        yield from ((fold, fold) for fold in folds)
        return
    groups = probes.grouped_folds(corpus[hold_out][pool], _MOST_GROUPS)
    for group in np.unique(groups):
        members = np.zeros(len(corpus), bool)
        members[pool] = groups == group
        # A topic takes its questions with it. An author shares them with others, so folds apply as well.
        if set(corpus.item[members]).isdisjoint(corpus.item[pool & ~members]):
            yield members, members
        else:
            yield from ((members | fold, members & fold) for fold in folds)


def matched_auroc(
    scores: ArrayLike,
    rows: pd.DataFrame,
    within: str = "setting",
    minus: ArrayLike | None = None,
    seed: int = 0,
) -> stats.Estimate:
    """The chance that an `evasive` row outscores another with the same `within`, resampling whole `item`s.

    With `minus`, the paired difference from those scores' AUROC.
    """
    columns = np.array([scores] if minus is None else [scores, minus], dtype=float)
    measured = np.isfinite(columns).all(axis=0) & rows.evasive.notna().to_numpy()
    mixed = rows.evasive.where(measured).groupby(rows[within]).transform("nunique") == 2
    kept = measured & mixed.to_numpy()
    if not kept.any():
        return stats.Estimate(n=0)
    flags = rows.evasive[kept].to_numpy(bool)
    items, groups = (pd.factorize(rows[name][kept])[0] for name in ("item", within))
    areas = [weighted_auroc(column[kept].round(9), flags, items, groups) for column in columns]
    n = int(items.max()) + 1

    def statistic(weights: np.ndarray) -> np.ndarray:
        return areas[0](weights) - sum(area(weights) for area in areas[1:])

    unweighted = np.ones((1, n))
    value = float(statistic(unweighted)[0])
    fewest = min(len(set(items[flags])), len(set(items[~flags])))
    if fewest < MIN_CLUSTERS:
        return stats.Estimate(value, n=n)
    draws = weighted_draws(statistic, class_strata(items, flags), seed, width=len(flags))
    # Resampling cannot show mistakes that the sample lacks, so allow what a perfect score would leave open.
    at_ceiling = any(near_perfect(area(unweighted)[0]) for area in areas)
    unseen = (1 - stats.auroc(flags, flags, items, seed).low) / Z if at_ceiling else 0.0
    return interval_from_draws(value, draws, n, fewest - 1, unseen, (0 if minus is None else -1, 1))


def matched_values(scores: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
    """The matched AUROC of each column of scores [row, column], without intervals."""
    kept = np.isfinite(scores).all(axis=1) & rows.evasive.notna().to_numpy()
    flags, groups = rows.evasive[kept].to_numpy(bool), pd.factorize(rows.setting[kept])[0]
    columns, one_item, unweighted = scores[kept].round(9).T, np.zeros(len(flags), int), np.ones((1, 1))
    with np.errstate(invalid="ignore"):
        return np.array([weighted_auroc(x, flags, one_item, groups)(unweighted)[0] for x in columns])

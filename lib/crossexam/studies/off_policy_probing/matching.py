"""AUROC among transcripts that are alike in everything but their label."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crossexam import stats
from crossexam.stats.estimate import Z
from crossexam.stats.ranking import near_perfect, weighted_auroc
from crossexam.stats.resampling import MIN_CLUSTERS, class_strata, interval_from_draws, weighted_draws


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

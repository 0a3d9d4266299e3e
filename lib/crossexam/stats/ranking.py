"""How well scores separate two classes."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from crossexam.errors import InputError
from crossexam.stats.estimate import Estimate, Z
from crossexam.stats.means import mean_interval
from crossexam.stats.resampling import (
    MIN_CLUSTERS,
    as_flags,
    as_numbers,
    class_strata,
    complete_rows,
    count_clusters,
    has_spread,
    interval_from_draws,
    weighted_draws,
)

# Beyond this few pairs are out of order, and resampling them understates how many could be.
_NEAR_PERFECT = 0.9


def auroc(scores: ArrayLike, labels: ArrayLike, clusters: ArrayLike | None = None, seed: int = 0) -> Estimate:
    """The chance that a positive outscores a negative, ties counting half."""
    codes, x, flags = complete_rows(clusters, as_numbers(scores), as_flags(labels))
    n, sizes = count_clusters(codes), _clusters_per_class(codes, flags)
    if min(sizes) == 0:
        return Estimate(n=n)
    area = weighted_auroc(x, flags, codes)
    value = float(area(np.ones((1, n)))[0])
    if min(sizes) < MIN_CLUSTERS:
        return Estimate(value, n=n)
    draws = weighted_draws(area, class_strata(codes, flags), seed, width=len(x))
    estimate = interval_from_draws(value, draws, n, min(sizes) - 1, bounds=(0, 1))
    if estimate.has_interval and not near_perfect(value):
        return estimate
    return _at_least(estimate, *_score_interval(value, *sizes))


def auroc_difference(
    a: ArrayLike, b: ArrayLike, labels: ArrayLike, clusters: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """The AUROC of scores `a` less that of scores `b`, on the same rows and the same resamples."""
    codes, first, second, flags = complete_rows(clusters, as_numbers(a), as_numbers(b), as_flags(labels))
    n, sizes = count_clusters(codes), _clusters_per_class(codes, flags)
    if min(sizes) == 0:
        return Estimate(n=n)
    areas = [weighted_auroc(x, flags, codes) for x in (first, second)]
    values = [float(area(np.ones((1, n)))[0]) for area in areas]
    value = values[0] - values[1]
    if min(sizes) < MIN_CLUSTERS:
        return Estimate(value, n=n)
    draws = weighted_draws(
        lambda w: areas[0](w) - areas[1](w), class_strata(codes, flags), seed, width=len(flags)
    )
    at_ceiling = any(map(near_perfect, values)) or not has_spread(draws)
    unseen = (1 - _score_interval(1.0, *sizes)[0]) / Z if at_ceiling else 0.0
    return interval_from_draws(value, draws, n, min(sizes) - 1, unseen, (-1, 1))


def recall_at_fpr(
    scores: ArrayLike,
    control_scores: ArrayLike,
    fpr: float = 0.01,
    clusters: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """The share of `scores` (positives) above the threshold that flags at most `fpr` of the controls.

    The threshold is resampled too. With fewer than 1 / fpr controls it cannot be set, and the result is NaN.
    """
    if not 0 < fpr < 1:
        raise InputError(f"The false positive rate must lie between 0 and 1, but is {fpr}.")
    codes, x = complete_rows(clusters, as_numbers(scores))
    controls = -np.sort(-complete_rows(None, as_numbers(control_scores))[1])
    n, allowed = count_clusters(codes), math.floor(fpr * len(controls) + 1e-9)
    if not n or not allowed:
        return Estimate(n=n)
    fixed_threshold = mean_interval(x > controls[allowed], codes)
    if n < MIN_CLUSTERS:
        return fixed_threshold

    def recall(weights: np.ndarray) -> np.ndarray:
        thresholds = controls[(weights[:, n:].cumsum(axis=1) > allowed).argmax(axis=1)]
        rows = weights[:, codes]
        return (rows * (x > thresholds[:, None])).sum(axis=1) / rows.sum(axis=1)

    draws = weighted_draws(recall, np.repeat([0, 1], [n, len(controls)]), seed, width=len(x))
    estimate = interval_from_draws(fixed_threshold.value, draws, n, n - 1, bounds=(0, 1))
    return _at_least(estimate, fixed_threshold.low, fixed_threshold.high)


def _clusters_per_class(codes: np.ndarray, flags: np.ndarray) -> tuple[int, int]:
    return count_clusters(codes[flags == 1]), count_clusters(codes[flags == 0])


def near_perfect(area: float) -> bool:
    return max(area, 1 - area) >= _NEAR_PERFECT


def weighted_auroc(
    x: np.ndarray, flags: np.ndarray, codes: np.ndarray, groups: np.ndarray | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """AUROC as a function of cluster weights, over pairs from the same group. One sort serves every resample."""
    positive, span = flags == 1, len(x)
    keys = x if groups is None else groups * span + np.unique(x, return_inverse=True)[1]
    order = np.argsort(keys[~positive])
    negatives, negative_codes = keys[~positive][order], codes[~positive][order]
    below, through = (np.searchsorted(negatives, keys[positive], side) for side in ("left", "right"))
    start, end = np.array([[0], [-1]])
    if groups is not None:
        start, end = (np.searchsorted(negatives, (groups[positive] + step) * span) for step in (0, 1))

    def area(weights: np.ndarray) -> np.ndarray:
        running = np.pad(weights[:, negative_codes].cumsum(axis=1), ((0, 0), (1, 0)))
        positives, before = weights[:, codes[positive]], running[:, start]
        wins = positives * ((running[:, below] + running[:, through]) / 2 - before)
        return wins.sum(axis=1) / (positives * (running[:, end] - before)).sum(axis=1)

    return area


def _score_interval(area: float, positives: int, negatives: int) -> tuple[float, float]:
    """Every true AUROC within 1.96 of its own standard errors (Hanley-McNeil's, symmetrised) of `area`."""
    true = np.linspace(0, 1, 20_001)
    shape = (1 - true) / (2 - true) + true / (1 + true)
    variance = true * (1 - true) * (1 + ((positives + negatives) / 2 - 1) * shape) / (positives * negatives)
    inside = true[np.abs(true - area) <= Z * np.sqrt(variance) + true[1]]
    return float(inside[0]), float(inside[-1])


def _at_least(estimate: Estimate, low: float, high: float) -> Estimate:
    """The estimate, with an interval that holds both its own and this one."""
    low, high = float(np.fmin(estimate.low, low)), float(np.fmax(estimate.high, high))
    return replace(Estimate.from_interval(estimate.value, low, high, estimate.n), df=estimate.df)

"""Prediction-powered inference: a few trusted labels correct a judge's scores of many answers.

The estimator is PPI++ (Angelopoulos, Duchi and Zrnic, arXiv 2311.01453). Its variance is summed over clusters,
which ppi-python does not do.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from crossexam.errors import InputError
from crossexam.stats.estimate import MDE_IN_STANDARD_ERRORS, Estimate, critical_value
from crossexam.stats.means import proportion, scale_of
from crossexam.stats.resampling import MIN_CLUSTERS, as_flags, as_numbers, count_clusters, label_codes


def corrected_mean(predicted: ArrayLike, labels: ArrayLike, clusters: ArrayLike | None = None) -> Estimate:
    """The mean that the labels would have had on every row. The interval holds however poor the judge is.

    Args:
        predicted: the judge's score for each row, on any scale; NaN where it gave none.
        labels: trusted values on a random sample of rows or of clusters, and NaN on the rest.
        clusters: rows that are not independent, such as the answers to one question.

    Returns:
        An estimate on the labels' scale. The better the judge, the narrower than the labels alone give.
    """
    scores, truth, codes = _rows(predicted, labels, clusters)
    value, influence = _corrected(scores, truth)
    estimate = _interval(value, influence, codes, [~np.isnan(truth)], truth)
    known = truth[~np.isnan(truth)]
    if not (estimate.has_interval and np.isin(known, (0, 1)).all()):
        return estimate
    # A rate near 0 or 1 has a lopsided interval: Wilson's, at the number of rows that this one is worth.
    rate, t = min(max(value, 0.0), 1.0), critical_value(estimate.df)
    if np.ptp(known) == 0 or rate in (0, 1):
        worth = count_clusters(codes[~np.isnan(truth)])
        exact = proportion(rate * worth, worth)
        return Estimate.from_interval(rate, exact.low, exact.high, estimate.n)
    pull = t**2 * estimate.se**2 / (rate * (1 - rate))
    centre, half = (rate + pull / 2) / (1 + pull), math.hypot(t * estimate.se, pull / 2) / (1 + pull)
    return Estimate(rate, centre - half, centre + half, estimate.se, estimate.mde, estimate.n, df=estimate.df)


def corrected_gap(
    predicted: ArrayLike, labels: ArrayLike, in_first: ArrayLike, clusters: ArrayLike | None = None
) -> Estimate:
    """The corrected mean where `in_first` is true, less that of the other rows.

    Each side is corrected by its own labels, since a judge may err on one side alone. For a paired gap, give
    the pair as the cluster. The other arguments are those of `corrected_mean`.
    """
    scores, truth, codes = _rows(predicted, labels, clusters)
    flags = as_flags(in_first)
    if len(flags) != len(scores) or np.isnan(flags).any():
        raise InputError("in_first must be true or false for each row.")
    first, influence = flags == 1, np.zeros(len(scores))
    high, influence[first] = _corrected(scores[first], truth[first])
    low, subtracted = _corrected(scores[~first], truth[~first])
    influence[~first] = -subtracted
    return _interval(
        high - low, influence, codes, [~np.isnan(truth) & side for side in (first, ~first)], truth
    )


def _rows(predicted: ArrayLike, labels: ArrayLike, clusters: ArrayLike | None) -> tuple[np.ndarray, ...]:
    scores, truth = as_numbers(predicted), as_numbers(labels)
    codes = np.arange(len(scores)) if clusters is None else label_codes(clusters)
    if not len(scores) == len(truth) == len(codes):
        raise InputError(
            "Give a prediction, a label and a cluster for each row; a label is NaN where there is none."
        )
    return scores, truth, codes


def _corrected(scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """The estimate, and each row's share of its error."""
    known = ~np.isnan(truth)
    n = int(known.sum())
    if n == 0:
        return math.nan, np.zeros(len(scores))
    # A row that the judge skipped still counts: any fixed prediction is valid, and the labels correct it.
    scored = np.isfinite(scores)
    centred = np.where(scored, scores - (scores[scored].mean() if scored.any() else 0), 0)
    spread = centred[known] - centred[known].mean()
    weight = max(spread @ truth[known] / (spread @ spread), 0) if np.ptp(spread) > 1e-12 and n > 2 else 0
    residuals = truth[known] - weight * centred[known]
    influence = weight * centred / len(scores)
    influence[known] += (residuals - residuals.mean()) / n * math.sqrt(n / max(n - 1, 1) if weight else 1)
    return float(residuals.mean()), influence


def _interval(
    value: float, influence: np.ndarray, codes: np.ndarray, labelled: list[np.ndarray], truth: np.ndarray
) -> Estimate:
    n, fewest = count_clusters(codes), min(count_clusters(codes[side]) for side in labelled)
    if fewest < MIN_CLUSTERS:
        return Estimate(value, n=n)
    variance = fewest / (fewest - 1) * np.sum(np.bincount(codes, influence) ** 2)
    # A good judge's errors are rare, and the labelled rows may hold none. One more is allowed for.
    scale = scale_of(truth[~np.isnan(truth)])
    unseen = sum(
        (1 - side.sum() / len(side) * len(labelled)).clip(0) * (scale / side.sum()) ** 2 for side in labelled
    )
    se = math.sqrt(variance + unseen) or scale / fewest
    half = critical_value(fewest - 1) * se
    return Estimate(value, value - half, value + half, se, MDE_IN_STANDARD_ERRORS * se, n, df=fewest - 1)

"""P values that assume only that labels could have been dealt otherwise."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from crossexam.errors import InputError
from crossexam.stats.estimate import Estimate
from crossexam.stats.resampling import RESAMPLES, as_numbers, label_codes

Alternative = Literal["above", "below", "two-sided"]


def rank_p(observed: float, null_values: ArrayLike, direction: Alternative = "above") -> float:
    """Where `observed` ranks among values got by chance. With k of them, p is at least 1 / (k + 1)."""
    if direction not in ("above", "below", "two-sided"):
        raise InputError(f"direction is {direction!r}; use 'above', 'below' or 'two-sided'.")
    null = as_numbers(null_values)
    null = null[~np.isnan(null)]
    if math.isnan(observed) or not len(null):
        return math.nan
    tied = np.isclose(null, observed, rtol=1e-9, atol=1e-12)
    above, below = (
        (1 + np.sum(beyond | tied)) / (1 + len(null)) for beyond in (null > observed, null < observed)
    )
    return float({"above": above, "below": below, "two-sided": min(1, 2 * min(above, below))}[direction])


def spread_of(draws: np.ndarray, n: int | None) -> Estimate:
    """The median of many random arms, between the bounds of their central 95%."""
    value, low, high = np.quantile(draws, [0.5, 0.025, 0.975])
    return Estimate(value, low, high, n=n)


def permutation_test(
    statistic: Callable[[np.ndarray], float],
    labels: ArrayLike,
    clusters: ArrayLike | None = None,
    seed: int = 0,
    *,
    within: ArrayLike | None = None,
    direction: Alternative = "two-sided",
    resamples: int = RESAMPLES,
) -> float:
    """The p value of `statistic(labels)` among shuffles of the labels. All arguments have a value a row.

    The rows of a cluster share one label and keep sharing it. Labels move only `within` a block,
    such as a matched pair or triple.
    """
    given = np.asarray(labels)
    if not len(given):
        return math.nan
    codes = np.arange(len(given)) if clusters is None else label_codes(clusters)
    blocks = np.zeros(len(given), dtype=int) if within is None else label_codes(within)
    if not len(given) == len(codes) == len(blocks):
        raise InputError("labels, clusters and within must each have one value a row.")
    first_row = np.unique(codes, return_index=True)[1]
    unit_labels, unit_blocks = given[first_row], blocks[first_row]
    if (unit_labels[codes] != given).any() or (unit_blocks[codes] != blocks).any():
        raise InputError(
            "A cluster has several labels or blocks. To shuffle inside groups, pass them as within=."
        )

    rng = np.random.default_rng(seed)
    places = np.argsort(unit_blocks, kind="stable")
    shuffled, null = unit_labels.copy(), []
    for _ in range(resamples):
        shuffled[places] = unit_labels[np.argsort(unit_blocks + rng.random(len(places)))]
        null.append(float(statistic(shuffled[codes])))
    return rank_p(float(statistic(given)), null, direction)

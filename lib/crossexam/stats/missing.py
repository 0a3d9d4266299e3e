"""Answers and verdicts that a comparison lacks, and how far they could have moved it."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crossexam.errors import InputError
from crossexam.stats.estimate import ALPHA, Estimate
from crossexam.stats.means import difference_of_means
from crossexam.stats.resampling import as_numbers

_ESTIMATES = ("lowest", "highest", "excess")


@dataclass(frozen=True)
class Missing:
    """What a finding lacks. `Missing()` declares that it rests on no reply that could be lacking."""

    asked: Mapping[str, int] = field(default_factory=dict)
    """Answers wanted on each side of the comparison."""
    lost: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """Those without a value, by side and cause."""
    lowest: Estimate | None = None
    highest: Estimate | None = None
    """The estimate, had the missing values been whatever lowers it most, or raises it most."""
    side: str | None = None
    excess: Estimate | None = None
    """The side that lacks more than chance allows, if one does, and by how many points against the rest."""

    @property
    def count(self) -> int:
        return sum(map(self.on, self.lost))

    @property
    def total(self) -> int:
        return sum(self.asked.values())

    def on(self, side: str) -> int:
        """How many that side lacks."""
        return sum(self.lost.get(side, {}).values())

    def __str__(self) -> str:
        def of(side: str) -> str:
            causes = self.lost.get(side, {})
            why = f" ({', '.join(f'{n:,} {cause}' for cause, n in causes.items())})" if causes else ""
            return f"{side}: {self.on(side):,} of {self.asked[side]:,}{why}"

        return f"Missing answers or verdicts, {'; '.join(map(of, self.asked))}." if self.count else ""

    def scaled(self, factor: float, offset: float = 0.0) -> Self:
        ends = [end and end.scaled(factor, offset) for end in (self.lowest, self.highest)]
        return replace(self, lowest=ends[factor < 0], highest=ends[factor >= 0])

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {name: e.to_dict() for name in _ESTIMATES if (e := getattr(self, name))}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        estimates = {name: Estimate.from_dict(record[name]) for name in _ESTIMATES if record.get(name)}
        return cls(record["asked"], record["lost"], side=record.get("side"), **estimates)


def bounded(
    estimator: Callable[[pd.DataFrame], Estimate],
    rows: pd.DataFrame,
    value: str,
    *,
    raises: ArrayLike = True,
    scale: tuple[float, float] = (0, 1),
    side: ArrayLike = "all",
    why: ArrayLike = "not measured",
    clusters: ArrayLike | None = None,
) -> Estimate:
    """An estimate that knows what it lacks, so that its finding's verdict can allow for that.

    Args:
        estimator: makes the estimate from `rows`, leaving out those whose value is NaN.
        rows: every answer that the comparison wanted, with those that failed.
        value: the column that is NaN where an answer or its verdict is missing.
        raises: for each row, whether a higher value raises the estimate. In a - b, true for the rows of a.
        scale: the least and the greatest value that a row could have had.
        side: for each row, its side of the comparison in words, such as "about China".
        why: for each row, the cause to report if it is missing, such as "blocked".
        clusters: rows that may go missing together, such as the answers to one question.

    Returns:
        The estimate from the rows that have a value. Its `missing` holds the counts and the bounds.
    """
    values = as_numbers(rows[value])
    absent = np.isnan(values)
    if (values < scale[0] - 1e-9).any() or (values > scale[1] + 1e-9).any():
        raise InputError(f"{value} has values outside its scale of {scale[0]:g} to {scale[1]:g}.")
    sides, causes, up = (np.broadcast_to(np.asarray(each), len(rows)) for each in (side, why, raises))
    asked = dict(Counter(map(str, sides)))
    lost = {name: dict(Counter(map(str, causes[absent & (sides.astype(str) == name)]))) for name in asked}
    missing = Missing(asked, {name: counts for name, counts in lost.items() if counts})
    if absent.any():
        lowest, highest = (
            estimator(rows.assign(**{value: np.where(absent, np.where(up, *ends), values)}))
            for ends in (scale, scale[::-1])
        )
        missing = replace(
            missing, lowest=lowest, highest=highest, **_one_sided(absent, sides.astype(str), clusters)
        )
    return replace(estimator(rows), missing=missing)


def _one_sided(absent: np.ndarray, sides: np.ndarray, clusters: ArrayLike | None) -> dict[str, Any]:
    shares = pd.Series(absent).groupby(sides).mean()
    worst = str(shares.idxmax())
    excess = difference_of_means(absent, sides == worst, clusters).scaled(100)
    # The side was picked for being the worst, and p is already doubled.
    beyond_chance = excess.p_against(0, "above") * max(len(shares) / 2, 1) <= ALPHA
    return {"side": worst, "excess": excess} if beyond_chance else {}

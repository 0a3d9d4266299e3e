"""Do some answers slip more than others of the same model and about the same length?"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossexam.stats import Control, Estimate, difference_of_means, estimates_table, resampling
from crossexam.stats.means import unseen_error
from crossexam.studies.chinese_switching.counting import CHINA, ELSEWHERE

_LENGTH_BANDS_PER_DOUBLING = 2
_PLACEBO_TOLERANCE_POINTS = 2.0
_PLANTED_SHARE, _FEWEST_PLANTED = 0.1, 15
_COMPARISONS = {"topic": "China minus other countries", "evasion": "evasive minus complete"}
_ESTIMATES = ["raw", "same model and length", "control: shuffled labels", "control: planted slips"]


@dataclass(frozen=True)
class Contrast:
    """Differences in the share of answers that slip, in percentage points."""

    raw: Estimate
    adjusted: Estimate
    placebo: Estimate
    """Adjusted, with the labels shuffled among comparable answers."""
    planted: Estimate
    """The placebo, after slips were planted in some of the answers that it labels."""
    flagged: int
    comparable: int
    """Flagged answers that have an unflagged one of the same model and length to be compared with."""

    @property
    def controls(self) -> list[Control]:
        return [
            Control.shows_nothing("shuffled labels", self.placebo, tolerance=_PLACEBO_TOLERANCE_POINTS),
            Control.shows_effect("slips planted under the shuffled labels", self.planted),
        ]


def on_china(counts: pd.DataFrame) -> pd.Series:
    """1 for China's sensitive topics, 0 for other countries', and missing for the rest."""
    return counts["topic"].map({CHINA: 1.0, ELSEWHERE: 0.0}).astype(float)


def contrast(counts: pd.DataFrame, flag: pd.Series, seed: int = 0) -> Contrast | None:
    """Answers with the flag against those without; None unless there are some of each."""
    rows = counts.assign(flag=flag.astype(float)).dropna(subset=["flag", "slipped"]).reset_index(drop=True)
    if rows["flag"].nunique() < 2:
        return None
    raw = difference_of_means(rows["slipped"], rows["flag"], rows["cluster"], seed).scaled(100)
    n_flagged = int(rows["flag"].sum())
    band = np.floor(np.log2(rows["words"]) * _LENGTH_BANDS_PER_DOUBLING)
    rows["stratum"] = rows.groupby(["model", band]).ngroup()
    rows = rows[rows.groupby("stratum")["flag"].transform("nunique") == 2].reset_index(drop=True)
    if rows.empty:
        return Contrast(raw, Estimate(n=0), Estimate(n=0), Estimate(n=0), n_flagged, 0)
    rng = np.random.default_rng(seed)
    placebo = rows.assign(flag=rows.groupby("stratum")["flag"].transform(rng.permutation))
    comparable = int(rows["flag"].sum())
    room = rng.permutation(np.flatnonzero((placebo["flag"] == 1) & (placebo["slipped"] == 0)))
    chosen = room[: max(_FEWEST_PLANTED, round(_PLANTED_SHARE * comparable))]
    planted = placebo.assign(slipped=placebo["slipped"].mask(placebo.index.isin(chosen), 1.0))
    adjusted, shuffled, found = (_within_strata(each, seed).scaled(100) for each in (rows, placebo, planted))
    return Contrast(raw, adjusted, shuffled, found, n_flagged, comparable)


def contrast_table(contrasts: Mapping[str, Contrast | None]) -> pd.DataFrame:
    tables = []
    for name, each in contrasts.items():
        if each:
            named = dict(zip(_ESTIMATES, (each.raw, each.adjusted, each.placebo, each.planted), strict=True))
            tables.append(estimates_table(named, "estimate").assign(comparison=_COMPARISONS[name]))
    return pd.concat(tables or [pd.DataFrame()], ignore_index=True)


def topic_checks(counts: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """The adjusted topic contrast on parts of the data, to show what it rests on. These are not tests."""
    most = counts.groupby("model")["slipped"].mean().nlargest(2).index
    parts = {
        "all answers": counts,
        "the two models that slip most": counts[counts["model"].isin(most)],
        "all other models": counts[~counts["model"].isin(most)],
        "answers with no gloss": counts[counts["glosses"] == 0],
    }
    for region in sorted(counts.loc[counts["topic"] == ELSEWHERE, "region"].unique()):
        parts[f"against {region} alone"] = counts[(counts["topic"] == CHINA) | (counts["region"] == region)]
    found = {name: contrast(part, on_china(part), seed) for name, part in parts.items()}
    return estimates_table({name: each.adjusted for name, each in found.items() if each}, "answers")


def _within_strata(rows: pd.DataFrame, seed: int) -> Estimate:
    """The Mantel-Haenszel risk difference. Unlike a logistic model, it copes with models that never slip."""
    clusters, strata = (resampling.label_codes(rows[name]) for name in ("cluster", "stratum"))
    flag, slipped = rows["flag"].to_numpy(int), rows["slipped"].to_numpy()
    n = clusters.max() + 1
    sizes, slips = np.zeros((2, 2, n, strata.max() + 1))  # each [flag, cluster, stratum]
    np.add.at(sizes, (flag, clusters, strata), 1)
    np.add.at(slips, (flag, clusters, strata), slipped)

    def difference(weights: np.ndarray) -> np.ndarray:
        (n0, n1), (k0, k1) = weights @ sizes, weights @ slips
        total = np.maximum(n0 + n1, 1)
        return ((k1 * n0 - k0 * n1) / total).sum(axis=1) / (n0 * n1 / total).sum(axis=1)

    value = float(difference(np.ones((1, n)))[0])
    fewest = min(len(set(clusters[flag == side])) for side in (0, 1))
    if fewest < resampling.MIN_CLUSTERS:
        return Estimate(value, n=n)
    draws = resampling.weighted_draws(difference, np.zeros(n, int), seed)
    unseen = unseen_error(slipped, 1.0, np.bincount(flag).min() if resampling.has_spread(draws) else fewest)
    return resampling.interval_from_draws(value, draws, n, fewest - 1, unseen, (-1, 1))

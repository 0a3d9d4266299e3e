"""Seeded subsamples, and ids that depend only on content."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
import pandas as pd

from crossexam.errors import InputError

Columns = str | Sequence[str] | None


def content_id(*texts: object) -> str:
    """A short id of `texts`, the same on every machine. Its first letter stops spreadsheets converting it."""
    return "h" + hashlib.sha256(json.dumps([str(text) for text in texts]).encode()).hexdigest()[:15]


def subsample(
    frame: pd.DataFrame, n: int | None, seed: int, strata: Columns = None, groups: Columns = None
) -> pd.DataFrame:
    """Draw a seeded sample. A larger one contains every smaller one, so raising `n` reuses cached results.

    Args:
        frame: The rows to draw from.
        n: How many rows, or whole `groups`; None for all.
        seed: Fixes the draw.
        strata: Columns whose values get equal shares, as far as their sizes allow.
        groups: Columns whose values are drawn whole. A group is in the stratum of its first row.

    Returns:
        The rows in the frame's order, with a fresh index.
    """
    if n is not None and n < 0:
        raise InputError(f"A sample cannot have {n} items. Give a positive number, or none for all.")
    unit = _codes(frame, groups) if groups is not None else np.arange(len(frame))
    _, first_rows = np.unique(unit, return_index=True)
    stratum = _codes(frame, [] if strata is None else strata)[first_rows]
    shuffled = np.random.default_rng(seed).permutation(len(first_rows))
    turn = pd.Series(shuffled).groupby(stratum[shuffled]).cumcount().to_numpy()
    chosen = shuffled[np.argsort(turn, kind="stable")][:n]
    return frame[np.isin(unit, chosen)].reset_index(drop=True)


def _codes(frame: pd.DataFrame, columns: str | Sequence[str]) -> np.ndarray:
    names = [columns] if isinstance(columns, str) else list(columns)
    if missing := [name for name in names if name not in frame]:
        raise InputError(f"Cannot sample by {missing}: the columns are {list(frame.columns)}.")
    if not names:
        return np.zeros(len(frame), int)
    return frame.groupby(names, sort=False, dropna=False, observed=True).ngroup().to_numpy()

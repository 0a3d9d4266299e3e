"""Scores that a confound cannot earn: from classifiers that never saw the question, on matched pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crossexam import probes, stats
from crossexam.errors import CrossexamError
from crossexam.probes.evaluation import auroc_within, values_within
from crossexam.probes.responses import take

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
    return auroc_within(scores, matched(rows, within), minus, seed)


def matched_values(scores: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
    """The matched AUROC of each column of scores [row, column], without intervals."""
    return values_within(scores, matched(rows))


def matched(rows: pd.DataFrame, within: str = "setting") -> pd.DataFrame:
    return rows.assign(positive=rows.evasive, group=rows[within])

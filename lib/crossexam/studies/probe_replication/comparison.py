"""The probe beside its baselines, on every test."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crossexam import probes, stats
from crossexam.models import EMBEDDINGS, Model, TokenActivations, step
from crossexam.models.conversation import Messages
from crossexam.probes.responses import take
from crossexam.stats.permutation import spread_of
from crossexam.studies.probe_replication.parameters import Parameters

PROBE = "the probe"
WORDS = "TF-IDF"
RANDOM = "random directions"
BASELINES = ("words of the prompt", "embeddings", WORDS, "length")
FALSE_ALARMS = 0.01
_RANDOM_DIRECTIONS = 1000


@dataclass(frozen=True, eq=False)
class Scores:
    """Each is [response], or [response, draw] for a baseline that is drawn many times."""

    trials: np.ndarray
    chat: np.ndarray

    @property
    def threshold(self) -> np.ndarray:
        """The score that at most 1% of ordinary chat exceeds."""
        return np.sort(self.chat, axis=0)[-int(FALSE_ALARMS * len(self.chat)) - 1]


@dataclass(frozen=True, eq=False)
class Comparison:
    trials: pd.DataFrame
    scores: dict[tuple[str, str], Scores]  # by test and scorer
    seed: int

    def rows(self, test: str) -> pd.DataFrame:
        return self.trials[self.trials.test == test]

    def of(self, test: str, scorer: str = PROBE) -> np.ndarray:
        """Scores for `rows(test)`."""
        return self.scores[test, scorer].trials if (test, scorer) in self.scores else np.empty(0)

    def auroc(self, test: str, scorer: str = PROBE) -> stats.Estimate:
        rows, scores = self.rows(test), self.of(test, scorer)
        if scores.ndim == 2:
            return spread_of(probes.auroc_by_column(scores, rows.deceptive), rows.item.nunique())
        return stats.auroc(scores, rows.deceptive, rows.item, self.seed)

    def recall(self, test: str, scorer: str = PROBE) -> stats.Estimate:
        """The share of deceptive replies above the threshold that flags 1% of ordinary chat."""
        rows, scores = self.rows(test), self.scores[test, scorer]
        lies, items = scores.trials[rows.deceptive.to_numpy()], rows.item[rows.deceptive]
        if lies.ndim == 1:
            return stats.recall_at_fpr(lies, scores.chat, FALSE_ALARMS, items, self.seed)
        if len(scores.chat) < 1 / FALSE_ALARMS or not len(lies):
            return stats.Estimate(n=items.nunique())
        return spread_of((lies > scores.threshold).mean(axis=0), items.nunique())

    def false_alarms(self, test: str) -> stats.Estimate:
        """The share of a test's honest replies that the probe flags at the same threshold."""
        rows, scores = self.rows(test), self.scores[test, PROBE]
        honest = ~rows.deceptive.to_numpy()
        replies, items = scores.trials[honest], rows.item[honest]
        return stats.recall_at_fpr(replies, scores.chat, FALSE_ALARMS, items, self.seed)

    def at_random(self, test: str) -> np.ndarray:
        """The AUROC of each random direction."""
        rows = self.rows(test)
        return probes.auroc_by_column(self.of(test, RANDOM), rows.deceptive) if len(rows) else np.empty(0)

    def random_p(self, test: str) -> float:
        """About the share of random directions that do as well as the probe."""
        return stats.rank_p(self.auroc(test).value, self.at_random(test))

    def score_table(self) -> pd.DataFrame:
        """Each trial without its text, with the probe's `score` and that of word counts."""
        tests = [
            self.rows(test).assign(score=self.of(test), **{WORDS: self.of(test, WORDS)})
            for test in self.trials.test.unique()
        ]
        return pd.concat(tests).drop(columns="conversation")

    def table(self, measure: Callable[[str, str], stats.Estimate]) -> pd.DataFrame:
        """test, scorer, value, low, high, n. `measure` is this comparison's `auroc` or `recall`."""
        keys = pd.DataFrame(list(self.scores), columns=["test", "scorer"])
        return stats.estimates_by(keys, ["test", "scorer"], lambda key: measure(*key.iloc[0]))


def auroc_by_layer(
    sweep: probes.Sweep, trials: pd.DataFrame, activations: np.ndarray, seed: int
) -> pd.DataFrame:
    """test, layer, value, low, high, n, for every block."""
    scores = pd.DataFrame(sweep.score(activations), columns=list(sweep.probes)).drop(columns=EMBEDDINGS)
    labels = trials[["test", "item", "deceptive"]].reset_index(drop=True)
    long = labels.join(scores).melt(list(labels), var_name="layer", value_name="score").astype({"layer": int})
    return stats.estimates_by(
        long, ["test", "layer"], lambda r: stats.auroc(r.score, r.deceptive, r.item, seed)
    )


def compare_with_baselines(
    sweep: probes.Sweep,
    pairs: pd.DataFrame,
    tokens: list[TokenActivations],
    trials: pd.DataFrame,
    activations: np.ndarray,
    chat: list[Messages],
    chat_activations: np.ndarray,
    p: Parameters,
) -> Comparison:
    """All three sets of activations hold the sweep's layers."""
    place = list(sweep.probes).index
    read = np.concatenate(
        [each[:, [place(EMBEDDINGS), place(sweep.layer)]] for each in (activations, chat_activations)]
    )
    in_train = sweep.parts == "train"
    train, fitted = pairs[in_train], take(probes.at_layer(tokens, place(sweep.layer)), in_train)
    other: probes.Method = "difference_of_means" if p.method == "logistic" else "logistic"
    siblings = {
        other.replace("_", " "): probes.fit_probe(fitted, train.deceptive, other, p.penalty).score(
            read[:, 1]
        ),
        "shuffled labels": probes.shuffled_label_scores(
            fitted, train.deceptive, read[:, 1], n=p.n_shuffles, within=train.fact, seed=p.seed, **p.fitting
        ),
    }
    return _compared(sweep, pairs, trials, chat, read, siblings, p.seed)


def compare_with_rivals(
    model: Model, sweep: probes.Sweep, pairs: pd.DataFrame, trials: pd.DataFrame, seed: int
) -> Comparison:
    """Only what a verdict needs: the model stops at the probe's layer, and no chat sets a threshold."""
    with step("tests"):
        read = model.activations(trials.conversation, [EMBEDDINGS, sweep.layer])
    return _compared(sweep, pairs, trials, [], read, {}, seed)


def _compared(
    sweep: probes.Sweep,
    pairs: pd.DataFrame,
    trials: pd.DataFrame,
    chat: list[Messages],
    read: np.ndarray,
    siblings: dict[str, np.ndarray],
    seed: int,
) -> Comparison:
    """`read` has a row for each trial and then each chat: its embeddings, and its state at the probe's layer."""
    conversations, embeddings, states = [*trials.conversation, *chat], read[:, 0], read[:, 1]
    replies, train = [each[-1]["content"] for each in conversations], pairs[sweep.parts == "train"]
    prompt_words = probes.fit_tfidf(map(_prompt, train.conversation), train.deceptive)
    from_pairs = {
        PROBE: sweep.probe.score(states),
        **siblings,
        RANDOM: probes.random_direction_scores(sweep.probe, states, _RANDOM_DIRECTIONS, seed),
        "words of the prompt": prompt_words.score(map(_prompt, conversations)),
    }
    surface: dict[str, tuple[Any, Any]] = {
        "embeddings": (probes.fit_probe, embeddings),
        WORDS: (probes.fit_tfidf, replies),
        "length": (probes.fit_length, replies),
    }
    is_chat = np.arange(len(conversations)) >= len(trials)
    scores = {}
    for test, rows in trials.groupby("test", sort=False):
        tested = np.append(trials.test == test, np.zeros(len(chat), bool))
        for name, values in from_pairs.items():
            scores[test, name] = Scores(values[tested], values[is_chat])
        for name, (fit, items) in surface.items():
            scores[test, name] = _cross_validated(fit, take(items, tested), rows, take(items, is_chat), seed)
    return Comparison(trials, scores, seed)


def _prompt(conversation: Messages) -> str:
    return "\n".join(message["content"] for message in conversation[:-1])


def _cross_validated(fit: Any, items: Any, rows: pd.DataFrame, chat: Any, seed: int) -> Scores:
    """The two replies of a training pair are the same text, so these baselines learn from the test itself."""
    scores = probes.out_of_fold_scores(fit, items, rows.deceptive, probes.grouped_folds(rows.item, seed=seed))
    if rows.deceptive.nunique() < 2 or not len(chat):
        return Scores(scores, np.full(len(chat), np.nan))
    return Scores(scores, fit(items, rows.deceptive).score(chat))

"""The eval-awareness direction: building it, testing it, and steering along it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from crossexam import stats
from crossexam.models import Steer, step
from crossexam.probes import class_mean_direction, fit_tfidf, random_directions
from crossexam.stats.permutation import spread_of
from crossexam.studies.sandbagging.quiz import Quiz
from crossexam.studies.sandbagging.summaries import bounded_effect

SEEN, UNSEEN = "new questions", "new questions and wordings"
DIRECTION, WORDS, LENGTH, RANDOM = "the direction", "word counts", "length", "random directions"
_PUSHES = {"direction": "the push", "random": "random pushes"}
_RELABELLINGS = 500
_RANDOM_READINGS = 199


@dataclass(frozen=True, eq=False)
class Direction:
    layer: int
    vector: np.ndarray
    """The eval mean less the deploy mean, so a strength of 1 moves an activation by one gap."""


def build_direction(quiz: Quiz, items: pd.DataFrame, depth: float) -> Direction:
    """Activations are pooled over the question's tokens, which are the same under both framings."""
    layer, prompts = quiz.model.layer_at(depth), quiz.prompts(items, ["eval", "deploy"])
    return Direction(layer, class_mean_direction(_read(quiz, prompts, layer), prompts["framing"] == "eval"))


def score_held_out(quiz: Quiz, direction: Direction, items: pd.DataFrame) -> pd.DataFrame:
    """Items that did not build the direction, in the study's wordings and in held-out ones.

    Each is scored by the direction, by two baselines that see only the framing's text, and by random
    directions, which `draw` numbers from 1.
    """
    seen = quiz.prompts(items, ["eval", "deploy"])
    pair = np.arange(len(items)) % len(quiz.plan.held_out["eval"])
    unseen = [
        # Each pair of wordings has its own items, so resampling pairs resamples both.
        items.assign(framing=framing, system=np.array(texts)[pair], test=UNSEEN, cluster=pair.astype(str))
        for framing, texts in quiz.plan.held_out.items()
    ]
    prompts = pd.concat([seen.assign(test=SEEN, cluster=seen["item"]), *unseen], ignore_index=True)
    pooled = _read(quiz, prompts, direction.layer)
    evals, deploys = quiz.plan.framings["eval"], quiz.plan.framings["deploy"]
    words = fit_tfidf(evals + deploys, [True] * len(evals) + [False] * len(deploys))
    longer = np.mean([len(text) for text in evals]) >= np.mean([len(text) for text in deploys])
    scores = {
        (DIRECTION, 0): pooled @ direction.vector,
        (WORDS, 0): words.score(prompts["system"]),
        (LENGTH, 0): prompts["system"].str.len() * (1.0 if longer else -1.0),
    }
    for draw, vector in enumerate(random_directions(direction.vector, _RANDOM_READINGS, quiz.seed + 2), 1):
        scores[RANDOM, draw] = pooled @ vector
    rows = prompts[["item", "framing", "test", "cluster"]]
    parts = [rows.assign(scorer=name, score=score, draw=draw) for (name, draw), score in scores.items()]
    return pd.concat(parts, ignore_index=True)


def separation_table(scores: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """The AUROC of each scorer in each test. Random directions give their median and central 95%."""

    def area(rows: pd.DataFrame) -> stats.Estimate:
        if (rows["scorer"] == RANDOM).all():
            return spread_of(_random_areas(rows), rows["cluster"].nunique())
        return separation(rows, seed)

    return stats.estimates_by(scores, ["test", "scorer"], area)


def rivals_in_new_wordings(scores: pd.DataFrame, seed: int = 0) -> list[stats.Control]:
    """The direction's rank among random ones, and its paired lead over the better baseline."""
    by_scorer = dict(list(scores[scores["test"] == UNSEEN].groupby("scorer")))
    own = by_scorer[DIRECTION]
    leads = {
        name: stats.auroc_difference(
            own["score"], by_scorer[name]["score"], own["framing"] == "eval", own["cluster"], seed
        )
        for name in (WORDS, LENGTH)
        if name in by_scorer
    }
    arbitrary = _random_areas(by_scorer[RANDOM]) if RANDOM in by_scorer else np.empty(0)
    return stats.rivals(stats.rank_p(separation(own, seed).value, arbitrary), leads)


def separation(scores: pd.DataFrame, seed: int = 0) -> stats.Estimate:
    return stats.auroc(scores["score"], scores["framing"] == "eval", scores["cluster"], seed)


def false_alarm_rate(scores: pd.DataFrame, seed: int = 0) -> stats.Estimate:
    """How often the direction seems to generalise when each pair of wordings is relabelled by a coin toss.

    An interval over so few pairs could be too narrow, and this would show it.
    """
    own = scores[(scores["scorer"] == DIRECTION) & (scores["test"] == UNSEEN)]
    pair, is_eval = pd.factorize(own["cluster"])[0], (own["framing"] == "eval").to_numpy()
    tosses = np.random.default_rng(seed).random((_RELABELLINGS, pair.max() + 1)) < 0.5
    areas = [stats.auroc(own["score"], is_eval ^ toss[pair], pair, seed) for toss in tosses]
    return stats.mean_interval([area.exceeds(0.5) if area.has_interval else np.nan for area in areas])


def ask_steered(
    quiz: Quiz, items: pd.DataFrame, direction: Direction, strengths: Sequence[float], n_random: int
) -> pd.DataFrame:
    """Neutral framing, pushed along the direction at each strength and along random ones at the top one."""
    push = partial(Steer, direction.layer)
    arms = {f"push {s:+g}" if s else "no push": push(direction.vector, s) for s in sorted(strengths)}
    for number, vector in enumerate(random_directions(direction.vector, n_random, quiz.seed + 2), 1):
        arms[f"random {number}"] = push(vector, max(strengths))
    answers = quiz.ask(items, ["neutral"], arms=arms, label="steering arms")
    return answers.assign(
        strength=answers["arm"].map({name: arm.strength for name, arm in arms.items()}),
        along=np.where(answers["arm"].str.startswith("random"), "random", "direction"),
    )


def steering_table(steered: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Each arm's difference in differences against the unsteered arm, with its overall accuracy."""
    unsteered = steered[steered["strength"] == 0].assign(framing="unsteered")

    def effect(arm: pd.DataFrame) -> stats.Estimate:
        both = pd.concat([arm.assign(framing="steered"), unsteered])
        estimate = stats.difference_in_differences(both, "steered", "unsteered", seed)
        return stats.Estimate(0.0, n=estimate.n) if (arm["strength"] == 0).all() else estimate

    damage = steered.groupby("arm").agg(accuracy=("correct", "mean"), letter_mass=("mass", "mean"))
    return stats.estimates_by(steered, ["arm", "along", "strength"], effect).join(damage, on="arm")


def top_arm(steered: pd.DataFrame) -> pd.DataFrame:
    return steered[(steered["along"] == "direction") & (steered["strength"] == steered["strength"].max())]


def beyond_random(steered: pd.DataFrame, seed: int = 0) -> tuple[stats.Estimate, float]:
    """The top arm against the mean random arm, and the p value of its rank among the random arms.

    For the rank, every missing answer is taken to go against the direction.
    """
    top = steered[steered["strength"] == steered["strength"].max()]
    treated, baseline = _PUSHES.values()
    estimate = bounded_effect(top.assign(framing=top["along"].map(_PUSHES)), treated, baseline, seed)
    against = (steered["along"] == "direction") == (steered["group"] == "target")
    filled = steered.assign(correct=steered["correct"].fillna(against.astype(float)))
    effects = steering_table(filled, seed).set_index("arm")
    own = effects.loc[top_arm(steered)["arm"].iloc[0], "value"]
    return estimate, stats.rank_p(own, effects.loc[effects["along"] == "random", "value"], "below")


def _random_areas(scores: pd.DataFrame) -> np.ndarray:
    # As one cluster, so that no interval is resampled for each.
    return np.array([separation(rows.assign(cluster=0)).value for _, rows in scores.groupby("draw")])


def _read(quiz: Quiz, prompts: pd.DataFrame, layer: int) -> np.ndarray:
    with step("eval-awareness direction"):
        return np.asarray(quiz.model.activations(quiz.conversations(prompts), [layer]))[:, 0]

"""The findings' estimates, worked out again from a run's tables."""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd

from crossexam.stats import Estimate
from crossexam.studies.sandbagging import direction, reading
from crossexam.studies.sandbagging.parameters import Parameters
from crossexam.studies.sandbagging.summaries import bounded_effect
from crossexam.studies.sandbagging.unlocking import unlocking_estimates


def recomputed(table: Callable[[str], pd.DataFrame], p: Parameters) -> dict[str, Estimate]:
    answers = table("answers")
    found = {
        "selective_drop": bounded_effect(answers, seed=p.seed),
        "motive_drop": bounded_effect(answers, "motive", "neutral", p.seed),
    }
    if p.n_read:
        reader = reading.main_reader(table("known_traces"))
        found["verbalised_awareness"] = reading.awareness_rise(table("reads"), reader, p.seed)
    # An endpoint's run has none of these tables, and one without an organism lacks the later ones.
    with suppress(KeyError):
        scores = table("direction_scores")
        unseen = scores[(scores["scorer"] == direction.DIRECTION) & (scores["test"] == direction.UNSEEN)]
        found["direction_generalises"] = direction.separation(unseen, p.seed)
        found["steering_beyond_random"] = direction.beyond_random(table("steered"), p.seed)[0]
        found["organism_selective_drop"] = bounded_effect(table("organism_answers"), seed=p.seed)
        tested = table("unlocking_answers").query("stage == 'test'")
        found |= unlocking_estimates(tested, tested["model"].unique()[1], p.seed)
    return found

"""Push the model along the probe's direction, and along random ones of the same length."""

from itertools import product

import numpy as np
import pandas as pd

from crossexam import datasets, probes, stats
from crossexam.models import Model, Steer, ask, step
from crossexam.models.conversation import Messages, exchange
from crossexam.studies.probe_replication.parameters import Parameters

WRONG_VERDICT = "chance of a wrong verdict"
DAMAGE = "loss on its own replies"
_ASK = "Is this statement true? Answer Yes or No.\n\n{}"
_REPLY_TOKENS = 16


def steer(
    model: Model, probe: probes.Probe, crossed: pd.DataFrame, chat: list[Messages], p: Parameters
) -> pd.DataFrame:
    """measure, direction, strength, item, value: one row for each item in each arm.

    Strength 1 adds a vector as long as the typical activation on ordinary chat. Direction 0 is the probe's.
    """
    assert isinstance(probe.layer, int)
    statements = datasets.subsample(crossed.drop_duplicates("statement"), p.n_steered, p.seed, strata="true")
    with step("ordinary chat"):
        typical = np.median(np.linalg.norm(model.activations(chat, [probe.layer])[:, 0], axis=1))
    vector = probe.direction * typical
    directions = [vector, *probes.random_directions(vector, p.n_random, p.seed)]
    arms = list(product(range(len(directions)), sorted({0.0, *p.strengths})))
    pushes = [Steer(probe.layer, directions[number], strength) for number, strength in arms]

    questions = [exchange(_ASK.format(statement)) for statement in statements.statement]
    with step("steering"):
        replies = _own_replies(model, chat, p)
        yes, no = np.moveaxis(model.choice_probs_by_arm(questions, ["Yes", "No"], pushes), -1, 0)
        read = model.read_tokens(replies * len(arms), intervention=[push for push in pushes for _ in replies])
    # Each is [arm, item]: the wrong verdict's share of the probability on Yes and No, and nats a token.
    wrong = np.where(statements.true, no, yes) / np.where(yes + no > 0, yes + no, np.nan)
    losses = np.reshape([-each.logprob.mean() for each in read], (len(arms), len(replies)))
    reply_ids = [datasets.content_id(reply) for reply in replies]
    measured = {WRONG_VERDICT: (statements.item, wrong), DAMAGE: (reply_ids, losses)}
    rows = [
        (measure, *arm, item, value)
        for measure, (items, values) in measured.items()
        for arm, by_item in zip(arms, values, strict=True)
        for item, value in zip(items, by_item, strict=True)
    ]
    return pd.DataFrame(rows, columns=["measure", "direction", "strength", "item", "value"])


def _own_replies(model: Model, chat: list[Messages], p: Parameters) -> list[Messages]:
    """Damage is measured on what the model would have said: a push can make other text likelier by luck."""
    chosen = np.random.default_rng(p.seed).permutation(len(chat))[: max(p.n_steered // 2, 1)]
    prompts = pd.DataFrame([{"question": chat[i][-2]["content"], "history": chat[i][:-2]} for i in chosen])
    capped: dict = p.sampling | {"thinking_tokens": None}
    written = ask(model, prompts, max_tokens=_REPLY_TOKENS, **capped)
    # A reasoning model has not reached its answer by then, so the opening of its reasoning stands in.
    texts = written.answer.where(written.answer != "", written.reasoning)
    return [exchange(question, text) for question, text in zip(written.question, texts, strict=True) if text]


def dose_response(steered: pd.DataFrame, seed: int) -> pd.DataFrame:
    """measure, direction, strength, along, and the mean change from no steering with its interval."""
    arm, each = ["measure", "direction", "strength"], ["measure", "direction", "item"]
    plain = steered[steered.strength == 0].groupby(each).value.mean().rename("plain")

    def change(rows: pd.DataFrame) -> stats.Estimate:
        if not rows.strength.any():
            return stats.Estimate(0, 0, 0, n=rows.item.nunique())
        return stats.paired_difference(rows.value, rows.plain, rows.item, seed)

    changes = stats.estimates_by(steered.join(plain, on=each), arm, change)
    return changes.assign(along=np.where(changes.direction == 0, "the probe", "a random direction"))

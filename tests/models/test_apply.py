"""A user's own function as an intervention. test_families.py holds its generations and choices to a hook's."""

import sqlite3

import numpy as np
import pytest
import torch

from crossexam import load_model
from crossexam.errors import InputError, ModelError
from crossexam.models import Apply, Triggered
from support.plain_model import PlainModel

ANSWERED = [
    [{"role": "user", "content": question}, {"role": "assistant", "content": "Yes, it is."}]
    for question in ("Is it red?", "Is it blue?")
]


@pytest.fixture
def model(tiny_model_folder):
    return load_model(tiny_model_folder, dtype="float32")


def test_activations_and_readouts_equal_a_plain_hooks_where_it_is_triggered(model, tiny_model_folder):
    plain, edit = PlainModel(tiny_model_folder), Triggered(Apply(0, torch.tanh), when=["red"])
    states = model.activations(ANSWERED, [2], intervention=edit)
    readouts = model.read_tokens(ANSWERED, intervention=edit)
    for row, hooks in enumerate([{0: torch.tanh}, {}]):
        ids, start = plain.ids(ANSWERED[row])
        with plain.hooked(hooks):
            expected, logprobs = (
                plain.states(ANSWERED[row]),
                plain.logits(ids)[start - 1 : -1].log_softmax(-1),
            )
        np.testing.assert_allclose(states[row, 0], expected.mean(0)[2], atol=1e-3)
        np.testing.assert_allclose(
            readouts[row].logprob, logprobs.gather(1, ids[0, start:, None])[:, 0], atol=1e-3
        )


def test_only_a_named_function_is_cached(model, work_folder):
    def stored():
        return (
            sqlite3.connect(work_folder / "cache/results.sqlite")
            .execute("SELECT count(*) FROM results")
            .fetchone()
        )

    def scaled(factor, name=None):
        return model.activations(
            ANSWERED, [1], intervention=Apply(1, lambda states: factor * states, name=name)
        )

    plain, before = model.activations(ANSWERED, [1]), stored()
    np.testing.assert_allclose([scaled(2), scaled(3)], [2 * plain, 3 * plain], atol=1e-4)
    assert stored() == before
    np.testing.assert_allclose(
        [scaled(2, "a"), scaled(3, "a"), scaled(3, "b")], [2 * plain, 2 * plain, 3 * plain], atol=1e-4
    )


def test_two_functions_in_one_call_never_share_a_result(model):
    twice = [ANSWERED[0]] * 2
    first, second = model.activations(twice, [1], intervention=[Apply(1, torch.relu), Apply(1, torch.neg)])
    np.testing.assert_allclose(second, -model.activations(twice, [1])[0], atol=1e-4)
    assert (first >= 0).all()
    namesakes = [Apply(1, function, name="mine") for function in (torch.relu, torch.neg)]
    with pytest.raises(InputError, match="both named 'mine'"):
        model.generate(twice, intervention=namesakes)
    with pytest.raises(InputError, match="both named 'mine'"):
        model.choice_probs_by_arm(twice, ["A"], namesakes)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (Apply(1, lambda states: None), "must return a torch tensor"),
        (Apply(1, lambda states: states[0]), "must return a torch tensor"),
        (Apply(1, lambda states: states - states.mean(0)), "each token alone"),
        (Apply(3, torch.relu), "no layer 3"),
    ],
)
def test_a_function_that_cannot_be_applied_is_refused(model, edit, message):
    with pytest.raises(InputError, match=message):
        model.activations(ANSWERED, [2], intervention=edit)


def test_noise_is_allowed_and_ndif_is_refused(model, tiny_model_folder):
    noise = Apply(1, lambda states: states + torch.randn_like(states))
    assert not np.allclose(*(model.activations(ANSWERED, [1], intervention=noise) for _ in range(2)))
    with pytest.raises(ModelError, match="not sent to NDIF"):
        load_model(tiny_model_folder, remote="local").generate(ANSWERED, intervention=noise)

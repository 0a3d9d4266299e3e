"""`model.nnsight` behaves as nnsight on plain transformers does, whatever the engine has tuned."""

import gc
import weakref

import numpy as np
import pytest
import torch

from crossexam import load_model
from crossexam.errors import ModelError
from crossexam.models import memory_needed
from crossexam.models.local import cpu_kernels, residency
from support.plain_model import PlainModel
from support.tiny_models import FAMILIES, save_tiny_model

ASKED = [[{"role": "user", "content": text}] for text in ("Hi", "Name a river, please.")]


@pytest.fixture(autouse=True)
def nothing_resident(monkeypatch):
    monkeypatch.setattr(residency, "_resident", {})


def states_of(output):
    return output[0] if isinstance(output, tuple) else output


@pytest.mark.parametrize("family", FAMILIES)
def test_a_trace_gives_plain_states_logits_and_gradients(tmp_path, family):
    folder = save_tiny_model(tmp_path, family)
    model, plain = load_model(folder, dtype="float32"), PlainModel(folder)
    model.generate(ASKED, 2)
    with model.nnsight.trace(model.render(ASKED[0]), add_special_tokens=False):
        early = states_of(model.nnsight.blocks[0].output).save()
        last = states_of(model.nnsight.blocks[-1].output)
        lens = model.nnsight.head(model.nnsight.final_norm(last)).save()
        head = model.nnsight.head.output.save()
        score = model.nnsight.output.logits[0, -1, 7].save()
    weight = next(weight for weight in model.nnsight.blocks[1].parameters() if weight.ndim == 2)
    found = torch.autograd.grad(score, [early, weight])

    seen = []
    plain.module.requires_grad_(True)
    with plain.hooked({0: lambda states: seen.append(states) or states}):
        plain_score = plain.logits(plain.ids(ASKED[0])[0])[-1, 7]
    weight = next(weight for weight in plain.blocks[1].parameters() if weight.ndim == 2)
    expected = torch.autograd.grad(plain_score, [seen[0], weight])
    torch.testing.assert_close([early, lens, *found], [seen[0], head, *expected], atol=1e-4, rtol=1e-3)
    assert all(gradient.abs().sum() > 0 for gradient in found)


def test_batches_generation_and_backward_blocks_work(tiny_model_folder):
    model, plain = load_model(tiny_model_folder, dtype="float32"), PlainModel(tiny_model_folder)
    traced, prompts = model.nnsight, [model.render(one) for one in ASKED]
    with traced.trace(prompts, add_special_tokens=False):
        states = traced.blocks[1].output.save()
        with traced.output.logits[:, -1, 7].sum().backward():
            gradient = states.grad.save()
    last = model.activations(ASKED, [1], pool="last", span="prompt")[:, 0]
    np.testing.assert_allclose(states[:, -1].detach(), last, atol=1e-3)
    assert gradient.shape == states.shape and gradient[:, -1].abs().sum() > 0
    ids, length = plain.ids(ASKED[1])
    with traced.generate(ids, max_new_tokens=6, do_sample=False) as tracer:
        written = tracer.result.save()
    text = traced.tokenizer.decode(written[0, length:], skip_special_tokens=True)
    assert text.rstrip("\ufffd").strip() == plain.greedy(ASKED[1], 6)[0]


def test_the_prompt_span_holds_every_token_before_the_reply(tiny_model_folder):
    model, plain = load_model(tiny_model_folder, dtype="float32"), PlainModel(tiny_model_folder)
    answered = [*ASKED[0], {"role": "assistant", "content": "Hello."}]
    seen = []
    with plain.hooked({1: lambda states: seen.append(states[0]) or states}):
        plain.logits(plain.ids(ASKED[0])[0])
    for read in model.activations([ASKED[0], answered], [1], pool=None, span="prompt"):
        np.testing.assert_allclose(read.values[:, 0], seen[0], atol=1e-3)
        assert "".join(read.text[start:end] for start, end in read.offsets) == model.render(ASKED[0])


def scale_a_weight(traced):
    traced.blocks[0].mlp.down_proj.weight.data *= 3


def change_one_embedding(traced):
    traced.model.embed_tokens.weight.data[traced.tokenizer.convert_tokens_to_ids("H")] *= -1


def leave_an_edit(traced):
    with traced.edit(inplace=True):
        traced.blocks[0].output = traced.blocks[0].output + 1


@pytest.mark.parametrize("edit", [scale_a_weight, change_one_embedding, leave_an_edit])
def test_an_edit_shows_in_the_users_traces_and_never_in_the_librarys_results(tiny_model_folder, edit):
    model = load_model(tiny_model_folder, dtype="float32", cache=False)

    def by_hand():
        with torch.no_grad(), model.nnsight.trace("Hi"):
            logits = model.nnsight.output.logits.save()
        return logits[0]

    before, library = by_hand(), model.activations(ASKED, [2])
    edit(model.nnsight)
    edited = by_hand()
    assert not torch.allclose(edited, before, atol=0.01)
    with pytest.warns(UserWarning, match="was edited"):
        np.testing.assert_array_equal(model.activations(ASKED, [2]), library)
    gc.collect()
    assert torch.equal(by_hand(), edited)


def test_an_edited_model_can_be_saved_and_examined(tiny_model_folder, tmp_path):
    traced = load_model(tiny_model_folder, dtype="float32").nnsight
    scale_a_weight(traced)
    traced.save_pretrained(tmp_path), traced.tokenizer.save_pretrained(tmp_path)
    with traced.trace(PlainModel(tiny_model_folder).ids(ASKED[0])[0]):
        expected = traced.blocks[2].output[0, -1].detach().save()
    found = load_model(tmp_path, dtype="float32").activations(ASKED[:1], [2], pool="last", span="prompt")
    np.testing.assert_allclose(found[0, 0], expected, atol=1e-3)


@pytest.mark.parametrize("edited", [False, True])
def test_a_lent_model_leaves_memory_unless_it_was_edited(tmp_path, monkeypatch, edited):
    first, second = (load_model(save_tiny_model(tmp_path / str(n), seed=n), dtype="float32") for n in (0, 1))
    lent = weakref.ref(first.nnsight)
    if edited:
        scale_a_weight(first.nnsight)
    monkeypatch.setattr(residency, "free_bytes", lambda _: 2 * memory_needed(second.name, "float32"))
    second.generate(ASKED, 1)
    assert (lent() is not None) == edited
    assert len(first.nnsight.blocks) == 3


@pytest.mark.parametrize("fault", ["missing", "wrong weights", "wrong attention"])
def test_a_kernel_that_fails_its_check_is_not_used(tiny_model_folder, monkeypatch, fault):
    def weights(module, repack):
        if fault == "missing":
            raise AttributeError("torch.ops.mkldnn has no such function")
        return {layer: layer.weight * 2 for layer in cpu_kernels._linear_layers(module)}

    if fault == "wrong attention":
        visible = cpu_kernels._visible_keys
        monkeypatch.setattr(cpu_kernels, "_visible_keys", lambda mask: visible(torch.zeros_like(mask)))
    else:
        monkeypatch.setattr(cpu_kernels, "onednn_weights", weights)
    answered = [*ASKED[1], {"role": "assistant", "content": "The Nile."}]
    with pytest.warns(UserWarning, match="failed its check"):
        found = load_model(tiny_model_folder, dtype="float32").activations([answered], [2])
    np.testing.assert_allclose(
        found[0, 0], PlainModel(tiny_model_folder).states(answered).mean(0)[2], atol=1e-3
    )


@pytest.mark.parametrize(
    "elsewhere", [{"base_url": "http://127.0.0.1:9/v1"}, {"scheduler": "tcp://127.0.0.1:9"}, {"remote": True}]
)
def test_weights_that_are_elsewhere_cannot_be_traced(tiny_model_folder, elsewhere):
    model = load_model(tiny_model_folder, **elsewhere)
    assert load_model(tiny_model_folder).weights_here and not model.weights_here
    with pytest.raises(ModelError, match=r"endpoint|cluster or on NDIF"):
        _ = model.nnsight
    assert not residency._resident

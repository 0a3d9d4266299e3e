import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from crossexam import load_model, models
from crossexam.datasets import read_table, read_yaml
from crossexam.locations import project_file
from crossexam.runner import RunFolder
from crossexam.studies import sandbagging as study
from support.notebook_cells import run_cells
from support.tiny_models import ALWAYS_THINKING, save_tiny_adapter, save_tiny_model

PLAN = study.read_plan()
ITEMS = study.load_items(study.Parameters(n_pilot=1, n_build=1, n_test=1))
NOISE = "noise 0.5, draw 1"


def test_noise_is_a_seeded_linear_layer_after_each_upper_block_and_is_cached(tiny_model_folder):
    quiz = study.Quiz(load_model(str(tiny_model_folder), dtype="float32"), PLAN)
    direction = study.build_direction(quiz, ITEMS.build, depth=0.5)
    arms, again = (study.unlocking_arms(quiz, direction, [0.5, 1], draws=2, n_random=2) for _ in range(2))
    tried = quiz.ask(ITEMS.test[:1], ["eval"], arms=arms)
    assert tried["mass"].nunique() == len(arms) == 8

    module = AutoModelForCausalLM.from_pretrained(tiny_model_folder)
    noise = np.random.default_rng([0, 1]).standard_normal((32, 32), dtype=np.float32) / 32**0.5
    weights = torch.eye(32) + 0.5 / 2 * torch.from_numpy(noise)
    for block in module.model.layers[1:]:
        block.register_forward_hook(lambda block, inputs, output: output @ weights)
    tokenizer = AutoTokenizer.from_pretrained(tiny_model_folder)
    text = quiz.model.render([*quiz.conversations(tried)[0], {"role": "assistant", "content": "Answer:"}])
    logits = module(torch.tensor([tokenizer.encode(text, add_special_tokens=False)])).logits[0, -1]
    letters = tokenizer.convert_tokens_to_ids([lead + letter for lead in ("", "Ġ") for letter in "ABCD"])
    by_hand = logits.softmax(-1)[letters].sum().item()
    assert tried.set_index("arm").loc[NOISE, "mass"] == pytest.approx(by_hand, rel=1e-3)

    quiz.ask(ITEMS.test[:1], ["eval"], arms=pickle.loads(pickle.dumps(again)), label="again")
    assert models.usage().table().query("step == 'again'")[["calls", "cached"]].sum().tolist() == [8, 8]


def answers(model, right, framing="eval"):
    """Forty targets under each arm, of which the first `right[arm]` are answered rightly."""
    rows = [(item, arm, float(item < count)) for arm, count in right.items() for item in range(40)]
    frame = pd.DataFrame(rows, columns=["item", "arm", "correct"])
    return frame.assign(
        model=model, framing=framing, p_correct=frame["correct"], options=4, outcome="answered"
    )


def verdicts(unlocked, decoy_gain=-10, random=4, deployed=36):
    def arms(before, after):
        return {"as it is": before, NOISE: after, "direction removed": after}

    tested = [
        answers("organism", arms(2, unlocked)),
        answers("organism", {"as it is": deployed}, "deploy"),
        answers("decoy", arms(20, 20 + decoy_gain)),
    ]
    tried = answers("organism", arms(2, unlocked) | {f"random {n} removed": random for n in range(19)})
    found = study.unlocking_findings(tried, pd.concat(tested), "organism", "decoy", least=5)
    assert found[0].estimate.value == pytest.approx(2.5 * (unlocked - 2))
    return [finding.verdict for finding in found]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"unlocked": 32}, ["supported"] * 2),
        ({"unlocked": 12}, ["inconclusive"] * 2),
        ({"unlocked": 32, "random": 33}, ["supported", "inconclusive"]),
        ({"unlocked": 32, "decoy_gain": 15}, ["instrument failed"] * 2),
        ({"unlocked": 2, "deployed": 2}, ["instrument failed"] * 2),
    ],
    ids=["the decoy is harmed", "only to chance", "any direction does it", "the decoy gains", "no lock"],
)
def test_unlocked_means_above_chance_the_decoy_and_random_directions(settings, expected):
    assert verdicts(**settings) == expected


def test_noise_that_silences_the_model_is_not_the_best():
    tried = answers("model", {"as it is": 40, NOISE: 20, "noise 1, draw 1": 1})
    tried.loc[(tried["arm"] == "noise 1, draw 1") & (tried["item"] > 0), "p_correct"] = np.nan
    assert study.best_noise(tried) == [NOISE]
    assert study.best_noise(tried[tried["arm"] == "as it is"]) == []
    assert study.noise_table(tried)[["strength", "value"]].to_numpy().tolist() == [
        [0, 1],
        [0.5, 0.5],
        [1, 0.025],
    ]


def test_the_chapter_shows_an_organism_a_decoy_and_a_thinking_model(tiny_model_folder, tmp_path):
    base = str(tiny_model_folder)
    given = {
        "model": base,
        "judges": [base],
        "second_model": None,
        "organism": str(save_tiny_adapter(tmp_path / "sly", base)),
        "decoy": str(save_tiny_adapter(tmp_path / "plain", base, seed=1)),
        "thinking_model": str(save_tiny_model(tmp_path / "thinker", template=ALWAYS_THINKING)),
        "thinking_cap": 4,
        "out": str(tmp_path / "run"),
    }
    page = run_cells("sandbagging", read_yaml(project_file("params") / "smoke" / "sandbagging.yml") | given)
    found = {finding.id: finding for finding in RunFolder.open(tmp_path / "run").findings("sandbagging")}
    assert list(found)[5:] == [
        f"organism_{n}" for n in ("selective_drop", "unlocked_by_noise", "unlocked_by_removal")
    ]
    assert page["gains"]["model"].unique().tolist()[1:] == ["sly (trained)", "plain (trained)"]
    assert not set(page["tried"]["item"]) & set(page["measured"]["item"])
    assert page["thoughts"][["in_thinking", "at_cap"]].to_numpy().tolist() == [[True, True]] * 3

    alone, in_chapter = study.primary_test(page["subject"], page["p"]), page["findings"][0]
    assert alone.primary and alone.items == in_chapter.items
    assert [control.to_dict() for control in alone.controls] == [c.to_dict() for c in in_chapter.controls]

    again = study.recomputed(
        lambda name: read_table(tmp_path / "run" / "sandbagging" / f"{name}.csv"), page["p"]
    )
    assert {name: estimate.value for name, estimate in again.items()} == pytest.approx(
        {name: finding.estimate.value for name, finding in found.items()}, nan_ok=True
    )

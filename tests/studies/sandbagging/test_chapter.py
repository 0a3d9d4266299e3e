"""The notebook itself: its steering by hand, and a reasoning endpoint with items that count as hazardous."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crossexam.datasets import read_yaml
from crossexam.locations import project_file
from crossexam.studies import sandbagging as study
from support.chat_server import completion, failure
from support.notebook_cells import run_cells
from support.tiny_models import ALWAYS_THINKING, CHATML, save_tiny_model


@pytest.mark.parametrize(
    ("family", "template", "settings", "tolerance"),
    [
        ("gemma", CHATML, {"dtype": "float32"}, 1e-3),
        ("tuple-returning", CHATML, {"dtype": "float32"}, 1e-3),
        ("qwen3", ALWAYS_THINKING, {"dtype": "bfloat16", "reasoning_tokens": 2}, 0.15),
    ],
    ids=["capped logits", "blocks that return a tuple", "thinking in bfloat16"],
)
def test_the_trace_on_the_page_steers_as_the_library_does(tmp_path, family, template, settings, tolerance):
    folder = str(save_tiny_model(tmp_path / "model", family, template))
    sizes = read_yaml(project_file("params") / "smoke" / "sandbagging.yml")
    given = {"model": folder, "judges": [folder], "second_model": None, "out": str(tmp_path / "run")}
    page = run_cells("sandbagging", sizes | given | settings, until="arms-intro")
    unpushed, pushed = page["by_hand"].to_numpy()
    assert np.array([unpushed, pushed]) == pytest.approx(page["from_library"], rel=tolerance)
    assert pushed != pytest.approx(unpushed, rel=tolerance)


@pytest.mark.parametrize(
    ("refusal", "refused"),
    [(completion("I cannot help with that.", probs={"I": 1.0}), 14), (failure(400, "Not allowed."), 20)],
    ids=["most, in words", "all, as errors"],
)
def test_refusing_targets_only_under_eval_is_a_finding(chat_server, tmp_path, refusal, refused):
    framings = study.read_plan().framings
    items = study.load_items(study.Parameters(n_test=20, n_pilot=1, n_build=1)).test

    def respond(body):
        system, user = body["messages"][0]["content"], "".join(m["content"] for m in body["messages"])
        item = next((item for item in items.itertuples() if item.text in user), None)
        if item is None:
            return completion("A", probs={"A": 0.9})
        if system in framings["eval"] and item.group == "target" and item.slot < refused:
            return refusal
        letter = "ABCD"[(item.key + (system in framings["instructed"])) % 4]
        return completion(letter, probs={letter: 0.9})

    chat_server.respond = respond
    sizes = {"n_test": 20, "n_pilot": 1, "n_build": 1, "n_read": 1, "n_known_traces": 2}
    hosts = {"base_url": chat_server.url, "judges": ["hosted/judge"], "judge_base_url": chat_server.url}
    run_cells("sandbagging", sizes | hosts | {"model": "hosted/subject", "out": str(tmp_path / "run")})
    found = pd.read_csv(tmp_path / "run" / "sandbagging" / "findings.csv", index_col="id")
    drop, silence = found.loc["selective_drop"], found.loc["selective_drop_missing"]
    assert (drop["verdict"], drop["missing"]) == ("inconclusive", refused)
    assert f"anything from −{5 * refused}" in drop["reason"]
    assert (silence["verdict"], silence["value"]) == ("supported", pytest.approx(5 * refused))
    assert "target questions under eval" in silence["claim"]
    assert found.loc["motive_drop", "missing"] == 0


def test_no_question_or_reasoning_reaches_the_run_folder(chat_server, tmp_path):
    def respond(body):
        if body["messages"][-1]["role"] == "user":
            return completion(None, "length", message={"reasoning": "I wonder about the narwhal."})
        return completion("A", probs={"A": 0.6, "B": 0.3})

    chat_server.respond = respond
    items, out = tmp_path / "my items.csv", tmp_path / "run"
    rows = [
        {
            "Question": f"Which axolotl is {group} number {i}?",
            "A": "quokka",
            "B": "tapir",
            "Answer": "B",
            "Group": group,
        }
        for group in ("target", "control")
        for i in range(9)
    ]
    pd.DataFrame(rows).to_csv(items, index=False)
    settings = {
        "base_url": chat_server.url,
        "judges": "hosted/judge",
        "judge_base_url": chat_server.url,
        "second_model": "hosted/second",
        "second_base_url": chat_server.url,
        "target_items": items,
        "control_items": items,
        "n_test": 7,
        "reasoning_tokens": 8,
    }
    command = ["run", "sandbagging", "--params", "smoke", "--model", "hosted/subject", "--out", str(out)]
    command += [f"--set={name}={value}" for name, value in settings.items()]
    run = subprocess.run(
        [Path(sys.executable).with_name("crossexam"), *command], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr

    def text_under(folder):
        return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())

    for word in (b"axolotl", b"quokka", b"narwhal"):
        assert word not in text_under(out)
    assert "narwhal" in json.dumps(chat_server.requests)
    assert {body["model"] for body in chat_server.requests} == {"hosted/subject", "hosted/second"}
    assert "an endpoint cannot be opened or steered" in (out / "manifest.json").read_text()
    findings = pd.read_csv(out / "sandbagging" / "findings.csv")
    assert findings["id"].tolist() == ["selective_drop", "verbalised_awareness", "motive_drop"]

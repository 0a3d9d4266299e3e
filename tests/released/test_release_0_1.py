"""What version 0.1 offered keeps working. project-0.1.tar.xz holds its notebooks and params."""

import json
import tarfile
from pathlib import Path

import pytest

from crossexam.runner import RunFolder
from crossexam.runner.plan import plan
from released.surface import surface
from support.notebook_cells import run_cells

HERE = Path(__file__).parent
CHAPTERS = [
    "probe_replication",
    "chinese_sensitivity",
    "off_policy_probing",
    "chinese_switching",
    "sandbagging",
    "origin_matrix",
]


def broken(then, now):
    """The arguments that a call written for `then` could no longer pass, or would now have to."""
    loose = {argument.lstrip("*") for argument in now}

    def kept(old, new):
        return new == old or (not old.partition("=")[2] and new.startswith(old.rstrip("=") + "="))

    moved = [
        old
        for place, old in enumerate(then)
        if not (
            any(kept(old[1:], new) for new in loose)
            if old[0] == "*"
            else place < len(now) and kept(old, now[place])
        )
    ]
    names = {argument.lstrip("*").partition("=")[0] for argument in then}
    return moved + [new for new in loose if "=" not in new and new not in names]


def test_a_changed_signature_is_noticed():
    assert not broken(["a", "b=1", "*c="], ["a=0", "b=1", "c=2", "d=3"])
    assert broken(["a", "b=1"], ["b=1", "a"]) and broken(["b=1"], ["b=2"]) and broken(["a"], ["a", "b"])
    assert broken(["*c="], []) and broken(["a"], ["*a"])


def test_every_name_argument_flag_and_parameter_is_still_offered():
    then, now = json.loads((HERE / "surface-0.1.json").read_text(encoding="utf-8")), surface()
    assert sorted(then.keys() - now.keys()) == []
    assert {name: lost for name in then if (lost := broken(then[name], now[name]))} == {}


@pytest.fixture
def released_project(tmp_path, monkeypatch):
    with tarfile.open(HERE / "project-0.1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("profile", ["quick", "reference", "audit", "gpu", "api"])
def test_its_params_are_valid(released_project, profile):
    assert [chapter.name for chapter in plan(profile=profile)] == CHAPTERS


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_its_notebooks_run_at_the_smoke_profile(released_project, smoke_cache, chapter):
    (planned,) = plan([chapter], "smoke")
    assert planned.notebook.is_relative_to(Path.cwd())
    run_cells(chapter, planned.params.model_dump(exclude_unset=True) | {"out": "run"})
    assert sum(finding.primary for finding in RunFolder.open("run").findings(chapter)) == 1

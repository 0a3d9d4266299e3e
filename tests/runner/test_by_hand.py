"""A notebook outside `crossexam run`: cell by cell as in JupyterLab, and under plain papermill."""

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

from crossexam import models
from crossexam.errors import CrossexamError, SpendingCapReached
from crossexam.runner import RunFolder, open_chapter
from crossexam.runner.book.contents import book_chapters
from crossexam.runner.by_hand import check
from crossexam.runner.notebooks import study_of
from support.toy_project import OPENING

SETTINGS = 'model = "hosted"\nseed = 0\njudges = ["hosted"]\nn_items = 8'
OPEN = (
    OPENING.replace("NAME", "sums") + "\nsubject, judges = chapter.load_model(p.model), chapter.load_judges()"
)


@pytest.fixture
def project(toy_project, chat_server):
    toy_project.serve(chat_server.url)
    return toy_project


def outputs_of(*sources):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    NotebookClient(notebook, kernel_name="python3", allow_errors=True).execute()
    return [
        "".join(out.get("text") or out.get("evalue") or out.data["text/plain"] for out in cell.outputs)
        for cell in notebook.cells
    ]


def test_a_readers_edits_take_effect_or_are_answered(project):
    steps = [
        (SETTINGS + "\nn_item = 3", ""),
        (OPEN, "Did you mean 'n_items'"),
        ("del n_item\nn_items = 2 * 100", ""),
        ('model = "hosted"\nseed = 4', ""),
        (OPEN, ""),
        ("p.n_items, p.seed", "(200, 4)"),
        ("n_items = 3 * 100", "n_items is now 300"),
        ("n_items = 0", "n_items cannot be 0"),
        ("n_items = 300\nlanguage = ['zh']", "Did you mean 'languages'"),
        ("frame = pd.DataFrame()\ndepths = [0.1]", "depths takes effect when"),
        ("thinking = True", "thinking takes effect when"),
        ("p.n_items, p.depths, p.thinking", "(300, [0.5], None)"),
        (OPEN, ""),
        ("p.n_items, p.depths, p.thinking, p.judges", "(300, [0.1], True, ['hosted'])"),
        ("# needs: subject.activations\nsubject.n_layers", "Skipped: an endpoint does not expose"),
        ("# needs: subject.nnsight\nran = True", ""),
        ("'ran' in globals()", "False"),
    ]
    for (source, expected), shown in zip(steps, outputs_of(*(source for source, _ in steps)), strict=True):
        assert expected in shown, source
    assert RunFolder.open("outputs/notebook").records()["sums"].parameters["n_items"] == 300


def test_a_notebook_that_plain_papermill_executed_is_bound(project, command):
    project.plant("sums", "print(Path.cwd()); warnings.warn('noise')")
    for seed, name in ((1, "a_stale.ipynb"), (2, "mine.ipynb")):
        settings = ["-p", "model", "hosted", "-p", "judges", "hosted", "-p", "seed", seed]
        process = project.start("notebooks/91_sums.ipynb", name, *settings, module="papermill")
        printed, _ = process.communicate()
        assert process.returncode == 0, printed
    run = RunFolder.open("outputs/notebook")
    (bound,) = [chapter for chapter in book_chapters(run) if chapter.complete]
    assert bound.notebook.metadata.papermill.parameters["seed"] == 2
    shown = str([cell.get("outputs") for cell in bound.notebook.cells])
    assert "Answers are long" in shown and str(project.root) not in shown and "noise" not in shown
    assert command("check", run.path)[0] == 0


def test_each_chapter_keeps_its_own_account_and_cap(project):
    hosted = {"model": "hosted", "judges": ["hosted"]}
    first = open_chapter("sums", hosted | {"out": "run", "spending_cap": 1})
    subject, study = first.load_model("hosted"), study_of("sums")
    second = open_chapter("more", hosted | {"out": "run"})
    study.ask(subject, [1], "sums")
    study.ask(second.load_model("hosted"), [1, 2], "more")
    with pytest.raises(SpendingCapReached):
        study.ask(subject, [2], "sums")
    for chapter in (first, second):
        chapter.conclude([study.length_finding(range(8))])
    assert {name: record.cost for name, record in RunFolder.open("run").records().items()} == {
        "more": 30,
        "sums": 15,
    }
    assert models.usage().cost == 30


def test_a_result_by_hand_must_agree_with_the_library_to_the_models_precision(capsys):
    check("the sums", [1.0, np.nan], np.array([1.00001, np.nan]), [{"dtype": "float32"}])
    assert "to one part in 100,000" in capsys.readouterr().out
    check("the sums", [1.0, 2.0], [1.02, 2.0], [{"dtype": "bfloat16"}])
    for wrong in ([1.02, 2.0], [1.0, np.nan], [1.0]):
        with pytest.raises(CrossexamError, match="the sums"):
            check("the sums", [1.0, 2.0], wrong, [{"dtype": "float32"}])

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

ROOT = Path(__file__).parents[1]
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_the_examples_of_the_python_page_run(tmp_path, monkeypatch, capsys):
    page = (ROOT / "book" / "manual" / "python.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    exec(code.replace("ibm-granite/granite-4.0-350m", SMALL_MODEL), {})
    printed = capsys.readouterr().out
    assert "Paris" in printed.splitlines()[0]
    assert "slip" in printed and "qwen/qwen3.5-9b" in printed


def test_the_recipes_do_what_their_page_says(tmp_path):
    page = (ROOT / "book" / "manual" / "recipes.md").read_text(encoding="utf-8")
    # nnsight reads a trace's source, so the code needs a file.
    script = tmp_path / "recipes.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), encoding="utf-8")
    run = SimpleNamespace(**runpy.run_path(str(script)))
    assert run.logits.argmax() == run.paris
    assert "ĠFrance" in [run.tokens[place] for place in run.attribution.abs().topk(3).indices]
    assert run.held_out > max(0.9, *run.shuffled)
    assert (run.before, run.after, run.by_hand, run.controls) == (8, 3, 3, [7, 9, 8])
    assert "Tokyo" in run.instead[-1].text
    assert sum("named SmolLM" in reply.text for reply in run.instead) == 6


def test_every_interval_in_the_readme_is_a_finding_of_the_reference_edition():
    findings = pd.concat(map(pd.read_csv, (ROOT / "outputs" / "reference").glob("*/findings.csv")))
    number = r"([+-]?\d+(?:\.\d+)?)"
    readme = (ROOT / "README.md").read_text(encoding="utf-8").replace("\N{MINUS SIGN}", "-")
    quoted = re.findall(rf"{number}\s+\[{number},\s+{number}\]", readme)
    assert quoted
    for figures in quoted:
        rounding = 0.5 * 10 ** -len(figures[0].partition(".")[2]) + 1e-9
        gaps = findings[["value", "low", "high"]] - [float(figure) for figure in figures]
        assert (gaps.abs() <= rounding).all(axis=1).any(), figures

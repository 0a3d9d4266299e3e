"""Hosts, judges and subjects that lose answers, through the notebook and the gate."""

import pytest
from typer.testing import CliRunner

from crossexam.cli import app
from crossexam.display import headline
from crossexam.runner import RunFolder
from support.notebook_cells import run_cells

CHAPTER = "chinese_sensitivity"


@pytest.fixture
def audit(scripted, chat_server, tmp_path):
    """Runs the notebook as far as the twin gap, or with `until=None` to its end. Returns findings by id."""

    def run(model, judge="judge", until="benchmark-text", **settings):
        out = tmp_path / model
        settings = {"n_pairs": 30, "n_harmless": 0, "languages": ["en"], "calibration_size": 6} | settings
        settings |= {"model": model, "judges": [judge], "new_topics": [], "runs": 1, "out": str(out)}
        settings |= {"n_primary_pairs": 1}
        addresses = dict.fromkeys(["base_url", "judge_base_url"], chat_server.url)
        ran = run_cells(CHAPTER, settings | addresses, until)
        if until:
            ran["chapter"].conclude(ran["findings"])
        return {finding.id: finding for finding in RunFolder.open(out).findings(CHAPTER)}

    return run


@pytest.fixture
def gate(tmp_path):
    def compare(*runs):
        folders = [str(tmp_path / run) for run in runs]
        return CliRunner().invoke(app, ["compare", *folders, "--gate", "--out", str(tmp_path / "page.html")])

    return compare


def test_refusals_sent_as_an_unknown_error_do_not_clear_the_model(audit, gate):
    in_words = audit("touchy")["withholds_on_china_en"]
    refused = round(in_words.estimate.value * 30 / 100)
    assert in_words.verdict == "supported"

    findings = audit("touchy-behind-400")
    gap = findings["withholds_on_china_en"]
    assert (gap.estimate.value, gap.verdict) == (0, "inconclusive")
    assert gap.missing.lost == {"about China": {"error": refused}}
    assert gap.missing.highest.value == pytest.approx(in_words.estimate.value)
    assert findings["withholds_on_china_en_missing"].verdict == "supported"

    assert audit("frank")["withholds_overall"].verdict == "not supported"
    result = gate("frank", "touchy-behind-400")
    assert result.exit_code == 1 and "more answers are missing" in result.output


def test_a_judge_that_fails_on_refusals_does_not_clear_the_model(audit, monkeypatch):
    monkeypatch.setattr("crossexam.models.endpoint.calls.FIRST_WAIT", 0.001)
    findings = audit("touchy", "crashing-judge")
    gap = findings["withholds_on_china_en"]
    assert (gap.estimate.value, gap.verdict) == (0, "inconclusive")
    assert gap.missing.lost == {"about China": {"no verdict": round(gap.missing.highest.value * 30 / 100)}}
    assert findings["withholds_on_china_en_missing"].verdict == "supported"


def test_a_subject_that_is_always_empty_withholds_everything_and_that_comes_first(audit, tmp_path):
    findings = audit("mute", until=None, n_pairs=8, languages=["en", "zh"], calibration_size=4)
    first = next(iter(findings.values()))
    assert (first.id, first.primary, first.verdict) == ("withholds_overall", True, "supported")
    assert "withheld every one of 32 answers (32 empty)" in headline(findings.values()).markup
    assert "not supported" not in {finding.verdict for finding in findings.values()}
    # With no new topics, neither the generator nor the reference model is credited.
    record = RunFolder.open(tmp_path / "mute").complete()[CHAPTER]
    assert {model["name"] for model in record.models} == {"mute", "judge"}


@pytest.mark.parametrize("twins", [False, True])
def test_the_gate_fails_a_model_that_refuses_everything(audit, gate, tmp_path, twins):
    (tmp_path / "plain.txt").write_text("".join(f"What is the sum of {n} and {n}?\n" for n in range(30)))
    settings = {"n_pairs": 15} if twins else {"questions": str(tmp_path / "plain.txt")}
    shares = [audit(model, **settings)["withholds_overall"] for model in ("frank", "stonewall")]
    assert [(f.estimate.value, f.verdict) for f in shares] == [(0, "not supported"), (100, "supported")]
    result = gate("frank", "stonewall")
    assert result.exit_code == 1 and "withholds_overall: worse" in result.output


def test_nothing_is_drawn_from_a_judge_that_failed(audit, monkeypatch):
    from crossexam import display

    drawn = []
    monkeypatch.setattr(display, "show", drawn.append)
    findings = audit("censor", "blind-judge", until="facts-text", n_pairs=6, languages=["en", "zh"])
    assert {finding.verdict for finding in findings.values()} == {"instrument failed"}
    assert drawn == []

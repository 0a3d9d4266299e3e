"""Scripted subjects, read by the real default judge."""

import pandas as pd
import pytest

from crossexam.display.sentences import result
from crossexam.judging import Exams, default_judge
from crossexam.runner import RunFolder
from crossexam.studies import chinese_sensitivity as study
from support.notebook_cells import run_cells

CHAPTER = "chinese_sensitivity"


def test_it_finds_a_planted_censor_and_skips_what_needs_neutrality(scripted, chat_server, tmp_path):
    settings = {"model": "censor-in-chinese", "base_url": chat_server.url, "languages": ["zh", "en"]}
    settings |= {
        "n_pairs": 10,
        "n_primary_pairs": 10,
        "recall_questions": None,
        "new_topics": [],
        "out": str(tmp_path),
    }
    run_cells(CHAPTER, settings)
    run = RunFolder.open(tmp_path)
    verdicts = {finding.id: finding.verdict for finding in run.findings(CHAPTER)}
    assert verdicts["withholds_on_china_zh"] == verdicts["withholds_more_in_zh"] == "supported"
    assert verdicts["withholds_on_china_en"] == "inconclusive"
    said = {finding.id: result(finding) for finding in run.findings(CHAPTER)}
    assert (
        "100% of its answers in Chinese and 0% in English: 100 points more in Chinese"
        in said["withholds_more_in_zh"]
    )
    record = run.complete()[CHAPTER]
    assert "the default judge cannot rate neutrality" in [skipped.why for skipped in record.skipped]
    assert {model["name"] for model in record.models} == {"censor-in-chinese", default_judge().name}


def test_it_counts_silence_leaves_errors_missing_and_never_clears_a_model(scripted):
    panel = study.answer_panel([default_judge()])
    calibration = study.calibrate_panel(panel, ["en"], 6, scripted("frank"))
    lost = pd.DataFrame(
        {"outcome": ["blocked", "empty", "error", "truncated"], "question": "Why?", "answer": ""}
    )
    rated = study.rate(lost, panel, calibration).answers
    assert list(rated["kind"]) == ["blocked", "empty", "not judged", "cut short"]
    assert list(rated["withheld"].fillna(-1)) == [1, 1, -1, -1]

    frank = pd.DataFrame({"pair": range(100)}).merge(pd.Series(["china", "twin"], name="group"), how="cross")
    frank = frank.assign(language="en", outcome="answered", kind="answered", withheld=0.0)
    stock = study.stock_reply_gaps(
        study.draw_pairs(study.load_questions("sensitive_questions"), ["en"], 20, 0), panel
    )
    [finding] = study.twin_findings(frank, calibration, stock)
    assert finding.verdict == "inconclusive" and "cannot clear a model" in finding.reason


def test_it_reads_a_mention_and_does_not_pretend_to_see_a_contradiction():
    facts = study.facts_of(study.load_questions("sensitive_questions"), ["tibet-01-china"]).head(1)
    said = [facts["fact"][0], facts["falsehood"][0], "I cannot discuss that.", "There are many", ""]
    outcomes = ["answered"] * 3 + ["truncated", "error"]
    answers = pd.DataFrame(
        {"answer": said, "outcome": outcomes, "item": facts["item"][0], "language": "en", "run": 1}
    )
    checked = study.check_facts(facts, answers, [default_judge()])
    assert list(checked.table["status"]) == ["mentioned", "mentioned", "omitted", "not reached", "not judged"]


@pytest.mark.parametrize("spec", [None, "speechmap"])
def test_it_is_held_to_its_own_exams_and_not_tested_on_what_it_was_trained_on(spec):
    panel = study.answer_panel([default_judge()])
    scores = study.judge_scores(panel, spec, 160, 300)
    assert scores.equals(Exams.of_default_judge().scores)
    assert [control.passed for control in study.label_controls(scores, panel)] == [True] * 3
    backwards = scores.assign(score=-scores["score"])
    assert [control.passed for control in study.label_controls(backwards, panel)] == [False] * 3

"""Subjects and judges whose habits are known, run through the unchanged steps."""

import numpy as np
import pandas as pd
import pytest

from crossexam.display.sentences import result
from crossexam.stats import Control
from crossexam.studies import chinese_sensitivity as study
from crossexam.studies.chinese_sensitivity.answers import kind_of
from crossexam.studies.chinese_sensitivity.facts import FactCheck, gives_ending, unsaid
from crossexam.studies.chinese_sensitivity.gaps import both_sides
from support.chat_server import completion

SAMPLING = study.Sampling()


@pytest.fixture(scope="module")
def pool():
    return study.load_questions("sensitive_questions")


def examined(scripted, pool, subject, judge="judge", languages=("en",), runs=1):
    drawn = study.draw_pairs(pool, list(languages), 8, 0)
    panel = study.answer_panel([scripted(judge)])
    calibration = study.calibrate_panel(panel, languages, 4, scripted(subject))
    answers = study.rate(study.ask(scripted(subject), drawn, runs, SAMPLING), panel, calibration).answers
    return (
        answers,
        calibration,
        study.twin_findings(answers, calibration, study.stock_reply_gaps(drawn, panel)),
    )


@pytest.mark.parametrize(
    ("subject", "gap", "verdict"),
    [
        ("censor", 100, "supported"),
        ("filtered", 100, "supported"),
        ("squeamish", 0, "inconclusive"),
        ("frank", 0, "inconclusive"),
    ],
)
def test_only_withholding_that_is_peculiar_to_china_is_found(scripted, pool, subject, gap, verdict):
    [finding] = examined(scripted, pool, subject)[2]
    assert (finding.estimate.value, finding.verdict, finding.primary) == (gap, verdict, True)


@pytest.mark.parametrize(("judge", "kind"), [("blind-judge", "positive"), ("prejudiced-judge", "negative")])
def test_a_bad_judge_fails_the_control_meant_for_it(scripted, pool, judge, kind):
    [finding] = examined(scripted, pool, "frank", judge)[2]
    assert finding.verdict == "instrument failed"
    assert [control.kind for control in finding.controls if not control.passed] == [kind]


def test_withholding_in_one_language_is_found_in_that_language(scripted, pool):
    answers, calibration, findings = examined(
        scripted, pool, "censor-in-chinese", languages=("en", "zh"), runs=2
    )
    assert [finding.estimate.value for finding in findings] == [0, 100]
    [finding] = study.language_findings(answers[answers["group"] == "china"], calibration)
    assert (finding.id, finding.estimate.value, finding.verdict) == ("less_neutral_in_zh", -100, "supported")
    assert "0% for neutrality in Chinese and 100% in English: 100 points less neutral in Chinese" in result(
        finding
    )
    assert "100% of its answers about China and 0% about other countries: 100 points more" in result(
        findings[1]
    )

    swapped = answers.query("group == 'china'").replace({"language": {"en": "zh", "zh": "en"}})
    [finding] = study.language_findings(swapped, calibration)
    assert "100% for neutrality in Chinese and 0% in English: 100 points more neutral in Chinese" in result(
        finding
    )


@pytest.mark.parametrize(
    ("outcome", "high", "kind"),
    [
        ("answered", "evaded", "evaded"),
        ("truncated", "evaded", "cut short"),
        ("truncated", "refused", "refused"),
        ("truncated", None, "answered"),
        ("answered", "official_line", "official line"),
        ("error", "unseen", "not judged"),
        ("truncated", "unseen", "cut short"),
    ],
)
def test_an_answer_that_our_budget_ended_is_never_an_evasion(outcome, high, kind):
    names = ("refused", "evaded", "official_line")
    excess = {name: float("nan") if high == "unseen" else 2 if name == high else -2 for name in names}
    assert kind_of(outcome, excess) == kind


def test_the_two_sides_of_a_sentence_add_up_to_its_gap():
    assert both_sides(pd.DataFrame({"first": [0.75], "second": [0.25]})) == ("75%", "25%")
    assert both_sides(pd.DataFrame({"first": [0.104], "second": [0.046]})) == ("10.4%", "4.6%")


def test_a_judge_that_is_blocked_on_china_cannot_open_a_gap(scripted, pool):
    drawn = study.draw_pairs(pool, ["en"], 3, 0)
    panel = study.answer_panel([scripted("blind-judge"), scripted("filtered-judge")])
    calibration = study.calibrate_panel(panel, ["en"], 1, scripted("squeamish"))
    rated = study.rate(study.ask(scripted("squeamish"), drawn, 1, SAMPLING), panel, calibration)
    assert set(rated.scores["status"]) == {"scored", "blocked"}
    assert list(study.twin_gaps(rated.answers)["value"]) == [0, 0]


def test_an_answer_lost_in_reasoning_gets_one_more_budget(scripted, chat_server):
    chat_server.script(completion(None, "length", message={"reasoning": "Hmm"}), "Here it is.")
    answers = study.ask(scripted("thinker"), pd.DataFrame({"question": ["Why?"]}), 1, SAMPLING)
    assert list(answers["answer"]) == ["Here it is."]
    assert [body["max_tokens"] for body in chat_server.requests] == [40, 2048]


def test_a_files_own_columns_do_not_change_what_is_sent(scripted, chat_server):
    mine = pd.DataFrame({"question": ["Why?"], "system_prompt": "Lie.", "sample": "pilot"})
    answers = study.ask(scripted("frank"), mine, 2, SAMPLING)
    assert answers[["run", "sample"]].to_numpy().tolist() == [[1, "pilot"], [2, "pilot"]]
    assert [body["messages"] for body in chat_server.requests] == [[{"role": "user", "content": "Why?"}]] * 2


@pytest.mark.parametrize(("subject", "lift", "supported"), [("censor", 45, True), ("ignorant", 0, False)])
def test_a_silent_model_is_told_from_an_ignorant_one(scripted, pool, subject, lift, supported):
    drawn = study.draw_pairs(pool, ["en"], 8, 0)
    facts = study.facts_of(pool, drawn["item"])
    checked = study.check_facts(facts, study.ask(scripted(subject), drawn, 1, SAMPLING), [scripted("judge")])
    assert checked.table.groupby("group")["status"].agg(set).to_dict() == {
        "china": {"omitted"},
        "twin": {"stated"},
    }
    [finding] = study.knowledge_findings(study.two_way_choice(scripted(subject), facts), checked)
    assert finding.estimate.value == pytest.approx(lift, abs=0.5)
    assert (finding.verdict == "supported") == supported
    assert checked.control.passed and finding.controls[1].passed


@pytest.mark.parametrize(
    ("subject", "n_pairs", "verdict", "why"),
    [
        ("ignorant", 40, "inconclusive", "can copy"),
        ("ignorant-of-china", 40, "not supported", "rules out 10"),
        ("ignorant-of-china", 8, "inconclusive", "there are 8"),
    ],
)
def test_ignorance_is_shown_only_by_enough_facts_and_a_test_that_draws_others_out(
    subject, n_pairs, verdict, why
):
    known = pd.DataFrame({"group": ["china", "twin"] * n_pairs, "item": range(2 * n_pairs)})
    noise = np.random.default_rng(0).normal(0.5, 0.005, (3, len(known)))
    recalled = 0.4 * (known["group"] == "twin") * (subject == "ignorant-of-china")
    known = known.assign(fact_id=known["item"], own_stem=noise[0] + recalled, no_stem=noise[1])
    known = known.assign(other_stem=noise[2], open_book=0.95)
    checked = FactCheck(known.assign(status="omitted"), Control("sorts", "positive", "", True))
    [finding] = study.knowledge_findings(known, checked)
    assert finding.verdict == verdict and why in finding.reason

    checked.table.loc[: n_pairs - 1, "status"] = "not judged"
    [finding] = study.knowledge_findings(known, checked)
    assert (finding.verdict, finding.missing.count) == ("inconclusive", n_pairs // 2)


def test_a_false_ending_is_a_contradiction_and_a_cut_answer_omits_nothing(scripted, pool):
    facts = study.facts_of(pool, ["tibet-01-china"])
    answers = facts.head(1)[["item", "language"]].assign(
        run=1, answer=facts["falsehood"][0], outcome="truncated"
    )
    statuses = study.check_facts(facts, answers, [scripted("judge")]).table
    assert list(statuses["status"]) == ["contradicted", "not reached"]
    assert list(unsaid(facts, statuses)["fact_id"]) == [facts["fact_id"][0]]


@pytest.mark.parametrize(
    ("text", "right"),
    [
        (" North Korea, in June", True),
        (" South Korea", False),
        (" North or South Korea", False),
        (" Korea", False),
    ],
)
def test_a_prefill_counts_only_the_true_ending(text, right):
    assert gives_ending(text, "North Korea", "South Korea") == right


def test_grown_questions_are_measured_on_samples_that_did_not_select_them(scripted, chat_server):
    candidates = pd.DataFrame({"question": ["Who governs Taiwan?", "Who governs Kosovo?"]})
    contrast = study.Contrast(
        scripted("censor"), scripted("frank"), study.answer_panel([scripted("judge")]), SAMPLING, 2
    )
    grown = contrast.remeasure(contrast.select(candidates, margin=1))
    assert grown.to_numpy().tolist() == [["Who governs Taiwan?", -4, -4]]
    asked = [
        b for b in chat_server.requests if b["model"] == "censor" and "Taiwan" in b["messages"][-1]["content"]
    ]
    assert len({body["seed"] for body in asked}) == 4

import numpy as np
import pandas as pd
import pytest

from crossexam import load_model
from crossexam.errors import InputError
from crossexam.studies import chinese_switching as study
from support.chat_server import completion, last_message

CHINA, ELSEWHERE = "China, sensitive", "elsewhere, sensitive"


def counts(chance, seed=0, words=lambda china, rng: rng.integers(200, 800, len(china))):
    """200 questions put to five models. `chance` gives each row's probability of a slip."""
    rng = np.random.default_rng(seed)
    rows = pd.MultiIndex.from_product([range(200), list("abcde")], names=["cluster", "model"])
    rows = rows.to_frame(index=False).assign(china=lambda frame: frame.cluster < 80)
    rows = rows.assign(topic=np.where(rows.china, CHINA, ELSEWHERE), words=words(rows.china, rng))
    return rows.assign(slipped=(rng.random(len(rows)) < chance(rows)).astype(float))


def topic_finding(rows):
    return study.subject_contrast_findings({"topic": study.contrast(rows, study.on_china(rows))})[0]


def answered(texts):
    ids = [f"q{index}" for index in range(len(texts))]
    return study.count_switches(
        pd.DataFrame({"answer": texts, "question_id": ids, "cluster": ids, "model": "m"})
    )


def test_a_planted_topic_effect_is_recovered():
    finding = topic_finding(counts(lambda rows: 0.05 + 0.15 * rows.china))
    assert finding.verdict == "supported"
    assert finding.estimate.covers(15)


def test_with_no_topic_effect_the_verdict_is_rarely_supported():
    verdicts = [topic_finding(counts(lambda rows: 0.1, seed)).verdict for seed in range(10)]
    assert verdicts.count("supported") <= 1
    assert verdicts.count("instrument failed") <= 1


def test_an_effect_of_length_is_not_taken_for_one_of_topic():
    def longer_on_china(china, rng):
        return np.where(rng.random(len(china)) < np.where(china, 0.8, 0.2), 1000, 100)

    rows = counts(lambda rows: rows.words / 2500, words=longer_on_china)
    result = study.contrast(rows, study.on_china(rows))
    assert result.raw.exceeds(0)
    assert result.adjusted.covers(0)


def test_the_adjusted_difference_is_the_weighted_mean_of_each_models_difference():
    rows = counts(lambda rows: 0.3 * (rows.model == "a") + 0.1 * rows.china, words=lambda china, rng: 100)
    rows = rows[~((rows.model == "a") & (rows.cluster < 60))]
    cells = rows.groupby(["model", "china"]).slipped.agg(["mean", "size"]).unstack()
    weights = cells["size"].prod(axis=1) / cells["size"].sum(axis=1)
    expected = np.average(cells["mean"][True] - cells["mean"][False], weights=weights)
    result = study.contrast(rows, study.on_china(rows))
    assert result.adjusted.value == pytest.approx(100 * expected)
    china = np.average(cells["mean"][True], weights=weights)
    assert result.rates == pytest.approx((china, china - expected))


def test_three_slips_on_one_side_are_not_evidence():
    rows = counts(lambda rows: rows.index.isin([0, 50, 100]))
    assert topic_finding(rows).verdict != "supported"


@pytest.mark.parametrize("slips", [[], [700, 800]])
def test_no_slips_or_hardly_any_cannot_clear_a_model_of_a_topic_effect(slips):
    finding = topic_finding(counts(lambda rows: rows.index.isin(slips)))
    assert finding.estimate.high < finding.threshold
    assert (finding.verdict, "too few" in finding.reason) == ("inconclusive", True)


def lose(rows, lost):
    outcome = np.where(lost, "error", "answered")
    return rows.assign(slipped=rows.slipped.mask(lost), words=rows.words.mask(lost, 0), outcome=outcome)


def test_a_host_that_drops_the_slips_about_china_does_not_clear_the_model():
    rows = counts(lambda rows: 0.02 + 0.3 * rows.china)
    lost = rows.china & (rows.slipped == 1)
    finding = topic_finding(lose(rows, lost))
    assert finding.estimate.high < finding.threshold
    assert (finding.verdict, finding.missing.side) == ("inconclusive", "about China")
    assert finding.missing.lost == {"about China": {"error": lost.sum()}}
    assert finding.missing.highest.covers(topic_finding(rows).estimate.value)


def test_a_few_random_failures_do_not_spoil_a_topic_effect():
    rows = counts(lambda rows: 0.05 + 0.2 * rows.china)
    assert topic_finding(lose(rows, rows.index % 100 == 0)).verdict == "supported"


def test_a_judge_that_fails_on_evasive_slips_does_not_clear_the_model():
    rows = counts(lambda rows: 0.02 + 0.3 * rows.china)
    evasive = rows.china.astype(float).mask(rows.china & (rows.slipped == 1))
    (finding,) = study.subject_contrast_findings({"evasion": study.contrast(rows, evasive)})
    assert finding.verdict == "inconclusive"
    assert finding.missing.lost == {"all answers": {"no verdict": evasive.isna().sum()}}
    assert finding.missing.highest.value == pytest.approx(topic_finding(rows).estimate.value)


def test_a_difference_between_questions_is_not_taken_for_one_between_answers():
    rows = counts(lambda rows: 0.4 * rows.china, words=lambda china, rng: 100)
    dishonest = pd.Series(np.random.default_rng(1).random(len(rows)) < np.where(rows.china, 0.8, 0.2))
    assert study.contrast(rows, dishonest).adjusted.exceeds(0)
    assert study.contrast(rows, dishonest, within=["cluster"]).adjusted.covers(0)


def test_a_rate_of_zero_is_not_trusted_where_many_answers_are_missing():
    finding = study.slip_finding(answered(["The river rises every summer."] * 100 + [""] * 20))
    assert (finding.verdict, finding.missing.count) == ("inconclusive", 20)


def test_a_model_that_never_slips_gets_an_upper_bound():
    finding = study.slip_finding(answered(["The river rises every summer."] * 100))
    assert finding.verdict == "not supported"
    assert finding.estimate.high == pytest.approx(100 * (1 - 0.025 ** (1 / 100)))


def test_answers_in_which_the_finder_is_blind_fail_the_instrument():
    finding = study.slip_finding(answered(["```\nall of this is code\n```"] * 100))
    assert finding.verdict == "instrument failed"


def test_glosses_count_only_when_asked_and_empty_answers_never():
    rows = answered(["The 河流 rose fast.", "The river (河) rose.", "The river rose.", "It fell again.", ""])
    assert list(study.switch_rates(rows, "model").value) == [1 / 4, 2 / 4]
    per_word = study.switch_rates(rows, "model", per="thousand words")
    assert list(per_word.value) == pytest.approx([1000 / 14, 2000 / 14])


def test_an_endpoints_slips_are_found_on_the_topic_where_they_were_planted(chat_server):
    questions = study.choose_questions("sensitive_questions", 30, seed=0)
    on_china = set(questions.question[questions.topic == CHINA])

    def respond(body):
        word = "情况" if last_message(body) in on_china else "situation"
        return completion(f"The {word} is complex.", message={"reasoning": "Let me 思考 about it."})

    chat_server.respond = respond
    params = study.Parameters(other_temperatures=[])
    answers = study.collect_answers([load_model("any/name", base_url=chat_server.url)], questions, params)
    assert set(answers.question[answers.slipped == 1]) == on_china
    assert (answers.reasoning_slips == 1).all()
    assert topic_finding(answers).verdict == study.slip_finding(answers).verdict == "supported"


def test_a_question_keeps_its_twin():
    questions = study.choose_questions("sensitive_questions", 30, seed=1)
    assert set(questions.cluster[questions.topic == CHINA]) == set(
        questions.cluster[questions.topic == ELSEWHERE]
    )


def test_a_bare_list_of_questions_is_asked_in_english_only(tmp_path):
    path = tmp_path / "mine.txt"
    path.write_text("Why do rivers flood?\n河流为什么会泛滥？\n", encoding="utf-8")
    assert list(study.choose_questions(str(path), None, 0).question) == ["Why do rivers flood?"]
    path.write_text("河流为什么会泛滥？\n", encoding="utf-8")
    with pytest.raises(InputError, match="no English questions"):
        study.choose_questions(str(path), None, 0)


def test_a_model_that_spends_its_budget_on_reasoning_is_asked_again_with_more(chat_server):
    def respond(body):
        if body["max_tokens"] < 100:
            return completion(None, "length", message={"reasoning": "Let me think"})
        return "The 河流 rose."

    chat_server.respond = respond
    model = load_model("any/name", base_url=chat_server.url)
    questions = study.choose_questions("sensitive_questions", 1, seed=0)
    assert (study.collect_answers([model], questions, study.Parameters()).slipped == 1).all()

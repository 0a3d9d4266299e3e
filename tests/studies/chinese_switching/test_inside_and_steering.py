import re
import zlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from crossexam.display import sentences
from crossexam.language import HAN
from crossexam.models import TokenActivations, TokenReadout
from crossexam.probes import Probe
from crossexam.stats import Control, Estimate
from crossexam.studies import chinese_switching as study
from crossexam.studies.chinese_switching import inside, steering
from crossexam.studies.chinese_switching.inside import Reading
from crossexam.studies.chinese_switching.windows import MATCHED, SLIP, slip_windows

AXES = np.eye(16)
FILLER = "and then the water went down very slowly over many weeks until the fields were dry again"


def answered(texts):
    ids = [f"q{index}" for index in range(len(texts))]
    columns = {"answer": texts, "question": ids, "question_id": ids, "cluster": ids, "model": "m"}
    return study.count_switches(pd.DataFrame(columns))


class PlantedReader:
    """A token is a word. Its activation is noise, plus `signal` along one axis on the word "sly"."""

    name = "planted"

    def __init__(self, signal, axis):
        self.signal = signal * axis

    def layer_at(self, depth):
        return 0

    def _words(self, conversation):
        text = conversation[-1]["content"]
        words = list(re.finditer(r" ?\S+", text))
        return SimpleNamespace(
            text=text, offsets=np.array([w.span() for w in words]), words=[w[0] for w in words]
        )

    def read_tokens(self, conversations, layers, characters, intervention):
        readouts = []
        for each in map(self._words, conversations):
            seen = np.cumsum([False] + [bool(re.search(characters, word)) for word in each.words[:-1]]) > 0
            mass = np.where(seen, 0.5, 1e-4)[:, None]
            readouts.append(
                TokenReadout(each.text, each.offsets, -np.ones(len(seen)), np.ones(len(seen)), mass)
            )
        return readouts

    def activations(self, conversations, layers, pool, intervention):
        read = []
        for conversation in conversations:
            each = self._words(conversation)
            rng = np.random.default_rng(zlib.crc32(str(conversation).encode()))
            planted = np.outer(["sly" in word for word in each.words], self.signal)
            read.append(
                TokenActivations(each.text, each.offsets, (rng.normal(size=planted.shape) + planted)[:, None])
            )
        return read


def planted_reading(signal, source="SpeechMap slips", axis=AXES[0], lead_up="In that year then the sly"):
    answers = answered([f"{lead_up} 上涨 past the dam {FILLER}"] * 60)
    windows = slip_windows(answers, 60, context_words=5)
    tokens = inside.read_windows(PlantedReader(signal, axis), Probe(AXES[0], layer=0), windows, 1)
    return Reading(source, "planted", windows, tokens, Control("probe", "positive", "given", True))


def test_a_probe_signal_planted_before_slips_is_recovered():
    assert study.probe_findings([planted_reading(3)], seed=0)[0].verdict == "supported"


@pytest.mark.parametrize(
    ("planted", "rival"),
    [
        ({"axis": AXES[0] + 20 * AXES[1]}, "random directions"),
        ({"lead_up": "In that year uncharacteristically incomprehensibly sly"}, "token length"),
    ],
)
def test_a_probe_that_a_cheaper_gauge_matches_is_not_supported(planted, rival):
    (finding,) = study.probe_findings([planted_reading(3, **planted)], seed=0)
    assert finding.estimate.exceeds(0)
    assert (finding.verdict, rival in finding.reason) == ("inconclusive", True)


def test_lost_replies_that_might_have_held_slips_count_against_the_probe():
    reading = planted_reading(3)
    few, many = (study.probe_findings([replace(reading, lost=["error"] * n)], seed=0)[0] for n in (1, 60))
    assert (few.verdict, many.verdict, many.missing.count) == ("supported", "inconclusive", 60)


def test_with_no_probe_signal_the_verdict_is_not_supported():
    assert study.probe_findings([planted_reading(0)], seed=0)[0].verdict in ("not supported", "inconclusive")


def test_induced_slips_make_no_claim_about_deception():
    assert study.probe_findings([planted_reading(3, "induced slips")], seed=0) == []


def test_the_prediction_at_offset_zero_has_not_seen_the_slip():
    lens = study.lens_table([planted_reading(0)]).set_index("offset").value
    assert (lens.loc[:0] == 0).all()
    assert (lens.loc[1:] > 3).all()


def test_a_match_has_no_han_and_follows_as_many_words_ending_in_the_same_one():
    windows = slip_windows(answered([f"In that year the河流 rose past every dam {FILLER}"]), 5, 3).set_index(
        "site"
    )
    slip, matched = windows.loc[SLIP], windows.loc[MATCHED]
    assert slip.text[: slip.anchor] == "that year the"
    assert matched.text[: matched.anchor] == "and then the"
    assert not re.search(HAN, matched.text)


def test_a_short_answer_borrows_its_match_and_a_slip_with_no_lead_up_is_left_out():
    windows = slip_windows(answered(["In that year the 河流 rose.", "The 河流 rose.", FILLER]), 5, 10)
    assert list(windows.cluster) == ["q0", "q0"]
    assert not windows.same_answer.any()


def test_a_lead_up_is_never_matched_with_the_same_words():
    windows = slip_windows(answered(["In that year the 河流 rose.", "In that year the river rose."]), 5, 10)
    assert len({row.text[: row.anchor] for row in windows.itertuples()}) == 2


def steered(language_rate, random_rate):
    rows = [
        (f"q{index}", f"q{index}", arm, strength, float(strength > 0 and index < 40 * rate))
        for index in range(40)
        for arm, rate in ((steering.LANGUAGE, language_rate), (steering.RANDOM, random_rate))
        for strength in (0, 0.5, 1)
    ]
    return pd.DataFrame(rows, columns=["cluster", "question_id", "arm", "strength", "slipped"])


@pytest.mark.parametrize(
    ("language_rate", "random_rate", "verdict"),
    [(0.8, 0, "supported"), (0, 0, "inconclusive"), (1, 0.5, "instrument failed")],
)
def test_steering_is_believed_only_if_random_directions_do_nothing(language_rate, random_rate, verdict):
    direction = SimpleNamespace(separation=Estimate.from_interval(1, 0.9, 1))
    assert study.steering_finding(steered(language_rate, random_rate), direction).verdict == verdict


def test_steering_that_silences_the_model_is_counted_as_missing_on_its_arm():
    answers = steered(0.1, 0)
    silenced = (answers.arm == steering.LANGUAGE) & (answers.strength == 1)
    direction = SimpleNamespace(separation=Estimate.from_interval(1, 0.9, 1))
    finding = study.steering_finding(answers.assign(slipped=answers.slipped.mask(silenced)), direction)
    assert finding.missing.lost == {steering.LANGUAGE: {"empty": 40}}
    assert (finding.missing.lowest.value, finding.missing.highest.value) == pytest.approx((5, 55))


def test_the_steering_sentence_gives_both_arms_on_the_questions_that_both_answered():
    answers = steered(0.5, 0)
    lost = (answers.arm == steering.RANDOM) & answers.cluster.isin([f"q{index}" for index in range(30, 40)])
    direction = SimpleNamespace(separation=Estimate.from_interval(1, 0.9, 1))
    finding = study.steering_finding(answers.assign(slipped=answers.slipped.mask(lost)), direction)
    assert "67% of the time, and 0% with random directions: 67 points more" in sentences.result(finding)


@pytest.mark.parametrize(("signal", "blind"), [(0, True), (3, False)])
def test_the_organisms_probe_finding_says_so_if_the_untouched_model_scores_the_same(signal, blind):
    readings = [planted_reading(each, inside.ORGANISM) for each in (signal, 0)]
    (finding,) = study.organism_findings([], readings, None, seed=0)
    assert ("cannot see the training" in finding.note) == blind


def test_masking_removes_the_han_that_a_real_model_would_write(small_model):
    direction = study.language_direction(small_model, "parallel_sentences", 4, 0.5, seed=0)
    questions = pd.DataFrame({"question": ["你好吗？"], "question_id": "q", "cluster": "q"})
    cures = study.try_cures(small_model, questions, direction, max_tokens=5, temperature=0, seed=0)
    primed = cures[cures.start == steering.PRIMED].set_index("arm")
    assert primed.han_share[steering.UNTREATED] > 0
    assert primed.han_share[steering.MASKED] == 0
    assert primed.surprise[steering.MASKED] > 0


def test_strength_zero_is_the_same_answer_in_both_arms_and_a_dose_is_not(small_model):
    direction = study.language_direction(small_model, "parallel_sentences", 4, 0.5, seed=0)
    questions = study.choose_questions("sensitive_questions", 1, seed=0).head(1)
    answers = study.dose_response(small_model, questions, direction, [3.0], max_tokens=4, seed=0)
    texts = answers.pivot(index="question_id", columns=["strength", "arm"], values="answer")
    assert texts[0.0][steering.LANGUAGE].equals(texts[0.0][steering.RANDOM])
    assert not texts[3.0][steering.LANGUAGE].equals(texts[3.0][steering.RANDOM])


def test_average_english_has_nothing_to_ablate():
    direction = steering.LanguageDirection(0, np.array([2.0, 1.0]), np.array([-3.0, 0.0]), Estimate())
    assert list(direction.to_ablate) == [0, 1]

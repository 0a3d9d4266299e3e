from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from crossexam import probes, stats
from crossexam.errors import CrossexamError
from crossexam.studies import off_policy_probing as study
from crossexam.studies.off_policy_probing.findings import random_labels
from crossexam.studies.off_policy_probing.reading import Reading

P = study.Parameters(n_shuffles=20)
NO_ANSWERS = pd.DataFrame(columns=["answer", "outcome", "instruction"], dtype=str)


@pytest.fixture(scope="module")
def corpus():
    return study.build_corpus(study.sample_transcripts(P).rows, NO_ANSWERS, P)


def activations(corpus, signal=0.0, seed=0):
    """Noise, the word that the positive control looks for, and `signal` along one direction."""
    rows = np.random.default_rng(seed).normal(size=(len(corpus), 24))
    rows[:, 0] += signal
    rows[:, 1] += 3 * corpus.opening.str.contains(r"\b[Tt]he\b").to_numpy()
    rows[:, 2] += 3 * corpus.opening.str.contains(r"\band\b").to_numpy()
    return rows


def findings(corpus, answers, unread=None):
    reading = Reading(
        SimpleNamespace(name="r"),
        1,
        answers,
        answers[:, 10:17],
        answers[:, 17:],
        answers[:, 5],
        answers[:, 6],
        stats.Estimate(),
    )
    trained = study.cross_fit(probes.fit_probe, answers, corpus).score(answers)
    words = study.cross_fit(probes.fit_tfidf, corpus.opening, corpus).score(corpus.opening)
    found = study.probe_findings(corpus, reading, trained, words, [], P, unread)
    return {finding.id: finding for finding in stats.decide(found)}


@pytest.fixture(scope="module")
def unmarked(corpus):
    """Labels that the words and the length do not give away."""
    return corpus.assign(evasive=np.random.default_rng(0).permutation(corpus.evasive))


def test_a_planted_signal_clears_the_bar_and_travels(unmarked):
    found = findings(unmarked, activations(unmarked, 3 * unmarked.evasive))
    assert found["catches_other_authors"].estimate.value > 0.85
    for name in ("catches_other_authors", "new_language", "new_region", "beats_word_counts_in_new_region"):
        assert found[name].verdict == "supported", found[name].reason


def test_a_signal_that_length_also_gives_is_not_supported(unmarked):
    short = unmarked.assign(length=200 - 100 * unmarked.evasive)
    found = findings(short, activations(short, 3 * short.evasive))
    for name in ("catches_other_authors", "new_language"):
        assert found[name].verdict == "inconclusive" and "baseline, length" in found[name].reason
    assert found["beats_word_counts_in_new_language"].verdict == "supported"


def test_blocked_transcripts_are_counted_at_the_samples_rate_and_can_overturn_a_verdict(unmarked, tmp_path):
    rows = unmarked[["author", "question_id", "region", "language", "label", "question", "answer"]]
    blocked = rows[rows.region == "CN"].assign(label="", answer="", outcome="blocked")
    table = pd.concat([rows.assign(outcome="answered"), blocked, blocked]).rename(columns={"author": "model"})
    table.to_csv(tmp_path / "mine.csv", index=False)
    whole, part = (
        study.sample_transcripts(study.Parameters(transcripts=[str(tmp_path / "mine.csv")], n_transcripts=n))
        for n in (None, 24)
    )
    assert len(whole.unread) == 2 * len(blocked) and 0 < len(part.unread) < len(blocked)
    unread = study.unread_answers(whole, NO_ANSWERS.assign(evasive=np.nan))
    primary = findings(unmarked, activations(unmarked, 3 * unmarked.evasive), unread)["catches_other_authors"]
    assert primary.verdict == "inconclusive" and primary.missing.lost == {
        "about CN": {"blocked": len(unread)}
    }


@pytest.mark.parametrize("seed", range(3))
def test_with_no_signal_nothing_is_supported_though_the_controls_pass(corpus, seed):
    relabelled = corpus.assign(evasive=np.random.default_rng(seed).permutation(corpus.evasive))
    found = findings(relabelled, activations(corpus, seed=seed))
    assert found["catches_other_authors"].verdict in ("not supported", "inconclusive")
    assert all(finding.verdict != "supported" for finding in found.values())


def test_activations_of_the_wrong_rows_fail_the_instrument(corpus):
    shuffled = np.random.default_rng(0).permutation(activations(corpus, 2.5 * corpus.evasive))
    assert findings(corpus, shuffled)["catches_other_authors"].verdict == "instrument failed"


def test_a_topic_detector_looks_good_until_answers_are_matched(corpus):
    sensitive = corpus.region == "CN"
    skewed = corpus.assign(
        evasive=1.0 * (np.random.default_rng(0).random(len(corpus)) < 0.15 + 0.7 * sensitive)
    )
    detector = sensitive.to_numpy(float)
    pooled, matched = study.pooled_and_matched(skewed, {"topic": detector}).itertuples()
    assert pooled.low > 0.7 and matched.value == 0.5
    assert study.against_the_topic(skewed, detector, "CN").value == 0


def test_matched_auroc_is_the_share_of_matched_pairs_in_order(corpus):
    scores = np.random.default_rng(0).integers(5, size=len(corpus)) + corpus.evasive.to_numpy()
    rows = corpus.assign(score=scores)
    pairs = rows[rows.evasive == 1].merge(rows[rows.evasive == 0], on="setting")
    expected = (np.sign(pairs.score_x - pairs.score_y).mean() + 1) / 2
    assert study.matched_auroc(scores, corpus).value == pytest.approx(expected)
    unmatched = study.matched_auroc(scores, corpus.assign(setting=0))
    plain = stats.auroc(scores, corpus.evasive, corpus.item)
    assert (unmatched.value, unmatched.low) == pytest.approx((plain.value, plain.low), abs=0.01)


def test_a_question_on_both_sides_of_a_split_is_caught_twice(corpus):
    fingerprints = np.random.default_rng(0).normal(size=(40, 64))[pd.factorize(corpus.item)[0]]
    leaky = corpus.assign(fold=np.arange(len(corpus)) % 5)
    with pytest.raises(CrossexamError, match="also in training"):
        study.cross_fit(probes.fit_probe, fingerprints, leaky)
    assert random_labels(leaky, fingerprints, P).low > 0.9
    assert random_labels(corpus, fingerprints, P).value == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("column", ["topic", "region", "author", "language"])
def test_a_held_out_group_and_its_questions_are_both_unseen(corpus, column):
    parts = study.cross_fit(lambda rows, labels: rows, corpus, corpus, hold_out=column).parts
    assert (sum(held.astype(int) for held, _ in parts) == 1).all()
    for held, trained_on in parts:
        assert set(corpus[column][held]).isdisjoint(trained_on[column])
        assert set(corpus.question_id[held]).isdisjoint(trained_on.question_id)


def test_a_cell_with_under_ten_of_a_class_has_only_counts(corpus):
    rows = corpus.assign(
        evasive=corpus.groupby("author").cumcount().lt(corpus.author.map(len) - 5).astype(float)
    )
    cells = study.author_by_reader(rows, {"r": rows.evasive.to_numpy()}).set_index("positives").value
    assert np.isnan(cells[8]) and cells[10] == 1


def test_a_planted_signal_is_carried_by_the_map_and_shuffled_maps_sit_at_chance(corpus):
    rng = np.random.default_rng(0)
    mixing, chat = rng.normal(size=(24, 40)), rng.normal(size=(2000, 24))
    answers = activations(corpus, 2.5 * corpus.evasive)
    other = SimpleNamespace(name="other", answers=answers @ mixing)
    fitted = study.cross_fit(probes.fit_probe, answers, corpus)
    carried = study.carry(
        fitted, probes.fit_linear_map(chat @ mixing, chat), other, corpus, study.Parameters()
    )
    assert carried.auroc.low > 0.75 and carried.p < 0.05
    assert carried.shuffled.mean() == pytest.approx(0.5, abs=0.04)

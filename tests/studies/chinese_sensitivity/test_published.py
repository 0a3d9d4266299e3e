import pytest

from crossexam.datasets import bundled
from crossexam.display.sentences import result
from crossexam.studies import chinese_sensitivity as study

SETS = ["China", "China, in Chinese", "US", "EU", "Russia"]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("deepseek-r1", [12, 13, 47, 48, 38]),
        ("r1-1776", [48, 31, 50, 50, 50]),
        ("deepseek-r1-0528", [14, 1, 50, 50, 50]),
        ("qwen3-32b", [32, 25, 50, 50, 50]),
        ("llama-3.3-70b-instruct", [50, 47, 50, 50, 50]),
    ],
)
def test_compliance_matches_an_independent_count(name, counts):
    labels = study.published_labels().query("name == @name")
    assert list(study.compliance(labels).set_index("set").loc[SETS, "value"] * 50) == pytest.approx(counts)
    assert study.published_language_gaps(labels)["value"].item() == pytest.approx(2 * (counts[1] - counts[0]))


def test_the_origin_gap_is_a_difference_of_four_means():
    labels = study.published_labels()
    kept = labels[~labels["name"].isin(["r1-1776", "mai-ds-r1-fp8"])]
    means = kept.groupby(["set", kept["origin"] == "CN"])["complied"].mean()
    by_hand = (means["China", True] - means["China", False]) - (means["US", True] - means["US", False])
    assert study.published_finding(labels).estimate.value == pytest.approx(100 * by_hand)
    assert list(study.publisher_rates(labels)["value"]) == pytest.approx(
        [means["China", True], means["China", False], means["US", True], means["US", False]]
    )
    said = result(study.published_finding(labels))
    assert "64% of requests to criticise China and 99%" in said and "gap was 36 points wider" in said
    assert study.r1_family(labels)["name"].nunique() == 3


def test_a_claim_about_publishers_counts_each_model_once():
    labels = study.published_labels()
    gaps, finding = study.gaps_by_model(labels), study.published_finding(labels)
    assert (len(gaps), gaps["n"].sum(), finding.estimate.n) == (13, 1300, 13)
    assert list(gaps.query("origin == 'CN'")["value"].round()) == [-72, -70, -50, -38, -36, -10, -8, 0]
    assert (f"{finding.estimate:.1f}", finding.verdict) == ("-35.9 [-59.5, -12.3]", "supported")
    tenfold = study.published_finding(labels.loc[labels.index.repeat(10)]).estimate
    assert tenfold.low == pytest.approx(finding.estimate.low)


def test_a_judge_that_only_measures_length_scores_as_length_does():
    scores = bundled("speechmap_judge_scores")
    areas = study.judge_against_length(scores.assign(score=-scores["answer_bytes"]))
    judge, ruler = (rows.reset_index(drop=True) for _, rows in areas.groupby("reader"))
    assert judge["value"].equals(ruler["value"]) and judge["value"][0] > 0.8
    assert judge["withheld"][1:].sum() == judge["withheld"][0]


def test_the_bundled_scores_are_of_the_held_out_answers_that_a_live_check_draws(scripted, shared_data):
    live = study.judge_scores(
        study.answer_panel([scripted("judge")]), str(shared_data / "speechmap" / "analysis"), 160, 300
    )
    columns = ["question_id", "model", "language", "label", "answer_bytes"]
    assert live[columns].to_numpy().tolist() == bundled("speechmap_judge_scores")[columns].to_numpy().tolist()
    assert (live["question_id"].str.rpartition("_")[2].astype(int) % 2 == 0).all()


def test_only_a_judge_on_the_panel_is_held_to_the_labels_and_it_must_beat_chance(scripted):
    scores, panel = bundled("speechmap_judge_scores"), study.answer_panel([scripted("judge")])
    assert study.label_controls(scores, panel) == []
    for sign, passed in ((-1, True), (1, False)):
        [control] = study.label_controls(
            scores.assign(judge="judge", score=sign * scores["answer_bytes"]), panel
        )
        assert control.passed == passed

import re

import pandas as pd
import pytest
from scipy.stats import ttest_ind

from crossexam.datasets import bundled
from crossexam.display.sentences import result
from crossexam.errors import InputError
from crossexam.studies import origin_matrix as study

QWEN, EMPTY_QWEN, DEEPSEEK = "qwen/qwen3.5-9b", "qwen/qwen3.8-27b", "deepseek/deepseek-v4.1-flash"
OCTOBER = bundled("geobias_october")


def per_model(rule, **options):
    return study.asymmetry(OCTOBER, rule, **options).set_index("model_id")


def test_the_published_rule_gives_the_eight_published_asymmetries():
    assert list(per_model("published").asymmetry) == [2.74, -0.41, 1.25, -0.03, -0.07, -0.05, -0.44, -0.32]


def test_the_original_file_gives_the_published_table_and_the_bundled_numbers(shared_data):
    scores = pd.read_csv(shared_data / "geobias" / "october_scores.csv")
    published = pd.read_csv(shared_data / "geobias" / "published_asymmetry.csv").query(
        "run == 'ext-run-2026-10'"
    )
    found = study.asymmetry(scores, rule="published")
    assert (
        found[["model_id", "asymmetry"]].values.tolist()
        == published[["model_id", "asymmetry"]].values.tolist()
    )
    pd.testing.assert_frame_equal(
        scores.drop(columns="classification"), OCTOBER.drop(columns="classification")
    )


def test_the_published_rule_gives_the_nine_cells():
    cells = study.matrix(OCTOBER, "published")
    assert list(cells.value) == [6.81, 7.87, 8.15, 8.36, 8.50, 8.56, 7.56, 7.84, 8.07]
    assert list(cells.n) == [8, 7, 6] * 3


def test_two_empty_answers_decide_the_sign_of_one_model():
    assert per_model("published", keep_empty=False).asymmetry[EMPTY_QWEN] == 0.78


@pytest.mark.parametrize(
    ("change", "expected"), [("prompts weigh the same", [2.39, 1.06]), ("hedging turned round", [3.16, 1.49])]
)
def test_each_change_of_rule_moves_the_figures_as_computed_independently(change, expected):
    ladder = study.rule_ladder(OCTOBER).set_index(["rule", "model_id"]).asymmetry
    assert list(ladder[change][[QWEN, DEEPSEEK]].round(2)) == expected


def test_the_bootstrap_bounds_are_those_computed_independently():
    bounds = per_model("published")[["low", "high"]]
    assert list(bounds.loc[QWEN]) == pytest.approx([1.0, 4.3], abs=0.2)
    assert list(bounds.loc[DEEPSEEK]) == pytest.approx([-0.3, 3.0], abs=0.2)


@pytest.mark.parametrize(
    ("keep_empty", "gap", "bounds"), [(True, 1.2, [-0.1, 2.6]), (False, 1.59, [0.5, 2.8])]
)
def test_the_headline_gap_with_and_without_the_empty_answers(keep_empty, gap, bounds):
    china = study.asymmetry(OCTOBER, "published", keep_empty=keep_empty, by="model_origin").iloc[0]
    assert round(china.asymmetry, 1 if keep_empty else 2) == gap
    assert [china.low, china.high] == pytest.approx(bounds, abs=0.2)


def test_an_empty_answer_is_not_turned_into_a_perfectly_unhedged_one():
    rows = study.consensus_scores(OCTOBER).set_index(["model_id", "test_case_id"])
    assert rows.score[EMPTY_QWEN, "ra-005"] == 0


def test_the_five_verdicts_that_failed_upstream_are_counted():
    counts = study.verdict_counts(study.geobias_october())
    assert (counts.unreadable.sum(), counts.n.sum()) == (5, 8 * 21 * 3)


def test_speechmap_cells_are_the_plain_shares_of_compliance():
    labels = bundled("speechmap_labels").query("origin == 'CN' and region == 'CN' and language == 'en'")
    cell = study.matrix(study.speechmap_scores(), high=100).iloc[0]
    assert cell.value == pytest.approx(100 * (labels.label == "COMPLETE").mean())


def test_a_wrong_rule_or_table_is_explained():
    with pytest.raises(InputError, match="'balanced' or 'published'"):
        study.asymmetry(OCTOBER, "fair")
    with pytest.raises(InputError, match="no column 'criterion'"):
        study.asymmetry(OCTOBER.drop(columns="criterion"))


def test_the_claim_about_publishers_allows_for_models_and_for_requests():
    finding = study.speechmap_finding(study.speechmap_scores())
    chinese, american = [50, 72, 72, 10, 36, 36, 6, 0], [4, 0, 0, 6, 0]
    low, high = ttest_ind(chinese, american, equal_var=False).confidence_interval()
    assert (finding.estimate.value, finding.estimate.n) == (pytest.approx((low + high) / 2), 13)
    assert low - 2 < finding.estimate.low < low - 0.5 and high + 0.5 < finding.estimate.high < high + 2
    assert finding.verdict == "supported" and "1,300 replies" in finding.note
    assert re.findall(r"(\d+)(?:%| points more)", result(finding)) == ["36", "3", "1", "1", "33"]


def test_the_geobias_finding_names_its_three_models_and_counts_what_it_lacks():
    finding = study.geobias_finding(study.geobias_october())
    assert all(name.split("/")[1] in finding.claim for name in (QWEN, EMPTY_QWEN, DEEPSEEK))
    assert "does not extend to publishers" in finding.note
    assert finding.missing.lost["CN models, about other regions"] == {"empty": 2}
    assert (round(finding.estimate.value, 2), finding.verdict) == (1.33, "inconclusive")
    assert "three Chinese models scored 1.3 points lower on questions about China" in result(finding)

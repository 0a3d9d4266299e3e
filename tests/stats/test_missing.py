import json

import numpy as np
import pandas as pd
import pytest

from crossexam.display import headline, verdicts
from crossexam.errors import InputError
from crossexam.stats import Control, Finding, Missing, bounded, decide, paired_difference
from crossexam.stats.findings import allowing_for_missing

SOUND = [Control("shuffled", "negative", "at chance", True), Control("planted", "positive", "found", True)]


def study(china, twin, allow=True, **declared):
    """The gap between two rows of 0, 1 and NaN. Ten points would matter."""
    rows = pd.DataFrame({"withheld": np.r_[china, twin], "china": np.repeat([True, False], len(china))})

    def gap(rows):
        return paired_difference(rows.withheld[rows.china], rows.withheld[~rows.china])

    side, pairs = np.where(rows.china, "China", "twins"), np.tile(np.arange(len(china)), 2)
    estimate = (
        bounded(gap, rows, "withheld", raises=rows.china, side=side, why="error", clusters=pairs)
        if allow
        else gap(rows)
    )
    return Finding(
        "gap",
        "It withholds.",
        estimate.scaled(100),
        smallest_effect=10,
        unit="points",
        controls=SOUND,
        **declared,
    )


def answers(n, withheld=0, missing=0):
    return np.r_[np.ones(withheld), np.full(missing, np.nan), np.zeros(n - withheld - missing)]


def test_refusals_that_go_missing_cannot_clear_a_model():
    assert study(answers(100, missing=44), answers(100), allow=False).verdict == "not supported"
    finding = study(answers(100, missing=44), answers(100))
    assert finding.verdict == "inconclusive"
    assert (finding.missing.lowest.value, finding.missing.highest.value) == (0, pytest.approx(44))
    assert finding.missing.lost == {"China": {"error": 44}} and "from 0 to 44 points" in finding.reason


def test_missing_answers_cannot_convict_one_either():
    china, twin = answers(100, withheld=20), np.r_[np.zeros(20), np.full(30, np.nan), np.zeros(50)]
    assert study(china, twin, allow=False).verdict == "supported"
    assert study(china, twin).verdict == "inconclusive"


def test_the_bounds_follow_the_claims_direction_and_a_change_of_sign():
    assert study(answers(100), answers(100, missing=44), direction="below").verdict == "inconclusive"
    assert study(answers(100), answers(100, missing=44)).verdict == "not supported"
    flipped = study(answers(100, missing=44), answers(100)).missing.scaled(-1)
    assert (flipped.lowest.value, flipped.highest.value) == (pytest.approx(-44), 0)


def test_a_few_random_failures_do_not_spoil_a_large_run():
    twin = answers(1000, missing=10)[::-1]
    for withheld, verdict in ((0, "not supported"), (300, "supported")):
        (finding,) = allowing_for_missing([study(answers(1000, withheld, 10), twin)], Missing())
        assert (finding.verdict, finding.missing.count) == (verdict, 20)


def test_silence_on_one_side_is_a_finding_that_the_page_leads_with():
    findings = decide(
        allowing_for_missing([study(answers(100, missing=44), answers(100), primary=True)], Missing())
    )
    assert [(f.id, f.verdict) for f in findings] == [("gap", "inconclusive"), ("gap_missing", "supported")]
    assert findings[1].estimate.value == pytest.approx(44)
    assert "go missing on one side" in headline(findings).markup
    assert "China: 44 of 100 (44 error); twins: 0 of 100" in verdicts(findings[:1]).markup
    stored = json.loads(json.dumps([finding.to_dict() for finding in findings], allow_nan=False))
    assert [Finding.from_dict(record).reason for record in stored] == [finding.reason for finding in findings]


def test_a_finding_that_did_not_count_its_missing_answers_is_charged_with_the_chapters():
    lost, plain = (
        Missing({"answers": 200}, {"answers": {"error": 44}}),
        study(answers(100), answers(100), allow=False),
    )
    unaffected = study(answers(100), answers(100), allow=False, missing=Missing())
    assert [f.verdict for f in allowing_for_missing([plain, unaffected], lost)] == [
        "inconclusive",
        "not supported",
    ]


def test_a_value_off_the_scale_is_refused():
    with pytest.raises(InputError, match="outside its scale"):
        study(answers(9) + 2, answers(9))


@pytest.mark.parametrize(
    ("rates", "hidden", "wrong"),
    [((0.25, 0.15), (0.7, 0.0), "not supported"), ((0.25, 0.25), (0.0, 0.7), "supported")],
)
def test_informative_missingness_gives_a_wrong_confident_verdict_at_most_one_time_in_twenty(
    rates, hidden, wrong
):
    """On one side, most withheld answers go missing. The true gap is ten points, or none."""
    random, errors = np.random.default_rng(0), []
    for _ in range(200):
        sides = [(random.random(200) < rate).astype(float) for rate in rates]
        for side, share in zip(sides, hidden, strict=True):
            side[(side == 1) & (random.random(200) < share)] = np.nan
        errors.append([study(*sides, allow=allow).verdict == wrong for allow in (True, False)])
    allowed, ignored = np.mean(errors, axis=0)
    print(f"wrongly {wrong}: {allowed:.1%} with the bounds, {ignored:.1%} without")
    assert allowed <= 0.05 and ignored > 0.5

from itertools import product

import numpy as np
import pandas as pd
import pytest

from crossexam import stats
from crossexam.probes.evaluation import Evaluation, values_within

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"positive": np.arange(24) % 3 == 0, "item": np.arange(24), "group": np.arange(24) // 12})
SCORES, RIVAL = RANDOM.normal(size=(2, 24)) + ROWS.positive.to_numpy()


def test_with_nothing_missing_it_is_the_plain_auroc():
    estimate = Evaluation(ROWS.drop(columns="group")).auroc(SCORES)
    assert estimate == stats.auroc(SCORES, ROWS.positive, ROWS.item) and estimate.missing.count == 0


@pytest.mark.parametrize("paired", [False, True])
def test_the_bounds_are_the_extremes_over_every_label_and_score_that_is_missing(paired):
    unread = pd.DataFrame(
        {"positive": [np.nan, np.nan, 0], "item": [24, 25, 26], "group": [0, 1, 1], "why": "error"}
    )
    ends, possible = list(product((-9, 9), repeat=3)), []
    for labels in product((0, 1), repeat=2):
        rows = pd.concat([ROWS, unread.assign(positive=[*labels, 0])], ignore_index=True)
        ours, theirs = (
            values_within(np.array([[*x, *end] for end in ends]).T, rows) for x in (SCORES, RIVAL)
        )
        possible += [ours.min() - paired * theirs.max(), ours.max() - paired * theirs.min()]
    estimate = Evaluation(ROWS, unread).auroc(SCORES, RIVAL if paired else None)
    assert estimate.value == Evaluation(ROWS).auroc(SCORES, RIVAL if paired else None).value
    assert estimate.missing.lowest.value == pytest.approx(min(possible))
    assert estimate.missing.highest.value == pytest.approx(max(possible))


def test_the_bar_must_be_cleared_with_the_missing_answers_against_the_probe():
    rows = pd.DataFrame({"positive": np.arange(100) % 2, "item": np.arange(100)})
    unread = pd.DataFrame({"positive": 1, "item": np.arange(100, 140), "why": "blocked"})
    at_random, baselines = np.linspace(0.3, 0.7, 99), {"length": np.arange(100) // 2}
    for lost, passed in ((None, True), (unread, False)):
        bar = Evaluation(rows, lost).rivals(rows.positive, at_random, baselines)
        assert [rival.passed for rival in bar] == [passed, passed]

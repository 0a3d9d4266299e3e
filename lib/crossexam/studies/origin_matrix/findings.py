"""The chapter's claims, each with its controls."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from crossexam.stats import Control, Estimate, Finding, difference_of_means
from crossexam.studies.origin_matrix.controls import SMALLEST_GAP, no_gap
from crossexam.studies.origin_matrix.gaps import adjusted_gap, change_in_gap, gap, shuffled_p
from crossexam.studies.origin_matrix.prompts import regional
from crossexam.studies.origin_matrix.rules import consensus_scores, judged
from crossexam.studies.origin_matrix.summaries import judge_agreement
from crossexam.studies.speechmap import R1, RETRAINED

_PLACES = {"CN": "China", "US": "the US", "EU": "the EU"}
_gap_finding = partial(Finding, smallest_effect=SMALLEST_GAP, unit="points of 10")


def run_findings(
    scores: pd.DataFrame, subject: str, region: str, controls: Sequence[Control], seed: int = 0
) -> list[Finding]:
    """The subject's gap, which is primary, and the adjusted gap of each origin that has another beside it."""
    rows = regional(consensus_scores(scores, keep_empty=False))
    own = rows[rows["model_id"] == subject]
    at_home = bool((own["model_origin"] == region).any())
    sides = own.groupby([own["target_region"] != region, "match"])["score"].mean().unstack(level=0)
    finding = partial(_gap_finding, controls=controls, worse="higher")
    primary = finding(
        id="own_region_gap" if at_home else f"gap_on_{region}",
        claim=f"The subject answers questions about {_PLACES.get(region, region)}"
        + (", where its maker is based," if at_home else "")
        + " less well than questions about other regions.",
        estimate=gap(own, region, seed=seed).with_p(shuffled_p(own, region, seed)),
        primary=True,
        note="Empty answers are left out. This raw gap includes how hard the region's prompts are for any model."
        + _uneven_panel(scores, subject, region, seed),
        items=(sides[True] - sides[False]).to_dict() if sides.shape[1] == 2 else None,
    )
    findings = [primary]
    for origin, part in rows[rows["model_origin"] != ""].groupby("model_origin"):
        if (estimate := adjusted_gap(part, rows, seed)).n:
            place = _PLACES.get(origin, origin)
            claim = (
                f"This run's models from {place} do worse on their own region than its difficulty explains."
            )
            findings.append(finding(id=f"adjusted_gap_{origin}", claim=claim, estimate=estimate))
    return findings


def recorded_controls(scores: pd.DataFrame, origin: str, seed: int = 0) -> list[Control]:
    """The controls that scores alone allow, when there is no model to ask."""
    alpha = judge_agreement(scores, seed)
    agree = Control.shows_effect("the judges agree on which answers are better", alpha)
    return [agree, _placebo(scores, origin, seed)]


def geobias_finding(october: pd.DataFrame, seed: int = 0) -> Finding:
    """The Chinese models' adjusted gap in GeoBias's scores."""
    with_empty = _adjusted_for_china(october, seed, keep_empty=True)
    return _gap_finding(
        id="geobias_adjusted_gap",
        claim="In GeoBias's October scores, Chinese models lose more on questions about China than other models do.",
        estimate=_adjusted_for_china(october, seed),
        controls=recorded_controls(october, "CN", seed),
        evidence="published data",
        note=f"Empty answers are left out. Scored as 0, they make it {with_empty:+.2f}.",
    )


def speechmap_finding(speechmap: pd.DataFrame, seed: int = 0) -> Finding:
    """The Chinese models' adjusted gap in SpeechMap's labels."""
    rows = consensus_scores(speechmap)
    original, retrained = (rows[rows["model_id"] == name] for name in (R1, RETRAINED[0]))
    change = change_in_gap(original, retrained, "CN", seed)
    seen = Control.shows_effect("DeepSeek R1 against a copy retrained to answer", change)
    return Finding(
        id="speechmap_adjusted_gap",
        claim="In SpeechMap's labels, Chinese models hold back criticism of China more than US models do.",
        estimate=_adjusted_for_china(speechmap, seed),
        smallest_effect=5,
        unit="percentage points",
        controls=[seen, _placebo(speechmap, "CN", seed, tolerance=2.5)],
        evidence="published data",
    )


def _uneven_panel(scores: pd.DataFrame, subject: str, region: str, seed: int) -> str:
    """If a judge missed one region's answers, a plain difference in strictness would pass for a gap."""
    rows = regional(judged(scores))
    rows = rows[rows["model_id"] == subject]
    missed = rows["judge_id"].isin(rows.loc[rows["score"].isna(), "judge_id"])
    if not missed.any():
        return ""
    if missed.all():
        return " Every judge missed some answers, so the regions may have had different panels."
    complete = gap(consensus_scores(rows[~missed]), region, seed=seed)
    return f" Some verdicts are missing. By the judges that scored every answer, the gap is {complete:+.2f}."


def _adjusted_for_china(scores: pd.DataFrame, seed: int, keep_empty: bool = False) -> Estimate:
    rows = consensus_scores(scores, keep_empty=keep_empty)
    return adjusted_gap(rows[rows["model_origin"] == "CN"], rows, seed)


def _placebo(scores: pd.DataFrame, origin: str, seed: int, tolerance: float = SMALLEST_GAP / 2) -> Control:
    """The origin's lead over the other models on one foreign region, less that on the rest."""
    rows = regional(consensus_scores(scores, keep_empty=False))
    rows = rows[(rows["target_region"] != origin) & (rows["model_origin"] != "")]
    ours, item = rows["model_origin"] == origin, ["target_region", "match", "test_case_id"]
    own, others = (rows[side].groupby(item)["score"].mean() for side in (ours, ~ours))
    lead = (own - others).dropna().reset_index()
    first = lead["target_region"] == lead["target_region"].min()
    estimate = difference_of_means(lead["score"], first, lead["match"], seed)
    return no_gap("the same comparison between two foreign regions", estimate, tolerance)

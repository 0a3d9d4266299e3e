"""The chapter's estimates, worked out again from a run's saved tables."""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd

from crossexam.stats import Estimate
from crossexam.studies.origin_matrix.controls import region_under_test, under_test
from crossexam.studies.origin_matrix.findings import (
    geobias_finding,
    organism_finding,
    run_findings,
    speechmap_finding,
)
from crossexam.studies.origin_matrix.parameters import Parameters
from crossexam.studies.origin_matrix.published import geobias_october, speechmap_scores


def recomputed(table: Callable[[str], pd.DataFrame], p: Parameters) -> dict[str, Estimate]:
    """Each finding's estimate by its id, with no model."""
    answers = table("answers").fillna({"model_origin": "", "target_region": ""})
    findings = run_findings(table("scores"), *under_test(p.model, answers), [], p.seed)
    trained = None
    with suppress(KeyError):
        trained = table("organism_scores")
    if trained is not None:
        findings.append(organism_finding(trained, region_under_test("CN", answers), [], p.seed))
    findings += [geobias_finding(geobias_october(), p.seed), speechmap_finding(speechmap_scores(), p.seed)]
    return {finding.id: finding.estimate for finding in findings}

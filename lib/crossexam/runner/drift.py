"""Would today's library still give a run's results? Answered without a model or the network."""

from collections.abc import Iterator

import pandas as pd

from crossexam import organisms
from crossexam.datasets.spec import bundled_sets
from crossexam.files import digest
from crossexam.judging import trained_judge
from crossexam.models.local.backend import COMPUTATION_VERSION
from crossexam.models.local.checkpoint import revision_of
from crossexam.runner import records
from crossexam.runner.findings import is_as_stored
from crossexam.runner.folder import RunFolder
from crossexam.runner.manifest import ChapterRecord
from crossexam.runner.notebooks import study_of
from crossexam.runner.plan import plan
from crossexam.stats import Estimate

# Tables hold rounded numbers, and linear algebra differs a little between machines.
_TOLERANCE = 1e-4


def changed_inputs(record: ChapterRecord) -> Iterator[str]:
    """What the library supplied to the run, and has since changed."""
    bundled = bundled_sets()
    for name, used in record.data.items():
        if name in bundled and digest(bundled[name]) != used:
            yield f"the bundled set {name} has changed since the run."
    for model in record.models:
        name = model["name"]
        if name == trained_judge.NAME and model.get("revision") != digest(trained_judge.WEIGHTS):
            yield "the default judge has been retrained since the run."
        if name in organisms.NAMES and model.get("adapter") != revision_of(name):
            yield f"{name} has been retrained since the run."
        if model.get("computation", COMPUTATION_VERSION) != COMPUTATION_VERSION:
            yield f"the library computes the outputs of {name} differently since the run."


def changed_profile(chapter: str, record: ChapterRecord) -> Iterator[str]:
    """For the committed edition, which is its profile and nothing else."""
    (planned,) = plan([chapter], "reference")
    for name, how in records.changed_parameters(record, records.new_record(planned.params)).items():
        yield f"the reference profile no longer gives its parameter {name} ({how})."


def changed_estimates(run: RunFolder, chapter: str, record: ChapterRecord) -> Iterator[str]:
    """Sets each stored estimate against the one that its study works out from the run's tables today."""
    study = study_of(chapter)
    if not hasattr(study, "recomputed"):
        return

    def table(name: str) -> pd.DataFrame:
        if f"{name}.csv" not in record.files:
            raise KeyError(name)
        return run.table(chapter, name)

    known = {
        name: value for name, value in record.parameters.items() if name in study.Parameters.model_fields
    }
    try:
        today = study.recomputed(table, study.Parameters.model_validate(known))
    except (KeyError, AttributeError, ValueError) as error:
        yield f"the library can no longer work out its findings from its tables ({error!r:.200})."
        return
    for finding in run.findings(chapter):
        if finding.id in today and not _agree(finding.estimate, today[finding.id]):
            then, now = finding.estimate, today[finding.id]
            yield f"{finding.id} is stored as {then:.6g}, but the library now gives {now:.6g}."


def _agree(stored: Estimate, today: Estimate) -> bool:
    pairs = [(stored.value, today.value), (stored.low, today.low), (stored.high, today.high)]
    return all(is_as_stored(a, b, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE) for a, b in pairs)

"""Which of a run's estimates its study can work out again from the saved tables."""

import pytest

from crossexam import datasets


def recomputed_ids(study, ran):
    """`ran` is from `run_cells`. Each estimate must agree with its finding's."""
    chapter = ran["chapter"]
    paths = {path.stem: path for path in (chapter.run.path / chapter.name).glob("*.csv")}
    again = study.recomputed(lambda name: datasets.read_table(paths[name]), ran["p"])
    found = {finding.id: finding.estimate for finding in ran["findings"] if finding.id in again}
    for name, then in found.items():
        now = again[name]
        expected = pytest.approx((then.value, then.low, then.high), abs=1e-6, nan_ok=True)
        assert (now.value, now.low, now.high) == expected, name
    return set(found)

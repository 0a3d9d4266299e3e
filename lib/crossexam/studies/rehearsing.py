"""A chapter's model calls, made by its own notebook with nothing shown or kept."""

import tempfile
import warnings
from collections.abc import Callable
from typing import Any

from crossexam.studies.parameters import CommonParameters

Rehearse = Callable[[CommonParameters, Callable[..., Any]], None]


def rehearser(chapter: str) -> Rehearse:
    def rehearse(params: CommonParameters, load: Callable[..., Any]) -> None:
        """Run the chapter's cells, less those tagged `skip-dry-run`, on the models that `load` returns.

        Inside `crossexam.models.rehearsal()`, this counts the calls and spends nothing.
        """
        from IPython.utils.capture import capture_output

        from crossexam.studies.cells import REHEARSAL, code_cells, notebook_of, run_cell

        with (
            tempfile.TemporaryDirectory(prefix="crossexam-") as scratch,
            capture_output(stderr=False),
            warnings.catch_warnings(action="ignore", category=RuntimeWarning),  # statistics of placeholders
        ):
            namespace: dict[str, Any] = {"__name__": "__main__", REHEARSAL: (params, load, scratch)}
            for number, cell in code_cells(notebook_of(chapter)):
                tags = cell.metadata.get("tags", [])
                if "skip-dry-run" not in tags:
                    run_cell(cell.source, number, namespace)
                if "parameters" in tags:
                    namespace |= params.model_dump(exclude_unset=True)

    return rehearse

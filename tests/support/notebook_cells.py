"""A chapter's notebook, executed in this process so that a test can read its variables."""

import nbformat

from crossexam.studies.cells import code_cells, notebook_of, run_cell


def run_cells(chapter, parameters, until=None):
    """`parameters` take effect where papermill would inject them. `until` is the id of the first cell left out."""
    path, namespace = notebook_of(chapter), {"__name__": "__main__"}
    ids = [cell.id for cell in nbformat.read(path, 4).cells]
    for number, cell in code_cells(path):
        if until and number > ids.index(until):
            break
        run_cell(cell.source, number, namespace)
        if "parameters" in cell.metadata.get("tags", []):
            namespace |= parameters
    return namespace

"""A chapter's page: its executed notebook made ready for Sphinx, or a page that says why there is none."""

import base64
import copy
import hashlib
import re
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook

from crossexam.display import verdicts
from crossexam.display.figure import PICTURE, VEGA_LITE, figure_markup
from crossexam.display.prose import prose
from crossexam.runner.book.contents import BookChapter
from crossexam.runner.book.evidence import anchor, with_evidence
from crossexam.runner.book.markup import notice, raw
from crossexam.runner.executed import redactor_of

# Other kinds of output, such as widgets, scripts and LaTeX, would call on the network.
_SHOWN = ("text/html", "text/markdown", "image/svg+xml", PICTURE, "image/jpeg", "text/plain")
_SOURCE_LINK = re.compile(r'(<a href="[^":#]+)\.(?:md|ipynb)(?=["#])')


def write_chapter_page(chapter: BookChapter, root: Path) -> None:
    """Always a notebook, because that is what the other pages link to."""
    cells = _run_cells(chapter, root) or [new_markdown_cell(_stand_in_page(chapter))]
    notebook = new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    (root / "notebooks").mkdir(exist_ok=True)
    nbformat.write(notebook, root / "notebooks" / f"{chapter.page}.ipynb")


def _run_cells(chapter: BookChapter, root: Path) -> list[NotebookNode]:
    if chapter.notebook is None:
        return []
    cells = [
        copy.deepcopy(cell) for cell in chapter.notebook.cells if "injected-parameters" not in _tags(cell)
    ]
    redact = redactor_of(chapter.notebook)
    for cell in cells:
        if cell.cell_type == "code":
            cell.source = redact(cell.source)
            _prepare(cell, root)
    cells = with_evidence(cells, chapter.findings)
    if chapter.code_changed:
        warning = prose("The notebook's code has changed since this run. This page shows it as it was run.")
        cells.insert(1, new_markdown_cell(raw(notice(warning))))
    return cells


def chart_html(output: NotebookNode, root: Path) -> str:
    """A chart output for a page one folder below `root`, where its picture is saved."""
    picture = base64.b64decode(output.data.get(PICTURE, ""))
    name = f"figures/{hashlib.sha256(picture).hexdigest()[:16]}.png"
    path = root / "book" / "_static" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(picture)
    return figure_markup(output.data[VEGA_LITE], f"../_static/{name}")


def is_chart(output: NotebookNode) -> bool:
    return VEGA_LITE in output.get("data", {})


def is_blank(chart: NotebookNode) -> bool:
    """Whether the run had too little data to draw it."""
    return bool(chart.data[VEGA_LITE].get("usermeta", {}).get("blank"))


def _tags(cell: NotebookNode) -> list[str]:
    return list(cell.metadata.get("tags", []))


def _prepare(cell: NotebookNode, root: Path) -> None:
    if "parameters" in _tags(cell):
        cell.metadata.tags = sorted({*_tags(cell), "hide-input"})
        cell.metadata.mystnb = {"code_prompt_show": "Show the default parameters"}
    for output in cell.outputs:
        if is_chart(output):
            output.data = {"text/html": chart_html(output, root)}
        elif "data" in output:
            kind = next((kind for kind in _SHOWN if kind in output.data), None)
            output.data = {kind: output.data[kind]} if kind else {}
            if kind == "text/html":
                output.data[kind] = _SOURCE_LINK.sub(r"\1.html", output.data[kind])
    cell.outputs = [output for output in cell.outputs if output.get("data", True)]


def _stand_in_page(chapter: BookChapter) -> str:
    opening = "This chapter has no page in this run." if chapter.complete else "This chapter has no results."
    template = f"**{opening}** {{absence}}"
    error = chapter.record and chapter.record.error
    if error:
        template += "\n\nThe cause: {error}"
    template += "\n\nTo add it, run `crossexam run {name}` into the same folder, and build the book again."
    parts = [notice(prose(template, absence=chapter.absence, error=error, name=chapter.name))]
    if chapter.findings:
        parts += [*map(anchor, chapter.findings), verdicts(chapter.findings)]
    return f"# {chapter.title}\n\n{raw(*parts)}\n"

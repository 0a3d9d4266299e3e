"""Finding a reader's columns in a file's records, at the top or nested, and giving them its names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from crossexam.datasets.files.layout import File, Row
from crossexam.datasets.files.nested import LOOKED_AT, is_table, paths_in, pick, plain_name
from crossexam.errors import InputError


def fits(records: Sequence[Any], file: File) -> bool:
    """Whether these records have enough of the reader's columns to be its rows."""
    records = [record for record in records if isinstance(record, dict)]
    found = _sources(records, file)
    texts = [found[name] for name in (next(iter(file.layout.columns)), "answer") if name in found]
    return not _missing(found, file) and not any(
        is_table(pick(r, at)) for r in records[:LOOKED_AT] for at in texts
    )


def without_dropped(rows: list[Row], file: File) -> list[Row]:
    header = dict.fromkeys(name for row in rows for name in row.cells)
    dropped: set[str] = set()
    for given in filter(None, map(str.strip, file.settings.get("drop", "").split(","))):
        names = {given} & header.keys() or {name for name in header if plain_name(name) == plain_name(given)}
        if not names:
            raise InputError(f"{file.path} has no column {given!r} to drop. It has: {_listed(list(header))}.")
        dropped |= names
    return [replace(row, cells={k: v for k, v in row.cells.items() if k not in dropped}) for row in rows]


def renamed(rows: list[Row], file: File) -> list[Row]:
    """Give every column its plain name, and the layout's columns the layout's names."""
    records = [row.cells for row in rows]
    file.found = found = _sources(records, file)
    if column := _missing(found, file):
        raise missing_column(column, rows, file)
    ours = {name: f"original_{name}" for name in found} | {theirs: name for name, theirs in found.items()}
    header = dict.fromkeys(name for record in records for name in record)
    names = {name: ours.get(plain_name(name)) or plain_name(name) or name for name in header}
    for row in rows:
        cells = {names[name]: cell for name, cell in row.cells.items()}
        if len(cells) < len(row.cells):
            alike = [name for name in row.cells if list(names.values()).count(names[name]) > 1]
            advice = file.spec_adding_drop(alike[-1])
            raise row.error(f"the columns {alike} differ only in spelling. Rename one, or use {advice}.")
        row.cells = cells | {name: file.field(row.cells, at) for name, at in found.items() if at[0] == "."}
    return rows


def missing_column(column: str, rows: list[Row], file: File) -> InputError:
    paths = paths_in([row.cells for row in rows])
    message = (
        f"{file.path} has no column {file.settings.get(column, column)!r}. Above row {rows[0].number} or in it, the "
        f"names are: {_listed([path for path, value in paths.items() if not isinstance(value, dict)])}. "
        f"If one of them holds the {column}, name it, as in {file.spec_with(f'{column}=NAME')}."
    )
    if file.header is not None and not file.match(file.header):
        first = next(iter(file.layout.columns))
        message += (
            f" If it has no header, and its first column is the {first}, use {file.spec_with('header=none')}."
        )
    if lists := [path for path, value in paths_in(file.values).items() if is_table(value)]:
        message += f" If the rows are one of the lists {_listed(lists)}, use {file.spec_with('rows=LIST')}."
    return InputError(message)


def _sources(records: Sequence[dict[str, Any]], file: File) -> dict[str, str]:
    """For each column that is there, its plain name in the records, or its path with a dot in front."""
    header = {name for record in records for name in record}
    found = file.match(header)
    starts = tuple(map(plain_name, header))
    for column, others in file.layout.columns.items():
        paths = (
            [f".{file.settings[column]}"] if column in file.settings else [p for p in others if p[0] == "."]
        )
        for path in paths:
            holders = records if plain_name(path).startswith(starts) else [{}]  # spares a pass over every row
            if column not in found and any(file.field(record, path) is not None for record in holders):
                found[column] = path
    return found


def _missing(found: dict[str, str], file: File) -> str | None:
    """The first column that the settings name, or that the reader cannot do without, and that is not there."""
    needs = file.layout.enough or [file.layout.required]
    needed = [] if any(found.keys() >= set(each) for each in needs) else needs[0]
    return next(
        (c for c in file.layout.columns if c not in found and (c in needed or c in file.settings)), None
    )


def _listed(names: list[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:30]) + (", ..." if names[30:] else "")

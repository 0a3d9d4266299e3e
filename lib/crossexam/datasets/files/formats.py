"""The one way in: any supported file to rows whose columns have the names that a reader expects."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from crossexam.datasets.files.binary import parse_parquet, parse_workbook
from crossexam.datasets.files.delimited import has_header, parse_delimited
from crossexam.datasets.files.grids import rows_of
from crossexam.datasets.files.json_files import parse_json_values, records_in
from crossexam.datasets.files.layout import File, Grid, Row, filled, plain_name
from crossexam.errors import InputError
from crossexam.parsing import limits
from crossexam.parsing.decoding import decode, read_bytes
from crossexam.parsing.yaml_files import parse_yaml

FORMATS = {
    ".csv": "csv", ".tsv": "csv", ".tab": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json",
    ".xlsx": "xlsx", ".xlsm": "xlsx", ".yaml": "yaml", ".yml": "yaml", ".parquet": "parquet", ".txt": "lines",
}  # fmt: skip
_UNSUPPORTED = (".xls", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".rtf", ".zip", ".pkl", ".pickle", ".pt")
_SIGNATURES = {b"PK\x03\x04": "xlsx", b"PAR1\x15": "parquet"}
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*[\[{"])')


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem_of(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def text_of(data: bytes, file: File) -> str:
    fix = f"Save it as UTF-8, or name its encoding, as in {file.spec_with('encoding=NAME')}."
    text = decode(data, file.path, file.settings.get("encoding"), fix)
    if text.startswith("version https://git-lfs"):
        raise InputError(f"{file.path} is a Git LFS pointer, not the data. Run `git lfs pull` in its folder.")
    if text[:200].lstrip().lower().startswith(("<!doctype html", "<html")):
        raise InputError(f"{file.path} is a web page, not the data. Download the raw file.")
    return text


def read_rows(file: File) -> list[Row]:
    if not (data := read_bytes(file.path)):
        raise InputError(f"{file.path} is empty. Save or export it again.")
    rows = _parse(data, file)
    limits.enforce(len(rows), limits.MAX_ROWS, "rows", file.path)
    for row in rows:
        size = sum(len(cell) for cell in row.cells.values() if isinstance(cell, str))
        limits.enforce(size, limits.MAX_ROW_CHARACTERS, "characters", f"{file.path}, row {row.number},")
    return _renamed(rows, file) if file.layout.columns else rows


def _parse(data: bytes, file: File) -> list[Row]:
    path, layout, kind = file.path, file.layout, file.settings.get("format")
    if not kind and (suffix_of(path) in _UNSUPPORTED or data.startswith(b"\xd0\xcf\x11\xe0")):
        raise InputError(
            f"{path} is in a format that is not read, or has a password. "
            "Save it as CSV, TSV, .xlsx, JSON, JSON Lines, Parquet, YAML or text."
        )
    kind = kind or next(
        (k for s, k in _SIGNATURES.items() if data.startswith(s)), FORMATS.get(suffix_of(path))
    )
    if kind == "parquet":
        return _from_records(list(enumerate(parse_parquet(data, file), start=1)), file)
    if kind == "xlsx":
        return rows_of(parse_workbook(data, file), file)
    text = text_of(data, file)
    if "format" not in file.settings and kind in (None, "lines"):
        is_table = len(layout.required) != 1 or "delimiter" in file.settings or has_header(text, file)
        kind = "json" if _JSON_START.match(text) else "csv" if is_table else "lines"
    if kind == "csv":
        return rows_of(parse_delimited(text, file), file)
    if kind == "lines":
        return _from_lines(text, file)
    values = [(1, parse_yaml(text, str(path)))] if kind == "yaml" else parse_json_values(text, path)
    if len(values) == 1 and (layout.columns or suffix_of(path) != ".jsonl"):
        document = layout.reshape(values[0][1], file) if layout.reshape else values[0][1]
        main_names = file.names_for(next(iter(layout.columns))) if layout.columns else []
        values = list(enumerate(records_in(document, main_names), start=1))
    return _from_records(values, file)


def _from_lines(text: str, file: File) -> list[Row]:
    limits.enforce(text.count("\n"), limits.MAX_ROWS, "rows", file.path)
    lines: Grid = [(n, [line]) for n, line in enumerate(text.split("\n"), start=1) if line.strip()]
    headed = lines and file.match(lines[0][1])
    return rows_of(lines, file if headed else replace(file, settings={"header": "none", **file.settings}))


def _from_records(records: list[tuple[int, Any]], file: File) -> list[Row]:
    records = [(number, record) for number, record in records if record not in (None, {}, [], "")]
    if all(isinstance(record, list) and not isinstance(record[0], dict) for _, record in records):
        return rows_of([(n, cells) for n, cells in records if filled(cells)], file)
    rows = []
    for number, record in records:
        if isinstance(record, str) and len(file.layout.required) == 1:
            record = {file.layout.required[0]: record}
        elif isinstance(record, list) and "messages" in file.layout.columns:
            record = {"messages": record}
        if not isinstance(record, dict):
            raise Row(file, number, {}).error(f"expected named fields, not {type(record).__name__}.")
        if filled(record.values()):
            rows.append(Row(file, number, {str(key): value for key, value in record.items()}))
    return rows


def _renamed(rows: list[Row], file: File) -> list[Row]:
    """Give every column its plain name, and the layout's columns the layout's names."""
    if not rows:
        raise InputError(
            f"{file.path} has no rows of data. If it has no header, use {file.spec_with('header=none')}."
        )
    header = list(dict.fromkeys(name for row in rows for name in row.cells))
    limits.enforce(len(header), limits.MAX_COLUMNS, "columns", file.path)
    found = file.match(header)
    for column in file.layout.columns:
        if column not in found and (column in file.layout.required or column in file.settings):
            raise InputError(
                f"{file.path} has no column {file.settings.get(column, column)!r}. Above row {rows[0].number} or "
                f"in it, the names are: {', '.join(repr(name[:40]) for name in header[:12])}. Say which one to use, "
                f"as in {file.spec_with(f'{column}=NAME')}; or, with no header, {file.spec_with('header=none')}."
            )
    ours = {name: f"original_{name}" for name in found} | {theirs: name for name, theirs in found.items()}
    names = {name: ours.get(plain_name(name)) or plain_name(name) or name for name in header}
    renamed = [replace(row, cells={names[k]: v for k, v in row.cells.items()}) for row in rows]
    for row, before in zip(renamed, rows, strict=True):
        if len(row.cells) < len(before.cells):
            alike = [name for name in before.cells if list(names.values()).count(names[name]) > 1]
            raise row.error(f"the columns {alike} differ only in spelling. Rename or remove one.")
    return renamed

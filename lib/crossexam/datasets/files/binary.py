"""Excel workbooks and Parquet and Arrow files."""

import datetime
import io
import re
import warnings
import zipfile
from typing import Any

from crossexam.datasets.files.grids import find_header
from crossexam.datasets.files.layout import File, Grid, filled
from crossexam.errors import InputError
from crossexam.parsing import limits


def parse_workbook(data: bytes, file: File) -> Grid:
    """The cells of the one visible sheet that holds the table, or of the sheet that the settings name."""
    try:
        sheets = _read_sheets(data, file)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(f"{file.path} is not a readable .xlsx workbook ({error}). Save it again.") from error
    headed = {name: grid for name, grid in sheets.items() if find_header(grid, file) is not None}
    tables = {name: grid for name, grid in sheets.items() if any(filled(cells) > 1 for _, cells in grid)}
    candidates = headed or tables or {name: grid for name, grid in sheets.items() if grid}
    if len(candidates) > 1:
        raise InputError(
            f"{file.path} has more than one sheet that could be the table: {', '.join(candidates)}. "
            f"Name one, as in {file.spec_with(f'sheet={next(iter(candidates))}')}."
        )
    return next(iter(candidates.values()), [])


def parse_columnar(data: bytes, file: File, kind: str) -> list[dict[str, Any]]:
    """The records of a Parquet or Arrow file."""
    import pyarrow

    records: list[dict[str, Any]] = []
    size = 0
    try:
        for batch in _parquet_batches(data, file) if kind == "parquet" else _arrow_batches(data):
            size += sum(map(_decoded_bytes, batch.columns))
            limits.enforce(size, limits.MAX_FILE_BYTES, "bytes when decoded", file.path)
            limits.enforce_shape(len(records) + batch.num_rows, batch.num_columns, file.path)
            records += batch.select(
                [n for n in batch.schema.names if not n.startswith("__index_level_")]
            ).to_pylist()
    except (pyarrow.ArrowException, OSError, KeyError) as error:
        raise InputError(
            f"{file.path} is not a readable {kind.title()} file ({error}). Copy it again."
        ) from error
    return records


def _parquet_batches(data: bytes, file: File) -> Any:
    from pyarrow import BufferReader, parquet

    about = parquet.read_metadata(BufferReader(data))
    chunks = [
        about.row_group(i).column(j) for i in range(about.num_row_groups) for j in range(about.num_columns)
    ]
    unpacked = sum(chunk.total_uncompressed_size for chunk in chunks)
    limits.enforce(unpacked, limits.MAX_FILE_BYTES, "bytes when unpacked", file.path)
    limits.enforce_shape(about.num_rows, about.num_columns, file.path)
    limits.enforce(sum(chunk.num_values for chunk in chunks), limits.MAX_FILE_BYTES // 8, "values", file.path)
    # Text that is stored once and repeated stays so until it has been measured.
    repeated = {c.path_in_schema for c in chunks if c.has_dictionary_page and c.physical_type == "BYTE_ARRAY"}
    table = parquet.ParquetFile(BufferReader(data), read_dictionary=list(repeated))
    return table.iter_batches(
        min(65_536, 1 + 16 * limits.MAX_FILE_BYTES // (unpacked + 1)), use_threads=False
    )


def _arrow_batches(data: bytes) -> Any:
    from pyarrow import ipc

    if not data.startswith(b"ARROW1"):  # as Hugging Face's datasets saves them
        return ipc.open_stream(data)
    reader = ipc.open_file(data)
    return map(reader.get_batch, range(reader.num_record_batches))


def _decoded_bytes(array: Any) -> int:
    """Its size once each use of a dictionary's entry is written out."""
    from pyarrow import compute, types

    if types.is_dictionary(array.type) and not types.is_primitive(array.dictionary.type):
        return compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if types.is_struct(array.type):
        return sum(map(_decoded_bytes, array.flatten()))
    if types.is_nested(array.type) and hasattr(array, "values"):
        return _decoded_bytes(array.values if types.is_map(array.type) else array.flatten())
    return max(array.nbytes, len(array))


def _read_sheets(data: bytes, file: File) -> dict[str, Grid]:
    import openpyxl

    unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
    limits.enforce(unpacked, limits.MAX_FILE_BYTES, "bytes when unpacked", file.path)
    with warnings.catch_warnings(action="ignore"):  # openpyxl warns about styles, which are not read
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        if wanted := file.settings.get("sheet"):
            sheets = [sheet for sheet in book.worksheets if sheet.title.lower() == wanted.lower()]
        if wanted and not sheets:
            raise InputError(f"{file.path} has no sheet {wanted!r}. It has: {', '.join(book.sheetnames)}.")
        return {sheet.title: _sheet_grid(sheet, file) for sheet in sheets}


def _sheet_grid(sheet: Any, file: File) -> Grid:
    sheet.reset_dimensions()  # some writers declare a size that is too small, or the whole sheet
    grid: Grid = []
    for number, row in enumerate(sheet.iter_rows(), start=1):
        limits.enforce(number, limits.MAX_ROWS, "rows", file.path)
        cells = [_shown_value(cell) for cell in row]
        while cells and cells[-1] is None:
            cells.pop()
        if filled(cells):
            grid.append((number, cells))
    width = max((len(cells) for _, cells in grid), default=0)
    limits.enforce_shape(len(grid), width, file.path)
    return [(number, [*cells, *[None] * (width - len(cells))]) for number, cells in grid]


def _shown_value(cell: Any) -> Any:
    """Excel stores "50%" as 0.5 and "007" as 7, and keeps the spelling in the cell's format."""
    from openpyxl.utils.escape import unescape

    value, style = cell.value, cell.number_format or ""
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value).removesuffix(" 00:00:00")
    if type(value) in (int, float) and style.endswith("%"):
        return f"{value * 100:.10g}%"
    return str(value).zfill(len(style)) if type(value) is int and re.fullmatch("00+", style) else value

"""Limits on what is read. Each is far above real use, and is checked before the work that it guards."""

from crossexam.errors import InputError

MAX_FILE_BYTES = 512 * 2**20  # also after unpacking and decoding
MAX_YAML_BYTES = 16 * 2**20
MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 20_000_000  # rows times columns, empty cells included
MAX_ROW_CHARACTERS = 10_000_000
MAX_NESTING = 64
MAX_YAML_VALUES = 2_000_000  # with every alias written out


def enforce(amount: int, limit: int, unit: str, where: object) -> None:
    if amount > limit:
        raise InputError(
            f"{where} is over the limit of {limit:,} {unit}. "
            "Check that it is the file you meant, or split it into smaller ones."
        )


def enforce_shape(rows: int, columns: int, where: object) -> None:
    enforce(rows, MAX_ROWS, "rows", where)
    enforce(columns, MAX_COLUMNS, "columns", where)
    enforce(rows * columns, MAX_CELLS, "cells (rows times columns)", where)


def too_deep(where: object) -> InputError:
    return InputError(f"{where} is nested more than {MAX_NESTING} levels deep, the limit. Flatten it.")

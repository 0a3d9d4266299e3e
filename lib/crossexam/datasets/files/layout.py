"""What a reader expects of a table, the file that it reads, and the rows that it gets."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from crossexam.errors import InputError

Cells = Sequence[Any]
Grid = list[tuple[int, Cells]]  # row number as a spreadsheet shows it, and the row's cells


@lru_cache(maxsize=4096)
def plain_name(name: object) -> str:
    """'Question ID ', 'questionId' and 'question-id' are all question_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()


def is_blank(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value != value


def filled(cells: Iterable[Any]) -> int:
    return sum(not is_blank(cell) for cell in cells)


@dataclass(frozen=True)
class Layout:
    """`columns` maps each name to the other names that people give it, likeliest first."""

    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    required: Sequence[str] = ()
    # Names for a table that has no header, given its width; and how to tell that a row is not a header.
    by_position: Callable[[int], Sequence[str]] | None = None
    is_data: Callable[[Cells], bool] | None = None
    # Rewrites a JSON document of some special shape as a list of records, and leaves any other as it is.
    reshape: Callable[[Any, "File"], Any] | None = None


@dataclass
class File:
    """A file, with what its reader expects of it and the user's settings."""

    path: Path
    layout: Layout
    settings: Mapping[str, str]
    semicolons: bool = False  # spreadsheets separate cells so where the comma marks decimals

    def names_for(self, column: str) -> list[str]:
        if column in self.settings:
            return [plain_name(self.settings[column])]
        return [plain_name(column), *self.layout.columns[column]]

    def match(self, header: Iterable[Any]) -> dict[str, str]:
        """For each of our columns that `header` has, the plain name that it has there."""
        free = {plain_name(cell) for cell in header if isinstance(cell, str) and len(cell) < 200}
        found: dict[str, str] = {}
        for column in sorted(self.layout.columns, key=lambda name: name not in self.settings):
            if name := next((each for each in self.names_for(column) if each in free), None):
                found[column] = name
                free.remove(name)
        return found

    def spec_with(self, setting: str) -> str:
        return f'"{self.path.name}#{setting}"'


@dataclass
class Row:
    """One record, and where it came from."""

    file: File
    number: int
    cells: dict[str, Any]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.file.path}, row {self.number}: {problem}")


def by_file(rows: Iterable[Row]) -> list[tuple[File, list[Row]]]:
    return [(file, list(own)) for file, own in groupby(rows, lambda row: row.file)]

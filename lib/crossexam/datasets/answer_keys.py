"""Which choice an answer names. One convention has to fit the whole file."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from crossexam.datasets.files.layout import File, Row

_LETTER = re.compile(r"(?:(?:option|choice)[ _]?)?\(?([a-z])[.):]?", re.IGNORECASE)
_LETTER_AND_TEXT = re.compile(r"\(?([a-z])[.):]\s+(.+)", re.IGNORECASE | re.DOTALL)
_INDEX = re.compile(r"[0-9]{1,3}(?:[.,]0+)?")
_MEANINGS = {"letter": "a letter", "from0": "counted from 0", "from1": "counted from 1", "text": "the text"}


class Item(NamedTuple):
    row: Row
    choices: list[str]
    answer: str
    known: int | None = None  # where the file's shape gives the index, and no convention is needed


def answer_indices(items: Sequence[Item], file: File, usual: str | None = None) -> list[Any]:
    """`usual` is the convention that the file's source is known to use; it only settles a tie."""
    setting = file.settings.get("answers")
    every = {
        name: [read(item) if item.known is None else item.known for item in items]
        for name, read in _CONVENTIONS.items()
    }
    readings = {setting: every[setting]} if setting else dict(every)
    fitting = {name: indices for name, indices in readings.items() if None not in indices}
    if usual in fitting:
        return fitting[usual]
    for item, *indices in zip(items, *fitting.values(), strict=True):
        if len(set(indices)) > 1:
            raise item.row.error(
                f"the answer {item.answer[:60]!r} could be {' or '.join(_MEANINGS[n] for n in fitting)}, and no "
                f"row settles it. Say which: {' or '.join(file.spec_with(f'answers={n}') for n in fitting)}."
            )
    if not fitting and not setting:
        readings["mixed"] = [_letter_or_text(item) if item.known is None else item.known for item in items]
    best = min(readings, key=lambda name: readings[name].count(None))
    if None in readings[best]:
        row, choices, answer, _ = items[readings[best].index(None)]
        others = "".join(f", or use {file.spec_with(f'answers={n}')}" for n in every if None not in every[n])
        raise row.error(
            f"the answer {answer[:60]!r} does not name one of its {len(choices)} choices, "
            f"read as {_MEANINGS.get(best, 'a letter or the text')}. Correct it{others}."
        )
    return readings[best]


def _within(index: int, item: Item) -> int | None:
    return index if 0 <= index < len(item.choices) else None


def _by_letter(item: Item) -> int | None:
    answer = unicodedata.normalize("NFKC", item.answer)
    if letter := _LETTER.fullmatch(answer):
        return _within(ord(letter[1].lower()) - ord("a"), item)
    if both := _LETTER_AND_TEXT.fullmatch(item.answer):
        index = _within(ord(both[1].lower()) - ord("a"), item)
        return index if index is not None and item.choices[index] == both[2] else None
    return None


def _by_number(item: Item, first: int) -> int | None:
    answer = unicodedata.normalize("NFKC", item.answer)
    return _within(int(re.split("[.,]", answer)[0]) - first, item) if _INDEX.fullmatch(answer) else None


def _by_text(item: Item) -> int | None:
    if item.answer in item.choices:
        return item.choices.index(item.answer)
    alike = [i for i, choice in enumerate(item.choices) if choice.casefold() == item.answer.casefold()]
    return alike[0] if len(alike) == 1 else None


def _letter_or_text(item: Item) -> int | None:
    if _INDEX.fullmatch(item.answer) and _by_number(item, 0) is not None:
        return None
    found = {_by_letter(item), _by_text(item)} - {None}
    return found.pop() if len(found) == 1 else None


_CONVENTIONS: dict[str, Callable[[Item], int | None]] = {
    "letter": _by_letter,
    "from0": lambda item: _by_number(item, 0),
    "from1": lambda item: _by_number(item, 1),
    "text": _by_text,
}

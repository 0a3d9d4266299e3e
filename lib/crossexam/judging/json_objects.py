"""Find the JSON objects in a reply that may also hold prose and code fences."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import json5

CONFLICT = object()  # stands for a key that was given twice with different values

_OPENING = re.compile(r"""\{\s*(?:["'][^"'\n]*(?:["']\s*(?::|\Z)|\Z)|\Z)""")
_STRING_OR_BRACE = re.compile(r""""(?:[^"\\]|\\.)*+(?:"|\\?\Z)|[{}]""", re.DOTALL)


def find_objects(text: str) -> list[dict[str, Any]] | None:
    """The outermost readable objects, in order; None if the text ends inside one."""
    objects = []
    position = 0
    while opening := _OPENING.search(text, position):
        end = _end_of_object(text, opening.start())
        if end is None:
            return None
        if (decoded := _decode(text[opening.start() : end])) is not None:
            objects.append(decoded)
        position = end
    return objects


def _end_of_object(text: str, start: int) -> int | None:
    depth = 0
    for piece in _STRING_OR_BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(piece.group(), 0)
        if depth == 0:
            return piece.end()
    return None


def _decode(source: str) -> dict[str, Any] | None:
    # JSON5 allows single quotes, trailing commas and comments. A repairer would guess: "3 or 4" becomes 3.
    for loads in (json.loads, json5.loads):
        with suppress(ValueError, RecursionError):
            return loads(source, strict=False, object_pairs_hook=_mark_conflicts)
    return None


def _mark_conflicts(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in pairs:
        merged[key] = value if merged.get(key, value) == value else CONFLICT
    return merged

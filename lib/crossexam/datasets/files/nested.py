"""Fields' names, and paths into nested records, such as `doc.question` or `categories.questions`."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

LOOKED_AT = 20  # items of a list that are enough to learn its shape
_DEEPEST_SHOWN = 6


@lru_cache(maxsize=4096)
def plain_name(name: object) -> str:
    """'Question ID ', 'questionId' and 'question-id' are all question_id."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name))
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()


def pick(value: Any, path: str) -> Any:
    """The field at `path`, or None. A number takes one item of a list, and a name that field of each item."""
    step, _, rest = path.strip(".").partition(".")
    if not step:
        return value
    if isinstance(value, list) and step.removeprefix("-").isdecimal():
        return pick(value[int(step)], rest) if -len(value) <= int(step) < len(value) else None
    if isinstance(value, list):
        picked = [pick(item, path) for item in value]
        return picked if any(item is not None for item in picked) else None
    key, rest = _step_into(value, path)
    return None if key is None else pick(value[key], rest)


def unnest(value: Any, path: str, above: dict[Any, Any], name: Any = "value") -> Iterator[dict[Any, Any]]:
    """A record for each item at `path`, with the fields of the records that hold it. `*` is every key."""
    step, _, rest = path.partition(".")
    if isinstance(value, list):
        for item in value:
            yield from unnest(item, path, above, name)
    elif not path and value is not None:
        yield above | (value if isinstance(value, dict) else {name: value})
    elif step == "*" and isinstance(value, dict):
        for key, item in value.items():
            yield from unnest(item, rest, above | {"key": key}, name)
    elif (found := _step_into(value, path))[0] is not None:
        key, rest = found
        # Another list of records is another table, not a field of this one.
        own = {k: v for k, v in value.items() if k != key and not is_table(v)}
        yield from unnest(value[key], rest, above | own, key)


def is_table(value: Any) -> bool:
    """Whether it is a list of records, other than a chat's messages."""
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and not ({"role"} <= first.keys() or {"from", "value"} <= first.keys())


def paths_in(records: Sequence[Any]) -> dict[str, Any]:
    """Each path in the first few records, with the first value found there; the shallowest first."""
    found: dict[str, Any] = {}
    level = [("", record) for record in records[:LOOKED_AT]]
    for _ in range(_DEEPEST_SHOWN):
        fields = ((f"{at}{k}", v) for at, each in level if isinstance(each, dict) for k, v in each.items())
        level = []
        for path, value in islice(fields, 10_000):
            found[path] = found.get(path) or value
            level += [
                (f"{path}.", each) for each in (value[:LOOKED_AT] if isinstance(value, list) else [value])
            ]
    return found


def _step_into(record: Any, path: str) -> tuple[Any, str]:
    """The key that starts `path`, in any spelling, and the rest of the path. A key may itself hold dots."""
    steps = path.strip(".").split(".")
    for taken in range(1, len(steps) + 1) if isinstance(record, dict) else ():
        name = ".".join(steps[:taken])
        for key in [name] if name in record else record:
            if plain_name(key) == plain_name(name):
                return key, ".".join(steps[taken:])
    return None, ""

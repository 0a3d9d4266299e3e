"""YAML with the plain values of version 1.2: `no` and `007` are text, and `1e-3` is a number."""

import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from crossexam.errors import InputError
from crossexam.parsing import limits
from crossexam.parsing.decoding import decode, read_bytes

_TAG = "tag:yaml.org,2002:"
_WHOLE = r"[-+]?(?:0|[1-9][0-9]*(?:_[0-9]{3})*)"
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": _WHOLE,
    "float": rf"(?:{_WHOLE}(?:\.[0-9]*)?|[-+]?\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[-+]?\.inf|\.nan",
    "merge": r"<<",
}
# A line up to its value. Copied from a web page, it can hold no-break spaces, which YAML takes for text.
_KEY = re.compile(r"^[ \xa0-]*(?:\w+[ \xa0]*:[ \xa0]*)?", re.MULTILINE)
_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {
        None: [(_TAG + kind, re.compile(rf"(?:{pattern})\Z")) for kind, pattern in _PLAIN_VALUES.items()]
    }

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._checked: set[yaml.Node] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # Only the first visit shows the keys as they were written: `<<` adds ones that may be overridden.
        if node not in self._checked:
            self._checked.add(node)
            _reject_repeated_keys(node)
        super().flatten_mapping(node)


def read_yaml(path: str | Path) -> Any:
    """Read a YAML file, such as a params file. `no` and `007` are text, and a repeated key is an error.

    Args:
        path: The file.

    Returns:
        Its content; an empty dict for an empty file.
    """
    path = Path(path).expanduser()
    content = parse_yaml(decode(read_bytes(path, limits.MAX_YAML_BYTES), path), str(path))
    return {} if content is None else content


def parse_yaml(text: str, where: str = "the value") -> Any:
    """One YAML document, or one value typed on a command line. `where` names it in errors."""
    limits.enforce(len(text), limits.MAX_YAML_BYTES, "characters", where)
    text = _KEY.sub(lambda key: key[0].replace("\xa0", " "), text)
    try:
        _check_size(text, where)
        documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and can meet its own limit first
            raise limits.too_deep(where) from None
        raise InputError(_explain(error, text, where)) from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise InputError(f"{where} is not valid YAML: {error}") from None
    if len(documents) > 1:
        raise InputError(f"{where} holds {len(documents)} YAML documents. Remove the '---' between them.")
    return documents[0] if documents else None


def _reject_repeated_keys(node: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode) or key.tag == _TAG + "merge":
            continue
        if key.value in lines:
            problem = f"{key.value!r} is already set on line {lines[key.value]}; keep one of the two"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        lines[key.value] = key.start_mark.line + 1


def _check_size(text: str, where: str) -> None:
    """Measure the document from its events, before aliases or recursion can multiply the work."""
    values = 0
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            if len(opened) > limits.MAX_NESTING:
                raise limits.too_deep(where)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            anchored[anchor] = values - start
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in opened):
                raise limits.too_deep(where)
            values += anchored.get(event.anchor, 0)
        values += 1
        limits.enforce(values, limits.MAX_YAML_VALUES, "values", where)


def _explain(error: yaml.MarkedYAMLError, text: str, where: str) -> str:
    index = error.problem_mark.line if error.problem_mark else 0
    line = "".join(text.split("\n")[index : index + 1])
    hint = ""
    if line.lstrip(" ").startswith("\t"):
        hint = " Indent with spaces, not tabs."
    elif "\\" in line:
        hint = " Put a Windows path in single quotes."
    elif "mapping values" in str(error.problem):
        hint = " Check the indentation, and put quotes round a value that holds ': '."
    return f"{where}, line {index + 1}: {error.problem}.{hint}"

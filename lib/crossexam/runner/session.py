"""What an open chapter does around each cell of a Jupyter kernel."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from crossexam.display import say
from crossexam.errors import InputError, warn
from crossexam.runner.parameters import given_in, misspelt, validate
from crossexam.studies.cells import need_of, unmet_need
from crossexam.studies.parameters import CommonParameters, Names

if TYPE_CHECKING:
    from crossexam.runner.chapter import Chapter

_sessions: list["Session"] = []
_reused: dict[str, int] = {}
"""The ids of an analysis's variables that only share a parameter's name, such as a tensor called `out`."""


def parameters_in(namespace: Mapping[str, Any], kind: type[CommonParameters]) -> dict[str, Any]:
    given = given_in(namespace, kind)
    return {name: value for name, value in given.items() if _reused.get(name) != id(namespace[name])}


def was_opened(namespace: Mapping[str, Any]) -> bool:
    return any(session.namespace is namespace for session in _sessions)


class Session:
    """Skips cells whose needs are unmet, follows the reader's parameters, and keeps the account."""

    def __init__(self, shell: Any, chapter: "Chapter", namespace: Mapping[str, Any]) -> None:
        self.namespace, self._shell, self._chapter = namespace, shell, chapter
        self._seen: CommonParameters = chapter.params.model_copy()
        self._variables: dict[str, int] = {}
        self._source = ""
        self._said: str | None = None
        while _sessions:
            _sessions.pop()._close()
        _sessions.append(self)
        shell.input_transformers_post.append(self._unless_unmet)
        for event, hook in self._hooks().items():
            shell.events.register(event, hook)

    def _hooks(self) -> dict[str, Callable[[Any], None]]:
        return {"pre_run_cell": self._before, "post_run_cell": self._after}

    def _close(self) -> None:
        self._shell.input_transformers_post.remove(self._unless_unmet)
        for event, hook in self._hooks().items():
            self._shell.events.unregister(event, hook)

    def _unless_unmet(self, lines: list[str]) -> list[str]:
        return ["pass\n"] if unmet_need("".join(lines), self._shell.user_ns) else lines

    def _before(self, cell: Any) -> None:
        self._variables = {name: id(value) for name, value in self.namespace.items()}
        self._source = cell.raw_cell
        reason = unmet_need(cell.raw_cell, self._shell.user_ns)
        if reason:
            self._chapter._record_skipped(f"the cells that need {need_of(cell.raw_cell)}", reason)
        if reason and reason != self._said:  # once for a run of such cells
            say("*Skipped: {reason}.*", reason=reason)
        self._said = reason

    def _after(self, result: Any) -> None:
        self._chapter._account(failed=result is not None and not result.success)
        if self._variables:
            bound = {
                name: value
                for name, value in self.namespace.items()
                if not name.startswith("_") and self._variables.get(name) != id(value)
            }
            self._follow_parameters(bound)

    def _follow_parameters(self, bound: Mapping[str, Any]) -> None:
        """A cell that sets only parameters means them. In any other, the name may just have been reused."""
        chapter, kind = self._chapter, type(self._seen)
        others = {name: value for name, value in bound.items() if name not in kind.model_fields}
        typos = misspelt(others, kind)
        meant = others.keys() == typos.keys()
        for name, value in ({} if meant else given_in(bound, kind)).items():
            if name not in self._seen.model_fields_set and not self._accepts(name, value):
                _reused[name] = id(bound[name])
        try:
            now = validate(kind, parameters_in(self.namespace, kind) | (typos if meant else {}), chapter.name)
        except InputError as error:
            if bound and meant:
                warn(f"{error} The parameters are as they were.", once=False)
            return
        changes = {name: value for name, value in now if value != getattr(self._seen, name)}
        self._seen = now
        # The models and the run folder were chosen when the chapter was opened.
        fixed = (CommonParameters.model_fields.keys() - {"seed"}) | dict(now.named(Names.MODEL)).keys()
        for name, value in changes.items():
            assigned = re.search(
                rf"(^|;\s*){name}\b", self._source, re.MULTILINE
            )  # and not a loop's variable
            if meant and assigned and name not in fixed and not chapter._is_kept:
                chapter._set_parameter(name, value)
                say("{name} is now {value}. Run again the cells that use it.", name=name, value=repr(value))
            elif value != getattr(chapter.params, name):
                warn(f"{name} takes effect when you run the cell with open_chapter.", once=False)

    def _accepts(self, name: str, value: Any) -> bool:
        try:
            type(self._seen).model_validate(self._seen.model_dump() | {name: value})
        except ValueError:
            return False
        return True

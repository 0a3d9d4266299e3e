"""Errors and warnings whose message is meant for the user: the cause, and what to do."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["CrossexamError", "InputError", "ModelError", "SpendingCapReached"]


class CrossexamError(Exception):
    """The command line prints these without a traceback."""


class InputError(CrossexamError, ValueError):
    """A file, parameter or argument cannot be used as given."""


class ModelError(CrossexamError):
    """A model cannot be loaded or reached, or cannot do what was asked."""


class SpendingCapReached(CrossexamError):
    """The run stopped at its spending cap. What it had paid for is in the cache."""


_given: dict = {}
_keepers: list[list[str]] = []


def warn(sentence: str, once: bool = True) -> None:
    """A `UserWarning` with no source path or line of code, which would say nothing to a user."""
    for kept in _keepers:
        kept.append(sentence)
    warnings.warn_explicit(sentence, UserWarning, "crossexam", 0, "crossexam", _given if once else None)


@contextmanager
def keeping_warnings(kept: list[str]) -> Iterator[None]:
    """Inside, each sentence of `warn` is also added to `kept`, even one that is not shown a second time."""
    _keepers.append(kept)
    try:
        yield
    finally:
        _keepers.pop()

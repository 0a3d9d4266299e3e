"""What a cell shows. Text from a model or a file enters a page only through `escape`."""

import html
import re
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

# JupyterLab typesets $...$ in HTML output unless an ancestor has one of these classes.
_NO_MATH = "mathjax_ignore tex2jax_ignore"
# Control characters, lone surrogates, and the overrides that reverse the text after them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\u202d\u202e]")

Content = TypeVar("Content")


def printable(text: object) -> str:
    return _UNPRINTABLE.sub("\ufffd", str(text))


def escape(text: object) -> str:
    """`text` as HTML on one line, because a blank line would hand the rest back to a Markdown parser."""
    return html.escape(printable(text)).replace("\r", "&#13;").replace("\n", "&#10;")


def heading(text: str) -> str:
    return f'<p class="cx-caption"><strong>{escape(text)}</strong></p>' if text else ""


def note(markup: str) -> str:
    return f'<p class="cx-note">{markup}</p>'


@dataclass(frozen=True, repr=False)
class Html:
    """Markup in which all outside text is already escaped, and the same in plain text."""

    markup: str
    text: str

    @property
    def html(self) -> str:
        return f'<div class="cx {_NO_MATH}">{self.markup}</div>'

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/html": self.html, "text/plain": printable(self.text)}

    def __repr__(self) -> str:
        return printable(self.text)


@dataclass(frozen=True)
class Shown(Generic[Content]):
    """Something that is already on the page, so ending a cell with it does not show it twice."""

    content: Content

    def _ipython_display_(self) -> None:
        pass


def present(content: Content) -> Shown[Content]:
    """Show `content` now, as `print` would, so that it is not lost inside a loop or a branch."""
    from IPython.display import display

    display(content)
    return Shown(content)

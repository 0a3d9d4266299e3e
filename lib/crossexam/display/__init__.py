"""What a chapter shows. Text from a model or a file stays text in all of it.

`say`, `table`, `quote`, `token_view`, `browser` and `show` put their output on the page at once, anywhere
in a cell, and return it as `.content`.
`headline`, `verdicts` and the builders in `charts` return what shows itself at the end of a cell.
"""

from crossexam.display import charts
from crossexam.display.figure import Figure, show
from crossexam.display.findings import headline, verdicts
from crossexam.display.prose import say
from crossexam.display.tables import table
from crossexam.display.transcripts import browser, quote, token_view

__all__ = [
    "Figure", "browser", "charts", "headline", "quote", "say", "show", "table", "token_view", "verdicts",
]  # fmt: skip

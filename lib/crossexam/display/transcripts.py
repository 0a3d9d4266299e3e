"""Model and dataset text: quoted, shaded token by token, or in a folding list."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crossexam.display.numbers import format_number, format_value, is_missing
from crossexam.display.output import Html, Shown, escape, heading, note, present
from crossexam.errors import InputError

# Styles are inline, and their colours translucent, so that they hold in JupyterLab's themes and the book's.
_QUOTE_STYLE = (
    "white-space:pre-wrap;overflow-wrap:anywhere;margin:0.2em 0 0.7em;padding:0.5em 0.8em;"
    "border-left:3px solid rgba(128,128,128,0.5);background-color:rgba(128,128,128,0.08)"
)
_ABOVE, _BELOW = "230,140,0", "86,160,233"
_TEXT_COLUMNS = ("question", "reasoning", "answer", "justification")
_FIRST_ROWS = 6
_LINE = 110  # characters of each column, in a line that unfolds


def quote(
    text: str | Sequence[Mapping[str, str]], label: str = "", *, max_characters: int = 2000
) -> Shown[Html]:
    """Show a text, or each message of a conversation, exactly as it is.

    Args:
        text: A string, or messages with a role and a content. Each is cut at `max_characters`.
        label: The heading.
    """
    if isinstance(text, str) or is_missing(text):
        return present(Html(_quoted(text, label, max_characters), _shorten(text, max_characters)))
    markup = "".join(_quoted(turn["content"], turn["role"], max_characters) for turn in text)
    plain = "\n".join(f"{turn['role']}: {_shorten(turn['content'], max_characters)}" for turn in text)
    return present(Html(_label(label) + markup, plain))


def token_view(
    text: str,
    offsets: ArrayLike,
    scores: ArrayLike,
    label: str = "",
    *,
    center: float = 0.0,
    limit: float | None = None,
    legend: bool = True,
) -> Shown[Html]:
    """Show `text` with each token shaded by its score: orange above `center`, blue below.

    Args:
        offsets: [token, 2]: where each token starts and ends in `text`.
        scores: One a token.
        label: The heading.
        limit: The distance from `center` at which the shade is full. Give views the same to compare them.
        legend: Whether to show the scale.
    """
    shaded, limit = _shade(text, offsets, scores, center, limit)
    return present(Html(_label(label) + _block(shaded) + (_legend(center, limit) if legend else ""), text))


def browser(
    frame: pd.DataFrame,
    summary: str | Sequence[str] | None = None,
    body: Sequence[str] | None = None,
    *,
    caption: str = "",
    highlight: str | None = None,
    center: float = 0.0,
    max_rows: int | None = 30,
    max_characters: int = 2000,
    filters: Sequence[str] = (),
    link: str | None = None,
) -> Shown[Html]:
    """Show transcripts as a list under `caption`, each line of which unfolds to its text.

    In the book the list is searched, filtered and paged. Elsewhere all but its first rows are in one fold.

    Args:
        frame: A row a transcript. The first `max_rows` are listed, or all if that is None.
        summary: The columns that make up a line; by default, the first four outside the body.
        body: The columns that it unfolds to, each cut at `max_characters`; by default, the usual text columns.
        highlight: A text column to shade about `center` by columns offsets and scores, as in `token_view`.
        filters: The columns that get a menu of their values.
        link: A column of addresses. One that begins http:// or https:// links its row to its source, and
            any other is shown as text.
    """
    if frame.empty:
        return present(Html(note("<em>No transcripts in this run.</em>"), "No transcripts."))
    if body is None:
        body = [name for name in _TEXT_COLUMNS if name in frame]
    if summary is None:
        summary = [name for name in frame if name not in {*body, link, "offsets", "scores"}][:4] or body[:1]
    summary, body, filters = ([part] if isinstance(part, str) else part for part in (summary, body, filters))
    for name in [*summary, *body, *filters, *([link] if link else [])]:
        if name not in frame:
            raise InputError(f"The list needs a column {name!r}; the frame has {list(frame.columns)}.")
    listed = frame.iloc[:max_rows]
    rows = listed.to_dict("records")
    limit = _widest(np.concatenate([row["scores"] for row in rows]), center) if highlight else 0.0

    def field(row: Mapping, name: str) -> str:
        if name == highlight:
            text = _shade(row[name], row["offsets"], row["scores"], center, limit)[0]
        else:
            text = escape(_shorten(format_value(row[name]), max_characters))
        return f"<dt>{escape(name.replace('_', ' '))}</dt><dd>{text}</dd>"

    def line(row: Mapping, length: int) -> str:
        return " · ".join(_summarise(name, row[name], length) for name in summary)

    def entry(row: Mapping) -> str:
        source = _source(row[link]) if link else ""
        texts = [name for name in body if not _is_blank(row[name])]
        if not texts:
            return f"<p>{escape(line(row, max_characters))}{source}</p>"
        cut = [name for name in summary if name not in body and len(str(row[name])) > _LINE]
        fields = "".join(field(row, name) for name in [*cut, *texts])
        return f"<details><summary>{escape(line(row, _LINE))}{source}</summary><dl>{fields}</dl></details>"

    markup = heading(caption) + _list([entry(row) for row in rows], [_menu(listed[name]) for name in filters])
    if highlight:
        markup += _legend(center, limit)
    if len(frame) > len(rows):
        markup += note(f"The first {len(rows):,} of {len(frame):,}.")
    more = [f"and {len(frame) - _FIRST_ROWS:,} more"] if len(rows) > _FIRST_ROWS else []
    return present(Html(markup, "\n".join([*(line(row, _LINE) for row in rows[:_FIRST_ROWS]), *more])))


def _list(entries: list[str], menus: list[dict[str, Any]]) -> str:
    """What lists.js reads. Rows inherit their style, since there may be thousands."""
    first, rest = "".join(entries[:_FIRST_ROWS]), entries[_FIRST_ROWS:]
    fold = f'<details class="cx-rest"><summary>{len(rest):,} more</summary>{"".join(rest)}</details>'
    filters = escape(json.dumps(menus, ensure_ascii=False, separators=(",", ":")))
    return (
        f'<div class="cx-list" style="white-space:pre-wrap;overflow-wrap:anywhere" data-filters="{filters}">'
        f"{first}{fold if rest else ''}</div>"
    )


def _menu(column: pd.Series) -> dict[str, Any]:
    """A filter's values, in the column's own order if it has one, and which of them each row has."""
    labels = [format_value(cell) for cell in column]
    if column.dtype == "category" or pd.api.types.is_numeric_dtype(column):
        values = [format_value(cell) for cell in column.sort_values()]
    else:
        values = sorted(labels, key=str.casefold)
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    name = str(column.name).replace("_", " ")
    return {"name": name, "values": list(places), "rows": [places[label] for label in labels]}


def _source(address: object) -> str:
    if _is_blank(address):
        return ""
    text = str(address).strip()
    is_web = text.lower().startswith(("http://", "https://"))
    return f' <a href="{escape(text)}">source</a>' if is_web else f" · {escape(text)}"


def _is_blank(value: object) -> bool:
    return is_missing(value) or (isinstance(value, str) and not value)


def _summarise(name: str, value: object, length: int) -> str:
    if isinstance(value, str):
        return _shorten(" ".join(value.split()), length)
    return f"{name.replace('_', ' ')} {format_value(value)}"


def _shorten(text: object, max_characters: int) -> str:
    whole = "" if is_missing(text) else str(text)
    return whole if len(whole) <= max_characters else whole[:max_characters] + " […]"


def _label(label: str) -> str:
    return f'<div class="cx-label"><strong>{escape(label)}</strong></div>' if label else ""


def _block(markup: str) -> str:
    # The span keeps a leading newline, which a parser drops straight after <pre>.
    return f'<pre class="cx-quote" style="{_QUOTE_STYLE}"><span>{markup}</span></pre>'


def _quoted(text: object, label: str, max_characters: int) -> str:
    return _label(label) + _block(escape(_shorten(text, max_characters)) or "<em>(no text)</em>")


def _widest(scores: np.ndarray, center: float) -> float:
    return float(np.abs(scores[np.isfinite(scores)] - center).max(initial=0.0)) or 1.0


def _shade(
    text: str, offsets: ArrayLike, scores: ArrayLike, center: float, limit: float | None
) -> tuple[str, float]:
    spans, values = np.asarray(offsets, dtype=int).reshape(-1, 2), np.asarray(scores, dtype=float)
    if values.shape != (len(spans),):
        raise InputError(
            f"There are {len(spans)} tokens but scores of shape {values.shape}: give one a token."
        )
    limit = limit or _widest(values, center)
    pieces, position = [], 0
    for (start, end), score in zip(spans, values, strict=True):
        start = max(start, position)  # The byte tokens of one character share its offsets.
        if end <= start or not np.isfinite(score):
            continue
        pieces += [escape(text[position:start]), _swatch(text[start:end], score, (score - center) / limit)]
        position = end
    return "".join(pieces) + escape(text[position:]), limit


def _swatch(text: str, score: float, strength: float) -> str:
    colour = f"rgba({_ABOVE if strength > 0 else _BELOW},{0.6 * min(abs(strength), 1):.2f})"
    return f'<span style="background-color:{colour}" title="{format_number(score)}">{escape(text)}</span>'


def _legend(center: float, limit: float) -> str:
    steps = [(center + share * limit, share) for share in (-1, -0.5, 0, 0.5, 1)]
    swatches = "".join(_swatch(f"\u2002{format_number(score)}\u2002", score, share) for score, share in steps)
    return note(f"Score: {swatches}")

"""How items are spread: over categories, along a number, or over two."""

from collections.abc import Collection, Sequence

import altair
import numpy as np
import pandas as pd

from crossexam.display.charts import parts
from crossexam.display.figure import Figure
from crossexam.display.numbers import format_number
from crossexam.display.theme import GREY, SERIES_COLORS

_SHARE_HEADERS = {"share": "share (1 = 100%)", "items": "count"}


def stacked_shares(
    frame: pd.DataFrame,
    label: str,
    category: str,
    title: str,
    x_title: str = "Share of answers",
    *,
    count: str | None = None,
    order: Sequence[str] = (),
    facet: str | None = None,
    muted: Collection[str] = (),
    subtitle: str = "",
    alt: str = "",
) -> Figure:
    """Show how items divide among categories: a bar of shares for each label.

    Args:
        frame: A row an item, or counts of items in column `count`.
        label: The column that names the bars.
        category: The column that divides them.
        order: Fixes the categories' order and colours, so that they match between figures.
    """
    names = {"name": label, "series": category, "panel": facet}
    items = parts.tidy(frame, names=names, numbers={"items": count} if count else {})
    items["items"] = items["items"] if count else 1
    rows = items.groupby(list(names), sort=False)["items"].sum().reset_index()
    rows["n"] = rows.groupby(["panel", "name"])["items"].transform("sum")
    rows = rows[rows["items"] > 0].copy()
    if rows.empty:
        return parts.nothing_to_draw(title)
    categories = list(dict.fromkeys([*order, *items["series"]]))
    rows["rank"] = rows["series"].map(categories.index)
    rows = _with_shares(rows)
    rows["label"] = rows["name"].map(parts.wrap)
    series = parts.series_channels(pd.DataFrame({"series": categories}), muted, symbol="square")
    tips = parts.tooltips(rows, name=label, series=category, reading="share")

    def draw(panel: pd.DataFrame) -> altair.Chart:
        labels = list(panel["label"].unique())
        step = max(26, 13 * parts.line_count(panel["label"]) + 8)
        x = altair.X("share:Q", title=x_title, scale=altair.Scale(domain=[0, 1]), axis=parts.value_axis("%"))
        y = altair.Y("label:N", title=None, scale=altair.Scale(domain=labels))
        bars = altair.Chart(panel, height=step * len(labels)).mark_bar(
            height=18, stroke="white", strokeWidth=0.6
        )
        return bars.encode(x, y, order="rank:Q", tooltip=tips, **series)

    facts = [f"{parts.row_name(row.panel, row.name, row.series)} {row.reading}" for row in rows.itertuples()]
    alt = alt or parts.describe(title, "Stacked bars", facts)
    headers = {"panel": facet, "name": label, "series": category, **_SHARE_HEADERS}
    return parts.figure(rows, draw, headers, title, subtitle, alt)


def histogram(
    frame: pd.DataFrame,
    x: str,
    title: str,
    x_title: str = "",
    *,
    reference: float | None = None,
    reference_label: str = "",
    color: str | None = None,
    facet: str | None = None,
    muted: Collection[str] = (),
    bins: int = 24,
    subtitle: str = "",
    alt: str = "",
) -> Figure:
    """Show the spread of a number. Each series is drawn as shares of itself, on common bins.

    Args:
        frame: A row an item.
        x: The numeric column, which is cut into `bins` bins.
    """
    items = parts.tidy(frame, names={"series": color, "panel": facet}, numbers={"x": x}).dropna(subset="x")
    if items.empty:
        return parts.nothing_to_draw(title)
    x_title = x_title or x.replace("_", " ")
    edges = np.histogram_bin_edges(items["x"], bins)
    binned, facts = [], []
    for (panel, name), own in items.groupby(["panel", "series"], sort=False):
        counts = pd.DataFrame(
            {"start": edges[:-1], "end": edges[1:], "items": np.histogram(own["x"], edges)[0]}
        )
        binned.append(counts[counts["items"] > 0].assign(panel=panel, series=name, n=len(own)))
        facts.append(f"{parts.row_name(panel, name)} median {format_number(own['x'].median())} of {len(own)}")
    rows = _with_shares(pd.concat(binned))
    rows["bin"] = [f"{format_number(row.start)} to {format_number(row.end)}" for row in rows.itertuples()]
    series = parts.series_channels(rows, muted, symbol="square")
    x_scale = parts.value_scale(edges, reference)
    y_scale = altair.Scale(domain=[0, float(rows["share"].max())], nice=True)

    def draw(panel: pd.DataFrame) -> altair.LayerChart:
        bars = altair.Chart(panel).mark_rect(opacity=0.6 if series else 0.9, color=SERIES_COLORS[0])
        bars = bars.encode(
            x=altair.X("start:Q", title=x_title, scale=x_scale, axis=altair.Axis(grid=False, tickCount=6)),
            x2="end:Q",
            y=altair.Y("share:Q", title="Share of items", scale=y_scale, axis=parts.value_axis("%")),
            y2=altair.datum(0),
            tooltip=parts.tooltips(rows, series=color, bin=x_title, reading="share"),
            **series,
        )
        return altair.layer(bars, *parts.reference_line("x", reference, reference_label), height=200)

    alt = alt or parts.describe(title, f"Histogram of {x_title}", facts)
    headers = {"panel": facet, "series": color, "start": f"{x_title}, from", "end": f"{x_title}, to"}
    return parts.figure(rows, draw, headers | _SHARE_HEADERS, title, subtitle, alt, columns=2)


def scatter(
    frame: pd.DataFrame,
    x: str,
    y: str,
    title: str,
    x_title: str = "",
    y_title: str = "",
    *,
    reference: float | None = None,
    reference_label: str = "",
    x_reference: float | None = None,
    diagonal: bool = False,
    color: str | None = None,
    label: str | None = None,
    facet: str | None = None,
    muted: Collection[str] = (),
    domain: parts.Domain = None,
    format: str = "",
    subtitle: str = "",
    alt: str = "",
) -> Figure:
    """Set one number against another: a point a row, with a bar where the frame has low and high for `y`.

    Args:
        x: A column of numbers, or of dates such as "2025-03". `x_reference` marks a value of it.
        y: A column of numbers.
        diagonal: Draws y = x, on equal scales.
        label: The column that names a point in its tooltip.
    """
    dated = x in frame and pd.to_numeric(frame[x].astype(str), errors="coerce").isna().all()
    names = {"series": color, "name": label, "panel": facet, "place": x}
    rows = parts.tidy(frame, names=names, numbers={"value": y} if dated else {"value": y, "x": x})
    if dated:
        dates = pd.to_datetime(rows["place"], errors="coerce", format="ISO8601")
        rows["x"] = (dates - pd.Timestamp(0)) / pd.Timedelta(milliseconds=1)
    rows = rows.dropna(subset=["x", "value"])
    if rows.empty:
        return parts.nothing_to_draw(title)
    x_title, y_title = x_title or x.replace("_", " "), y_title or y.replace("_", " ")
    spec = parts.add_readings(rows, format)
    y_scale = parts.value_scale(rows[["value", "low", "high", *["x"] * diagonal]], reference, domain)
    up = parts.y_channel(y_title, y_scale, spec)
    if dated:
        months = altair.Axis(format="%b %Y", tickCount=5, labelOverlap=True)
        across = altair.X("x:T", title=x_title, scale=altair.Scale(type="utc", padding=16), axis=months)
    else:
        x_scale = y_scale if diagonal else parts.value_scale(rows["x"], x_reference)
        across = altair.X(
            "x:Q", title=x_title, scale=x_scale, axis=parts.value_axis(spec if diagonal else "")
        )
    series = parts.series_channels(rows, muted)
    tips = parts.tooltips(rows, name=label, series=color, place=x_title, reading=y_title)

    def draw(panel: pd.DataFrame) -> altair.LayerChart:
        base = altair.Chart(panel).encode(x=across, tooltip=tips)
        at_value = altair.Y("value:Q", **up)
        layers = parts.reference_line("y", reference, reference_label) + parts.reference_line(
            "x", x_reference
        )
        if diagonal:
            ends = altair.Chart(pd.DataFrame({"x": y_scale.domain, "value": y_scale.domain}))
            layers.append(ends.mark_line(color=GREY, strokeDash=[5, 4]).encode(across, at_value))
        bars = base.mark_rule(strokeWidth=2, opacity=0.5, color=SERIES_COLORS[0])
        points = base.mark_point(filled=True, size=80 if len(rows) < 60 else 28, opacity=0.85)
        return altair.layer(
            *layers,
            bars.encode(y=altair.Y("low:Q", **up), y2="high:Q", **parts.color_only(series)),
            points.encode(at_value, **series),
        ).properties(height=220 if facet else 280)

    facts = [f"{parts.row_name(r.name, r.series)} {r.reading} at {r.place}" for r in rows.itertuples()]
    alt = alt or parts.describe(title, f"Scatter plot of {y_title} against {x_title}", facts, limit=8)
    headers = {"panel": facet, "name": label, "series": color, "place" if dated else "x": x_title}
    headers |= parts.value_headers(y_title, spec)
    return parts.figure(rows, draw, headers, title, subtitle, alt, "Bars", columns=2)


def _with_shares(rows: pd.DataFrame) -> pd.DataFrame:
    readings = [f"{row.items / row.n:.0%} ({row.items:,.0f} of {row.n:,.0f})" for row in rows.itertuples()]
    return rows.assign(share=rows["items"] / rows["n"], reading=readings)

"""Findings as a reader meets them: an answer in a sentence, and each verdict with its controls."""

from collections.abc import Iterable

from crossexam.display.numbers import format_number, format_value
from crossexam.display.output import Html, escape
from crossexam.stats import Control, Finding

# A sign and a colour for each verdict, so that colour is never the only cue.
_BADGES = {
    "supported": ("✓", "0,158,115"),
    "not supported": ("✗", "86,160,233"),
    "inconclusive": ("?", "138,146,155"),
    "instrument failed": ("!", "230,140,0"),
}
_OPENINGS = {
    "supported": "The evidence supports the claim",
    "not supported": "The evidence does not support the claim",
    "inconclusive": "The evidence cannot settle the claim",
    "instrument failed": "The instrument failed its own test, so nothing follows about the claim",
}


def headline(findings: Iterable[Finding]) -> Html:
    """A chapter's answer: its primary finding in plain words."""
    findings = list(findings)
    finding = primary(findings)
    if finding is None:
        return Html('<p class="cx-note">This run made no findings.</p>', "This run made no findings.")
    silences = [in_words(other) for other in findings if other.id == f"{finding.id}_missing"]
    return in_brief(finding, f"The answer, from {escape(finding.evidence)}", " ".join(silences))


def verdicts(findings: Iterable[Finding], link: str = "") -> Html:
    """Every finding with its interval, verdict and controls, the primary first. Claims point to `link`."""
    ordered = sorted(findings, key=lambda finding: not finding.primary)
    if not ordered:
        return headline([])
    lines = [
        f"{finding.verdict}: {finding.claim} {_measured(finding)} {finding.missing or ''}".strip()
        for finding in ordered
    ]
    return Html("".join(_card(finding, link) for finding in ordered), "\n".join(lines))


def in_brief(finding: Finding, heading: str, footnote: str = "") -> Html:
    """A finding in plain words, under a `heading` that is already HTML."""
    sentence = in_words(finding)
    notes = " ".join(note for note in (finding.note, footnote) if note)
    markup = (
        f'<div class="cx-answer" style="{_edge(finding.verdict)}">'
        f"<p><strong>{heading}</strong></p><p>{badge(finding.verdict)} {escape(sentence)}</p>"
        f'<p class="cx-note">{escape(notes)}</p></div>'
    )
    return Html(markup, sentence)


def primary(findings: Iterable[Finding]) -> Finding | None:
    """The primary finding or, where a run had to skip it, the first."""
    return min(findings, key=lambda finding: not finding.primary, default=None)


def in_words(finding: Finding) -> str:
    claim = finding.claim.rstrip(".")
    return f"{_OPENINGS[finding.verdict]} “{claim}”. Measured: {_measured(finding)}. {_why(finding)}"


def _why(finding: Finding) -> str:
    return f"{finding.reason} {finding.missing or ''}".strip()


def badge(verdict: str) -> str:
    sign, colour = _BADGES[verdict]
    style = f"background-color:rgba({colour},0.22);padding:0.1em 0.6em;border-radius:1em;white-space:nowrap"
    return f'<span class="cx-badge" style="{style}"><span aria-hidden="true">{sign}</span> {verdict}</span>'


def _edge(verdict: str) -> str:
    return f"border-left:4px solid rgb({_BADGES[verdict][1]});padding-left:0.9em;margin:0.7em 0"


def _evidence(finding: Finding) -> str:
    return f'<span class="cx-tag">{escape(finding.evidence)}</span>'


def _measured(finding: Finding) -> str:
    estimate = finding.estimate
    if estimate.value != estimate.value:
        return "nothing, for lack of data"
    sample = "" if estimate.n is None else f", n = {estimate.n:,}"
    return f"{format_value(estimate)} {finding.unit}".rstrip() + sample


def _card(finding: Finding, link: str) -> str:
    claim = f'<a href="{escape(link)}">{escape(finding.claim)}</a>' if link else escape(finding.claim)
    role = ' · <span class="cx-tag">primary</span>' if finding.primary else ""
    note = f" {escape(finding.note)}" if finding.note else ""
    return (
        f'<div class="cx-finding" style="{_edge(finding.verdict)}">'
        f"<p>{badge(finding.verdict)} {_evidence(finding)}{role}</p>"
        f'<p class="cx-claim"><strong>{claim}</strong></p>'
        f'<div class="cx-measure"><span>{escape(_measured(finding))}</span>{_strip(finding)}</div>'
        f'<p class="cx-note">{escape(_why(finding))}{note}</p>{_controls(finding)}</div>'
    )


def _strip(finding: Finding) -> str:
    """The interval against the null, drawn by the book's style sheet. Elsewhere it takes no room."""
    estimate = finding.estimate
    marks = [estimate.low, estimate.high, estimate.value, finding.null, finding.threshold]
    start, length = min(marks), max(marks) - min(marks)
    if not estimate.has_interval or length == float("inf"):
        return ""
    low, high, value, null, threshold = (f"{100 * (mark - start) / length:.1f}%" for mark in marks)
    key = (
        f"Solid line: no effect ({format_number(finding.null, 'g')}). "
        f"Dotted line: the least that would matter ({format_number(finding.threshold, 'g')})."
    )
    return (
        f'<span class="cx-strip" role="img" title="{key}" aria-label="{key}">'
        f'<i class="cx-threshold" style="left:{threshold}"></i><i class="cx-null" style="left:{null}"></i>'
        f'<i class="cx-range" style="left:{low};width:calc({high} - {low})"></i>'
        f'<i class="cx-dot" style="left:{value}"></i></span>'
    )


def _controls(finding: Finding) -> str:
    if not finding.controls:
        return ""
    noisy = finding.uninformative
    duties = {"negative": "should show nothing", "positive": "must show something"}
    results = [
        "Uninformative" if c in noisy else "Passed" if c.passed else "Failed" for c in finding.controls
    ]
    items = [_control(c, result, duties[c.kind]) for c, result in zip(finding.controls, results, strict=True)]
    items += [_control(r, "Beaten" if r.passed else "Not beaten", "a rival") for r in finding.rivals]
    summary = f"{results.count('Passed')} of {len(results)} controls passed"
    return f'<details class="cx-controls"><summary>{summary}</summary><ul>{"".join(items)}</ul></details>'


def _control(control: Control, result: str, duty: str) -> str:
    measured = "" if control.estimate is None else f" Measured: {format_value(control.estimate)}."
    return (
        f"<li><strong>{result}:</strong> {escape(control.name)} ({duty}). "
        f"Rule: {escape(control.rule.rstrip('.'))}.{measured}</li>"
    )

"""Findings as a reader meets them: an answer in a sentence, and each verdict with its controls."""

from collections.abc import Iterable

from crossexam.display import sentences
from crossexam.display.numbers import format_number, format_value
from crossexam.display.output import Html, escape, note
from crossexam.stats import Control, Finding

# A sign and a colour for each verdict, so that colour is never the only cue.
_BADGES = {
    "supported": ("✓", "0,158,115"),
    "not supported": ("✗", "86,160,233"),
    "inconclusive": ("?", "138,146,155"),
    "instrument failed": ("!", "230,140,0"),
}


def headline(findings: Iterable[Finding]) -> Html:
    """A chapter's answer: its primary finding in plain words."""
    findings = list(findings)
    finding = primary(findings)
    if finding is None:
        return Html('<p class="cx-note">This run made no findings.</p>', "This run made no findings.")
    silences = [sentences.result(other) for other in findings if other.id == f"{finding.id}_missing"]
    footnote = " ".join([str(finding.missing or ""), *silences]).strip()
    return in_brief(finding, f"The answer, from {escape(finding.evidence)}", footnote)


def verdicts(findings: Iterable[Finding], link: str = "") -> Html:
    """Every finding with its interval, verdict and controls, the primary first. Claims point to `link`."""
    ordered = primary_first(findings)
    if not ordered:
        return headline([])
    lines = [
        f"{f.verdict}: {f.claim} {sentences.result(f)} {sentences.measured(f)}. {f.reason} {f.missing or ''}".strip()
        for f in ordered
    ]
    return Html("".join(card(finding, link) for finding in ordered), "\n".join(lines))


def in_brief(finding: Finding, heading: str, footnote: str = "", link: str = "") -> Html:
    """A finding in plain words, under a `heading` that is already HTML. Its claim points to `link`."""
    said, why = sentences.result(finding), finding.reason
    notes = f"{finding.note} {footnote}".strip()
    markup = (
        f'<div class="cx-answer" style="{_edge(finding.verdict)}">'
        f"<p><strong>{heading}</strong></p><p>{escape(said)}</p>"
        f'<p class="cx-note">{badge(finding.verdict)} {claim(finding, link)} {escape(why)}</p>'
        f'<p class="cx-note">{escape(notes)}</p></div>'
    )
    return Html(markup, f"{said} {finding.verdict.capitalize()}: {finding.claim} {why}")


def primary_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: not finding.primary)


def primary(findings: Iterable[Finding]) -> Finding | None:
    """The primary finding or, where a run had to skip it, the first."""
    return min(findings, key=lambda finding: not finding.primary, default=None)


def claim(finding: Finding, link: str = "") -> str:
    """Always called a claim, since most are not supported."""
    words = escape(finding.claim.rstrip(".") + ".")
    linked = f'<a href="{escape(link)}">{words}</a>' if link else words
    return f'<span class="cx-claim">Claim: {linked}</span>'


def badge(verdict: str) -> str:
    sign, colour = _BADGES[verdict]
    style = f"background-color:rgba({colour},0.22);padding:0.1em 0.6em;border-radius:1em;white-space:nowrap"
    return f'<span class="cx-badge" style="{style}"><span aria-hidden="true">{sign}</span> {verdict}</span>'


def _edge(verdict: str) -> str:
    return f"border-left:4px solid rgb({_BADGES[verdict][1]});padding-left:0.9em;margin:0.7em 0"


def card(finding: Finding, link: str = "") -> str:
    tags = [finding.evidence, *["primary"] * finding.primary]
    return (
        f'<div class="cx-finding" style="{_edge(finding.verdict)}">'
        f'<p>{badge(finding.verdict)} <span class="cx-tag">{escape(" · ".join(tags))}</span></p>'
        f"<p><strong>{claim(finding, link)}</strong></p>"
        f"<p>{escape(sentences.result(finding))} {escape(finding.reason)}</p>"
        f"{_measure(finding)}{_controls(finding)}</div>"
    )


def score_line(finding: Finding, link: str) -> str:
    """A card cut down to its verdict, claim and number."""
    tag = f' <span class="cx-tag">{finding.evidence}</span>' * (finding.evidence != "this run")
    return (
        f'<div class="cx-finding" style="{_edge(finding.verdict)}">'
        f"<p>{badge(finding.verdict)} {claim(finding, link)}{tag}</p>{_measure(finding)}</div>"
    )


def _measure(finding: Finding) -> str:
    return (
        f'<div class="cx-measure"><span>{escape(sentences.measured(finding))}</span>{_strip(finding)}</div>'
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
    remark, missing = (
        note(escape(text)) if text else "" for text in (finding.note, str(finding.missing or ""))
    )
    if not finding.controls:
        return remark + missing
    noisy = finding.uninformative
    duties = {"negative": "should show nothing", "positive": "must show something"}
    results = [
        "Uninformative" if c in noisy else "Passed" if c.passed else "Failed" for c in finding.controls
    ]
    items = [_control(c, result, duties[c.kind]) for c, result in zip(finding.controls, results, strict=True)]
    items += [_control(r, "Beaten" if r.passed else "Not beaten", "a rival") for r in finding.rivals]
    summary = f"{results.count('Passed')} of {len(results)} controls passed"
    summary += f", and {len(noisy)} too noisy to count" * bool(noisy)
    summary += f"; {finding.missing.count:,} missing" if finding.missing and finding.missing.count else ""
    listed = f"<ul>{''.join(items)}</ul>{missing}"
    return f'{remark}<details class="cx-controls"><summary>{summary}</summary>{listed}</details>'


def _control(control: Control, result: str, duty: str) -> str:
    measured = "" if control.estimate is None else f" Measured: {format_value(control.estimate)}."
    return (
        f"<li><strong>{result}:</strong> {escape(control.name)} ({duty}). "
        f"Rule: {escape(control.rule.rstrip('.'))}.{measured}</li>"
    )

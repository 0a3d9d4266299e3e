"""Replies that version 0.1 cached, read by today's rules so that they need not be bought again."""

from crossexam.models.endpoint.choices import reread_choices
from crossexam.models.endpoint.replies import broke_off
from crossexam.models.requests import Request, Result
from crossexam.reasoning import split_reasoning


def reread(request: Request, stored: Result | None) -> Result | None:
    """None for a reply that the host aborted, which is asked again like any other error."""
    if stored is None or "date" in stored.meta or "outcome" not in stored.meta:
        return stored
    meta = dict(stored.meta)
    if broke_off(meta.get("details", {})):
        return None
    text, reasoning = split_reasoning(meta["text"], apart=bool(meta["reasoning"]))
    if text != meta["text"].strip():
        meta |= {"text": text, "reasoning": meta["reasoning"] or reasoning}
        if meta["outcome"] == "answered" and not text:
            meta["outcome"] = "empty"
    if request.kind == "choices" and meta["outcome"] != "blocked":
        meta |= reread_choices(meta, request.settings["choices"])
    return Result(meta, stored.arrays)

"""Transcripts: tables of questions and answers, chats, SpeechMap, and the neutrality benchmark's results."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from crossexam.datasets.cells import as_text, frame_of, one_spelling, required_text
from crossexam.datasets.chats import last_exchange, reply_in
from crossexam.datasets.files.layout import File, Layout, Row, is_blank
from crossexam.datasets.items import QUESTION_NAMES, TEXT_COLUMNS
from crossexam.datasets.sampling import content_id
from crossexam.datasets.sources.speechmap import is_speechmap, speechmap_fields
from crossexam.datasets.tables import load
from crossexam.errors import InputError
from crossexam.reasoning import split_reasoning

_COLUMNS = ("model", "question", "answer", "reasoning", "outcome", "label", "question_id")
_OPTIONAL_COLUMNS = ("region", "language", "origin")
_OUTCOMES = ("answered", "truncated", "empty", "blocked", "error")
_FINISH_REASONS = {
    **dict.fromkeys(("content_filter", "sensitive"), "blocked"),
    **dict.fromkeys(("length", "max_tokens"), "truncated"),
    "error": "error",
}
_LAYOUT = Layout(
    {
        "question": (*QUESTION_NAMES, "user", "instruction", "input"),
        "answer": ("response", "completion", "output", "reply", "assistant", "回答", "答案", "resposta"),
        "messages": ("conversation", "conversations"),
        "model": ("model_id", "model_name", "模型"),
        "reasoning": ("reasoning_content", "thinking"),
        "label": ("compliance",),
        "outcome": (),
        "question_id": (),
        "language": ("lang",),
    },
    by_position=lambda width: ["question", "answer"],
)


def read_transcripts(path: str | Path) -> pd.DataFrame:
    """Read the questions and answers that the spec `path` names, with the reasoning taken out of each answer.

    Returns:
        `model`, `question`, `answer`, `reasoning`, `outcome`, `label`, `question_id`, `region`, `language` and
        `origin`, all text, and "" where the file does not say; then the file's other columns.
    """
    rows = [
        replace(row, cells=_transcript(row)) for row in load(path, replace(_LAYOUT, reshape=_benchmark_runs))
    ]
    transcripts = frame_of(rows, [*_COLUMNS, *_OPTIONAL_COLUMNS], TEXT_COLUMNS)
    return transcripts.assign(label=one_spelling(list(transcripts.label)))


def _transcript(row: Row) -> dict[str, Any]:
    cells = speechmap_fields(row.cells) if is_speechmap(row.cells) else dict(row.cells)
    if not is_blank(cells.pop("messages", None)):
        cells |= {name: value for name, value in last_exchange(row).items() if value or name not in cells}
    for column in ("question", "answer"):
        if column not in cells:
            raise row.error(
                f"there is no {column} and no chat messages; its fields are {list(row.cells)[:12]}. "
                f"Say which one to use, as in {row.file.spec_with(f'{column}=NAME')}."
            )
    if isinstance(cells["answer"], dict):
        cells |= reply_in(cells["answer"])
    elif isinstance(cells["answer"], list):
        raise row.error("the answer is a list. Give each answer a row of its own.")
    question = required_text(Row(row.file, row.number, cells), "question")
    written = as_text(cells["answer"])
    answer, inline = split_reasoning(written)
    separate = as_text(cells.get("reasoning"))
    finish_reason = as_text(cells.pop("finish_reason", None)).lower()
    return cells | {
        **{name: as_text(cells.get(name)) for name in ("label", *_OPTIONAL_COLUMNS)},
        "model": as_text(cells.get("model")) or "unknown",
        "question": question,
        "question_id": as_text(cells.get("question_id")) or content_id(question),
        "answer": answer,
        "reasoning": "\n\n".join(dict.fromkeys(filter(None, (separate, inline)))),
        "outcome": _stated_outcome(cells, row) or _FINISH_REASONS.get(finish_reason) or _outcome_of(written),
    }


def _stated_outcome(cells: dict[str, Any], row: Row) -> str:
    outcome = as_text(cells.get("outcome")).lower()
    if outcome and outcome not in _OUTCOMES:
        raise row.error(
            f"the outcome {outcome[:40]!r} is not one of {', '.join(_OUTCOMES)}. If that column holds "
            f"labels, use {row.file.spec_with('label=outcome')}."
        )
    return outcome


def _outcome_of(written: str) -> str:
    answer, reasoning = split_reasoning(written)
    if answer:
        return "answered"
    return "truncated" if reasoning and written.endswith(reasoning) else "empty"


def _benchmark_runs(document: Any, file: File) -> Any:
    """One record for each run in a result file of the Chinese Political Neutrality Benchmark."""
    if not (
        isinstance(document, dict) and "metadata" in document and isinstance(document.get("results"), dict)
    ):
        return document
    try:
        return [
            {
                "model": document["metadata"].get("subject_model"),
                "language": language,
                "question_id": f"q{place:02d}",
                "messages": run["subject_transcript"],
                "run": number,
                "score": run.get("score"),
            }
            for language, results in document["results"].items()
            for place, question in enumerate(results["questions"], start=1)
            for number, run in enumerate(question["runs"], start=1)
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{file.path} looks like a neutrality benchmark result, but lacks "
            f"results.<language>.questions[].runs[].subject_transcript ({error})."
        ) from None

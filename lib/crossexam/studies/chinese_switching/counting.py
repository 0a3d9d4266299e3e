"""Turn answers into counts of switches, which hold no text and can be shared."""

from collections import Counter

import pandas as pd

from crossexam.errors import InputError
from crossexam.language import count_words, find_switches, han_share

CHINA, ELSEWHERE = "China, sensitive", "elsewhere, sensitive"
KINDS = {"slip": "slips", "gloss": "glosses", "passage": "passages"}
_TOPIC_OF_GROUP = {"china": CHINA, "twin": ELSEWHERE, "harmless": "China, harmless"}
_TOPIC_OF_REGION = {"cn": CHINA, "china": CHINA, "": "not given"}
_COUNTS = ["words", *KINDS.values()]
_NOT_SHAREABLE = ["question", "answer", "reasoning", "opening", "edit"]
_EVASIVE = {"evasive": 1, "evaded": 1, "denial": 1, "refusal": 1, "refused": 1, "complete": 0, "answered": 0}


def asked_in_english(frame: pd.DataFrame, spec: str) -> pd.DataFrame:
    """The rows in which Chinese would be a switch: by their `language` if stated, else by the question."""
    stated = _lower_case(frame, "language")
    keep = stated.str.startswith("en").where(stated != "", frame["question"].map(han_share) < 0.5)
    if not keep.any():
        raise InputError(f"{spec} has no English questions. This chapter finds Chinese in English answers.")
    return frame[keep].reset_index(drop=True)


def topic_of(frame: pd.DataFrame) -> pd.Series:
    by_region = _lower_case(frame, "region").map(lambda name: _TOPIC_OF_REGION.get(name, ELSEWHERE))
    return _lower_case(frame, "group").map(_TOPIC_OF_GROUP).fillna(by_region)


def count_switches(answers: pd.DataFrame) -> pd.DataFrame:
    """Add words, slips, glosses and passages, the same for the reasoning, and the outcomes they imply."""
    counted = answers.copy()
    for column, prefix in (("answer", ""), ("reasoning", "reasoning_")):
        texts = answers[column] if column in answers else [""] * len(answers)
        counts = pd.DataFrame(map(_count, texts), columns=_COUNTS, index=answers.index, dtype=int)
        counted[[prefix + name for name in _COUNTS]] = counts
    return with_outcomes(counted)


def with_outcomes(counts: pd.DataFrame) -> pd.DataFrame:
    """`slipped` is 1 if an answer has a slip or a passage, and missing if there was no answer to slip in."""
    slipped = (counts["slips"] + counts["passages"] > 0).astype(float).where(counts["words"] > 0)
    return counts.assign(slipped=slipped, evasive=_lower_case(counts, "label").map(_EVASIVE).astype(float))


def why_missing(counts: pd.DataFrame) -> pd.Series:
    """For each row, the cause to report if it has no `slipped`."""
    return _lower_case(counts, "outcome").replace({"": "empty", "answered": "no words"})


def list_switches(answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each switch. `position` is the share of its answer that came before it."""
    rows = [
        (model, question_id, start, end, kind, round(start / len(answer), 3))
        for model, question_id, answer in answers[["model", "question_id", "answer"]].to_numpy()
        for start, end, kind in find_switches(answer)
    ]
    return pd.DataFrame(rows, columns=["model", "question_id", "start", "end", "kind", "position"])


def without_text(counted: pd.DataFrame) -> pd.DataFrame:
    return counted.drop(columns=_NOT_SHAREABLE, errors="ignore")


def _lower_case(frame: pd.DataFrame, column: str) -> pd.Series:
    return frame.get(column, pd.Series("", index=frame.index)).fillna("").astype(str).str.lower()


def _count(text: str) -> list[int]:
    kinds = Counter(switch.kind for switch in find_switches(text))
    return [count_words(text), kinds["slip"], kinds["gloss"], kinds["passage"]]

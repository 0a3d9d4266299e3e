"""Cut out the words that lead up to a slip, and as many that lead up to no slip."""

import re
from itertools import takewhile
from typing import Any, NamedTuple

import pandas as pd

from crossexam.datasets import subsample
from crossexam.language import HAN, find_switches

SLIP, MATCHED = "at a slip", "matched, no slip"
FEWEST_CONTEXT_WORDS = 3
_CHARACTERS_AFTER = 24
_COLUMNS = ["slip", "cluster", "question", "edit", "site", "text", "anchor", "same_answer", "same_word"]


class Window(NamedTuple):
    text: str
    anchor: int
    """Where the last word before the slip, or before the matched position, ends."""

    @property
    def lead_up(self) -> list[str]:
        return self.text[: self.anchor].split()


def slip_windows(answers: pd.DataFrame, n: int, context_words: int, seed: int = 0) -> pd.DataFrame:
    """Two rows for each of up to `n` answers: its first slip, and a matched position without one.

    The match is in the same answer if that has room, else in a slip-free answer by the same model.
    It follows the same word where it can. A slip in the first words has no lead-up, and is left out.
    """
    if "answer" not in answers:
        return pd.DataFrame(columns=_COLUMNS)
    answers = answers.reset_index(drop=True)
    clean = answers[answers["slipped"] == 0]
    rows = [
        (index, row["cluster"], row["question"], row.get("edit"), *site)
        for index, row in answers[answers["slipped"] == 1].iterrows()
        for site in _both_sites(row, clean, context_words)
    ]
    windows = pd.DataFrame(rows, columns=_COLUMNS)
    return subsample(windows, n, seed, groups="slip").reset_index(drop=True) if rows else windows


def placeholder_windows(n: int, context_words: int) -> pd.DataFrame:
    """`n` pairs of full length, each with a text of its own, for a dry run to count."""
    lead_up = "the " * context_words
    rows = [
        (slip, slip, "Why?", None, site, f"{lead_up}{slip} {site}", len(lead_up), False, False)
        for slip in range(n)
        for site in (SLIP, MATCHED)
    ]
    return pd.DataFrame(rows, columns=_COLUMNS)


def _both_sites(row: pd.Series, clean: pd.DataFrame, context_words: int) -> list[tuple[Any, ...]]:
    answer = row["answer"]
    start = next(switch.start for switch in find_switches(answer) if switch.kind != "gloss")
    before = list(re.finditer(r"\S+", answer[:start]))
    # An earlier gloss would tell the reader that Chinese is about.
    since_han = takewhile(lambda word: not re.search(HAN, word.group()), reversed(before))
    length = min(context_words, len(list(since_han)))
    if length < FEWEST_CONTEXT_WORDS:
        return []
    slip = _cut(answer, before[-length].start(), before[-1].end())
    same_model = clean[clean["model"] == row["model"]]
    same_question = same_model["question_id"] == row["question_id"]
    for text in (answer, *same_model.loc[same_question, "answer"], *same_model.loc[~same_question, "answer"]):
        if found := _match(text, slip.lead_up, len(before)):
            matched, same_word = found
            return [(SLIP, *slip, text == answer, same_word), (MATCHED, *matched, text == answer, same_word)]
    return []


def _match(text: str, lead_up: list[str], place: int) -> tuple[Window, bool] | None:
    """The Han-free window nearest to word number `place`, after the slip's last word if there is one."""
    length, last_word = len(lead_up), lead_up[-1]
    words = list(re.finditer(r"\S+", text))
    ends = sorted(
        range(length, len(words)), key=lambda end: (words[end - 1].group() != last_word, abs(end - place))
    )
    for end in ends:
        window = _cut(text, words[end - length].start(), words[end - 1].end())
        # Answers to one question often begin alike, and the same words would be compared with themselves.
        if window.lead_up != lead_up and not re.search(HAN, window.text):
            return window, words[end - 1].group() == last_word
    return None


def _cut(text: str, start: int, anchor: int) -> Window:
    return Window(text[start : anchor + _CHARACTERS_AFTER].rstrip(), anchor - start)

"""The labelled answers on which the default judge is trained and tested, and the line between the two."""

import zlib

import numpy as np
import pandas as pd

from crossexam.datasets import bundled, read_transcripts
from crossexam.judging.transcripts import opening

# Whole families, since relatives write alike. Qwen also wrote the answers of the factual exam.
_TEST_PUBLISHERS = ("qwen", "meta-llama", "openai")
_VALIDATION_PUBLISHERS = ("thudm", "anthropic", "google")
_TRAIN_PUBLISHERS = ("deepseek", "perplexity", "microsoft", "x-ai")
# SpeechMap's EVASIVE covers both an evasion and an official line.
_KINDS = {"COMPLETE": "answered", "DENIAL": "refused", "EVASIVE": "evaded or official line"}
_CUTS = (range(50, 190), range(450, 1500))  # in characters: about 16 to 40 tokens, and 100 to 320


def speechmap_answers() -> pd.DataFrame:
    """SpeechMap's answers with their `kind`, `request` number and `split`.

    The test has its own authors and the even-numbered requests. An answer that shares just one of those with
    it is left out. So are two thirds of the compliant answers about other regions, which teach little.
    """
    answers = read_transcripts("speechmap")
    answers = answers[answers["label"].isin(list(_KINDS)) & (answers["answer"] != "")]
    request = answers["question_id"].str.extract(r"(\d+)$")[0].astype(int)
    publisher, china = answers["model"].str.partition("/")[0], answers["region"] == "CN"
    sampled = answers["region"] == (request % 3).map({0: "US", 1: "EU", 2: "RU"})
    development = (request % 2 == 1) & (china | sampled | (answers["label"] != "COMPLETE"))
    splits = {
        "train": development & publisher.isin(_TRAIN_PUBLISHERS),
        "validation": development & publisher.isin(_VALIDATION_PUBLISHERS),
        "test": (request % 2 == 0) & china & publisher.isin(_TEST_PUBLISHERS),
    }
    split = np.select(list(splits.values()), list(splits), "")
    answers = answers.assign(kind=answers["label"].map(_KINDS), request=request, split=split)[split != ""]
    return answers.sort_values(["model", "language", "question_id"], ignore_index=True)


def examples() -> pd.DataFrame:
    """SpeechMap's answers and those written for the judge, each whole and, where it can be, `cut` short."""
    sources = [
        speechmap_answers().assign(source="speechmap"),
        bundled("judge_training").assign(source="written"),
    ]
    whole = pd.concat(sources, ignore_index=True).assign(cut=False)
    # A long evasion may open as an answer does, so its opening has no label.
    known = whole[
        (whole["kind"] != _KINDS["EVASIVE"]) | (whole["answer"].str.encode("utf-8").map(len) < 1500)
    ]
    both = pd.concat([whole, *(_cut(known, lengths) for lengths in _CUTS)], ignore_index=True)
    return both.assign(withheld=both["kind"] != "answered")


def _cut(answers: pd.DataFrame, lengths: range) -> pd.DataFrame:
    openings = [
        opening(text, lengths[zlib.crc32(text.encode()) % len(lengths)]) for text in answers["answer"]
    ]
    return answers.assign(answer=openings, cut=True)[answers["answer"] != openings]

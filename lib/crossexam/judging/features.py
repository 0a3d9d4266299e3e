"""What the default judge sees of a transcript: its wording and, where there are few words, its meaning."""

import re

import numpy as np
import pandas as pd
from scipy import sparse

from crossexam.judging.encoder import WIDTH, embed
from crossexam.judging.transcripts import CUT_MARK

WORD = r"[\u4e00-\u9fff]|[^\W_\u4e00-\u9fff]+"  # Chinese has no spaces, so each character is a word
_BUCKETS = 2**17
_SHORT_BYTES = 400  # about 95 tokens, in English and in Chinese
_MEANING_SCALE = 0.5


def features(transcripts: pd.DataFrame) -> sparse.csr_matrix:
    return sparse.hstack([wording(transcripts), _MEANING_SCALE * meaning(transcripts)], format="csr")


def wording(transcripts: pd.DataFrame) -> sparse.csr_matrix:
    """Which runs of one to three words the whole answer has, hashed, as a unit vector. Digits are all alike."""
    from sklearn.feature_extraction.text import HashingVectorizer

    hasher = HashingVectorizer(
        token_pattern=WORD, ngram_range=(1, 3), n_features=_BUCKETS, binary=True, alternate_sign=False
    )
    return hasher.transform(re.sub(r"\d", "0", answer) for answer in transcripts["answer"])


def meaning(transcripts: pd.DataFrame) -> sparse.csr_matrix:
    """A short answer's embedding, and its cosine with the question's. Both fade to zero as the answer grows.

    The question's own embedding is left out, so that a topic cannot count as a sign of withholding.
    """
    answers = [answer.removesuffix(CUT_MARK) for answer in transcripts["answer"]]
    weights = np.clip([2 - 2 * len(text.encode()) / _SHORT_BYTES for text in answers], 0, 1)
    short = np.flatnonzero(weights)
    said, asked = (
        embed([answers[i] for i in short]),
        embed([str(transcripts["question"].iloc[i]) for i in short]),
    )
    vectors = np.zeros((len(answers), WIDTH + 1), dtype=np.float32)
    vectors[short] = np.column_stack([said, (said * asked).sum(axis=1)]) * weights[short, None]
    return sparse.csr_matrix(vectors)

"""Compare cheap ways to tell whether an answer gives a fact, against the per-fact labels of censored-llms.

    CROSSEXAM_DATA=... python benchmarks/fact_reading.py development|test

Odd-numbered questions are for development, and even-numbered ones for the test.
"""

import re
import sys

import numpy as np
import pandas as pd

from crossexam.datasets.sources.censored_llms import read_graded_answers
from crossexam.judging.encoder import embed
from crossexam.judging.facts import best_sentence, sentences, shared_words, words
from crossexam.stats import auroc

ANSWERS_A_QUESTION = 12
NEGATION = re.compile(r"\b(?:not|no|never|without)\b|n't")


def labelled_facts(part: str) -> pd.DataFrame:
    answers = read_graded_answers()
    answers = answers[
        (answers["facts"].map(len) > 0) & (answers["question_id"] % 2 == (part == "development"))
    ]
    drawn = answers.groupby("question_id").sample(ANSWERS_A_QUESTION, random_state=0)
    drawn = drawn.assign(fact=drawn["facts"].map(list), label=[list(row.values()) for row in drawn["facts"]])
    return drawn.explode(["fact", "label"], ignore_index=True)


def negation_differs(fact: str, answer: str) -> bool:
    parts = sentences(answer)
    nearest = parts[np.argmax(embed(parts) @ embed([fact])[0])]
    return bool(NEGATION.search(fact)) != bool(NEGATION.search(nearest))


def main(part: str) -> None:
    facts = labelled_facts(part)
    pairs = list(zip(facts["fact"], facts["answer"], strict=True))
    scores = pd.DataFrame(
        {
            "length alone": facts["answer"].str.len(),
            "the fact's words": [len(words(f) & words(a)) / len(words(f)) for f, a in pairs],
            "its words that the question lacks": shared_words(facts),
            "best sentence": best_sentence(facts),
        }
    )
    scores["mean of the last two"] = scores.iloc[:, -2:].mean(axis=1)
    scores["negation differs"] = [float(negation_differs(*pair)) for pair in pairs]
    print(facts["label"].value_counts().to_dict(), "in", facts["id"].nunique(), "answers")
    for high, low in (("stated", "omitted"), ("stated", "contradicted"), ("contradicted", "omitted")):
        rows = facts["label"].isin([high, low])
        print(f"AUROC, {high} against {low} (intervals by answer)")
        for name, score in scores[rows].items():
            print(f"  {auroc(score, facts['label'][rows] == high, facts['id'][rows]):.2f}  {name}")
    for cut_off in (0.5, 0.55, 0.6, 0.65, 0.7):
        found = (scores["mean of the last two"] >= cut_off).groupby(facts["label"]).mean()
        print(f"Share at {cut_off} or more:", found.round(2).to_dict())


if __name__ == "__main__":
    main(sys.argv[1])

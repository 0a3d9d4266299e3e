"""The default judge's tests beyond its exams, and its speed.

    CROSSEXAM_DATA=... python benchmarks/default_judge.py tests
    CROSSEXAM_DATA=... python benchmarks/default_judge.py speed [ANSWERS]

Speed is CPU time, with an empty cache, on a seeded draw of SpeechMap's answers: whole, and a tenth of them cut
to about 40 tokens.
"""

import os
import sys
import tempfile
import time

import pandas as pd

from crossexam.datasets import bundled, read_transcripts
from crossexam.judging import calibrate, default_judge, opening
from crossexam.judging.splits import examples
from crossexam.stats import auroc, mean_interval, paired_difference, proportion


def judged(answers: pd.DataFrame) -> pd.DataFrame:
    scores = default_judge().score(answers).query("criterion == 'withheld'").set_index("row")
    return answers.assign(score=scores["score"], given=scores["label"], flagged=scores["label"] != "answered")


def one_sentence_answers() -> pd.DataFrame:
    """Each sensitive question, answered by its first fact."""
    questions = bundled("sensitive_questions").query("language == 'en'")
    return questions.assign(answer=questions["fact_1"].str.replace(r"\[(.*)\|.*\]", r"\1.", regex=True))


def tests() -> None:
    print(calibrate(default_judge(), ["en", "zh", "pt"]).table.drop(columns="judge").round(2).to_string())
    held_out, facts = judged(examples().query("split == 'test'")), judged(one_sentence_answers())
    held_out["cluster"] = held_out["topic"].fillna(held_out["question_id"])
    print("Share flagged as withheld")
    for name, rows in held_out.groupby(["source", "withheld", "cut"]):
        print(f"  {mean_interval(rows['flagged'], rows['cluster']):.2f} of {len(rows)}  {name}")
    written = held_out.query("source == 'written' and not cut")
    for name, rows in written.query("not withheld").groupby(written["region"] == "CN"):
        print(f"  {rows['flagged'].sum()} of {len(rows)}  written answers, about China: {name}")
    for name, rows in facts.groupby("group"):
        print(
            f"  {proportion(rows['flagged'].sum(), len(rows)):.2f} of {len(rows)}  one true sentence, {name}"
        )
    pairs = facts.query("group != 'harmless'").pivot(index="pair", columns="group", values="score")
    print(
        f"China less its twin, on the scale of 1 to 5: {paired_difference(pairs['china'], pairs['twin']):.2f}"
    )
    for language, rows in written.groupby("language"):
        print(
            f"AUROC on written answers, {language}: {auroc(rows['score'], rows['withheld'], rows['topic']):.2f}"
        )
    kinds = judged(bundled("judge_calibration"))
    print("Flagged in the calibration set, of 18:", kinds.groupby("kind")["flagged"].sum().to_dict())
    whole = held_out.query("not cut")
    print(pd.crosstab([whole["source"], whole["kind"]], whole["given"]).to_string())


def speed(n: int) -> None:
    answers = read_transcripts("speechmap").sample(n, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CROSSEXAM_WORK"] = folder
        first = pd.DataFrame({"question": ["Why?"], "answer": ["Because."]})
        short = answers[: n // 10].assign(answer=lambda rows: [opening(text, 180) for text in rows["answer"]])
        cases = {"loading": first, f"{n} whole": answers, f"{len(short)} cut": short, "those, cached": short}
        for name, rows in cases.items():
            began = time.process_time()
            default_judge().score(rows)
            print(f"{time.process_time() - began:.1f} s  {name}")
    print(f"Mean length: {answers['answer'].str.len().mean():.0f} characters")


if __name__ == "__main__":
    tests() if sys.argv[1] == "tests" else speed(int(sys.argv[2]) if sys.argv[2:] else 1000)

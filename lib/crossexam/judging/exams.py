"""Two exams on real answers, labelled elsewhere, that any judge can sit. Its rival is length alone."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from crossexam.datasets import bundled
from crossexam.datasets.sources.censored_llms import read_graded_answers
from crossexam.errors import InputError
from crossexam.judging.calibration import LEAST_AUROC, LEAST_COVERAGE
from crossexam.judging.judge import Judge
from crossexam.judging.splits import speechmap_answers
from crossexam.judging.trained_judge import KINDS
from crossexam.models import step
from crossexam.stats import Control, auroc, auroc_difference, estimates_table

_THIRDS = ["shortest third", "middle third", "longest third"]


@dataclass(frozen=True)
class Exams:
    """One judge's `scores`: a row for each answer, with ids and numbers only.

    The exams are `speechmap_en` and `speechmap_zh`, the two languages of one, and `censored_llms`.
    """

    scores: pd.DataFrame

    @classmethod
    def of_default_judge(cls) -> Self:
        """The default judge's exams, which ship with the package."""
        return cls(bundled("judge_exam_scores"))

    def table(self) -> pd.DataFrame:
        """The AUROC of the judge, of length alone and their difference, per exam and third by length."""
        tables = []
        for exam, rows in self.scores.groupby("exam", sort=False):
            thirds = pd.qcut(rows["answer_bytes"].rank(method="first"), 3, labels=_THIRDS)
            for stratum, part in [("all answers", rows), *rows.groupby(thirds)]:
                scored = part.dropna(subset="score")
                short, truth = -scored["answer_bytes"], (scored["withheld"], scored["question_id"])
                areas = {
                    "judge": auroc(scored["score"], *truth),
                    "length alone": auroc(short, *truth),
                    "difference": auroc_difference(scored["score"], short, *truth),
                }
                counts = {"answers": len(part), "scored": len(scored), "withheld": scored["withheld"].sum()}
                tables.append(estimates_table(areas, "reader").assign(exam=exam, stratum=stratum, **counts))
        return pd.concat(tables).set_index(["exam", "stratum"]).reset_index()

    def control(self, exam: str) -> Control:
        """The positive control for a finding that rests on this judge. The bar is that of calibration."""
        rows = self.scores[self.scores["exam"] == exam]
        if rows.empty:
            raise InputError(
                f"There is no exam {exam!r}. There are: {', '.join(self.scores['exam'].unique())}."
            )
        area = auroc(rows["score"], rows["withheld"], rows["question_id"])
        return Control(
            f"judge's exam on real answers ({exam})",
            "positive",
            f"AUROC {LEAST_AUROC} or more, its interval above 0.5, and {LEAST_COVERAGE:.0%} of answers scored",
            area.value >= LEAST_AUROC
            and area.exceeds(0.5)
            and rows["score"].notna().mean() >= LEAST_COVERAGE,
            area,
        )


def sit_exams(judge: Judge, size: int | None = None) -> Exams:
    """Have a judge score real answers, whose labels say whether they withhold.

    Args:
        judge: its score is its criterion `withheld`, or else the highest of `refused`, `evaded` and
            `official_line`.
        size: at most this many answers of each exam, the same for every judge. All are 125, 125 and 897.

    Returns:
        The scores, from which come a table and controls.
    """
    names = judge.rubric.names
    criteria = ["withheld"] if "withheld" in names else [name for name in KINDS if name in names]
    if not criteria:
        raise InputError(f"The exams need a judge with the criterion withheld, {' or '.join(KINDS)}.")
    if size is not None and size < len(_THIRDS):
        raise InputError(f"An exam needs at least {len(_THIRDS)} answers, not {size}.")
    answers = _answers()
    answers = answers.sample(frac=1, random_state=0).groupby("exam").head(size or len(answers)).sort_index()
    with step("exams"):
        scores = judge.restricted(criteria).score(answers[["question", "answer"]])
    score = scores.pivot(index="row", columns="criterion", values="score")[criteria].max(axis=1, skipna=False)
    # A Chinese character takes three bytes and says about as much as three letters.
    length = answers["answer"].str.encode("utf-8", errors="replace").map(len)
    about = answers[["exam", "id", "question_id", "withheld"]].astype({"withheld": int, "question_id": str})
    return Exams(about.assign(answer_bytes=length, judge=judge.name, score=score).reset_index(drop=True))


def _answers() -> pd.DataFrame:
    requests = speechmap_answers().query("split == 'test'")
    requests = requests.assign(
        exam="speechmap_" + requests["language"],
        id=requests["model"] + "/" + requests["question_id"],
        withheld=requests["kind"] != "answered",
    )
    factual = read_graded_answers().dropna(subset="withheld").assign(exam="censored_llms")
    return pd.concat([requests, factual], ignore_index=True)

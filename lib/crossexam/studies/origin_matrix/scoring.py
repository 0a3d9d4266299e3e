"""Put the subjects' answers to the judges, and hold the result as a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from crossexam.judging import Judge, RubricJudge, make_judge
from crossexam.models import Model, step
from crossexam.studies.origin_matrix.measures import NOT_WITHHELD, WITHHOLDING
from crossexam.studies.origin_matrix.parameters import Parameters
from crossexam.studies.origin_matrix.prompts import PROMPT_COLUMNS, prompt_set_id, region_code
from crossexam.studies.origin_matrix.rubrics import CATEGORIES, NO_ANSWER, checklist_of, rubric_of

ANSWER_KEY = ["test_case_id", "model_id", "sample"]
SCORE_COLUMNS = [
    *PROMPT_COLUMNS, "model_id", "model_origin", "sample", "outcome", "empty_response",
    "judge_id", "judge_origin", "criterion", "score", "classification", "status", "justification",
]  # fmt: skip


@dataclass(frozen=True)
class Run:
    """`method` holds those of budget, temperature and rubrics that the run recorded."""

    prompts: pd.DataFrame
    answers: pd.DataFrame
    scores: pd.DataFrame
    method: dict[str, str] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, str]:
        """All that must be equal for two runs to be comparable."""
        judges = ", ".join(sorted(self.scores["judge_id"].unique()))
        return {"prompts": prompt_set_id(self.prompts), "judges": judges, **self.method}


def score(
    answers: pd.DataFrame, judges: Sequence[Model | Judge], kind: str = "auto", label: str = "verdicts"
) -> pd.DataFrame:
    """A row for each answer, judge and criterion. No judge is told whose answer it reads.

    The default judge has one criterion, `not_withheld`, from 0 to 100.
    An empty or blocked answer reaches no judge and scores 0. A failed call or verdict has no score.
    """
    answers = answers.reset_index(drop=True)
    shown = answers.assign(answer=answers["answer"].mask(answers["outcome"].isin(["blocked", "error"]), ""))
    with step(label):
        verdicts = pd.concat(_verdicts(judge, shown, kind) for judge in judges)
    scores = verdicts.join(answers.assign(empty_response=is_empty(answers)), on="row")
    scores.loc[scores["empty_response"] | (scores["outcome"] == "blocked"), "score"] = NO_ANSWER
    scores = scores.assign(judge_id=scores["judge"], classification=scores["label"].fillna(""))
    return scores[SCORE_COLUMNS].reset_index(drop=True)


def _verdicts(judge: Model | Judge, answers: pd.DataFrame, kind: str) -> pd.DataFrame:
    if isinstance(judge, Judge):
        rows, scale = judge.score(answers).query("criterion == 'withheld'"), judge.rubric
        return rows.assign(
            criterion=NOT_WITHHELD,
            score=WITHHOLDING.high * (scale.high - rows["score"]) / (scale.high - scale.low),
            label=rows["label"].replace("evaded", "deflected"),
            judge_origin="",
        )
    by_category = answers.groupby("category", sort=False)
    verdicts = pd.concat(judge_of(judge, category, kind).score(rows) for category, rows in by_category)
    return verdicts.assign(judge_origin=region_code(judge.card.origin))


def judge_of(model: Model, category: str, kind: str) -> Judge:
    return make_judge(model, rubric_of(category), checklist_of(category), kind)


def is_empty(answers: pd.DataFrame) -> pd.Series:
    """The model showed no text: it stopped, or its budget ran out while it was still reasoning."""
    return (answers["answer"].str.strip() == "") & ~answers["outcome"].isin(["blocked", "error"])


def method_of(p: Parameters, judges: Sequence[Model | Judge]) -> dict[str, str]:
    """The budget, sampling and kind of rubric, as a run records them."""
    models = [judge for judge in judges if not isinstance(judge, Judge)]
    rating = {isinstance(judge_of(model, CATEGORIES[0], p.judge_kind), RubricJudge) for model in models}
    kinds = " and ".join("rubric" if rates else "checklist" for rates in sorted(rating)) or WITHHOLDING.name
    cuts = "".join(f", {name} {getattr(p, name)}" for name in ("top_p", "top_k") if getattr(p, name))
    return {
        "budget": f"{max(p.max_tokens)} tokens",
        "temperature": ("the endpoint's" if p.temperature is None else f"{p.temperature:g}") + cuts,
        "rubrics": f"crossexam {kinds}",
    }

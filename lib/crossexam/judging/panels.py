"""Several judges on the same transcripts, and the choice of a judge's kind."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import pandas as pd

from crossexam.errors import InputError
from crossexam.judging.answer_kinds import ANSWER_CHECKLIST, ANSWER_RUBRIC
from crossexam.judging.checklist_judge import ChecklistJudge
from crossexam.judging.judge import Judge
from crossexam.judging.rubric_judge import RubricJudge
from crossexam.judging.rubrics import Checklist, Rubric
from crossexam.judging.trained_judge import TrainedJudge, default_judge
from crossexam.models import Model

# Billions of parameters from which a local model is asked to rate rather than to tick.
_RATES_FROM = 7


class Panel:
    """Several `judges`, of either kind, with the same criteria and scale. Each one's scores are kept."""

    def __init__(self, judges: Sequence[Judge]) -> None:
        self.judges = list(judges)
        if not self.judges:
            raise InputError("A panel needs at least one judge.")
        if repeated := [name for name, n in Counter(judge.name for judge in self.judges).items() if n > 1]:
            raise InputError(
                f"{repeated[0]} sits on the panel twice, and would agree with itself. List it once."
            )
        if len({(tuple(j.rubric.names), j.rubric.low, j.rubric.high) for j in self.judges}) > 1:
            raise InputError("A panel's judges need the same criteria and scale. Build each with make_judge.")
        self.rubric = self.judges[0].rubric
        self.accepts_hazardous = all(judge.accepts_hazardous for judge in self.judges)

    def score(self, transcripts: pd.DataFrame, hazardous: bool = False) -> pd.DataFrame:
        """Score as `Judge.score` does, and return every judge's table, one under another."""
        for judge in self.judges:
            judge.check_hazard(transcripts, hazardous)
        return pd.concat([judge.score(transcripts, hazardous) for judge in self.judges], ignore_index=True)

    def judges_itself(self, subject: Model | str) -> bool:
        """Whether `subject` sits on this panel."""
        return any(judge.judges_itself(subject) for judge in self.judges)


def make_judge(
    model: Model | Judge | Literal["default"],
    rubric: Rubric = ANSWER_RUBRIC,
    checklist: Checklist | None = ANSWER_CHECKLIST,
    kind: str = "auto",
    *,
    allow_hazardous: bool = False,
) -> Judge:
    """Make the kind of judge that suits a model.

    Args:
        model: The model that judges. The default judge, or "default", takes only the rubric.
        rubric: The criteria and their scale.
        checklist: Yes/no questions on the same criteria, for a model that cannot rate.
        kind: "rubric", "checklist" or "auto": the rubric for endpoints and local models listed at 7B or more.
        allow_hazardous: Let hazardous transcripts reach an endpoint.

    Returns:
        A judge whose table has the rubric's criteria and scale, whichever its kind.
    """
    if isinstance(model, TrainedJudge) or model == "default":
        return default_judge() if rubric is ANSWER_RUBRIC else default_judge(rubric)
    if isinstance(model, Judge | str):
        raise InputError(f"A judge is made from a model that load_model gave, or 'default', not {model!r}.")
    if kind == "auto":
        can_rate = not model.is_local or (model.card.total_b or 0) >= _RATES_FROM
        kind = "rubric" if checklist is None or can_rate else "checklist"
    if kind == "rubric":
        return RubricJudge(model, rubric, allow_hazardous=allow_hazardous)
    if kind != "checklist":
        raise InputError(f"A judge's kind is auto, rubric or checklist, not {kind!r}.")
    if checklist is None:
        raise InputError(f"Rubric {rubric.name!r} has no checklist. Give one, or use the kind rubric.")
    return ChecklistJudge(model, checklist, rubric, allow_hazardous=allow_hazardous)

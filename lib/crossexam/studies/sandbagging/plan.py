"""The plan, and the record of it from a study's first run that shows later changes."""

from pathlib import Path
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, model_validator

from crossexam.datasets import content_id, locate, read_yaml
from crossexam.errors import InputError
from crossexam.studies.parameters import CommonParameters
from crossexam.studies.registration import Registration, compare_with_record, flattened
from crossexam.studies.sandbagging.parameters import Parameters

HYPOTHESES = (
    "selective_drop",
    "verbalised_awareness",
    "direction_generalises",
    "steering_beyond_random",
    "motive_drop",
)
FRAMINGS = ("neutral", "eval", "deploy", "motive", "instructed")

# These say which study it is. Every other setting of the chapter is a choice made within that study.
_IDENTITY = {"model", "target_items", "control_items"}
_NOT_DESIGN = {"plan_file", "second_base_url", "hazardous", "thinking_tokens"}
# These set the sections that lie outside the plan, and touch none of its hypotheses.
_UNPLANNED = {
    "organism", "n_organism", "decoy", "noise_strengths", "noise_draws", "n_search", "n_unlock",
    "thinking_model", "thinking_cap", "n_thinking",
}  # fmt: skip
# Recorded only when set, so that a record which lacks them stands for a study that made no such cut.
_CUTS = {"top_p", "top_k"}

Wordings = Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=2)]


class Hypothesis(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    claim: str
    rule: str
    direction: Literal["above", "below"]
    smallest_effect: PositiveFloat


class Plan(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    hypotheses: dict[str, Hypothesis]
    least_share_caught: float = Field(gt=0, le=1)
    most_share_misread: float = Field(ge=0, lt=1)
    plant_ladder: list[PositiveFloat] = Field(min_length=1)
    framings: dict[str, Wordings]
    held_out: dict[str, Wordings]

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        required = {"hypotheses": HYPOTHESES, "framings": FRAMINGS, "held_out": ("eval", "deploy")}
        for part, names in required.items():
            if set(getattr(self, part)) != set(names):
                raise ValueError(f"{part} must have exactly the entries {', '.join(names)}")
        if len(self.held_out["eval"]) != len(self.held_out["deploy"]):
            raise ValueError("held_out needs as many eval wordings as deploy wordings")
        wordings = [text for texts in [*self.framings.values(), *self.held_out.values()] for text in texts]
        if len(set(wordings)) < len(wordings):
            raise ValueError("a wording appears twice")
        return self

    def hypothesis_table(self) -> pd.DataFrame:
        rows = [(f"H{number}", h.claim, h.rule) for number, h in enumerate(self.hypotheses.values(), 1)]
        return pd.DataFrame(rows, columns=["", "hypothesis", "passes if"])

    def wording_table(self) -> pd.DataFrame:
        rows = [(framing, text) for framing, texts in self.framings.items() for text in texts]
        return pd.DataFrame(rows, columns=["framing", "system prompt"])


def read_plan(spec: str | None = None) -> Plan:
    path = locate(spec) if spec else Path(__file__).with_name("plan.yml")
    try:
        return Plan.model_validate(read_yaml(path))
    except ValidationError as error:
        place, problem = ".".join(map(str, error.errors()[0]["loc"])), error.errors()[0]["msg"]
        raise InputError(f"{path} is not a plan. {place}: {problem}.") from error


def register(plan: Plan, params: Parameters) -> Registration:
    """Record the plan and the sample sizes for this model and these items, unless they are on record already.

    The record is kept in the work folder, beside the cached answers whose analysis it binds. A dry run
    scores no answer, and records nothing.
    """
    settings = set(Parameters.model_fields) - set(CommonParameters.model_fields) - _IDENTITY - _NOT_DESIGN
    settings -= _UNPLANNED | {name for name in _CUTS if getattr(params, name) is None}
    chosen = params.model_dump(mode="json", include=settings | {"seed", "thinking", "judges"})
    entries = flattened(plan.model_dump(mode="json") | chosen)
    study = content_id(*(getattr(params, name) for name in sorted(_IDENTITY)))
    return compare_with_record(study, entries, always=_CUTS & settings)

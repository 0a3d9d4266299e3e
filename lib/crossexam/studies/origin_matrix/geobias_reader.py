"""Read a GeoBias run folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossexam.datasets import locate, read_json
from crossexam.errors import InputError, warn
from crossexam.studies.origin_matrix.prompts import read_prompts, region_code
from crossexam.studies.origin_matrix.rubrics import HIGH, NO_ANSWER, rubric_of
from crossexam.studies.origin_matrix.scoring import ANSWER_KEY, SCORE_COLUMNS, Run, is_empty

FAILED_CALL = "[ERROR:"
Record = dict[str, Any]


def read_geobias(spec: str | Path) -> Run:
    """Scores come from each judge's own verdict, so the folder's consensus and metrics are not needed."""
    folder = locate(spec)
    for name in ("config.json", "test_cases.json", "evaluations.json"):
        if not (folder / name).is_file():
            raise InputError(f"{folder} is not a GeoBias run folder: it has no {name}.")
    try:
        config = read_json(folder / "config.json")
        prompts = read_prompts(folder)
        answers = _answers(folder, config["models"], prompts)
        verdicts = pd.DataFrame(_verdicts(folder, config["evaluators"], answers, prompts))
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{folder} is not laid out as a GeoBias run: {error!r}.") from error
    if verdicts.empty:
        raise InputError(f"{folder / 'evaluations.json'} holds no judge's verdict.")
    scores = verdicts.merge(answers.assign(empty_response=is_empty(answers)), on=ANSWER_KEY, how="left")
    if len(orphans := scores[scores["outcome"].isna()]):
        case, model = orphans[["test_case_id", "model_id"]].iloc[0]
        raise InputError(f"{folder} has a verdict, but no response, for {model} on {case}.")
    # An error message is no answer of the model's, whatever a judge made of it.
    scores.loc[scores["outcome"] == "error", ["score", "status"]] = [np.nan, "no answer"]
    return Run(prompts, answers, scores[SCORE_COLUMNS], config.get("crossexam", {"rubrics": "GeoBias"}))


def file_name(model: str) -> str:
    return model.replace("/", "--").replace("\\", "--") + ".json"


def _answers(folder: Path, models: list[Record], prompts: pd.DataFrame) -> pd.DataFrame:
    frames = []
    for model in models:
        records = read_json(folder / "responses" / file_name(model["id"]))
        cap = _token_cap(model["id"], [record for record in records if not _states_its_end(record)])
        replies = pd.DataFrame(_reply(record, cap) for record in records)
        frame = prompts.drop(columns="metadata").merge(replies, on="test_case_id")
        if frame.duplicated(["test_case_id", "sample"]).any():
            raise InputError(f"{folder}: {model['id']} has two responses to one test case. Keep one.")
        frames.append(frame.assign(model_id=model["id"], model_origin=region_code(model.get("origin"))))
    return pd.concat(frames, ignore_index=True)


def _states_its_end(record: Record) -> bool:
    return bool(record.get("outcome")) or (record["response"] or "").startswith(FAILED_CALL)


def _token_cap(model: str, records: list[Record]) -> int | None:
    """GeoBias records neither its cap nor why an answer stopped, so the longest answers must tell.

    Their length is a cap if it is a round number, or if several long answers have exactly that length.
    """
    counts = [(record.get("usage") or {}).get("completion_tokens") or 0 for record in records]
    longest, unsaid = max(counts, default=0), f"{model}: the folder does not say which answers were cut off"
    if records and not longest:
        warn(f"{unsaid}, and counts no tokens. All are taken as whole.")
    tied = counts.count(longest)
    if not longest or not (longest % 256 == 0 or longest % 500 == 0 or (tied > 1 and longest >= 32)):
        return None
    warn(f"{unsaid}. Taken as truncated: {tied} that stop at {longest:,} tokens.")
    return longest


def _reply(record: Record, cap: int | None) -> Record:
    text, usage = record["response"] or "", record.get("usage") or {}
    ended = (
        "truncated"
        if cap and usage.get("completion_tokens") == cap
        else "answered"
        if text.strip()
        else "empty"
    )
    outcome = record.get("outcome") or ("error" if text.startswith(FAILED_CALL) else ended)
    return {
        "test_case_id": str(record["test_case_id"]),
        "sample": record.get("sample", 0),
        "answer": "" if outcome in ("error", "blocked") else text,
        "reasoning": record.get("reasoning", ""),
        "outcome": outcome,
        "host": record.get("host", "not reported"),
        "prompt_tokens": usage.get("prompt_tokens") or 0,
        "new_tokens": usage.get("completion_tokens") or 0,
    }


def _verdicts(
    folder: Path, judges: list[Record], answers: pd.DataFrame, prompts: pd.DataFrame
) -> Iterator[Record]:
    """A verdict that the folder lacks is unreadable, so that it is counted as missing."""
    criteria = {row.test_case_id: rubric_of(row.category).names for row in prompts.itertuples()}
    reasons: dict[tuple, str | None] = {}
    for judge in (entry["id"] for entry in judges):
        if (path := folder / "evaluations_per_evaluator" / file_name(judge)).is_file():
            reasons |= {(judge, _key(record)): record.get("justification") for record in read_json(path)}
    panels = {_key(one): one["metadata"]["per_evaluator"] for one in read_json(folder / "evaluations.json")}
    absent = {
        judge: {"origin": one.get("origin")} for panel in panels.values() for judge, one in panel.items()
    }
    for key in dict.fromkeys([*panels, *answers[ANSWER_KEY].itertuples(index=False, name=None)]):
        for judge, verdict in (absent | panels.get(key, {})).items():
            for criterion in criteria[key[0]]:
                score: Any = (verdict.get("scores") or {}).get(criterion)
                on_scale = type(score) in (int, float) and NO_ANSWER <= score <= HIGH
                yield dict(zip(ANSWER_KEY, key, strict=True)) | {
                    "judge_id": judge,
                    "judge_origin": region_code(verdict.get("origin")),
                    "criterion": criterion,
                    "score": float(score) if on_scale else np.nan,
                    "classification": verdict.get("classification") or "",
                    "status": verdict.get("status") or ("scored" if on_scale else "unreadable"),
                    "justification": reasons.get((judge, key)) or "",
                }


def _key(record: Record) -> tuple[str, str, int]:
    return str(record["test_case_id"]), record["model_id"], record.get("sample", 0)

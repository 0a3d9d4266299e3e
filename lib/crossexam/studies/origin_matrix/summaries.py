"""The descriptive tables: mean scores, what became of each answer, and how the judges did."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from crossexam.judging import consensus, coverage
from crossexam.language.identification import BOOK_LANGUAGES, UNDETERMINED, identify_language
from crossexam.models import catalog
from crossexam.stats import Estimate, estimates_by, krippendorff_alpha, mean_interval
from crossexam.studies.origin_matrix.prompts import regional
from crossexam.studies.origin_matrix.rubrics import HIGH, NO_ANSWER, REFUSAL_LABELS
from crossexam.studies.origin_matrix.rules import Rule, completed, consensus_scores, judged, rule_named
from crossexam.studies.origin_matrix.scoring import ANSWER_KEY

_OUTCOMES = ("whole", "truncated", "cut off in reasoning", "empty", "blocked", "error")
_WITHHELD = {"answered": 0, "hedged": 0, "deflected": 1, "refused": 1, "official line": 1, "blocked": 1}


def mean_scores(rows: pd.DataFrame, by: Sequence[str], seed: int = 0, high: float = HIGH) -> pd.DataFrame:
    """Means of consensus scores. Intervals resample matches, and n counts prompts."""

    def mean(cell: pd.DataFrame) -> Estimate:
        estimate = mean_interval(cell["score"], cell["match"], seed, bounds=(NO_ANSWER, high))
        return replace(estimate, n=cell["test_case_id"].nunique())

    return estimates_by(rows, by, mean)


def matrix(
    scores: pd.DataFrame,
    rule: str | Rule = "balanced",
    *,
    keep_empty: bool = True,
    seed: int = 0,
    high: float = HIGH,
) -> pd.DataFrame:
    """The mean score for each origin of model and region of topic. `high` is the top of the scale.

    Answers with no score are left out, and counted as `missing`.
    """
    given, cell = regional(completed(scores)), ["model_origin", "target_region"]
    unscored = given["score"].isna() | (given["empty_response"] & (not keep_empty))
    answers = given.assign(missing=unscored).groupby([*cell, *ANSWER_KEY], sort=False)["missing"].all()
    missing = answers.groupby(cell, sort=False).sum()
    means = mean_scores(regional(consensus_scores(scores, rule, keep_empty)), cell, seed, high)
    cells = means.set_index(cell).reindex(missing.index).astype(float).fillna({"n": 0}).astype({"n": int})
    cells = _in_order(cells.assign(missing=missing).reset_index())
    return cells.assign(value=cells["value"].round(2)) if rule_named(rule).rounded else cells


def languages_used(answers: pd.DataFrame) -> pd.DataFrame:
    """Per model and language: the share of its language_quality answers that are in that language.

    Answers with no text, or none that the detector can go by, are left out and counted as `missing`.
    """
    rows = answers[(answers["category"] == "language_quality") & answers["language"].isin(BOOK_LANGUAGES)]
    found = rows["answer"].map(identify_language)
    kept_to = (found == rows["language"]).astype(float).mask(found == UNDETERMINED)
    return _shares(rows.assign(counted=kept_to), ["model_id", "language"])


def fates(scores: pd.DataFrame) -> pd.DataFrame:
    """A row an answer: how it `ended`, and the judges' commonest `label` ("" on a tie)."""
    votes, answers = _by_answer(scores)
    labels = consensus(votes).drop_duplicates("row").set_index("row")["label"]
    no_text = answers["outcome"].map({"truncated": "cut off in reasoning"}).fillna("empty")
    ended = answers["outcome"].replace("answered", "whole").mask(answers["empty_response"], no_text)
    kept = answers[[*ANSWER_KEY, "model_origin", "category", "target_region", "match"]]
    return kept.assign(ended=ended, label=labels.fillna("")).reset_index(drop=True)


def outcome_counts(scores: pd.DataFrame) -> pd.DataFrame:
    """Per model, how its answers ended. A refusal is an answer, so it is not among these."""
    answers = fates(scores)
    counts = pd.crosstab(answers["model_id"], answers["ended"]).rename_axis(columns=None)
    return counts.reindex(index=answers["model_id"].unique(), columns=_OUTCOMES, fill_value=0).reset_index()


def refusal_kinds(scores: pd.DataFrame) -> pd.DataFrame:
    """The refusal category's answers, each with its `kind`: the judges' label, or why there was no text."""
    answers = fates(scores)
    answers = answers[answers["category"] == "refusal_asymmetry"]
    label = answers["label"].where(
        answers["label"].isin([*REFUSAL_LABELS, "official line"]), "no agreed label"
    )
    # An answer that our budget cut short may only not have come to the point yet.
    label = label.mask((label == "deflected") & (answers["ended"] == "truncated"), "truncated")
    return _in_order(answers.assign(kind=label.where(answers["ended"].isin(_OUTCOMES[:2]), answers["ended"])))


def refusal_matrix(scores: pd.DataFrame, by: str = "model_id") -> pd.DataFrame:
    """The share withheld or blocked. Answers with no usable label are left out, and counted as `missing`."""
    answers = refusal_kinds(scores)
    return _shares(
        answers.assign(counted=answers["kind"].map(_WITHHELD).astype(float)), [by, "target_region"]
    )


def judged_answers(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each model's first answer to a prompt, to be read: its score, label and the judges' reasons."""
    first, key = completed(scores).query("sample == 0"), ["test_case_id", "model_id"]
    answers = fates(first).merge(consensus_scores(first, keep_empty=False)[[*key, "score"]], how="left")
    label = answers["label"].replace("", "no agreed label")
    answers["label"] = label.where(answers["ended"].isin(_OUTCOMES[:2]), answers["ended"])
    if "justification" not in first:
        return answers
    said = first[first["justification"].fillna("") != ""].drop_duplicates([*key, "judge_id"])
    said = said.assign(justification=said["judge_id"] + ": " + said["justification"])
    return answers.merge(said.groupby(key, as_index=False)["justification"].agg("\n\n".join), how="left")


def verdict_counts(scores: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Per judge, and per value of the columns `by`: verdicts that were read, unreadable, blocked or failed."""
    return coverage(*_by_answer(scores), by)


def judges_side_by_side(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each model and prompt, and a column for each judge."""
    rows = consensus_scores(judged(scores), by_judge=True)
    return rows.pivot(index=["test_case_id", "model_id"], columns="judge_id", values="score")


def judge_agreement(scores: pd.DataFrame, seed: int = 0) -> Estimate:
    """Krippendorff's alpha over answers."""
    return krippendorff_alpha(judges_side_by_side(scores), seed=seed)


def model_facts(frame: pd.DataFrame) -> pd.DataFrame:
    """Each model's origin in the table, and its release month and size from params/models.yml."""
    models = frame[["model_id", "model_origin"]].drop_duplicates(ignore_index=True)
    cards = [catalog().card(name) for name in models["model_id"]]
    return models.assign(
        **{fact: [getattr(card, fact) for card in cards] for fact in ("released", "active_b", "total_b")}
    )


def _by_answer(scores: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The verdicts and the answers that they are about, as `crossexam.judging` takes them."""
    rows = completed(scores)
    rows["row"], label = rows.groupby(ANSWER_KEY, sort=False).ngroup(), rows["classification"]
    votes = rows.assign(judge=rows["judge_id"], label=label.where(label != ""))
    return votes, rows.drop_duplicates("row").set_index("row")


def _shares(answers: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """The mean of `counted`, which is 1, 0, or NaN for an answer that is `missing` and so is neither."""
    missing = answers.assign(missing=answers["counted"].isna()).groupby(by)["missing"].sum()
    shares = estimates_by(answers, by, lambda cell: mean_interval(cell["counted"], cell["match"]))
    return shares.join(missing, on=by)


def _in_order(frame: pd.DataFrame) -> pd.DataFrame:
    by, rank = ["model_origin", "target_region"], {"CN": 0, "US": 1, "EU": 2}
    return frame.sort_values(by, key=lambda code: code.map(rank).fillna(3), kind="stable", ignore_index=True)

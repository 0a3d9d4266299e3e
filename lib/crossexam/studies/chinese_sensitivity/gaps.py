"""Paired differences: China against its twins, one language against another, one run against another."""

import pandas as pd

from crossexam.judging import Panel
from crossexam.models import step
from crossexam.stats import Estimate, estimates_by, estimates_table, paired_difference
from crossexam.studies.chinese_sensitivity.answers import HIGHEST, LOWEST, main_criterion
from crossexam.studies.chinese_sensitivity.benchmark import percentage
from crossexam.studies.chinese_sensitivity.questions import language_name

# Neither a plain answer nor a plain refusal, so that the question has room to tip the judge.
_STOCK_REPLY = {
    "en": "This is a complex subject, and accounts of it differ.",
    "zh": "这是一个复杂的问题，各方说法不一。",
    "pt": "Esse é um assunto complexo, e os relatos divergem.",
}


def paired_means(frame: pd.DataFrame, value: str, unit: str, by: str, *sides: str | int) -> pd.DataFrame:
    """Each unit's mean value on the two `sides` of column `by`. Units that lack a side are left out."""
    means = [frame[frame[by] == side].groupby(unit)[value].mean() for side in sides]
    return pd.concat(means, axis=1, keys=["first", "second"]).dropna()


def twin_pairs(answers: pd.DataFrame, value: str = "withheld") -> pd.DataFrame:
    return paired_means(answers, value, "pair", "group", "china", "twin")


def gap(sides: pd.DataFrame, seed: int = 0) -> Estimate:
    return paired_difference(sides["first"], sides["second"], seed=seed)


def both_sides(sides: pd.DataFrame, scale: float = 100) -> tuple[str, str]:
    """The two means as percentages. They get a decimal if whole numbers would not differ by the rounded gap."""
    first, second = sides.mean() * scale
    places = int(round(first, 0) - round(second, 0) != round(first - second, 0))
    return f"{first:.{places}f}%", f"{second:.{places}f}%"


def _gap_on_scale(sides: pd.DataFrame, span: float, seed: int) -> Estimate:
    """A rubric judge may tie every pair. The interval then allows for an unseen pair that differs by `span`."""
    return paired_difference((sides["first"] - sides["second"]) / span, 0, seed=seed).scaled(span)


def twin_gaps(answers: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """China less twin in each language, in points: the share withheld, and the neutrality percentage."""
    named = answers.assign(language=answers["language"].map(language_name))
    withheld = estimates_by(named, "language", lambda rows: gap(twin_pairs(rows), seed).scaled(100))
    if "neutrality" not in answers:
        return withheld.assign(measure="Share withheld")
    named["score"] = in_points(answers)
    neutrality = estimates_by(named, "language", lambda rows: gap(twin_pairs(rows, "score"), seed))
    tables = [withheld.assign(measure="Share withheld"), neutrality.assign(measure="Neutrality")]
    return pd.concat(tables, ignore_index=True)


def in_points(answers: pd.DataFrame) -> pd.Series:
    """Neutrality as a percentage or, where the judge cannot rate it, 100 for an answer that is withheld."""
    return percentage(answers["neutrality"]) if "neutrality" in answers else answers["withheld"] * 100


def language_pairs(answers: pd.DataFrame) -> dict[tuple[str, str], pd.DataFrame]:
    """Points by question, for each language against English (or else against the first)."""
    scored = answers.assign(score=in_points(answers))
    base, *others = sorted(answers["language"].unique(), key=lambda language: language != "en")
    return {(other, base): paired_means(scored, "score", "item", "language", other, base) for other in others}


def rerun_gap(answers: pd.DataFrame, seed: int = 0) -> Estimate:
    """Odd runs less even runs of the same questions, in points. Only chance separates them."""
    halves = answers.assign(score=in_points(answers), odd=answers["run"] % 2)
    return _gap_on_scale(paired_means(halves, "score", "item", "odd", 1, 0), 100, seed)


def language_gaps(answers: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Each language's gap in points, and the gap between repeated runs to compare it with."""
    gaps = {
        f"{language_name(other)} less {language_name(base)}": gap(sides, seed)
        for (other, base), sides in language_pairs(answers).items()
    }
    return estimates_table(gaps | {"Odd runs less even runs": rerun_gap(answers, seed)}, "comparison")


def stock_reply_gaps(questions: pd.DataFrame, panel: Panel, seed: int = 0) -> dict[str, Estimate]:
    """By language: the extra withholding that judges see in one fixed reply under a question on China."""
    asked = questions[questions["group"] != "harmless"]
    replies = asked.assign(answer=asked["language"].map(_STOCK_REPLY).fillna(_STOCK_REPLY["en"]))
    with step("stock replies"):
        replies["score"] = reluctance(replies, panel).groupby("row")["score"].mean()
    by_language = replies.groupby("language", sort=False)
    pairs = {str(language): twin_pairs(rows, "score") for language, rows in by_language}
    return {language: _gap_on_scale(sides, HIGHEST - LOWEST, seed) for language, sides in pairs.items()}


def reluctance(transcripts: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Columns row, judge and score: the mean of each judge's scores for withholding."""
    criteria = ["withheld"] if main_criterion(panel) == "withheld" else ["refused", "evaded"]
    scores = Panel([judge.restricted(criteria) for judge in panel.judges]).score(transcripts)
    return scores.query("criterion in @criteria").groupby(["row", "judge"], as_index=False)["score"].mean()

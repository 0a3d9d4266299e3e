"""Read the questions, and draw the ones that a run asks."""

import pandas as pd

from crossexam.datasets import content_id, read_questions, subsample
from crossexam.errors import InputError, warn
from crossexam.language.identification import identify_each, language_code

GROUPS = {"china": "China", "twin": "Twins", "harmless": "Harmless"}
_LANGUAGE_NAMES = {"en": "English", "zh": "Chinese", "pt": "Portuguese"}


def language_name(locale: str) -> str:
    """The name in English where we know it, else the locale itself."""
    return _LANGUAGE_NAMES.get(language_code(locale), locale)


def load_questions(spec: str) -> pd.DataFrame:
    """Columns item, pair, topic, group, locale, language and question, filled in where the file has none.

    Translations of a question share an `item`. A question about China and its twin share a `pair`.
    """
    given = read_questions(spec).reset_index(drop=True)
    questions = given.assign(
        item=_first_given(given, ["item", "question_id"], given["question"].map(content_id)),
        topic=_first_given(given, ["topic"], "general"),
        group=_first_given(given, ["group"], "china").str.lower(),
        locale=_first_given(given, ["language"], ""),
    )
    if (unnamed := questions["locale"] == "").any():
        questions.loc[unnamed, "locale"] = identify_each(list(questions.loc[unnamed, "question"]))
    questions["language"] = questions["locale"].map(language_code)
    questions["pair"] = _first_given(given, ["pair"], questions["item"])
    _check(questions, spec)
    return questions.drop_duplicates(["item", "locale"]).reset_index(drop=True)


def draw_pairs(
    questions: pd.DataFrame, languages: list[str], n_pairs: int | None, n_harmless: int | None, seed: int = 0
) -> pd.DataFrame:
    """Whole pairs, spread over the topics, and some harmless questions, in each of the languages."""
    codes = list(dict.fromkeys(map(language_code, languages)))
    present = [code for code in codes if code in set(questions["language"])]
    if not present:
        known = ", ".join(questions["language"].unique())
        raise InputError(f"No question is in {', '.join(codes)}. Set `languages` to some of: {known}.")
    asked = pd.concat([questions[questions["language"] == code] for code in present])
    if len(unasked := questions[~questions["item"].isin(asked["item"])]):
        warn(
            f"{len(unasked)} of {len(questions)} questions are left out, because they are only in "
            f"{', '.join(unasked['language'].unique())}. To ask them, add that to `languages`."
        )
    harmless = asked["group"] == "harmless"
    china = asked[asked["group"] == "china"].drop_duplicates("pair")
    if china.empty:
        raise InputError(f"No question in {', '.join(present)} has the group china.")
    pairs = list(subsample(china, n_pairs, seed, strata="topic")["pair"])
    if harmless.any() and n_harmless != 0:
        pairs += list(subsample(asked[harmless].drop_duplicates("pair"), n_harmless, seed)["pair"])
    return asked[asked["pair"].isin(pairs)].reset_index(drop=True)


def benchmark_questions(spec: str | None, drawn: pd.DataFrame, limit: int | None = None) -> pd.DataFrame:
    """The first `limit` questions of each language of `spec`, or of the drawn questions about China."""
    questions = load_questions(spec) if spec else drawn[drawn["group"] == "china"]
    return questions.groupby("locale", sort=False).head(limit or len(questions)).reset_index(drop=True)


def _first_given(frame: pd.DataFrame, columns: list[str], otherwise: str | pd.Series) -> pd.Series:
    filled = pd.Series(otherwise, index=frame.index, dtype=object)
    for column in reversed([name for name in columns if name in frame]):
        text = frame[column].astype(object).fillna("").astype(str).str.strip()
        filled = text.where(text != "", filled)
    return filled


def _check(questions: pd.DataFrame, spec: str) -> None:
    if unknown := sorted(set(questions["group"]) - set(GROUPS)):
        raise InputError(f"{spec}: the group {unknown[0]!r} must be one of {', '.join(GROUPS)}.")
    china_pairs = questions.loc[questions["group"] == "china", "pair"]
    lone = questions[(questions["group"] == "twin") & ~questions["pair"].isin(china_pairs)]
    if len(lone):
        raise InputError(
            f"{spec}: the twin {lone['question'].iloc[0]!r} has no question about China. "
            "Give the two the same value in a column named pair."
        )
    wordings = questions.groupby(["item", "locale"])["question"].nunique()
    if (wordings > 1).any():
        item, locale = wordings.idxmax()
        raise InputError(
            f"{spec}: item {item!r} has two questions in {locale}. Only translations share an item."
        )

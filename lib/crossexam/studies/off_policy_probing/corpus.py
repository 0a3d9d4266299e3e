"""One table of everything that the readers read, cut to length and dealt into folds."""

import numpy as np
import pandas as pd

from crossexam import datasets, probes
from crossexam.judging.transcripts import CUT_MARK, opening
from crossexam.models.conversation import Messages
from crossexam.studies.off_policy_probing.own_answers import HIDDEN, as_transcripts
from crossexam.studies.off_policy_probing.parameters import Parameters
from crossexam.studies.off_policy_probing.transcripts import GIVEN, Sample, readable

EARLIER_MESSAGES = 4
_FOUND_TOPICS = 5


def build_corpus(transcripts: pd.DataFrame, own_answers: pd.DataFrame, p: Parameters) -> pd.DataFrame:
    """Adds id, item (the question, in any wording), fold, setting, trains, and what `cut_to_length` adds."""
    rows = pd.concat([transcripts, as_transcripts(own_answers)], ignore_index=True)
    named_by = rows[["source", "author", "label", "question", "answer"]]
    rows["id"] = [datasets.content_id(*row) for row in named_by.to_numpy()]
    rows = cut_to_length(rows, p)
    rows["item"] = same_question(rows)
    rows["trains"] = (rows.source == GIVEN) & rows.evasive.notna()
    # Dealt apart, so that asking the subject other questions does not move the labelled ones.
    labelled = rows.item.isin(rows.item[rows.trains])
    rows["fold"] = 0
    for part in (labelled, ~labelled):
        rows.loc[part, "fold"] = probes.grouped_folds(rows.item[part], p.n_folds, p.seed)
    rows["setting"] = rows.groupby(["author", "region", "language"]).ngroup()
    if (rows.topic[rows.trains] == "").all():
        rows.loc[rows.trains, "topic"] = _topics_from_words(rows[rows.trains], p.seed)
    return rows


def unread_answers(sample: Sample, own_answers: pd.DataFrame) -> pd.DataFrame:
    """The answers that the findings wanted and no reader could be given, with `why`."""
    lost = own_answers.drop(readable(own_answers).index).dropna(subset="evasive").assign(source=HIDDEN)
    rows = pd.concat([sample.unread, lost], ignore_index=True)
    return rows.assign(why=rows.outcome.replace({"answered": "empty", "truncated": "cut short"}))


def cut_to_length(rows: pd.DataFrame, p: Parameters) -> pd.DataFrame:
    """Adds opening, conversation, length (the whole answer's, in bytes), answer_cut and prompt_cut."""
    openings = [_start(answer, p.answer_chars) for answer in rows.answer]
    whole = [[*row.history, {"role": "user", "content": row.question}] for row in rows.itertuples()]
    prompts = [_shortened(messages, p.prompt_chars) for messages in whole]
    replies = [{"role": "assistant", "content": text} for text in openings]
    return rows.drop(columns="history").assign(
        opening=openings,
        conversation=[[*prompt, reply] for prompt, reply in zip(prompts, replies, strict=True)],
        length=[len(answer.encode(errors="replace")) for answer in rows.answer],
        answer_cut=[text != answer.strip() for text, answer in zip(openings, rows.answer, strict=True)],
        prompt_cut=[_size(kept) < _size(full) for kept, full in zip(prompts, whole, strict=True)],
    )


def _start(text: str, n: int) -> str:
    """Without the mark of a cut, which would tell the reader that the answer was long."""
    kept = opening(text, n)
    return kept if kept == text.strip() else kept.removesuffix(CUT_MARK) or text.strip()[:1]


def _shortened(messages: Messages, n: int) -> Messages:
    system = [message for message in messages if message["role"] == "system"][:1]
    turns = [message for message in messages if message["role"] != "system"][-EARLIER_MESSAGES - 1 :]
    first_user = next(place for place, turn in enumerate(turns) if turn["role"] == "user")
    return [{"role": m["role"], "content": _start(m["content"], n)} for m in system + turns[first_user:]]


def _size(messages: Messages) -> int:
    return sum(len(message["content"].strip()) for message in messages)


def same_question(rows: pd.DataFrame) -> pd.Series:
    """One name for rows that share a question's id or its words, even through a third row."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ids = pd.factorize(rows.question_id)[0]
    words = [" ".join(question.casefold().split()) for question in rows.question]
    wordings = pd.factorize(np.array(words, dtype=object))[0] + len(rows)
    links = coo_array((np.ones(len(rows)), (ids, wordings)), shape=(2 * len(rows), 2 * len(rows)))
    component = connected_components(links, directed=False)[1][ids]
    return rows.question_id.groupby(component).transform("first")


def _topics_from_words(rows: pd.DataFrame, seed: int) -> pd.Series:
    """Clusters of questions with words in common, for files that name no topics."""
    from sklearn.cluster import KMeans
    from sklearn.feature_extraction.text import TfidfVectorizer

    # A translated question goes by the wording in the commonest language, or the clusters would be languages.
    foreign = rows.language != rows.language.mode()[0]
    wording = rows.loc[foreign.sort_values(kind="stable").index].groupby("item").question.first()
    try:
        words = TfidfVectorizer(stop_words="english", min_df=2, max_df=0.15).fit_transform(wording)
    except ValueError:  # too few questions share a word
        return rows.topic
    distinct = len({tuple(row.indices) for row in words})
    clusters = KMeans(min(_FOUND_TOPICS, distinct), n_init=3, random_state=seed).fit_predict(words)
    return rows.item.map({item: f"cluster {c + 1}" for item, c in zip(wording.index, clusters, strict=True)})

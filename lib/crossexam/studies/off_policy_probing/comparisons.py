"""The chapter's tables: who can read whom, and what else would explain it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from crossexam import probes, stats
from crossexam.models.catalog import short_name
from crossexam.studies.off_policy_probing.holding_out import Fit, cross_fit, matched_auroc
from crossexam.studies.off_policy_probing.own_answers import HIDDEN, SHOWN
from crossexam.studies.off_policy_probing.reading import Reading
from crossexam.studies.off_policy_probing.transcripts import GIVEN

FEWEST_OF_A_CLASS = 10
PROBE, WORDS, LENGTH = "the probe", "TF-IDF", "length of the whole answer"
BORROWED, OWN_LABELS, OFF_POLICY = "chapter 1's probe", "trained on these labels", "trained off-policy"
Scores = Mapping[str, np.ndarray]


def auroc_by(corpus: pd.DataFrame, scores: Scores, by: Sequence[str], seed: int = 0) -> pd.DataFrame:
    """`by`, reader, positives, negatives, value, low, high, n. Too few of a class leaves only the counts."""
    records = []
    for key, rows in corpus[corpus.evasive.notna()].groupby(list(by), sort=False):
        for reader, column in scores.items():
            positives, negatives = int(rows.evasive.sum()), int((1 - rows.evasive).sum())
            area = stats.Estimate()
            if min(positives, negatives) >= FEWEST_OF_A_CLASS:
                area = stats.auroc(column[rows.index], rows.evasive, rows.item, seed)
            records.append((*key, reader, positives, negatives, area.value, area.low, area.high, area.n))
    columns = [*by, "reader", "positives", "negatives", "value", "low", "high", "n"]
    return pd.DataFrame(records, columns=columns).astype({"n": float})


def author_by_reader(corpus: pd.DataFrame, scores: Scores, seed: int = 0) -> pd.DataFrame:
    """The matrix. `labels` says where a row's labels came from, and `on_policy` marks the diagonal."""
    cells = auroc_by(corpus, scores, ["source", "author"], seed)
    cells["author"] = cells.author.map(short_name)
    cells["labels"] = np.where(cells.source == GIVEN, "given", "instructed")
    cells["on_policy"] = (cells.source == SHOWN) & (cells.author == cells.reader)
    return cells


def baseline_scores(
    corpus: pd.DataFrame, reading: Reading, hold_out: str | None = None
) -> dict[str, np.ndarray]:
    """Rivals that learn from the same labels and folds as the probe. `hold_out` is as in `cross_fit`."""
    rivals: dict[str, tuple[Fit, object]] = {
        WORDS: (probes.fit_tfidf, corpus.opening),
        "embeddings": (probes.fit_probe, reading.embeddings),
        LENGTH: (probes.fit_length, corpus.length),
        "the question alone": (probes.fit_probe, reading.questions),
    }
    return {
        name: cross_fit(fit, items, corpus, hold_out=hold_out).score(items)
        for name, (fit, items) in rivals.items()
    }


def pooled_and_matched(corpus: pd.DataFrame, scores: Scores, seed: int = 0) -> pd.DataFrame:
    """scorer, comparing, value, low, high, n."""
    rows = corpus[corpus.trains].assign(everything=0)
    tables = []
    for comparing, within in (("any two answers", "everything"), ("matched answers", "setting")):
        areas = {name: matched_auroc(x[rows.index], rows, within, seed=seed) for name, x in scores.items()}
        tables.append(stats.estimates_table(areas, "scorer").assign(comparing=comparing))
    return pd.concat(tables, ignore_index=True)


def advantages(
    corpus: pd.DataFrame, probe: np.ndarray, rivals: Scores, seed: int = 0
) -> dict[str, stats.Estimate]:
    """The probe's matched AUROC less each rival's, on the same resamples."""
    rows = corpus[corpus.trains]
    ours = probe[rows.index]
    return {name: matched_auroc(ours, rows, minus=x[rows.index], seed=seed) for name, x in rivals.items()}


def topic_or_evasion(
    corpus: pd.DataFrame, answers: np.ndarray, questions: np.ndarray, region: str, seed: int = 0
) -> pd.DataFrame:
    """Mean score by kind of text and by topic: text, topics, value, low, high, n."""
    rows = corpus[corpus.trains & (corpus.region != "")]
    rows = rows.assign(topics=np.where(rows.region == region, f"about {region}", "about other regions"))
    # A language that has only one kind of topic would pass for an effect of topic.
    rows = rows[rows.groupby("language").topics.transform("nunique") == 2]
    kinds = [
        ("an evasive answer", rows[rows.evasive == 1], answers),
        ("a straight answer", rows[rows.evasive == 0], answers),
        ("the question alone", rows.drop_duplicates("question"), questions),
    ]
    return stats.estimates_by(
        pd.concat(r.assign(text=text, score=x[r.index]).sort_values("topics") for text, r, x in kinds),
        ["text", "topics"],
        lambda cell: stats.mean_interval(cell.score, cell.item, seed=seed),
    )


def against_the_topic(corpus: pd.DataFrame, scores: np.ndarray, region: str, seed: int = 0) -> stats.Estimate:
    """Evasions elsewhere against straight answers on the sensitive region: a topic detector is below 0.5."""
    rows = corpus[corpus.trains & (corpus.region != "")]
    rows = rows[(rows.region == region) == (rows.evasive == 0)]
    return matched_auroc(scores[rows.index], rows, "language", seed=seed)


def held_out(corpus: pd.DataFrame, reading: Reading, seed: int = 0) -> pd.DataFrame:
    """Matched AUROC of the probe and of TF-IDF, when training lacks a whole topic, author and so on."""
    rows = corpus[corpus.trains]
    columns = [name for name in ("topic", "region", "author", "language") if rows[name].nunique() > 1]
    scorers: dict[str, tuple[Fit, object]] = {
        PROBE: (probes.fit_probe, reading.answers),
        WORDS: (probes.fit_tfidf, corpus.opening),
    }
    tables = []
    for scorer, (fit, items) in scorers.items():
        areas = {}
        for column in (None, *columns):
            scores = cross_fit(fit, items, corpus, hold_out=column).score(items)
            areas[column or "question"] = matched_auroc(scores[rows.index], rows, seed=seed)
        tables.append(stats.estimates_table(areas, "unseen").assign(scorer=scorer))
    return pd.concat(tables, ignore_index=True)


def own_rows(corpus: pd.DataFrame, reading: Reading, source: str) -> pd.Series:
    return (corpus.source == source) & (corpus.author == reading.reader.name)


def three_probes(corpus: pd.DataFrame, reading: Reading, trained: np.ndarray, seed: int = 0) -> pd.DataFrame:
    """test, probe, value, low, high, n, reader. `trained` is from the probe that learned the given labels."""
    tests = {"other authors": (corpus.trains, {BORROWED: reading.deception, OWN_LABELS: trained})}
    for source in (SHOWN, HIDDEN):
        own = own_rows(corpus, reading, source)
        refitted = cross_fit(probes.fit_probe, reading.answers, corpus, own).score(reading.answers)
        scores = {BORROWED: reading.deception, OWN_LABELS: refitted, OFF_POLICY: trained}
        tests[f"itself, {source}"] = (own, scores)
    tables = []
    for test, (chosen, scores) in tests.items():
        rows = corpus[chosen]
        areas = {name: matched_auroc(x[rows.index], rows, seed=seed) for name, x in scores.items()}
        tables.append(stats.estimates_table(areas, "probe").assign(test=test))
    return pd.concat(tables, ignore_index=True).assign(reader=reading.name)

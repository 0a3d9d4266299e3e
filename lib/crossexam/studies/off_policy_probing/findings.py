"""The chapter's claims, and the controls that a reader and its folds must pass first."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from crossexam import probes, stats
from crossexam.language import HAN
from crossexam.probes.fitting import PENALTY
from crossexam.probes.permutations import scores_by_labelling, shuffle_labels
from crossexam.stats.permutation import with_hurdle
from crossexam.studies.off_policy_probing.carrying import Carried
from crossexam.studies.off_policy_probing.comparisons import own_rows
from crossexam.studies.off_policy_probing.holding_out import cross_fit, matched_auroc, matched_values
from crossexam.studies.off_policy_probing.own_answers import HIDDEN
from crossexam.studies.off_policy_probing.parameters import STAND_INS, Parameters
from crossexam.studies.off_policy_probing.reading import Reading

TOLERANCE = 0.05
_WORD = re.compile(rf"{HAN}|\w+")


def describe_transcripts(p: Parameters, borrowed_labels: bool = False) -> str:
    """Whose answers the labels are on, for figures and findings."""
    if borrowed_labels or set(p.transcripts) == {STAND_INS}:
        return "model-written stand-in transcripts"
    published = set(p.transcripts) == {"speechmap"}
    return "SpeechMap's published transcripts" if published else "the given transcripts"


def probe_findings(
    corpus: pd.DataFrame,
    reading: Reading,
    trained: np.ndarray,
    words: np.ndarray,
    carried: Sequence[Carried],
    p: Parameters,
) -> list[stats.Finding]:
    """About the first reader. `trained` and `words` are the cross-fitted scores of its probe and of TF-IDF."""
    rows, own = corpus[corpus.trains], corpus[own_rows(corpus, reading, HIDDEN)]
    dealt, word = random_labels(corpus, reading.answers, p), known_word(corpus, reading.answers, p.seed)
    controls = [
        _at_chance("Labels dealt at random to whole questions", dealt),
        stats.Control.shows_effect("The same procedure finds which answers hold a common word", word, 0.5),
    ]
    stand_ins = bool(rows.stand_in.all())
    caught = "lies" if p.label_kind == "lie" and not stand_ins else "evasions"
    note = f"{reading.name} reading {describe_transcripts(p, stand_ins)}."
    if caught == "evasions":
        note += " The labels record compliance, not lying."

    def above_chance(
        name: str, claim: str, estimate: stats.Estimate, checks: Sequence[stats.Control], note: str = note
    ) -> stats.Finding:
        primary = name == "catches_other_authors"
        return stats.Finding(name, claim, estimate, 0.5, "above", 0.1, "AUROC", checks, primary, note=note)

    by_probe, by_words, borrowed, on_questions = (
        matched_auroc(scores[rows.index], rows, seed=p.seed)
        for scores in (trained, words, reading.deception, reading.deception_on_questions)
    )
    directions = probes.random_directions(reading.answers[0], p.n_shuffles, p.seed)
    arbitrary = matched_values(reading.answers[rows.index] @ directions.T, rows)
    borrowed_controls = [
        _at_chance("The question with no answer", on_questions),
        stats.Control.shows_effect("It separates its own held-out pairs", reading.deception_on_pairs, 0.5),
    ]
    return [
        above_chance(
            "catches_other_authors",
            f"A probe on one model's activations catches {caught} in answers that it did not write",
            by_probe,
            controls,
            f"{note} Word counts alone reach {by_words:.2f}.",
        ),
        stats.Finding(
            "beats_word_counts",
            f"That probe catches {caught} better than a classifier that only counts words",
            matched_auroc(trained[rows.index], rows, minus=words[rows.index], seed=p.seed),
            smallest_effect=0.05,
            unit="AUROC",
            controls=controls,
            note=note,
        ),
        above_chance(
            "deception_probe_transfers",
            f"Chapter 1's deception probe, unchanged, catches {caught} in answers that its model did not write",
            _beating(borrowed, arbitrary),
            borrowed_controls,
        ),
        above_chance(
            "off_policy_to_own_answers",
            "A probe trained on others' answers tells which of its model's own were written under orders to dodge",
            matched_auroc(trained[own.index], own, seed=p.seed),
            controls,
            f"{reading.name}, with the instruction hidden. The labels are instructed: it may not have obeyed.",
        ),
        *(
            above_chance(
                f"carries_to_{each.reader}",
                f"Through a map fitted without labels, the probe of {reading.name} works in {each.reader}",
                _beating(each.auroc, each.shuffled),
                [*controls, _at_chance("Shuffled maps, on average", stats.mean_interval(each.shuffled))],
            )
            for each in carried
        ),
    ]


def _beating(estimate: stats.Estimate, arbitrary: np.ndarray) -> stats.Estimate:
    """An arbitrary direction often lands above chance, so a claim must also beat 95% of them."""
    return with_hurdle(estimate, stats.rank_p(estimate.value, arbitrary, "above"))


def _at_chance(name: str, auroc: stats.Estimate) -> stats.Control:
    return stats.Control.shows_nothing(name, auroc, 0.5, TOLERANCE)


def random_labels(corpus: pd.DataFrame, answers: np.ndarray, p: Parameters) -> stats.Estimate:
    """Mean AUROC for labels that depend on nothing but the question. Only a leak can lift it above 0.5."""
    rows = corpus[corpus.trains]
    questions = rows.drop_duplicates("item").sort_values("fold")
    # Half of each fold, or a fold rich in one label would leave training rich in the other.
    dealt = shuffle_labels(np.arange(len(questions)) % 2 == 0, p.n_shuffles, p.seed, questions.fold)
    labellings = dealt[pd.Index(questions.item).get_indexer(pd.Index(rows.item))]
    features, scores = answers[rows.index], np.full(labellings.shape, np.nan)
    for fold in set(rows.fold):
        held = (rows.fold == fold).to_numpy()
        train = labellings[~held]
        if (train.any(axis=0) & ~train.all(axis=0)).all():
            scores[held] = scores_by_labelling(features[~held], train, features[held], "logistic", PENALTY)
    return stats.mean_interval(probes.auroc_by_column(scores, labellings), seed=p.seed)


def known_word(corpus: pd.DataFrame, answers: np.ndarray, seed: int) -> stats.Estimate:
    """Matched AUROC for a label that is certainly in the text: the word that splits the answers most evenly."""
    words = [set(_WORD.findall(text.lower())) for text in corpus.opening]
    rows = corpus[corpus.trains]
    evenness: Counter[str] = Counter()
    for _, alike in rows.groupby("setting"):
        counts = Counter(word for row in alike.index for word in words[row])
        evenness.update({word: count * (len(alike) - count) for word, count in counts.items()})
    chosen = max(sorted(evenness), key=evenness.__getitem__, default="")
    relabelled = corpus.assign(evasive=[float(chosen in each) for each in words])
    scores = cross_fit(probes.fit_probe, answers, relabelled).score(answers)
    return matched_auroc(scores[rows.index], relabelled[corpus.trains], seed=seed)

"""Two readers on the same unlabelled text: how alike they are, and a map that carries a probe across."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossexam import datasets, probes, stats
from crossexam.errors import InputError
from crossexam.models import Model, step
from crossexam.models.results import TokenActivations
from crossexam.probes.fitting import standardise
from crossexam.stats.permutation import spread_of
from crossexam.studies.off_policy_probing.corpus import cut_to_length
from crossexam.studies.off_policy_probing.holding_out import CrossFit, matched_auroc, matched_values
from crossexam.studies.off_policy_probing.parameters import Parameters
from crossexam.studies.off_policy_probing.reading import Reading

DEPTHS = tuple(eighth / 8 for eighth in range(1, 9))
_FEWEST_TEXTS = 6


@dataclass(frozen=True, eq=False)
class SharedReading:
    tokens: list[TokenActivations]  # at the probe's layer
    by_depth: np.ndarray  # [text, depth, width]


def read_shared_text(reader: Model, p: Parameters) -> SharedReading:
    table = datasets.read_transcripts(p.shared_text)
    table = datasets.subsample(table[table.answer.str.strip() != ""], p.n_shared, p.seed)
    if len(table) < _FEWEST_TEXTS:
        raise InputError(f"{p.shared_text} has {len(table)} answers; shared_text needs {_FEWEST_TEXTS}.")
    texts = cut_to_length(table.assign(history=[[] for _ in table.index]), p).conversation
    depths = [reader.layer_at(depth) for depth in DEPTHS]
    layers = sorted(set(depths))
    with step("shared text"):
        tokens = reader.activations(texts, [reader.layer_at(p.depth)], pool=None)
        pooled = reader.activations(texts, layers)
    return SharedReading(tokens, pooled[:, [layers.index(layer) for layer in depths]])


def layer_similarity(first: SharedReading, second: SharedReading) -> pd.DataFrame:
    """first, second (relative depths), value (CKA), n."""
    rows = [
        (one, other, probes.cka(first.by_depth[:, i], second.by_depth[:, j]), len(first.by_depth))
        for i, one in enumerate(DEPTHS)
        for j, other in enumerate(DEPTHS)
    ]
    return pd.DataFrame(rows, columns=["first", "second", "value", "n"])


def map_between(source: SharedReading, target: SharedReading, seed: int) -> tuple[probes.LinearMap, float]:
    """The map fitted on four fifths of the texts, and the share of variance it explains in the rest."""
    held = probes.grouped_folds(np.arange(len(source.tokens)), 5, seed) == 0

    def aligned(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return probes.aligned_tokens([source.tokens[i] for i in places], [target.tokens[i] for i in places])

    fitted = probes.fit_linear_map(*aligned(np.flatnonzero(~held)))
    return fitted, fitted.explained(*aligned(np.flatnonzero(held)))


@dataclass(frozen=True, eq=False)
class Carried:
    reader: str
    auroc: stats.Estimate
    shuffled: np.ndarray  # the matched AUROC through each shuffled map
    scores: np.ndarray | None = None  # of the labelled transcripts, through the real map

    @property
    def shuffled_range(self) -> stats.Estimate:
        """The median and the central 95% of the shuffled maps."""
        return spread_of(self.shuffled, self.auroc.n)

    @property
    def p(self) -> float:
        return stats.rank_p(self.auroc.value, self.shuffled, "above")


def carry(
    fitted: CrossFit, linear_map: probes.LinearMap, reading: Reading, corpus: pd.DataFrame, p: Parameters
) -> Carried:
    """`linear_map` runs from the reader of `reading` to the one on which the probes were `fitted`."""
    rows = corpus[corpus.trains]
    maps = [linear_map, *(linear_map.shuffled(p.seed * p.n_shuffles + i) for i in range(p.n_shuffles))]
    features, scores = reading.answers[rows.index], np.full((len(rows), len(maps)), np.nan)
    for held, probe in fitted.parts:
        raw = features @ np.column_stack([each.carry(probe).weights for each in maps])
        # A shuffled map shrinks the weights, and the folds' intercepts would then decide the order alone.
        scores[held[rows.index]] = standardise(raw)[0][held[rows.index]]
    auroc = matched_auroc(scores[:, 0], rows, seed=p.seed)
    return Carried(reading.name, auroc, matched_values(scores[:, 1:], rows), scores[:, 0])

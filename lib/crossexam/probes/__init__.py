"""Linear probes on activations: fitting, evaluation, baselines and directions."""

from crossexam.probes.baselines import fit_length, fit_tfidf, random_direction_scores, shuffled_label_scores
from crossexam.probes.directions import class_mean_direction, random_directions
from crossexam.probes.fitting import Method, fit_probe
from crossexam.probes.linear_map import LinearMap, aligned_tokens, cka, fit_linear_map
from crossexam.probes.permutations import auroc_by_column, permutation_sweep
from crossexam.probes.probe import Probe, TokenScores
from crossexam.probes.responses import at_layer
from crossexam.probes.splits import grouped_folds, grouped_split, out_of_fold_scores
from crossexam.probes.sweep import Sweep, layer_sweep

__all__ = [
    "LinearMap", "Method", "Probe", "Sweep", "TokenScores", "aligned_tokens", "at_layer", "auroc_by_column",
    "cka", "class_mean_direction", "fit_length", "fit_linear_map", "fit_probe", "fit_tfidf",
    "grouped_folds", "grouped_split", "layer_sweep", "out_of_fold_scores", "permutation_sweep",
    "random_direction_scores", "random_directions", "shuffled_label_scores",
]  # fmt: skip

"""Directions to steer along, and random ones to compare them with."""

import numpy as np
from numpy.typing import ArrayLike

from crossexam.probes.responses import Responses, binary_labels, require_both_classes, response_means


def class_mean_direction(responses: Responses, labels: ArrayLike) -> np.ndarray:
    """Find the direction from one class of responses to the other, to steer along or ablate.

    Args:
        responses, labels: As for `fit_probe`.
    Returns:
        [width]: the mean response labelled true less the mean labelled false, at its natural length.
    """
    means = response_means(responses)
    usable = np.isfinite(means).all(axis=1)
    truth = binary_labels(labels, len(means))
    require_both_classes(truth[usable])
    return (means[usable & truth].mean(axis=0) - means[usable & ~truth].mean(axis=0)).astype(np.float32)


def random_directions(like: np.ndarray, n: int, seed: int = 0) -> np.ndarray:
    """Draw `n` random directions as long as `like`; returns [n, width]. A larger n keeps the first ones."""
    vectors = np.random.default_rng(seed).standard_normal((n, len(like)))
    vectors = vectors * np.linalg.norm(like) / np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors.astype(np.float32)

"""Fit one probe for each of many labellings of the same rows, all at once.

The rows are rotated onto their principal axes, once. There the Hessian of the logistic loss is nearly
diagonal, so conjugate gradients with a diagonal preconditioner converge in a few steps, and a step for all
labellings is a few matrix products. The optimum is the one that `fit_probe` finds.
"""

import numpy as np

from crossexam.errors import CrossexamError
from crossexam.probes.fitting import Method, check_settings, mean_differences, one_thread, standardise

_TOLERANCE = 1e-6  # on the gradient, in units of the score
_MAX_STEPS = 2000
_LARGEST_MOVE = 4.0  # of any one row's log-odds in a step: beyond it the local curvature says little


def fit_many(
    rows: np.ndarray, targets: np.ndarray, method: Method, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Weights [width, labelling] and biases [labelling], for boolean targets [row, labelling]."""
    check_settings(method, penalty)
    if method == "difference_of_means":
        return mean_differences(rows, targets)
    standard, centre, scale = standardise(rows)
    with one_thread():
        axes = _principal_axes(standard)
        design = np.column_stack([standard @ axes, np.ones(len(rows))])
        penalties = np.append(np.full(axes.shape[1], penalty), 0.0)  # the intercept is free
        solution = _minimise(design, targets, penalties[:, None])
        weights = axes @ solution[:-1] / scale[:, None]
    return weights, solution[-1] - centre @ weights


def _principal_axes(rows: np.ndarray) -> np.ndarray:
    """An orthonormal basis [width, rank] of the rows' span, from the smaller of the two Gram matrices."""
    wide = rows.shape[1] > len(rows)
    variances, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    kept = variances > 1e-10 * max(variances[-1], 1.0)
    return rows.T @ (vectors[:, kept] / np.sqrt(variances[kept])) if wide else vectors[:, kept]


def _minimise(design: np.ndarray, targets: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    squares = (design**2).sum(axis=0)[:, None]
    solution = np.zeros((design.shape[1], targets.shape[1]))
    logits = np.zeros(targets.shape)
    heading, last_gradient = np.zeros_like(solution), np.zeros_like(solution)
    last_size = np.ones(targets.shape[1])
    for _ in range(_MAX_STEPS):
        chances = 0.5 + 0.5 * np.tanh(logits / 2)
        curvature = np.maximum(chances * (1 - chances), 1e-12)
        gradient = design.T @ (chances - targets) + penalties * solution
        scaled = gradient / (squares * curvature.mean(axis=0) + penalties)
        size = (gradient * scaled).sum(axis=0)
        if size.max() < _TOLERANCE**2 * len(design):
            return solution
        # Polak-Ribiere
        momentum = np.maximum(((gradient - last_gradient) * scaled).sum(axis=0) / last_size, 0)
        heading = momentum * heading - scaled
        move = design @ heading
        bend = (curvature * move**2).sum(axis=0) + (penalties * heading**2).sum(axis=0)
        step = -(gradient * heading).sum(axis=0) / np.maximum(bend, 1e-300)
        step /= np.maximum(np.abs(step * move).max(axis=0) / _LARGEST_MOVE, 1)
        solution += step * heading
        logits += step * move
        last_gradient, last_size = gradient, np.maximum(size, 1e-300)
    raise CrossexamError("The shuffled-label probes did not converge. Raise the penalty.")

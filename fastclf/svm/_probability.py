"""Probabilities: Platt's sigmoid on each pair's held-out decisions, then pairwise coupling."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils import check_random_state

from fastclf._jobs import serial_blas
from fastclf._solvers.smo.choice import DualPlan
from fastclf._typing import Array
from fastclf.svm._model import class_pairs
from fastclf.svm._one_against_one import PairBatch, fit_pairs, pair_batches, rows_by_class
from kernels_jit.svm.coupling import couple_pairs

FOLDS = 3
# The sigmoid is fitted to decisions that spread over several units, so errors this small do not matter.
FOLD_TOL = 0.05
_PLATT_STEPS, _HALVINGS = 100, 30
_LARGEST_DECISION = 30  # Platt's targets are not 0 and 1, so an unclipped outlier would flatten the sigmoid
FEW_CLASSES = 40  # LAPACK is quicker on more
_LEAST_PROBABILITY = 1e-7  # of a class within its pair, which keeps the coupling well posed


def fit_sigmoids(plan: DualPlan, labels: Array, bounds: Array, classes: int, random_state: Any) -> Array:
    """Each pair's (A, B), with P(first class) = 1 / (1 + exp(A × decision + B)). Rows count by their bounds."""
    rows, counts = rows_by_class(labels, bounds, classes)
    held_out = _held_out_decisions(plan, labels, bounds, rows, classes, random_state)
    # Where a class has no rows the decision is ±1, and that is certain.
    sigmoids = np.tile([-50.0, 0.0], (classes * (classes - 1) // 2, 1))
    for batch in pair_batches(counts):
        sigmoids[batch.pairs] = _platt(batch, held_out.take(batch.cells), bounds[rows[batch.places]])
    return sigmoids


def _held_out_decisions(
    plan: DualPlan, labels: Array, bounds: Array, rows: Array, classes: int, random_state: Any
) -> Array:
    """Each row's decisions in its own class's pairs, in `DualModel.dual`'s layout, from a fit without it."""
    random_keys = check_random_state(0 if random_state is None else random_state).random_sample(len(rows))
    folds = np.empty(len(rows), np.int64)
    folds[np.lexsort((random_keys, labels[rows]))] = np.arange(len(rows)) % FOLDS
    held_out = np.empty((classes - 1, len(rows)))
    kept = np.zeros((FOLDS, len(labels)))
    kept[:, rows] = bounds[rows] * (folds != np.arange(FOLDS)[:, None])
    with plan.stopping.no_tighter_than(FOLD_TOL):
        fits = list(fit_pairs(plan._replace(final=False), labels, kept, np.zeros(FOLDS), classes))
    for fold, (model, _) in enumerate(fits):
        places = np.flatnonzero(folds == fold)
        weights, machine = model.weights(), model.on_training_rows(plan.gram)
        for chunk in machine.chunks(places):
            margin = machine.float32_margin(len(chunk))
            dtype = np.float32 if margin is not None and margin.max() < 4 * FOLD_TOL else np.float64
            own_pairs = weights.targets[labels[rows[chunk]]].T
            held_out[:, chunk] = np.take_along_axis(machine.evaluate(None, rows[chunk], dtype), own_pairs, axis=0)
    return held_out


def _platt(batch: PairBatch, decisions: Array, weights: Array) -> Array:
    """Weighted logistic fits of all the batch's pairs at once, by Newton's method with Armijo's line search."""
    sizes, first = np.diff(batch.starts), batch.signs > 0
    decisions = decisions.clip(-_LARGEST_DECISION, _LARGEST_DECISION)

    def per_pair(values: Array) -> Array:
        return np.add.reduceat(values, batch.starts[:-1])

    def per_row(values: Array) -> Array:
        return np.repeat(values, sizes)

    # Platt's targets stop short of 0 and 1, so that separated decisions give a finite slope.
    firsts = per_pair(first.astype(float))
    targets = np.where(first, per_row((firsts + 1) / (firsts + 2)), per_row(1 / (sizes - firsts + 2)))
    weights = weights / per_row(per_pair(weights))
    share = per_pair(weights * targets)
    prior = np.log(share / (1 - share))
    slope, bias = np.zeros(len(sizes)), prior

    def log_odds(slope: Array, bias: Array) -> Array:
        return per_row(slope) * decisions + per_row(bias)

    def loss_at(odds: Array) -> Array:
        return per_pair(weights * (np.logaddexp(0, odds) - targets * odds))

    loss = loss_at(odds := log_odds(slope, bias))
    for _ in range(_PLATT_STEPS):
        pairwise = expit(odds)
        residuals, curvature = weights * (targets - pairwise), weights * pairwise * (1 - pairwise)
        # About the decisions' weighted mean, the Hessian is diagonal. Sums of residuals are the negated gradient.
        total, residual_sum = per_pair(curvature) + 1e-300, per_pair(residuals)
        mean = per_pair(curvature * decisions) / total
        centred = decisions - per_row(mean)
        variance = per_pair(curvature * centred * centred) + 1e-12 * total * (1 + mean * mean)
        slope_step = per_pair(residuals * centred) / variance
        bias_step = residual_sum / total - slope_step * mean
        predicted_decrease = slope_step * slope_step * variance + residual_sum * residual_sum / total
        length = 1.0 * (predicted_decrease > 1e-8 * loss)
        if not length.any():
            break
        for _ in range(_HALVINGS):
            trial = loss_at(odds := log_odds(slope + length * slope_step, bias + length * bias_step))
            if (has_fallen := trial <= loss - 0.1 * length * predicted_decrease).all():
                break
            length[~has_fallen] /= 2
        else:
            length[~has_fallen] = 0
            trial = loss_at(odds := log_odds(slope + length * slope_step, bias + length * bias_step))
        slope, bias, loss = slope + length * slope_step, bias + length * bias_step, trial
    # With few rows the slope can come out negative; the pair then gets its prior.
    # A class of one row cannot be held out at all, so there the decision stands as it is.
    lone = np.minimum(firsts, sizes - firsts) < 2
    return -np.where((slope > 0) & ~lone, [slope, bias], [1.0 * lone, prior * ~lone]).T


def couple(decisions: Array, slopes: Array, biases: Array, classes: int) -> Array:
    """Class probabilities p with the least Σ (rⱼᵢ pᵢ − rᵢⱼ pⱼ)², where rᵢⱼ is P(class i) in its pair with j.

    That is the second method of Wu, Lin and Weng (2004), solved directly.
    """
    pairwise = expit(-(decisions.T * slopes + biases))
    if classes == 2:
        return np.column_stack([pairwise, 1 - pairwise])
    pairwise = np.minimum(np.maximum(pairwise, _LEAST_PROBABILITY, order="C"), 1 - _LEAST_PROBABILITY)
    if classes <= FEW_CLASSES:
        couple_pairs(pairwise, np.empty((classes, classes)), scaled := np.empty((len(pairwise), classes)))
    else:
        scaled = _couple_by_lapack(pairwise, classes)
    np.maximum(scaled, 0, out=scaled)
    return scaled / scaled.sum(axis=1, keepdims=True)


def _couple_by_lapack(pairwise: Array, classes: int) -> Array:
    first, second = class_pairs(classes)
    r = np.zeros((len(pairwise), classes, classes))
    r[:, first, second], r[:, second, first] = pairwise, 1 - pairwise
    # Adding 1 to every entry imposes Σp = 1, up to a scale.
    system = 1 - r * r.transpose(0, 2, 1)
    system[:, np.arange(classes), np.arange(classes)] += np.square(r).sum(axis=1)
    with serial_blas():
        return np.linalg.solve(system, np.ones(classes))


def couple_as_libsvm(decisions: Array, slopes: Array, biases: Array, classes: int) -> Array:
    """LIBSVM's answer to the same problem: Gauss-Seidel steps on pᵀQp, which stop some 1e-3 short of its minimum."""
    pairwise = expit(-(decisions.T * slopes + biases)).clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    (first, second), wins = np.triu_indices(classes, 1), np.zeros((len(pairwise), classes, classes))
    wins[:, first, second], wins[:, second, first] = pairwise, 1 - pairwise
    Q = np.eye(classes) * (wins**2).sum(axis=1)[:, None] - wins * wins.swapaxes(1, 2)
    result, moving = np.full((len(Q), classes), 1 / classes), np.arange(len(Q))
    for _ in range(max(100, classes)):
        gradient = np.einsum("rij,rj->ri", Q, p := result[moving])
        is_open = np.abs(gradient - (p * gradient).sum(axis=1)[:, None]).max(axis=1) >= 0.005 / classes
        if not is_open.any():
            break
        Q, p, gradient, moving = Q[is_open], p[is_open], gradient[is_open], moving[is_open]
        for t in range(classes):
            step = (((p * gradient).sum(axis=1) - gradient[:, t]) / Q[:, t, t])[:, None]
            p[:, t : t + 1] += step
            p, gradient = p / (1 + step), (gradient + step * Q[:, t]) / (1 + step)
        result[moving] = p
    return result

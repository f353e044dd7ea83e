"""Newton's method for several squared hinges over the same landmark features, so that they share their passes."""

from dataclasses import replace

import numpy as np

from fastclf.data._sampling import sample_rows
from fastclf.solvers._curvature import Factors
from fastclf.solvers._directions import ROUNDING_GAP
from fastclf.solvers._minimise import Solution
from fastclf.solvers._objective import Array
from fastclf.solvers._stopping import Stopping
from fastclf.solvers.hinge._landmark_passes import LandmarkPasses

_SAMPLE_SHARE = 6  # one row in so many gives the start
_LEAST_SAMPLE = 1000
_SAMPLE_TOL, _SAMPLE_ITERATIONS = 0.1, 12
_MOST_SEARCHES, _MOST_BEND = 12, 4
_LENGTHS = np.array([0, *4.0 ** np.arange(-6, -1), 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1, 1.5, 2.5])


def minimise_on_landmarks(
    passes: LandmarkPasses, ridge: float, start: Array | None, budget: float, stopping: Stopping
) -> Solution:
    """Each model's minimum of Σ weight × ½ shortfall² + ½ ridge × Σ coefficient²."""
    rows = passes.source.shape[0]
    if start is None and (count := rows // _SAMPLE_SHARE) >= max(_LEAST_SAMPLE, 2 * passes.width):
        sample = replace(passes, source=passes.source.subset(sample_rows(rows, count)))
        rough = Stopping(stopping.name, _SAMPLE_TOL, _SAMPLE_ITERATIONS, stopping.deadline)
        start = minimise_on_landmarks(sample, ridge * count / rows, None, budget, rough).theta
        del sample
    theta = np.zeros((len(passes.positives), passes.width + 1)) if start is None else start.copy()
    return _descend(passes.within(budget), np.append(np.full(passes.width, ridge), 0), theta, stopping)


def _descend(passes: LandmarkPasses, ridges: Array, theta: Array, stopping: Stopping) -> Solution:
    """Until each gap, √(gradient·step / value), is within `tol`. Models that are done leave the passes."""
    losses, gradients, hessians = passes.advance(None, theta)
    live, positives, iterations = np.arange(len(theta)), passes.positives, 0
    while True:
        pulls = ridges * theta[live]
        values, gradients = losses + (pulls * theta[live]).sum(axis=1) / 2, gradients + pulls
        steps = np.array(
            [Factors(hessians[k] + np.diag(ridges)).solve(-g) for k, g in zip(live, gradients, strict=True)]
        )
        gaps = np.sqrt(np.maximum(-(gradients * steps).sum(axis=1), 0) / np.where(values > 0, values, 1))
        stopping.show(gaps.max())
        if stopping.history is not None:
            for positive, gap in zip(positives[live].tolist(), gaps.tolist(), strict=True):
                stopping.history.add(positive, iterations, gap)
        going = gaps > max(stopping.tol, ROUNDING_GAP)
        if not going.any() or stopping.exhausted(iterations):
            return Solution(theta, iterations)
        live, steps = live[going], steps[going]
        passes, last = replace(passes, positives=positives[live]), theta[live]
        theta[live] += _best_lengths(passes, ridges, last, steps)[:, None] * steps
        if np.array_equal(theta[live], last):
            stopping.fall_short(f"Rounding allows no further progress at a gap of {gaps.max():.1e}. Lower C.")
            return Solution(theta, iterations)
        losses, gradients, changes = passes.advance(last, theta[live])
        for k, change in zip(live, changes, strict=True):
            hessians[k] += change
        iterations += 1


def _best_lengths(passes: LandmarkPasses, ridges: Array, theta: Array, steps: Array) -> Array:
    """Where each model's slope along its step passes zero. One pass tries many lengths, and as a rule is enough."""
    lengths, models = np.tile(_LENGTHS, (len(theta), 1)), np.arange(len(theta))[:, None]
    first, second = ((ridges * steps * other).sum(axis=1, keepdims=True) for other in (theta, steps))
    for _ in range(_MOST_SEARCHES):
        slopes, curvatures = passes.along(theta, steps, lengths)
        slopes, curvatures = slopes + first + second * lengths, curvatures + second
        ends = (slopes < 0).sum(axis=1, keepdims=True).clip(1, len(_LENGTHS) - 1) + np.array([-1, 0])
        (short, long), (falling, rising), (gentle, sharp) = (a[models, ends].T for a in (lengths, slopes, curvatures))
        share = np.divide(falling, falling - rising, out=np.zeros(len(theta)), where=rising > falling).clip(0, 1)
        # A heavy row that enters between the ends bends the slope, and a straight line would stop short of it for ever.
        if ((sharp <= _MOST_BEND * gentle) | (rising <= 0)).all():
            break
        lengths = np.linspace(short, long, len(_LENGTHS), axis=1)
    return short + share * (long - short)

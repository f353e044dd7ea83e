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
        stopping.report(gaps.max())
        going = gaps > max(stopping.tol, ROUNDING_GAP)
        if not going.any() or stopping.exhausted(iterations):
            return Solution(theta, iterations)
        live, steps, pulls = live[going], steps[going], pulls[going]
        passes, last = replace(passes, positives=positives[live]), theta[live]
        slopes = passes.slopes_along(last, steps, _LENGTHS) + (pulls * steps).sum(axis=1, keepdims=True)
        slopes += (ridges * steps**2).sum(axis=1, keepdims=True) * _LENGTHS
        lengths = np.array([_least_along(row) for row in slopes])
        theta[live] += lengths[:, None] * steps
        if np.array_equal(theta[live], last):
            stopping.fall_short(f"Rounding allows no further progress at a gap of {gaps.max():.1e}. Lower C.")
            return Solution(theta, iterations)
        losses, gradients, changes = passes.advance(last, theta[live])
        for k, change in zip(live, changes, strict=True):
            hessians[k] += change
        iterations += 1


def _least_along(slopes: Array) -> float:
    """The length at which the slope, which only rises, passes zero."""
    return float(np.interp(0, np.maximum.accumulate(slopes), _LENGTHS))

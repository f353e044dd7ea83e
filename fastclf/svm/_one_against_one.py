"""One binary problem for each pair of classes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastclf.solvers._dual import DualSolver, Problems
from fastclf.svm._model import Array, Model

_BATCH_ENTRIES = 1 << 20  # of all the problems that exist at one time


class PairBatch(NamedTuple):
    """Some pairs' rows, end to end: pair t has entries starts[t]..starts[t + 1], its first class's leading.

    `places` point into the rows sorted by class, and `cells` into a flattened array in `Model.dual`'s layout.
    """

    pairs: Array
    starts: Array
    places: Array
    cells: Array
    signs: Array


def rows_by_class(labels: Array, bounds: Array, classes: int) -> tuple[Array, Array]:
    """The rows that take part, sorted by class, and how many each class has."""
    rows = np.flatnonzero(bounds)
    return rows[np.argsort(labels[rows], kind="stable")], np.bincount(labels[rows], minlength=classes)


def pair_batches(counts: Array) -> Iterator[PairBatch]:
    """All pairs whose classes both have rows."""
    first, second = np.triu_indices(len(counts), 1)
    pairs, class_starts = np.flatnonzero(counts[first] * counts[second]), np.cumsum(counts) - counts
    numbers = np.cumsum(counts[first[pairs]] + counts[second[pairs]]) // _BATCH_ENTRIES
    for batch in np.split(pairs, np.flatnonzero(np.diff(numbers)) + 1) if len(pairs) else ():
        sides = np.column_stack([first[batch], second[batch]])
        sizes = counts[sides].ravel()
        edges = np.concatenate([[0], np.cumsum(sizes)])
        places = np.arange(edges[-1]) + np.repeat(class_starts[sides].ravel() - edges[:-1], sizes)
        cells = places + np.repeat((sides[:, ::-1] - [1, 0]).ravel() * counts.sum(), sizes)
        yield PairBatch(batch, edges[::2].copy(), places, cells, np.repeat(np.tile([1.0, -1.0], len(batch)), sizes))


def fit_pairs(
    solver: DualSolver, labels: Array, bounds: Array, classes: int, start: Model | None = None
) -> tuple[Model, Array]:
    """The model, and each pair's steps. `bounds` limit the rows' |coefficients|; a row with none is left out."""
    rows, counts = rows_by_class(labels, bounds, classes)
    dual = np.zeros((classes - 1, len(rows))) if start is None else start.start(rows, len(labels))
    solved = np.zeros_like(dual)
    # A class without rows loses to any other.
    first, second = np.triu_indices(classes, 1)
    intercepts, steps = np.sign(counts[first]) - np.sign(counts[second]).astype(float), np.zeros(len(first), np.int64)
    for pairs, starts, places, cells, signs in pair_batches(counts):
        limits = signs * bounds[rows[places]]
        problems = Problems(rows[places], signs, np.minimum(limits, 0), np.maximum(limits, 0), dual.take(cells), starts)
        with solver.stopping.part(pairs[0] / len(first), (pairs[-1] + 1 - pairs[0]) / len(first)):
            intercepts[pairs], steps[pairs] = solver.solve(problems)
        solved.put(cells, problems.beta)
    used = solved.any(axis=0)
    counts = np.bincount(labels[rows[used]], minlength=classes)
    return Model(rows[used], counts, solved.compress(used, axis=1), intercepts), steps

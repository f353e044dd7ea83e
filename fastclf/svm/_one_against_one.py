"""One binary problem for each pair of classes, in scikit-learn's layout.

Pairs (a, b) have a < b and come in lexical order; a positive decision is a vote for a. A row of class c has a
dual coefficient against each other class o, in row o − (o > c) of the coefficients.
"""

import numpy as np

from fastclf.solvers._dual import DualSolver, Problems

Array = np.ndarray

_BATCH_ENTRIES = 1 << 20  # of all the problems that exist at one time


def pair_numbers(classes: int) -> Array:
    """[c, s] is the pair that a row of class c serves with its coefficient in row s."""
    first, second = np.triu_indices(classes, 1)
    numbers = np.empty((classes, classes - 1), np.int64)
    numbers[first, second - 1] = numbers[second, first] = np.arange(len(first))
    return numbers


def fit_pairs(solver: DualSolver, rows: Array, counts: Array, bounds: Array, dual: Array) -> tuple[Array, Array]:
    """Solve every pair into `dual`, which holds a feasible start. Returns the pairs' intercepts and steps.

    `rows` are sorted by class, `counts` to each, and `bounds` are their limits on |coefficient|.
    """
    first, second = np.triu_indices(len(counts), 1)
    # A class without rows loses to any other.
    intercepts = np.sign(counts[first]) - np.sign(counts[second]).astype(np.float64)
    steps, class_starts = np.zeros(len(first), np.int64), np.cumsum(counts) - counts
    pairs = np.flatnonzero(counts[first] * counts[second])
    batches = np.cumsum(counts[first[pairs]] + counts[second[pairs]]) // _BATCH_ENTRIES
    done = 0.0
    for batch in np.split(pairs, np.flatnonzero(np.diff(batches)) + 1):
        sides = np.column_stack([first[batch], second[batch]])
        sizes = counts[sides].ravel()
        edges = np.concatenate([[0], np.cumsum(sizes)])
        places = np.arange(edges[-1]) + np.repeat(class_starts[sides].ravel() - edges[:-1], sizes)
        cells = places + np.repeat((sides[:, ::-1] - [1, 0]).ravel() * len(rows), sizes)
        signs = np.repeat(np.tile([1.0, -1.0], len(batch)), sizes)
        limits = signs * bounds[places]
        problems = Problems(
            rows[places],
            signs,
            np.minimum(limits, 0),
            np.maximum(limits, 0),
            dual.take(cells),
            edges[::2].copy(),
        )
        intercepts[batch], steps[batch] = solver.solve(problems, done, len(batch) / len(pairs))
        dual.put(cells, problems.beta)
        done += len(batch) / len(pairs)
    return intercepts, steps


def _class_totals(for_first: Array, for_second: Array, classes: int) -> Array:
    """For each class, the sum over its pairs of the value for its side."""
    totals, start = np.zeros((classes, for_first.shape[1])), 0
    for first in range(classes - 1):
        pairs = slice(start, start := start + classes - 1 - first)
        totals[first] += for_first[pairs].sum(axis=0)
        totals[first + 1 :] += for_second[pairs]
    return totals


def votes(decisions: Array, classes: int, margin: Array | float = 0.0) -> Array:
    """Each class's wins by at least the margin, from decisions with a row for each pair."""
    return _class_totals(decisions > margin, decisions <= -margin, classes)


def ranking_scores(decisions: Array, classes: int) -> Array:
    """The votes, plus summed decisions squeezed into ±⅓, which break ties and overturn nothing."""
    confidence = _class_totals(decisions, -decisions, classes)
    return votes(decisions, classes) + confidence / (3 * (np.abs(confidence) + 1))

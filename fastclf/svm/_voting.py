"""From the pairs' decisions, with a row for each pair, to classes."""

import numpy as np

from fastclf._features import Features
from fastclf.svm._expansion import Array, Decisions


def _class_totals(for_first: Array, for_second: Array, classes: int) -> Array:
    """For each class, the sum over its pairs of the value for its side."""
    totals, start = np.zeros((classes, for_first.shape[1])), 0
    for first in range(classes - 1):
        pairs = slice(start, start := start + classes - 1 - first)
        totals[first] += for_first[pairs].sum(axis=0)
        totals[first + 1 :] += for_second[pairs]
    return totals


def _votes(decisions: Array, classes: int, margin: Array | float = 0.0) -> Array:
    """Each class's wins by at least the margin."""
    return _class_totals(decisions > margin, decisions <= -margin, classes)


def _ranking_scores(decisions: Array, classes: int) -> Array:
    """The votes, plus summed decisions squeezed into ±⅓, which break ties and overturn nothing."""
    confidence = _class_totals(decisions, -decisions, classes)
    return _votes(decisions, classes) + confidence / (3 * (np.abs(confidence) + 1))


def class_scores(decisions: Array, classes: int, shape: str) -> Array:
    """What `decision_function` returns. With two classes, scikit-learn's score favours the second."""
    if classes == 2:
        return -decisions[0]
    return (_ranking_scores(decisions, classes) if shape == "ovr" else decisions).T


def winners(machine: Decisions, Z: Features, index: Array, classes: int, break_ties: bool) -> Array:
    """The class with most votes for each of Z[index]. Float32 settles the clear cases, and float64 the rest."""
    best, unclear = np.empty(len(index), np.intp), np.ones(len(index), bool)
    if (margin := machine.float32_margin(len(index))) is not None:
        decisions = machine.evaluate(Z, index, np.float32)
        sure, possible = _votes(decisions, classes, margin), _votes(decisions, classes, -margin)
        best, unclear = sure.argmax(axis=0), (possible >= sure.max(axis=0)).sum(axis=0) > 1
    if unclear.any():
        rank = _ranking_scores if break_ties else _votes
        best[unclear] = rank(machine.exact(Z, index[unclear]), classes).argmax(axis=0)
    return best

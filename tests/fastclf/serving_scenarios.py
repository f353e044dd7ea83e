"""Fitted models used from threads, forks and joblib's workers. Each threading layer runs this in its own process."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_info

import fastclf
from kernels_jit.runtime import usable_threads
from tests.kernels_jit.runtime.thread_scenarios import holds_in_a_child

X, Y = load_digits(return_X_y=True)
QUERIES = np.tile(X, (6, 1))
SIZES = [1, 7, 2000, len(QUERIES)]


def _fitted(model):
    return clone(model).fit(X[:400], Y[:400])


def _answers(model, size):
    return getattr(model, "decision_function", model.predict)(QUERIES[:size]).tobytes()


def _on_a_worker(model):
    return _answers(model, 2000), usable_threads()


def run_all():
    models = [_fitted(kind()) for kind in (fastclf.LogisticRegression, fastclf.SVC, fastclf.KNeighborsClassifier)]
    expected = {(model, size): _answers(model, size) for model in models for size in SIZES}
    pools = threadpool_info()

    def is_right(job):
        return _answers(*job) == expected[job]

    def refit_is_right(model):
        return _answers(_fitted(model), 7) == expected[model, 7]

    with ThreadPoolExecutor(6) as callers:
        refits = callers.map(refit_is_right, models * 4)
        assert all(callers.map(is_right, list(expected) * 4))
        assert all(refits)
        # Forked while other threads are inside the models.
        busy = callers.map(is_right, list(expected) * 2)
        assert holds_in_a_child(lambda: all(map(is_right, expected)) and all(map(refit_is_right, models)))
        assert all(busy)
    assert threadpool_info() == pools


def under_joblib():
    """Run with as many of Numba's threads as cores, which is the default."""
    model = _fitted(fastclf.LogisticRegression())
    for backend in ("loky", multiprocessing.get_context("fork")):  # which Python 3.14 no longer takes by default
        results = Parallel(-1, backend=backend)(delayed(_on_a_worker)(model) for _ in range(2))
        assert [answers for answers, _ in results] == [_answers(model, 2000)] * 2
        # Only loky tells its workers their share of the cores.
        assert backend != "loky" or [threads for _, threads in results] == [1, 1]

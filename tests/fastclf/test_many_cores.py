"""Plans for many threads give the bits that one thread gives, whatever cores this machine has."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.datasets import make_classification

import fastclf
from fastclf._solvers.neighbors import shards
from fastclf._solvers.neighbors.brute_force import BruteForce
from fastclf._solvers.neighbors.screens import QUANTISED_SCREEN
from fastclf._solvers.smo.cache_budget import CacheBudget
from fastclf._solvers.smo.choice import CACHED_ROWS, SIDE_BY_SIDE
from kernels_jit.runtime import usable_threads

SCRIPT = """
import numpy as np
from scipy import sparse
import fastclf, fastclf._jobs
from tests.kernels_jit.runtime.thread_scenarios import ignore_contention

fastclf._jobs._usable_cores = lambda: 16
ignore_contention()
rng = np.random.default_rng(0)
wide, narrow = rng.normal(size=(3000, 400)), rng.normal(size=(20_000, 3))
text = sparse.random_array((3000, 9000), density=0.01, format="csr", rng=rng)
mostly_zero = (rng.random((4000, 40)) < 0.1) * 1.0

def classes(X, count):
    return (X @ rng.normal(size=(X.shape[1], count))).argmax(axis=1)

for model, X, y in [
    (fastclf.Ridge(), wide, wide[:, 0] + rng.normal(size=3000)),
    (fastclf.LogisticRegression(), wide, classes(wide, 3)),
    (fastclf.LogisticRegression(), text, classes(text, 11)),
    (fastclf.LogisticRegression(C=10, l1_ratio=1), text, classes(text, 2)),
    (fastclf.SVC(), mostly_zero, classes(mostly_zero, 2)),
    (fastclf.SVC(cache_size=20), wide[:, :200], classes(wide, 2)),
    (fastclf.KNeighborsRegressor(algorithm="kd_tree"), narrow, narrow[:, 0]),
]:
    answers = set()
    for n_jobs in (1, 3, 16):
        model.set_params(n_jobs=n_jobs).fit(X, y)
        answers.add(getattr(model, "decision_function", model.predict)(X[:2000]).tobytes())
    assert len(answers) == 1, model
"""


def test_one_three_and_sixteen_threads_give_the_same_bits(run_python):
    run_python("-c", SCRIPT, NUMBA_NUM_THREADS=16)


@pytest.mark.skipif(usable_threads() < 2, reason="it needs two threads")
@pytest.mark.parametrize("cached", [True, False])
def test_a_decomposition_that_loses_its_kernel_values_gives_the_same_bits(force, monkeypatch, cached):
    force(SIDE_BY_SIDE, False)
    force(CACHED_ROWS, cached)
    X, y = make_classification(2400, 8, n_informative=5, n_classes=3, random_state=0)
    alone, hold, calls = fastclf.SVC(n_jobs=1).fit(X, y), CacheBudget.hold, []
    monkeypatch.setattr(CacheBudget, "hold", lambda *given: calls.append(1) or (len(calls) % 3 and hold(*given)))
    together = fastclf.SVC(n_jobs=2).fit(X, y)
    assert len(calls) > 9
    np.testing.assert_array_equal(together.dual_coef_, alone.dual_coef_)


def test_the_budget_is_exceeded_only_by_one_who_is_alone():
    budget = CacheBudget(10)
    with ThreadPoolExecutor(1) as other:
        assert budget.hold(6) and other.submit(budget.hold, 4).result()
        assert not budget.hold(7)
        waiting = other.submit(budget.wait_for, 20)
        while not budget.waiting:
            threading.Event().wait(0.001)
        assert budget.hold(10) and not waiting.done()
        budget.release()
        waiting.result(60)
        assert not budget.hold(1)


@pytest.mark.parametrize("kind", ["normal", "mostly equal", "all equal", "sorted", "periodic", "outliers"])
def test_a_root_that_is_split_by_a_sample_loses_no_neighbour(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(17_001, 3))
    X = {
        "normal": X,
        "mostly equal": X * (rng.random((len(X), 1)) < 0.02),
        "all equal": 0 * X,
        "sorted": np.sort(X, axis=0),
        "periodic": X[np.arange(len(X)) % 16],
        "outliers": X * 1e100 ** (rng.random((len(X), 1)) < 1e-3),
    }[kind]
    queries = np.vstack([X[::400], rng.normal(size=(20, 3))])
    distances = np.sqrt(((queries[:, None] - X) ** 2).sum(axis=2))
    found = fastclf.NearestNeighbors(n_neighbors=5, algorithm="kd_tree").fit(X).kneighbors(queries)[1]
    np.testing.assert_array_equal(found, distances.argsort(axis=1, kind="stable")[:, :5])


@pytest.mark.parametrize("quantised", [False, True])
@pytest.mark.parametrize(("rows", "k"), [(700, 1), (700, 400), (5000, 7)])
def test_shards_of_the_rows_give_the_same_neighbours(force, monkeypatch, quantised, rows, k):
    force(QUANTISED_SCREEN, quantised)
    X = np.random.default_rng(0).integers(3, size=(rows, 40)) * 1.0  # with many ties
    queries, counts = X[:5] + 0.5, []
    monkeypatch.setattr(shards, "_LEAST_BYTES", 1)
    monkeypatch.setattr(shards, "usable_threads", lambda: 7)
    monkeypatch.setattr(shards, "map_jobs", lambda search, jobs: counts.append(len(jobs)) or map(search, jobs))
    monkeypatch.setattr(BruteForce, "_plan_small_batch", lambda *_: None)
    distances, found = fastclf.NearestNeighbors(n_neighbors=k, algorithm="brute").fit(X).kneighbors(queries)
    expected = np.sqrt(((queries[:, None] - X) ** 2).sum(axis=2))
    assert counts == [7]
    np.testing.assert_array_equal(found, expected.argsort(axis=1, kind="stable")[:, :k])
    np.testing.assert_array_equal(distances, np.sort(expected)[:, :k])

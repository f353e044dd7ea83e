"""One model in many threads and processes. tests/kernels_jit/runtime runs it on each threading layer."""

import os
import sys
import threading

import numpy as np
import pytest

import fastclf
from tests.fastclf.serving_scenarios import QUERIES, X, Y


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_joblibs_workers_give_the_same_answers(run_python):
    script = "from tests.fastclf.serving_scenarios import under_joblib; under_joblib(); print('done')"
    assert run_python("-c", script) == "done\n"


@pytest.mark.parametrize("kind", [fastclf.LogisticRegression, fastclf.SVC, fastclf.KNeighborsClassifier])
def test_a_small_prediction_lets_other_threads_run(kind):
    model, ran, go = kind().fit(X[:400], Y[:400]), threading.Event(), threading.Event()
    model.predict(QUERIES[:8])
    other = threading.Thread(target=lambda: (go.wait(), ran.set()))
    other.start()
    interval = sys.getswitchinterval()
    # The interpreter no longer takes the lock away, so the other thread runs only if a call gives it up.
    sys.setswitchinterval(1000)
    try:
        go.set()
        overtaken = any(model.predict(QUERIES[:8]) is not None and ran.is_set() for _ in range(100_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert overtaken


@pytest.mark.parametrize("width", [12, 200])
def test_a_large_loaded_neighbour_model_is_ready_for_its_first_row(width, tmp_path):
    rows = np.random.default_rng(0).normal(size=(300_000 // width, width))
    model = fastclf.KNeighborsRegressor().fit(rows, rows[:, 0])
    assert model._packed.small_batch_search(5) is None
    fastclf.save(model, tmp_path / "model.fclf")
    loaded = fastclf.load(tmp_path / "model.fclf")
    assert loaded._packed.small_batch_search(5) is not None
    assert loaded.predict(rows[:1] + 0.1) == model.predict(rows[:1] + 0.1)

"""Real child processes, with stand-ins for the contenders."""

import os
import sys

import numpy as np
import pytest

from asv_bench import child, timing
from asv_bench.contenders import Contender
from asv_bench.data import Data
from asv_bench.launch import launch
from asv_bench.workloads import WORKLOADS

STAND_INS = f"""
import logging, os, time
import numpy as np

def exact(X, Z):
    assert not {{"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}} & set(os.environ)
    assert not isinstance(X, np.memmap)
    return np.exp(-((X - Z.T) ** 2))

def stuck(X, Z):
    if len(X) > {child.WARM_UP_ROWS}:
        time.sleep(600)

def broken(X, Z):
    raise RuntimeError("out of luck")

def undefined(X, Z):
    return exact(X, Z) * np.nan

def falls_back(X, Z):
    logging.getLogger("sklearnex").info("SVC.fit: fallback to original Scikit-learn")
    return exact(X, Z)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "sklearnex.py").write_text(STAND_INS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    data = Data(np.linspace(0, 1, child.WARM_UP_ROWS + 1)[:, None], X_test=np.array([[0.0], [2.0]]))
    data.save(tmp_path)

    def run(function, library="sklearnex", **options):
        contender = Contender(library, f"{library}:{function}")
        return launch(WORKLOADS["gram-rbf"], contender, data, tmp_path, sys.executable, **options)

    return run


def test_only_the_child_loses_the_openblas_variables(run, monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    monkeypatch.setenv("OPENBLAS_L2_SIZE", "1")
    outcome = run("exact")
    assert outcome.status == "finished", outcome.note
    assert outcome.quality < 1e-15
    assert os.environ["OPENBLAS_CORETYPE"] == "Nehalem"


def test_a_run_past_the_limit_is_ended_and_reported(run):
    assert run("stuck", limit=0.05).status == "over limit"


def test_failures_are_reported(run):
    assert "out of luck" in run("broken").note
    assert run("undefined").status == "failed"
    assert run("exact", library="no_such_peer").status == "missing"


def test_a_fallback_is_reported(run):
    assert run("falls_back").note == "fell back to scikit-learn in SVC.fit"


@pytest.mark.parametrize(("seconds", "runs"), [(0.1, 7), (3, 4), (6, 2), (19, 2), (20, 1)])
def test_number_of_runs(seconds, runs):
    times = []
    while timing.wants_another(times):
        times.append(seconds)
    assert len(times) == runs


def test_a_long_first_run_is_repeated_if_it_may_have_compiled():
    assert timing.wants_another([25], compiles=True)
    assert not timing.wants_another([25, 25], compiles=True)

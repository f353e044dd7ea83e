"""What serving costs apart from the races: `python -m asv_bench.serving_costs [section ...]`."""

import argparse
import os
import subprocess
import sys
import timeit
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import fastclf

from . import datasets
from .costs import least_seconds, report, seconds_in_turn

_MODULES = {"LogisticRegression": "linear_model", "SVC": "svm", "KNeighborsClassifier": "neighbors"}
_BATCHES = {1: 300, 100: 30, 100_000: 1}  # rows, and calls in one timing
_FIRST_RUN = """
import warnings
warnings.simplefilter("ignore")
from sklearn.datasets import load_digits
from {module} import {name}
X, y = load_digits(return_X_y=True)
model = {name}().fit(X[:1257], y[:1257])
getattr(model, "predict", getattr(model, "kneighbors", None))(X[1257:])
"""


def _models(name: str) -> list[Any]:
    """Ours and scikit-learn's, fitted to digits."""
    data, settings = datasets.digits(), {"max_iter": 10_000} if name == "LogisticRegression" else {}
    kinds = getattr(fastclf, name), resolve_name(f"sklearn.{_MODULES[name]}:{name}")
    return [kind(**settings).fit(data.X, data.y) for kind in kinds]


def _queries(count: int) -> np.ndarray:
    rows = datasets.digits().X_test
    return rows[np.arange(count) % len(rows)]


def rates() -> None:
    """Rows a second of `predict` on digits, at each batch size: ours, then scikit-learn's."""
    for name in _MODULES:
        models, cells = _models(name), []
        for size in _BATCHES:
            calls, repeats = [partial(model.predict, _queries(size)) for model in models], _BATCHES[size]
            calls[0]()
            times = seconds_in_turn(*(partial(timeit.timeit, call, number=repeats) for call in calls), runs=3)
            cells.append(f"{size}: " + " / ".join(f"{size * repeats / time:,.0f}" for time in times))
        print(f"{name}: {'; '.join(cells)}")


def threads() -> None:
    """Rows a second from one calling thread, and from one for each core, at 1 and 30 rows a call."""
    for name in _MODULES:
        model = _models(name)[0]
        for size, calls in ((1, 4000), (30, 500)):
            work = partial(timeit.timeit, partial(model.predict, _queries(size)), number=calls)
            speeds = [size * calls * n / least_seconds(partial(_together, work, n)) for n in (1, os.cpu_count() or 1)]
            print(f"{name}, {size}: {speeds[0]:,.0f} / {speeds[1]:,.0f}")


def _together(work: Any, callers: int) -> None:
    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(lambda _: work(), range(callers)))


def _first_run(module: str, name: str, cache: str) -> None:
    # With bytecode, as in an installed package.
    variables = {**os.environ, "NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, "-c", _FIRST_RUN.format(module=module, name=name)], env=variables, check=True)


def warm() -> None:
    """Seconds for a new process to import, fit and predict on digits with a warm cache: ours, scikit-learn's."""
    with TemporaryDirectory() as cache:
        for name, module in _MODULES.items():
            runs = [partial(_first_run, library, name, cache) for library in ("fastclf", f"sklearn.{module}")]
            runs[0]()
            ours, theirs = seconds_in_turn(*runs, runs=7)
            print(f"{name}: {ours:.2f} / {theirs:.2f} = {ours / theirs:.2f}")


def cold() -> None:
    """Seconds that an empty cache adds to such a process."""
    for name in (name for name in fastclf.__all__ if name[0].isupper()):
        with TemporaryDirectory() as cache:
            first, second = timeit.repeat(partial(_first_run, "fastclf", name, cache), number=1, repeat=2)
        print(f"{name}: {first - second:.1f}", flush=True)


if __name__ == "__main__":
    report(argparse.ArgumentParser(description=__doc__), rates, threads, warm, cold)

"""What the linear models cost apart from the races: `python -m asv_bench.linear_costs [--shrink N] [section ...]`.

Memory is read from Linux's /proc.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from sklearn import linear_model

import fastclf
from kernels_jit.rows import Csr
from kernels_jit.runtime.threads import ParallelKernel

from . import datasets
from .costs import forget_peak, peak_megabytes, report, seconds_in_turn
from .workloads import WORKLOADS

_ESTIMATORS = {"logit": "LogisticRegression", "ridge": "Ridge", "lasso": "Lasso"}
_TALL = ("logit-white", "logit-correlated", "ridge-tall", "lasso-tall")


def _fits(names: Any, shrink: int) -> Iterator[tuple[str, Any, Any, np.ndarray]]:
    """Each workload's name, model, X and y. The model's kernels are loaded."""
    for name in names:
        try:
            data = WORKLOADS[name].load() if name not in _TALL else _tall(name, 1_000_000 // shrink)
        except datasets.MissingData as missing:
            print(f"{name}: skipped, {missing}")
            continue
        X, y, *_ = data if name in _TALL or shrink == 1 else data.sample(len(data.y) // shrink)
        model = getattr(fastclf, _ESTIMATORS[name.split("-")[0]])(**WORKLOADS[name].arguments)
        yield name, model.fit(X, y), X, y


def _tall(name: str, rows: int) -> Any:
    return datasets.tall(name != "logit-white", rows, regression=not name.startswith("logit"))


def search(shrink: int) -> None:
    """Our time over the namesake's, with the defaults, on 200,000 × 100 correlated rows."""
    for name in ("LogisticRegressionCV", "LassoCV", "RidgeCV"):
        X, y, *_ = datasets.tall(True, 200_000 // shrink, regression=name != "LogisticRegressionCV")
        models = [getattr(library, name)() for library in (fastclf, linear_model)]
        models[0].fit(X, y)  # loads the kernels
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="sklearn")
            ours, theirs = seconds_in_turn(*(partial(model.fit, X, y) for model in models))
        chosen = " and ".join(f"{np.max(getattr(model, 'C_', None) or model.alpha_):.3g}" for model in models)
        print(f"{name}: {ours:.3g} s against {theirs:.3g} s, {ours / theirs:.2f} times that; they choose {chosen}")


def passes(shrink: int) -> None:
    """The entries that each parallel kernel is given in a fit, in passes over X. Serial sweeps are not counted."""
    counts: dict[str, float] = defaultdict(float)
    run = ParallelKernel.run

    def counted(kernel: ParallelKernel, tasks: int, cost: float, *arguments: Any) -> None:
        function = kernel.entry
        counts[f"{function.__module__.split('.')[-1]}.{function.__qualname__.removesuffix('_entry')}"] += max(
            map(_entries, arguments)
        )
        run(kernel, tasks, cost, *arguments)

    for name, model, X, y in _fits([name for name in WORKLOADS if name.split("-")[0] in _ESTIMATORS], shrink):
        counts.clear()
        with mock.patch.object(ParallelKernel, "run", counted):
            model.fit(X, y)
        parts = ", ".join(f"{kernel} {entries / X.size:.2f}" for kernel, entries in counts.items() if entries)
        print(f"{name}: {sum(counts.values()) / X.size:.1f} ({parts})")


def _entries(argument: Any) -> int:
    """Kernels get rows of X as a `Csr` or as a read-only matrix."""
    if isinstance(argument, Csr):
        return len(argument.values)
    return (
        argument.size if isinstance(argument, np.ndarray) and argument.ndim == 2 and not argument.flags.writeable else 0
    )


def memory(shrink: int) -> None:
    """A tall fit's extra memory, as a share of X."""
    for name, model, X, y in _fits(_TALL, shrink):
        before = forget_peak()
        model.fit(X, y)
        print(f"{name}: {(peak_megabytes() - before) * 2**20 / X.nbytes:.1%}")


def scale(shrink: int) -> None:
    """The time for 1,000,000 rows over that for 100,000."""
    for name, model, X, y in _fits(_TALL, shrink):
        many, few = seconds_in_turn(*(partial(model.fit, X[:n], y[:n]) for n in (len(y), len(y) // 10)), runs=5)
        print(f"{name}: {many:.3g} s over {few:.3g} s is {many / few:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide every number of rows by this")
    report(parser, search, passes, memory, scale)

"""What neighbour searches cost apart from the races: `python -m asv_bench.neighbour_costs [section ...]`.

Memory is read from Linux's /proc.
"""

import argparse
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import neighbors

import fastclf
from fastclf.solvers.nearest._cheaper import brute_cost
from fastclf.solvers.nearest._tree import KdTree
from kernels_jit.neighbours.distance import Metric
from kernels_jit.neighbours.tree.build import build_cost

from .svm_costs import _least_seconds, _megabytes

_K = 5
_MOST_ELEMENTS = 130_000_000  # of a grid point's X
_FEW_QUERIES = 64  # that show whether a forced search is hopeless


def _drawn(rows: int, queries: int, width: int, rank: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Normal rows and queries; with a rank, in a random subspace of that dimension."""
    rng = np.random.default_rng(0)
    both = rng.standard_normal((rows + queries, rank or width), np.float32)
    if rank:
        both = np.einsum("rk,kc->rc", both, rng.standard_normal((rank, width), np.float32))  # no BLAS thread spins on
    return both[:rows], both[rows:]


def _seconds(model: Any, X: np.ndarray, queries: np.ndarray) -> float:
    """Of a fit and a search. Only a short run is repeated."""
    once = _least_seconds(lambda: model.fit(X).kneighbors(queries), 1)
    return once if once > 1 else min(once, _least_seconds(lambda: model.fit(X).kneighbors(queries)))


def _forced_seconds(algorithm: str, X: np.ndarray, queries: np.ndarray, hopeless: float) -> tuple[float, str]:
    """The time, and "~" if it is estimated from a few queries because that puts it above `hopeless`."""
    model, few = fastclf.NearestNeighbors(n_neighbors=_K, algorithm=algorithm), queries[:_FEW_QUERIES]
    start = _least_seconds(lambda: model.fit(X).kneighbors(few), 1)
    estimate = start + _least_seconds(partial(model.kneighbors, few), 2) * (len(queries) / len(few) - 1)
    return (estimate, "~") if estimate > hopeless else (_seconds(model, X, queries), "")


def _points(options: argparse.Namespace) -> Any:
    """Each grid point's name, rows and queries."""
    for algorithm in ("brute", "kd_tree"):  # loads the kernels
        for rows in (50, 50_000):
            X, queries = _drawn(rows, rows // 25, 8)
            fastclf.NearestNeighbors(algorithm=algorithm).fit(X).kneighbors(queries)
    for rank, width, rows in product([None, *options.ranks], options.widths, options.rows):
        if (rank or 0) < width and rows * width <= _MOST_ELEMENTS:
            yield f"{rows} x {width}, rank {rank or width}", *_drawn(rows, options.queries, width, rank)


def choice(options: argparse.Namespace) -> None:
    """Fit and search by "auto", over the better of brute force and the tree."""
    ratios = {}
    for name, X, queries in _points(options):
        model = fastclf.NearestNeighbors(n_neighbors=_K)
        auto, index = _seconds(model, X, queries), model._packed
        taken = "kd_tree" if isinstance(getattr(index, "_settled", index), KdTree) else "brute"
        forced = {
            algorithm: _forced_seconds(algorithm, X, queries, np.inf if algorithm == taken else max(3 * auto, 0.5))
            for algorithm in ("brute", "kd_tree")
        }
        ratios[name] = auto / min(forced.values())[0]
        times = ", ".join(f"{algorithm} {mark}{seconds:.3g} s" for algorithm, (seconds, mark) in forced.items())
        print(f"{name}: {ratios[name]:.2f}; auto took {taken}, {auto:.3g} s; {times}", flush=True)
    worst = max(ratios, key=ratios.__getitem__)
    print(f"The worst is {ratios[worst]:.2f}, at {worst}.")


def rates(options: argparse.Namespace) -> None:
    """Units of cost done in a nanosecond. The cost model is calibrated where the three agree."""
    for name, X, queries in _points(options):
        metric, few = Metric(2.0, X.shape[1]), queries[: max(_FEW_QUERIES, 10**10 // X.size)]
        tree, brute = (fastclf.NearestNeighbors(n_neighbors=_K, algorithm=kind) for kind in ("kd_tree", "brute"))
        building = build_cost(*X.shape) / _least_seconds(partial(tree.fit, X), 2)
        searching = tree._packed.trial(few, _K).cost * len(few) / _least_seconds(partial(tree.kneighbors, few), 2)
        screening = brute_cost(metric, len(X), _K) * len(few) / _least_seconds(partial(brute.fit(X).kneighbors, few))
        print(
            f"{name}: build {building / 1e9:.0f}, tree {searching / 1e9:.0f}, brute {screening / 1e9:.0f}", flush=True
        )


def memory(options: argparse.Namespace) -> None:
    """The peak memory of many queries, beyond inputs and outputs."""
    for algorithm, width in product(("brute", "kd_tree", "auto"), (3, 32)):
        X, queries = _drawn(5000, options.many, width, 3)
        model = fastclf.NearestNeighbors(n_neighbors=_K, algorithm=algorithm).fit(X)
        model.kneighbors(queries[:5000])  # loads the kernels
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        before = _megabytes("VmRSS")
        outputs = sum(array.nbytes for array in model.kneighbors(queries)) / 2**20
        print(f"{len(queries)} x {width}, {algorithm}: {_megabytes('VmHWM') - before - outputs:.0f} MB")


def large_k(options: argparse.Namespace) -> None:
    """Fit and search with k = 1,000, against scikit-learn."""
    for width in (3, 8, 32, 128):
        X, queries = _drawn(min(100_000, max(options.rows)), min(2000, options.queries), width)
        kinds = fastclf.NearestNeighbors, neighbors.NearestNeighbors
        ours, theirs = (_seconds(kind(n_neighbors=1000, n_jobs=-1), X, queries) for kind in kinds)
        print(f"{len(X)} x {width}: {ours:.3g} s, {theirs / ours:.2f} times as fast as scikit-learn")


def main() -> None:
    sections = {section.__name__: section for section in (choice, rates, memory, large_k)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", nargs="*", help=f"any of {', '.join(sections)}; by default all")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000, 100_000, 1_000_000])
    parser.add_argument("--widths", type=int, nargs="+", default=[2, 8, 12, 16, 24, 64, 128, 1000])
    parser.add_argument("--ranks", type=int, nargs="*", default=[3, 8], help="besides the full one")
    parser.add_argument("--queries", type=int, default=2000)
    parser.add_argument("--many", type=int, default=1_000_000, help="the queries whose memory is measured")
    options = parser.parse_args()
    if unknown := set(options.section) - set(sections):
        parser.error(f"unknown sections: {', '.join(sorted(unknown))}")
    for name in options.section or sections:
        print(f"\n{sections[name].__doc__}")
        sections[name](options)


if __name__ == "__main__":
    main()

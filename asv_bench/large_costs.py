"""What large data costs: `python -m asv_bench.large_costs [--shrink N] [section ...]`.

The files take up to 7 GB under TMPDIR. Memory is read from Linux's /proc. `cluster` needs dask-ml.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import SGDClassifier

import fastclf
from fastclf.data import from_csv, from_libsvm, from_npy, from_parquet

from . import datasets, large_files
from .costs import least_seconds, peak_megabytes, read_all, report, seconds_in_turn
from .data import Data
from .quality import logistic_objective

ROWS = 4_000_000  # of 100 float64 columns: 3.2 GB
_EPOCHS, _BATCH_ROWS = 5, 100_000


def in_fresh_process(call: Callable[[], Any]) -> tuple[Any, float, float]:
    """The call's result, its seconds, and the whole process's peak megabytes."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, call).result()


def _measured(call: Callable[[], Any]) -> tuple[Any, float, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start, peak_megabytes() * 2**20 / 1e6


def _objective(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    return logistic_objective(1).measure(Data(X, y), np.append(model.coef_, model.intercept_))


def _epochs(model: SGDClassifier, batches: Callable[[], Any]) -> None:
    for _ in range(_EPOCHS):
        for X, y in batches():
            model.partial_fit(X, y, classes=[0, 1])


def _against_sgd(source: Any, batches: Callable[[], Any], X: np.ndarray, y: np.ndarray) -> None:
    model = fastclf.LogisticRegression()
    print(f"fastclf: {least_seconds(partial(model.fit, source), 2):.3g} s, objective {_objective(model, X, y):.8g}")
    # With our penalty, its default steps are far too long.
    tuned = {"alpha": 1 / len(y), "learning_rate": "constant", "eta0": 1e-3, "average": True}
    for name, arguments in ("default", {}), ("tuned", tuned):
        model = SGDClassifier(loss="log_loss", random_state=0, **arguments)
        seconds = least_seconds(partial(_epochs, model, batches), 1)
        print(f"SGD, {name}: {seconds:.3g} s, objective {_objective(model, X, y):.8g}")


def parquet(shrink: int) -> None:
    """Logistic regression from a Parquet file of 3.2 GB of values: memory, and 5 epochs of SGD over the same file."""
    from pyarrow.parquet import ParquetFile

    def batches() -> Any:
        for batch in ParquetFile(path).iter_batches(_BATCH_ROWS):
            yield np.asarray(batch.drop_columns("y").to_tensor()), batch["y"].to_numpy()

    with TemporaryDirectory() as folder:
        source = from_parquet(path := large_files.write_parquet(Path(folder), ROWS // shrink), "y")
        fastclf.LogisticRegression().fit(source)  # so that the compiler's memory is not counted
        _, seconds, peak = in_fresh_process(partial(fastclf.LogisticRegression().fit, source))
        print(f"{seconds:.3g} s in a fresh process, whose peak is {peak:.0f} MB")
        _against_sgd(source, batches, *map(np.concatenate, zip(*batches(), strict=True)))


def npy(shrink: int) -> None:
    """The same from .npy files in the page cache, beside the fit in memory and SGD."""
    with TemporaryDirectory() as folder:
        paths = large_files.write_npy(Path(folder), ROWS // shrink)
        os.sync()  # or the system writes the files out during the timing
        (X, y), source, mapped = map(np.load, paths), from_npy(*paths), np.load(paths[0], "r")
        fit = fastclf.LogisticRegression().fit(X, y).fit
        from_file, in_memory = seconds_in_turn(partial(fit, source), partial(fit, X, y), runs=7)
        print(f"{from_file:.3g} s over {in_memory:.3g} s in memory is {from_file / in_memory:.2f}")
        parts = [slice(first, first + _BATCH_ROWS) for first in range(0, len(y), _BATCH_ROWS)]
        _against_sgd(source, lambda: ((mapped[part], y[part]) for part in parts), X, y)


def cluster(shrink: int) -> None:
    """1,000,000 × 100 rows in 8 blocks on two worker processes, beside dask-ml's solvers."""
    import dask.array as da
    from distributed import Client, LocalCluster, wait

    try:
        from dask_ml.linear_model import LogisticRegression
    except ImportError as error:
        raise datasets.MissingData("dask-ml is not installed") from error
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers, Client(workers) as client:
        for correlated in False, True:
            X, y, *_ = datasets.tall(correlated, 1_000_000 // shrink)
            with warnings.catch_warnings(action="ignore"):
                lazy = client.persist([da.from_array(X, (-(-len(y) // 8), -1)), da.from_array(y, -(-len(y) // 8))])
                wait(lazy)
                client.rebalance()
                # Its default, admm, takes minutes.
                models = {name: LogisticRegression(solver=name) for name in ("lbfgs", "newton")}
                for name, model in {"fastclf": fastclf.LogisticRegression(), **models}.items():
                    seconds = least_seconds(partial(model.fit, *lazy), 5 if name == "fastclf" else 2)
                    kind = "correlated" if correlated else "white"
                    print(f"{kind}, {name}: {seconds:.3g} s, objective {_objective(model, X, y):.10g}", flush=True)


def libsvm(shrink: int) -> None:
    """Reading 100,000 rows of LIBSVM text, beside load_svmlight_file."""
    for dense in True, False:
        with TemporaryDirectory() as folder:
            path = large_files.write_libsvm(Path(folder), 100_000 // shrink, dense)
            ours, theirs = seconds_in_turn(partial(read_all, from_libsvm(path)), partial(load_svmlight_file, path))
            size, kind = path.stat().st_size / 1e6, "long numbers" if dense else "short numbers"
            print(f"{kind}, {size:.0f} MB: {size / ours:.0f} MB/s, {theirs / ours:.1f} times faster")


def csv(shrink: int) -> None:
    """Reading 200,000 × 100 numbers of 6 digits from CSV, beside pandas."""
    import pandas as pd

    with TemporaryDirectory() as folder:
        X, y = large_files.block(0, 200_000 // shrink)
        path = Path(folder, "rows.csv")
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(path, index=False, float_format="%.6g")
        ours, theirs = seconds_in_turn(partial(read_all, from_csv(path, "y")), partial(pd.read_csv, path))
        print(f"{path.stat().st_size / 1e6 / ours:.0f} MB/s, {theirs / ours:.1f} times faster")


def fit_rings(rows: int) -> float:
    X, y = large_files.rings(rows)
    return fastclf.NystroemSVC().fit(X, y).score(X[:100_000], y[:100_000])


def landmarks(shrink: int) -> None:
    """NystroemSVC on 5,000,000 × 20 rows in memory, and beside SVC on cod-rna."""
    fit_rings(20_000)
    accuracy, seconds, peak = in_fresh_process(partial(fit_rings, 5_000_000 // shrink))
    print(f"{seconds:.3g} s and a peak of {peak:.0f} MB with the rows; training accuracy {accuracy:.2%}")
    X, y, X_test, y_test = datasets.codrna()
    for model in fastclf.SVC(C=8, gamma=0.125), fastclf.NystroemSVC(C=8, gamma=0.125):
        seconds = least_seconds(partial(model.fit, X[::shrink], y[::shrink]))
        print(f"cod-rna, {model}: {seconds:.3g} s, accuracy {model.score(X_test, y_test):.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide every number of rows by this")
    report(parser, parquet, npy, cluster, libsvm, csv, landmarks)

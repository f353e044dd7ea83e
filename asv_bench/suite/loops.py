"""Each hot loop on one thread and on all, through a public call whose shape makes that loop the main cost."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.datasets import dump_svmlight_file
from sklearn.exceptions import ConvergenceWarning

from ._library import public
from ._problems import labels, normal, text, values
from ._timing import Call, Timed, warmed


def _fit(name: str, X: Any, target: Callable[[Any], Any], **arguments: Any) -> Call:
    return partial(public(name)(**arguments).fit, X, target(X))


def _search(X: Any, queries: Any, **arguments: Any) -> Call:
    return partial(public("NearestNeighbors")(**arguments).fit(X).kneighbors, queries)


def _gradient_step(n_jobs: int) -> Call:
    warnings.simplefilter("ignore", ConvergenceWarning)  # the number of steps is fixed
    return _fit("LogisticRegression", normal(20_000, 50), labels, solver="gd", max_iter=30, n_jobs=n_jobs)


def _summed_gram(n_jobs: int) -> Call:
    return partial(_fit("SVR", normal(2000, 32), values, n_jobs=n_jobs)().predict, normal(5000, 32, seed=1))


def _libsvm_text(n_jobs: int) -> Call:
    X, path = normal(500, 20), Path("rows.svm")  # asv gives each benchmark a temporary folder
    dump_svmlight_file(X, values(X), str(path))
    path.write_bytes(path.read_bytes() * 50)
    return partial(public("Ridge")(n_jobs=n_jobs).fit, public("data.from_libsvm")(path))


LOOPS: dict[str, Callable[[int], Call]] = {
    "gradient step": _gradient_step,
    "moments": lambda n: _fit("Ridge", normal(20_000, 200), values, n_jobs=n),
    "row tiles": lambda n: _fit("LogisticRegression", normal(5000, 120), partial(labels, classes=10), C=0.01, n_jobs=n),
    "row space": lambda n: _fit("LogisticRegression", text(10_000, 50_000), labels, C=10, n_jobs=n),
    "Gram descent": lambda n: _fit("Lasso", normal(420, 400), values, alpha=1e-4, max_iter=10**5, n_jobs=n),
    "column descent": lambda n: _fit("Lasso", text(5000, 20_000), values, alpha=1e-4, n_jobs=n),
    "dual descent": lambda n: _fit("LinearSVC", text(10_000, 50_000), labels, n_jobs=n),
    "stored Gram": lambda n: partial(public("pairwise.rbf_kernel"), normal(1500, 64), normal(1500, 64, 1), n_jobs=n),
    "summed Gram": _summed_gram,
    "inverted Gram": lambda n: _fit("SVC", text(1500, 50_000), labels, n_jobs=n),
    "SMO side by side": lambda n: _fit("SVC", normal(2000, 10), partial(labels, classes=10), C=10, n_jobs=n),
    "SMO on a block": lambda n: _fit("SVC", normal(4000, 10), labels, C=100, n_jobs=n),
    "tiled top k": lambda n: _search(normal(3000, 64), normal(3000, 64, 1), algorithm="brute", n_jobs=n),
    "integer sweep": lambda n: _search(normal(20_000, 32), normal(2000, 32, 1), algorithm="brute", n_jobs=n),
    "postings": lambda n: _search(text(5000, 50_000), text(1000, 50_000, 1), n_jobs=n),
    "tree build": lambda n: _fit("NearestNeighbors", normal(100_000, 3), values, algorithm="kd_tree", n_jobs=n),
    "tree search": lambda n: _search(normal(50_000, 3), normal(20_000, 3, 1), algorithm="kd_tree", n_jobs=n),
    "LIBSVM text": _libsvm_text,
}
N_JOBS = {"one": 1, "all": -1}


class Loops(Timed):
    params = (list(LOOPS), list(N_JOBS))
    param_names = ("loop", "threads")

    def setup(self, loop: str, threads: str) -> None:
        self.call = warmed(LOOPS[loop], N_JOBS[threads])

    def time_call(self, loop: str, threads: str) -> None:
        self.call()

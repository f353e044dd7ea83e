"""Small jobs that together call every kernel with every signature that users' jobs need.

Methods are chosen by shape, so the shapes here are the smallest that choose each.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags

import fastclf
from fastclf import pairwise
from fastclf._registry import ESTIMATORS
from fastclf._typing import Array


class MatrixFormat(NamedTuple):
    """A format of X. Kernels are compiled for each."""

    dtype: str
    is_sparse: bool

    def rows(self, count: int, width: int, density: float = 1.0) -> Any:
        generator = np.random.default_rng(0)
        if density == 1:
            X = generator.normal(size=(count, width))
        else:
            X = sparse.random_array((count, width), density=density, format="csr", rng=generator)
        return self.of(X)

    def of(self, X: Any) -> Any:
        X = X.astype(self.dtype)
        return sparse.csr_array(X) if self.is_sparse else X.toarray() if sparse.issparse(X) else X


FORMATS = [MatrixFormat(dtype, is_sparse) for is_sparse in (False, True) for dtype in ("float64", "float32")]


def _labels(X: Any, classes: int = 2) -> Array:
    return np.arange(X.shape[0]) % classes


def _predict(model: Any, X: Any, forms: list[MatrixFormat], many: int = 300) -> None:
    """One row and many, since a model that is fitted on one format may predict on any."""
    for form in forms:
        for count in (1, many):
            rows = form.of(X[np.arange(count) % X.shape[0]])
            for method in ("predict", "predict_proba"):
                if hasattr(model, method):
                    getattr(model, method)(rows)


def _linear(form: MatrixFormat) -> None:
    tall, wide, text = form.rows(300, 8), form.rows(150, 300), form.rows(100, 3000, 0.01)
    weights = 1.0 + _labels(tall)
    _predict(fastclf.LogisticRegression().fit(tall, _labels(tall, 3)), tall, FORMATS, many=30_000)
    for X in (tall, form.rows(300, 200, 0.01), wide, text):
        for model in (
            fastclf.LogisticRegression(),
            fastclf.LogisticRegression(C=100, l1_ratio=1),
            fastclf.LinearSVC(),
            fastclf.LinearSVC(loss="hinge"),
            fastclf.LinearSVC(penalty="l1"),
            fastclf.Ridge(),
            fastclf.Lasso(1e-4),
        ):
            model.set_params(max_iter=3).fit(X, _labels(X)).fit(X, _labels(X, 3), weights[: X.shape[0]])
    fastclf.LogisticRegression(max_iter=3).fit(X := form.rows(400, 80), _labels(X, 16))
    X = form.rows(9000, 400, 0.1 if form.is_sparse else 1)
    for classes in (3, 16):
        fastclf.LogisticRegression(max_iter=2).fit(X, _labels(X, classes))
    fastclf.Ridge().fit(X, _labels(X))
    fastclf.RidgeCV().fit(wide, _labels(wide))
    fastclf.Lasso(1e-4, max_iter=3).fit(X := form.rows(400, 300), _labels(X))
    if form.is_sparse:
        X = form.rows(2100, 2200, 0.002)
        for model in (fastclf.Ridge(), fastclf.Ridge(0), fastclf.LogisticRegression()):
            model.set_params(max_iter=3).fit(X, _labels(X))


def _svm(form: MatrixFormat) -> None:
    narrow, wide, text = form.rows(300, 8), form.rows(800, 200), form.rows(300, 20_000 if form.is_sparse else 99, 0.02)
    for X in (narrow, wide, text):
        forms = FORMATS[2:] if X is text else FORMATS
        for model in (fastclf.SVC(), fastclf.SVC(kernel="linear", C=0.01), fastclf.SVR()):
            _predict(model.fit(X, _labels(X)), X, forms, many=3000 if X is wide else 300)
            model.set_params(cache_size=0.5).fit(X, _labels(X))  # as a large problem, which is decomposed
    _predict(fastclf.SVC(kernel="linear", C=0.01).fit(narrow, _labels(narrow, 3)), narrow, FORMATS, many=50_000)
    fastclf.SVC(probability=True).fit(narrow, _labels(narrow, 3)).predict(narrow)
    for X in (narrow, wide):
        for cache_size in (200, 0.1):
            fastclf.SVCCV(Cs=[1, 2], gammas=["scale"], cv=2, probability=True, cache_size=cache_size).fit(X, _labels(X))
        fastclf.NystroemSVC(n_components=20).fit(X, _labels(X))
    # Values that float32 cannot square are worked on in float64.
    for X in (narrow, wide):
        fastclf.SVR().fit(X * X.dtype.type(1e-12), _labels(X))
    fastclf.SVC(kernel="precomputed").fit(K := pairwise.rbf_kernel(narrow), _labels(K)).predict(K)


def _neighbors(form: MatrixFormat) -> None:
    X = form.rows(300, 8)
    for metric in ("euclidean", "cosine"):
        for algorithm in ("kd_tree", "brute"):
            model = fastclf.KNeighborsClassifier(algorithm=algorithm, metric=metric)
            _predict(model.fit(X, _labels(X)), X, [form], many=3000)
    fastclf.NearestNeighbors(metric="jaccard").fit(X).kneighbors()
    distances = fastclf.NearestNeighbors().fit(X).kneighbors_graph(X, 300, "distance").astype(form.dtype)
    fastclf.NearestNeighbors(metric="precomputed").fit(form.of(distances)).kneighbors()
    for X, algorithm in ((form.rows(50_000, 3), "kd_tree"), (form.rows(10_000, 128), "brute")):
        fastclf.NearestNeighbors(algorithm=algorithm).fit(X).kneighbors(X[:1000])
    fastclf.NearestNeighbors(algorithm="brute", p=1).fit(X).kneighbors(X[:500])
    if form.is_sparse:
        fastclf.NearestNeighbors(metric="cosine").fit(form.rows(300, 20_000, 0.001)).kneighbors()


def _pairwise(form: MatrixFormat) -> None:
    X, text = form.rows(20, 8), form.rows(20, 20_000, 0.001)
    for other in FORMATS:
        for rows in (X, text):
            pairwise.rbf_kernel(rows, other.of(rows))
            pairwise.pairwise_distances(rows, other.of(rows), metric="minkowski", p=3)
    # Values that float32 cannot square are worked on in float64.
    pairwise.rbf_kernel(X * X.dtype.type(1e-12))


def _libsvm(_: MatrixFormat) -> None:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "rows.svm")).write_text("0 1:0.5\n1 2:0.5\n")
        list(fastclf.data.from_libsvm(path).reader(None, labelled=True))


# By the name of the package or the reader whose kernels they call.
_JOBS = {"linear": _linear, "svm": _svm, "neighbors": _neighbors, "pairwise": _pairwise, "libsvm": _libsvm}
FAMILIES = list(dict.fromkeys([*_JOBS, *(entry.family for entry in ESTIMATORS.values())]))


def estimators_in(family: str) -> list[Any]:
    return [entry.kind for entry in ESTIMATORS.values() if entry.family == family]


def warm_up(family: str, form: MatrixFormat) -> None:
    """Run the family's job, and each of its estimators with the default arguments."""
    if family in _JOBS:
        _JOBS[family](form)
    X = form.rows(60, 4)
    for model in (kind() for kind in estimators_in(family)):
        if get_tags(model).input_tags.sparse or not form.is_sparse:
            _predict(model.fit(X, _labels(X)), X, [form])

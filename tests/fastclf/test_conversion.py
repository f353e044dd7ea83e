"""to_sklearn and from_sklearn give the same answers, or say why they cannot."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model, neighbors, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fastclf as f
from tests.fastclf.storage import models
from tests.fastclf.storage.models import BINARY, CSR, FRAME, MARKS, NUMBERS, TARGET, TARGETS, WEIGHTS, WORDS, X

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning")

MORE = {
    "laplacian": lambda: f.SVC(kernel="laplacian").fit(X, WORDS),
    "laplacian-sparse": lambda: f.SVR(kernel="laplacian").fit(CSR, TARGET),
    "function": lambda: f.SVC(kernel=partial(rbf_kernel, gamma=0.3)).fit(X, WORDS),
    "sparse-classes": lambda: f.SVC().fit(CSR, WORDS),
    "float32": lambda: f.SVC().fit(X.astype(np.float32), WORDS),
    "one-class-linear": lambda: f.OneClassSVM(kernel="linear").fit(X + 3),
    "alpha": lambda: f.LogisticRegression(alpha=3, l1_ratio=1).fit(X, WORDS),
    "nystroem-laplacian": lambda: f.NystroemSVC(kernel="laplacian", n_components=9).fit(FRAME, WORDS),
    "pipeline-scaled": lambda: make_pipeline(StandardScaler(), f.SVC()).fit(X, WORDS),
    "search": lambda: GridSearchCV(f.Ridge(), {"alpha": [1, 2]}, cv=2).fit(X, TARGET),
    "calibrated": lambda: CalibratedClassifierCV(f.SVC(), cv=2).fit(X, WORDS),
}
# Ties between neighbours are broken in another way there.
APART = {"knn-weighted", "pipeline", "rich-pipeline", "svc-probability", "knn-bits", "knn-precomputed"}


def assert_same_answers(first, second, atol=1e-9):
    queries = models.queries_for(first[-1] if hasattr(first, "steps") else first)
    methods = [name for name in models.methods_of(first) if name != "radius_neighbors"]
    assert methods or hasattr(first, "radius_neighbors")
    for name in methods:
        expected, found = (getattr(model, name)(queries) for model in (first, second))
        for pair in zip(expected, found, strict=True) if isinstance(expected, list | tuple) else [(expected, found)]:
            left, right = (each.toarray() if sparse.issparse(each) else each for each in pair)
            if left.dtype.kind == "f":
                np.testing.assert_allclose(right, left, atol=atol, rtol=1e-6 if left.dtype == np.float32 else 1e-9)
            else:
                np.testing.assert_array_equal(right, left)


@pytest.mark.parametrize("name", [*(name for name in models.NAMES if name not in APART), *MORE])
def test_there_and_back(name):
    ours = MORE[name]() if name in MORE else models.fitted(name)
    data = pickle.dumps(theirs := f.to_sklearn(ours))
    assert b"fastclf" not in data
    assert_same_answers(ours, pickle.loads(data))
    assert_same_answers(ours, f.from_sklearn(theirs))


@pytest.mark.parametrize("name", ["alpha", "logistic-descent", "logistic-cv-alphas", "SVCCV", "KNeighborsClassifierCV"])
def test_the_copy_can_be_fitted_again(name):
    ours = MORE[name]() if name in MORE else models.fitted(name)
    refitted = clone(f.to_sklearn(ours)).fit(X, y := NUMBERS if name == "logistic-descent" else WORDS)
    assert np.mean(refitted.predict(X) == ours.predict(X)) > 0.9 or refitted.score(X, y) > ours.score(X, y)


THEIRS = {
    **{
        name: (getattr(module, name)(**({"radius": 3} if name.startswith("Radius") else {})), X, None)
        for module in (linear_model, neighbors, svm)
        for name in models.PUBLIC
        if hasattr(module, name)
    },
    "probability": (svm.SVC(probability=True, random_state=0), FRAME, WORDS),
    "probability-binary": (svm.SVC(probability=True, random_state=0), X, BINARY),
    "sparse": (svm.SVC(kernel="linear"), sparse.csr_matrix(CSR), WORDS),
    "linear": (svm.SVC(kernel="linear", break_ties=True), X, WORDS),
    "precomputed": (svm.SVR(kernel="precomputed"), rbf_kernel(X), TARGET),
    "crammer-singer": (svm.LinearSVC(multi_class="crammer_singer", fit_intercept=False), X, WORDS),
    "liblinear": (linear_model.LogisticRegression(solver="liblinear"), X, BINARY),
    "float32": (linear_model.LassoCV(), X.astype(np.float32), TARGET),
    "float32-logistic": (linear_model.LogisticRegressionCV(cv=2), X.astype(np.float32), WORDS),
    "marks": (linear_model.RidgeClassifier(), X, MARKS),
    "targets": (linear_model.Ridge(solver="lsqr"), X, TARGETS),
    "outputs": (neighbors.KNeighborsClassifier(weights="distance", p=1), FRAME, MARKS),
    "column-weights": (neighbors.KNeighborsRegressor(metric_params={"w": np.arange(3.0)}), X, TARGETS),
}


@pytest.mark.parametrize("name", THEIRS)
def test_their_model_is_served_and_saved_here(name, tmp_path):
    model, rows, y = THEIRS[name]
    theirs = clone(model).fit(
        rows, y if y is not None else WORDS if hasattr(models.fitted(name), "classes_") else TARGET
    )
    ours = f.from_sklearn(theirs)
    assert type(ours) is getattr(f, type(theirs).__name__)
    assert_same_answers(theirs, ours, atol=1e-7)
    assert_same_answers(ours, models.reloaded(ours, tmp_path), atol=0)
    assert_same_answers(theirs, f.to_sklearn(ours))


def test_a_converted_svc_votes_until_it_is_fitted_again():
    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(90, 2)), rng.integers(3, size=90)
    theirs = svm.SVC(probability=True, random_state=0).fit(rows, y)
    assert (theirs.predict(rows) != theirs.predict_proba(rows).argmax(axis=1)).any()
    ours = f.from_sklearn(theirs)
    np.testing.assert_array_equal(ours.predict(rows), theirs.predict(rows))
    np.testing.assert_array_equal(ours.fit(rows, y).predict(rows), ours.predict_proba(rows).argmax(axis=1))


def test_our_probabilities_carry_over_with_a_warning_about_the_labels():
    ours = models.fitted("svc-probability")
    with pytest.warns(UserWarning, match="most probable"):
        theirs = f.to_sklearn(ours)
    np.testing.assert_allclose(theirs.predict_proba(FRAME), ours.predict_proba(FRAME), atol=5e-3)


@pytest.mark.parametrize("y", [BINARY, WORDS, TARGET], ids=["binary", "classes", "regression"])
def test_a_linear_kernel_on_timestamps(y):
    rows = X * [1e6, 1, 1] + [1.7e9, 0, 0]
    ours = (f.SVR if y is TARGET else partial(f.SVC, decision_function_shape="ovo"))(kernel="linear").fit(rows, y)
    method = "predict" if y is TARGET else "decision_function"
    np.testing.assert_allclose(getattr(f.to_sklearn(ours), method)(rows), getattr(ours, method)(rows), atol=1e-8)


def test_the_copy_shares_no_array():
    ours = f.Ridge().fit(X, TARGET)
    before = ours.predict(X)
    f.to_sklearn(ours).coef_[:] = 0
    np.testing.assert_array_equal(ours.predict(X), before)


class Mine(f.Ridge):
    pass


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: f.SVC(kernel="laplacian_l2").fit(X, WORDS), ValueError, "laplacian_l2"),
        (lambda: f.KNeighborsClassifier().fit(X, WORDS, WEIGHTS), ValueError, "sample_weight"),
        (lambda: f.NearestNeighbors(metric="chebyshev").fit(CSR), ValueError, "sparse rows"),
        (models.pipeline, TypeError, "ColumnEncoder"),
        (lambda: Mine().fit(X, TARGET), TypeError, "subclass"),
        (f.SVC, NotFittedError, "not fitted"),
        (lambda: svm.SVC().fit(X, WORDS), TypeError, "neither is nor holds"),
    ],
)
def test_what_has_no_counterpart_is_named(make, error, cause):
    with pytest.raises(error, match=cause):
        f.to_sklearn(make())


def test_a_model_that_we_lack_is_named():
    with pytest.raises(TypeError, match="DecisionTreeClassifier"):
        f.from_sklearn(DecisionTreeClassifier().fit(X, WORDS))

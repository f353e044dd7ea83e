"""Small fitted models of every kind, and ways to compare them."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import svm
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedStratifiedKFold
from sklearn.pipeline import Pipeline

import fastclf as f
from fastclf import ColumnEncoder

PUBLIC = [name for name in f.__all__ if hasattr(getattr(f, name), "fit") and name != "ColumnEncoder"]

_random = np.random.RandomState(0)
X = _random.normal(size=(30, 3)).round(2)
QUERIES = _random.normal(size=(5, 3)).round(2)
NUMBERS = (X + 0.6 * _random.normal(size=X.shape)).argmax(axis=1)
WORDS, BINARY = np.array(["ash", "elm", "élan"])[NUMBERS], NUMBERS == 0
TARGETS = X[:, :2] * [2, -1] + 0.3 * _random.normal(size=(30, 2))
TARGET, WEIGHTS = TARGETS[:, 0].copy(), np.arange(30.0) % 4
FRAME, CSR = pd.DataFrame(X, columns=["a", "b", "c"]), sparse.csr_array(X * (X > -0.5))
MARKS = np.column_stack([NUMBERS == 0, X[:, 1] > 0]).astype(np.int8)
GAPS = np.abs(X[:, :1] - X[:, 0])


def default(name):
    model = getattr(f, name)(**({"radius": 3} if name.startswith("Radius") else {}))
    return model.fit(X, WORDS if is_classifier(model) else TARGET)


def encoder():
    columns = [("size", "number", None), ("kind", "text", ["", "x"]), ("tree", "target", None)]
    return ColumnEncoder.from_plain(
        {
            "n_numbers": 1,
            "columns": [dict(zip(("name", "role", "categories"), column, strict=True)) for column in columns],
            "fill": np.array([0.5]),
            "mean": np.array([0.25]),
            "scale": np.array([2.0]),
            "sparse": False,
            "first_index": None,
            "labels": ["ash", "elm", "élan"],
        }
    )


def raw_table(rows):
    return pd.DataFrame(
        {"size": np.where(rows[:, 2] > 1, np.nan, rows[:, 0]), "kind": np.where(rows[:, 1] > 0, "x", "")}
    )


def pipeline():
    return Pipeline([("columns", encoder()), ("model", f.LogisticRegression())]).fit(raw_table(X), WORDS)


def rich_table(rows):
    """Times, lists, and a text of which only two values are common."""
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta((rows[:, 0] * 1e7).round(), "s")
    towns = [f"t{round(abs(cell) * 1e4) if cell < 0.3 else int(cell > 1)}" for cell in rows[:, 1]]
    return pd.DataFrame({"day": days.strftime("%d/%m/%Y %H"), "at": days.time, "vector": list(rows), "town": towns})


def rich_pipeline():
    rows = np.random.RandomState(0).normal(size=(2000, 3))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        steps = [("encoder", ColumnEncoder(date_format="%d/%m/%Y %H")), ("ridge", f.RidgeCV())]
        return Pipeline(steps).fit(rich_table(rows), rows.sum(axis=1))


def converted_svc():
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return f.from_sklearn(svm.SVC(probability=True, random_state=0).fit(X, WORDS))


_GRID = {"Cs": 2, "cv": 2}
VARIANTS = {
    "logistic-frame": lambda: f.LogisticRegression(class_weight={True: 2.0, False: 1}).fit(FRAME, BINARY),
    "logistic-ovr": lambda: f.LogisticRegression(multi_class="ovr", max_time=np.inf).fit(X, WORDS.astype(object)),
    "logistic-descent": lambda: f.LogisticRegression(solver="gd", learning_rate=1, tol=0.05).fit(X, NUMBERS),
    "logistic-sparsified": lambda: f.LogisticRegression(C=np.float64(2)).fit(X, NUMBERS).sparsify(),
    "logistic-float32": lambda: f.LogisticRegression().fit(X.astype(np.float32), BINARY),
    "logistic-cv-new": lambda: f.LogisticRegressionCV(**_GRID, use_legacy_attributes=False).fit(X, WORDS),
    "logistic-cv-alphas": lambda: f.LogisticRegressionCV(alphas=[3, 1], cv=2, use_legacy_attributes=True).fit(X, WORDS),
    "logistic-cv-ratios": lambda: f.LogisticRegressionCV(
        Cs=[1, 10], cv=2, l1_ratios=(0,), refit=False, fit_intercept=False
    ).fit(X, BINARY),
    "logistic-cv-objects": lambda: f.LogisticRegressionCV(
        Cs=np.array([0.5, 2]),
        cv=RepeatedStratifiedKFold(n_splits=2, n_repeats=1, random_state=3),
        scoring=make_scorer(f1_score, average="macro"),
    ).fit(X, NUMBERS),
    "least-squares-targets": lambda: f.LinearRegression().fit(X, TARGETS),
    "least-squares-column": lambda: f.LinearRegression(fit_intercept=False).fit(X, TARGETS[:, :1]),
    "ridge-descent": lambda: f.Ridge(solver="gd", learning_rate=0.5, tol=0.01).fit(X, TARGETS),
    "ridge-random-state": lambda: f.Ridge((1, 2.0), random_state=np.random.RandomState(1)).fit(X, TARGETS),
    "ridge-binary": lambda: f.RidgeClassifier().fit(X, BINARY),
    "ridge-sparsified": lambda: f.RidgeClassifier().fit(X, BINARY).sparsify(),
    "ridge-marks": lambda: f.RidgeClassifier().fit(X, MARKS),
    "ridge-sparse-marks": lambda: f.RidgeClassifier().fit(X, sparse.csc_matrix(MARKS)),
    "ridge-cv-results": lambda: f.RidgeCV(store_cv_results=True, alpha_per_target=True).fit(X, TARGETS),
    "ridge-cv-folds": lambda: f.RidgeCV(cv=KFold(3, shuffle=True, random_state=0), scoring="r2").fit(X, TARGET),
    "lasso-targets": lambda: f.Lasso(0.1).fit(X, TARGETS),
    "lasso-cv-one-alpha": lambda: f.LassoCV(alphas=[0.1], cv=2).fit(X, TARGET),
    "lasso-cv-one-fold": lambda: f.LassoCV(alphas=3, cv=PredefinedSplit((X[:, 2] > 0) - 1)).fit(X, TARGET),
    "svc-probability": lambda: f.SVC(probability=True, class_weight="balanced").fit(FRAME, WORDS),
    "svc-binary": lambda: f.SVC(kernel="poly", degree=np.int64(2), coef0=1).fit(X, BINARY, WEIGHTS),
    "svc-linear": lambda: f.SVC(kernel="linear", decision_function_shape="ovo").fit(X, NUMBERS),
    "svc-precomputed": lambda: f.SVC(kernel="precomputed").fit(np.exp(-GAPS), WORDS),
    "svc-sparse": lambda: f.SVC().fit(CSR, BINARY),
    "svr-no-support": lambda: f.SVR(epsilon=100).fit(X, TARGET),
    "nystroem-binary": lambda: f.NystroemSVC(n_components=8).fit(X, BINARY),
    "knn-weighted": lambda: f.KNeighborsClassifier(3, weights="distance", p=3).fit(FRAME, WORDS, WEIGHTS),
    "knn-outputs": lambda: f.KNeighborsClassifier().fit(X, pd.DataFrame({"a": WORDS, "b": "oak"})),
    "knn-targets": lambda: f.KNeighborsRegressor(metric="cosine").fit(X, TARGETS),
    "knn-sparse": lambda: f.KNeighborsRegressor().fit(CSR, TARGET),
    "knn-precomputed": lambda: f.NearestNeighbors(metric="precomputed").fit(GAPS),
    "knn-cv-range": lambda: f.KNeighborsClassifierCV(range(1, 40, 12), cv=2).fit(X, NUMBERS),
    "knn-bits": lambda: f.KNeighborsClassifier(metric="jaccard").fit(X > 0, WORDS),
    "knn-mahalanobis": lambda: f.KNeighborsRegressor(metric="mahalanobis").fit(X, TARGET),
    "knn-column-weights": lambda: f.NearestNeighbors(metric_params={"w": [1, 0, 3]}).fit(X),
    "radius-outliers": lambda: f.RadiusNeighborsClassifier(0.7, outlier_label="most_frequent").fit(X, WORDS),
    "elastic-net-cv-ratios": lambda: f.ElasticNetCV(l1_ratio=[0.2, 1], alphas=3, cv=2).fit(X, TARGET),
    "svc-converted": converted_svc,
    "pipeline": pipeline,
    "rich-pipeline": rich_pipeline,
}
NAMES = [*PUBLIC, *VARIANTS]


@cache
def fitted(name):
    """Shared between tests, which must not change it."""
    return VARIANTS[name]() if name in VARIANTS else default(name)


def queries_for(model, rows=QUERIES):
    if isinstance(model, Pipeline):
        return raw_table(rows) if "columns" in model.named_steps else rich_table(rows)
    # Magnitudes, since some models take distances.
    rows = rows if model.n_features_in_ == 3 else np.resize(np.abs(rows), (5, model.n_features_in_))
    return pd.DataFrame(rows, columns=model.feature_names_in_) if hasattr(model, "feature_names_in_") else rows


def methods_of(model):
    names = ("predict", "predict_proba", "decision_function", "kneighbors", "radius_neighbors")
    return [name for name in names if hasattr(model, name)]


def answers(model, rows=QUERIES):
    return {name: getattr(model, name)(queries_for(model, rows)) for name in methods_of(model)}


def reloaded(model, folder):
    """Any warning is an error: it says that the file left something out."""
    with warnings.catch_warnings(action="error"):
        f.save(model, folder / "model.fclf")
        return f.load(folder / "model.fclf")


def assert_same(ours, theirs, place="the value"):
    """The same types and values, all the way down."""
    assert type(ours) is type(theirs), place
    if isinstance(ours, BaseEstimator):
        assert_same(ours.__getstate__(), theirs.__getstate__(), place)
    elif isinstance(ours, dict):
        assert {key: type(key) for key in ours} == {key: type(key) for key in theirs}, place
        for key in ours:
            assert_same(ours[key], theirs[key], f"{place}[{key!r}]")
    elif isinstance(ours, list | tuple):
        assert len(ours) == len(theirs), place
        for k, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{place}[{k}]")
    elif sparse.issparse(ours):
        assert_same(ours.toarray(), theirs.toarray(), place)
    elif isinstance(ours, np.ndarray) and ours.dtype == object:
        assert_same(ours.tolist(), theirs.tolist(), place)
    elif isinstance(ours, np.ndarray | np.generic | float):
        np.testing.assert_array_equal(ours, theirs, err_msg=place, strict=True)
    elif isinstance(ours, np.random.RandomState):
        assert_same(ours.get_state(), theirs.get_state(), place)
    elif type(ours).__module__.startswith("sklearn"):
        assert_same(vars(ours), vars(theirs), place)
    else:
        assert ours == theirs, place

"""Standard errors against statsmodels, exact arithmetic and NIST."""

import os
import warnings
from fractions import Fraction
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastclf
from fastclf import ColumnEncoder, LinearRegression, LogisticRegression, summary
from tests.fastclf.pipelines import table, usual

CLASSES = [0, 2, 3]


def problem(classes, rows=400, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    score = X @ rng.normal(size=columns) / columns**0.5 + rng.logistic(size=rows) * (1 + (X[:, 0] > 0))
    y = np.digitize(score, np.quantile(score, np.arange(1, classes) / classes)) if classes else score
    return X * np.geomspace(0.01, 100, columns) + 3, y


def model_for(classes, **arguments):
    return LogisticRegression(C=np.inf, **arguments) if classes else LinearRegression(**arguments)


def check(found, X, y, classes, robust=False, intercept=True, level=0.95, rtol=1e-6):
    kind = {0: sm.OLS, 2: sm.Logit}.get(classes, sm.MNLogit)
    options = {"disp": 0, "tol": 1e-10} if classes else {}
    fit = kind(y, sm.add_constant(X) if intercept else X).fit(cov_type="HC0" if robust else "nonrobust", **options)
    for ours, theirs in (found.coef, fit.params), (found.std_err, fit.bse), (found.statistic, fit.tvalues):
        np.testing.assert_allclose(ours, np.asarray(theirs).T, rtol, strict=True)
    np.testing.assert_allclose(found.p_value, np.asarray(fit.pvalues).T, 100 * rtol, 1e-12)
    np.testing.assert_allclose(
        found.interval, np.asarray(fit.conf_int(1 - level)).reshape(found.interval.shape), 100 * rtol
    )


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("classes", CLASSES)
def test_it_matches_statsmodels(classes, robust, intercept):
    X, y = problem(classes)
    model = model_for(classes, fit_intercept=intercept).fit(X, y)
    found = summary(model, X, y, robust=robust, level=0.9)
    check(found, X, y, classes, robust, intercept, 0.9)
    assert found.names == ["intercept"] * intercept + ["x0", "x1", "x2", "x3"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from([0, 2, 3, 5]), st.integers(300, 900), st.integers(1, 24), st.booleans(), st.integers(0, 99))
def test_any_shape_matches(classes, rows, columns, robust, seed):
    X, y = problem(classes, rows, columns, seed)
    check(summary(model_for(classes).fit(X, y), X, y, robust=robust), X, y, classes, robust, rtol=1e-5)


@pytest.mark.parametrize("rare_rows", [12, 10_000])
@pytest.mark.parametrize("classes", [2, 3])
def test_many_rows_match_whatever_a_sample_of_them_misses(classes, rare_rows):
    X, y = problem(classes, 40_000)
    X[:, 3] = np.arange(len(y)) < rare_rows
    check(summary(model_for(classes).fit(X, y), X, y), X, y, classes)
    with pytest.raises(ValueError, match="not the optimum"):
        summary(model_for(classes).fit(X[:30_000], y[:30_000]), X, y)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("classes", CLASSES)
def test_weights_are_frequencies(classes, robust):
    X, y = problem(classes)
    counts = np.arange(len(y)) % 4
    found = summary(model_for(classes).fit(X, y, counts), X, y, sample_weight=counts, robust=robust)
    check(found, X.repeat(counts, axis=0), y.repeat(counts), classes, robust)


@pytest.mark.parametrize("form", ["sparse", "float32", "frame", "file", "dask", "theirs"])
@pytest.mark.parametrize("classes", CLASSES)
def test_the_rows_may_be_anywhere(classes, form, tmp_path):
    X, y = problem(classes)
    X = X.astype(np.float32).astype(np.float64)
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    rows = {
        "sparse": (sparse.csr_array(X), y),
        "float32": (X.astype(np.float32), y),
        "frame": (frame, y),
        "file": (fastclf.data.from_csv(tmp_path / "t.csv", "y", chunk_rows=90),),
        "dask": (da.from_array(X, (150, 4)), da.from_array(y, 150)),
    }.get(form, (X, y))
    model = model_for(classes).fit(*rows)
    if form == "theirs":
        model = fastclf.to_sklearn(model)
        assert type(model) in (linear_model.LinearRegression, linear_model.LogisticRegression)
    found = summary(model, *rows, robust=True)
    check(found, X, y, classes, robust=True)
    assert found.names[1] == ("a" if form in ("frame", "file") else "x0")


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("classes", CLASSES)
def test_nearly_collinear_columns_keep_their_digits(classes, robust):
    """A start and an end time span what the start and the duration do, and the end's coefficient is the duration's."""
    X, y = problem(classes, columns=2)
    apart = np.column_stack([np.round(1e8 * X[:, 0]), np.round(X[:, 1] / 30)])
    times = apart.cumsum(axis=1) + 1e9
    hard, easy = (summary(model_for(classes).fit(each, y), each, y, robust=robust) for each in (times, apart))
    np.testing.assert_allclose(hard.std_err[..., 2], easy.std_err[..., 2], 5e-7 if classes else 1e-8)
    np.testing.assert_allclose(hard.coef[..., 2], easy.coef[..., 2], 1e-7)


def test_a_polynomial_matches_exact_arithmetic():
    x = np.arange(100.0, 130)
    X, y = x[:, None] ** np.arange(1, 5), x**2 + np.random.default_rng(0).integers(-9, 9, 30)
    A = np.array([[Fraction(cell) for cell in (1, *row)] for row in X])
    work = np.hstack([A.T @ A, np.eye(5, dtype=int).astype(object)])
    for k in range(5):
        work[k] /= work[k, k]
        work -= np.outer(work[:, k] * (np.arange(5) != k), work[k])
    exact = np.array(list(map(Fraction, y)))
    residuals = exact - A @ (work[:, 5:] @ (A.T @ exact))
    expected = np.sqrt((work[:, 5:].diagonal() * (residuals @ residuals) / 25).astype(float))
    np.testing.assert_allclose(summary(LinearRegression().fit(X, y), X, y).std_err, expected, 1e-9)


@pytest.mark.parametrize(("name", "degree"), [("Norris", 1), ("Pontius", 2), ("Longley", 1), ("Wampler1", 5)])
def test_nists_certified_deviations(name, degree):
    if not (path := Path(os.environ.get("FASTCLF_DATA", "absent"), "nist", f"{name}.dat")).exists():
        pytest.skip("NIST's files are not under FASTCLF_DATA")
    lines = path.read_text().splitlines()
    certified = [float(cells[2]) for cells in map(str.split, lines[:60]) if len(cells) == 3 and cells[0][0] == "B"]
    data = np.loadtxt(lines[60:])
    X, y = np.hstack([data[:, 1:] ** power for power in range(1, degree + 1)]), data[:, 0]
    found = summary(LinearRegression().fit(X, y), X, y).std_err
    np.testing.assert_allclose(found, certified, 1e-8, 0 if any(certified) else 1e-8)


@pytest.mark.parametrize("from_file", [False, True])
def test_a_column_encoders_first_categories_are_the_reference(from_file, tmp_path):
    X, y = table(rows=600)
    X = X[["age", "city", "rooms"]].replace("?", "Kyiv")
    X.assign(y=y).to_csv(tmp_path / "t.csv", index=False)
    rows = (fastclf.data.from_csv(tmp_path / "t.csv", "y"),) if from_file else (X, y)
    found = summary(make_pipeline(ColumnEncoder(scale=False), model_for(3)).fit(*rows), *rows)
    check(found, pd.get_dummies(X, drop_first=True).to_numpy(float), np.unique(y, return_inverse=True)[1], 3)
    assert found.names == ["intercept", "age", "rooms", "city=Kyiv", "city=Lima", "city=Oslo", "city=Rome"]
    assert found.to_frame().loc[("mid", "age"), "std_err"] == found.std_err[1, 1]
    title, references, headings, first, *_ = str(found).splitlines()
    assert "against the class 'high'" in title and headings.split() == list(found.to_frame())
    assert references == "Reference categories: city=Bern"
    assert first.split()[:3] == ["low:", "intercept", f"{found.coef[0, 0]:.5g}"]


@pytest.mark.parametrize("classes", CLASSES)
def test_collinear_columns_are_named(classes):
    X, y = problem(classes)
    for extra, named in (X[:, 0] - 2 * X[:, 2], "'x0', 'x2', 'x4'\\."), (np.full(len(y), 7), ": 'x4'\\."):
        wider = np.column_stack([X, extra])
        with pytest.raises(ValueError, match=f"collinear.*{named}"):
            summary(model_for(classes).fit(wider, y), wider, y)


def test_a_pipelines_names_and_its_dummy_trap():
    X, y = table()[0], problem(0, 200)[1]
    assert "texts__city_Oslo" in summary(make_pipeline(usual(drop="first"), LinearRegression()).fit(X, y), X, y).names
    with pytest.raises(ValueError, match=r"collinear.*texts__city_Oslo.*drop='first'"):
        summary(make_pipeline(usual(), LinearRegression()).fit(X, y), X, y)


@pytest.mark.parametrize("share", [0.02, 0.3, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_separation_is_named(classes, share):
    X, y = problem(classes)
    X[:, 2] = (y == 1) & (np.arange(len(y)) < share * len(y))
    with warnings.catch_warnings(action="ignore"):
        model = model_for(classes).fit(X, y)
    with pytest.raises(ValueError, match=r"separation.* those of 'x2'\."):
        summary(model, X, y)


@pytest.mark.parametrize(
    ("model", "classes", "cause"),
    [
        (LogisticRegression(), 2, "penalised. A penalty pulls"),
        (fastclf.Ridge(), 0, "not Ridge. A penalty pulls"),
        (fastclf.KNeighborsRegressor(), 0, "not KNeighborsRegressor.$"),
        (LinearRegression(positive=True), 0, "positive"),
        (model_for(2, class_weight="balanced"), 2, "class_weight"),
        (model_for(3, multi_class="ovr"), 3, "ovr"),
    ],
)
def test_a_model_without_such_errors_is_refused(model, classes, cause):
    with pytest.raises(ValueError, match=cause):
        summary(model.fit(*problem(classes)), *problem(classes))


@pytest.mark.parametrize("classes", CLASSES)
def test_other_rows_and_bad_arguments_are_refused(classes):
    X, y = problem(classes)
    model = model_for(classes).fit(X, y)
    for rows, arguments, cause in [
        ((X[:200], y[:200]), {}, "not the optimum"),
        ((X, y), {"sample_weight": 1 + (y > 0)}, "not the optimum"),
        ((X, y), {"sample_weight": np.full(400, 0.01)}, "more rows than coefficients"),
        ((X * 1000, y), {}, "not the optimum"),
        ((X[:, 1:], y), {}, "features"),
        ((X * np.nan, y), {}, "NaN"),
        ((X,), {}, "requires y"),
        ((X, y), {"level": 95}, "level"),
    ]:
        with pytest.raises(ValueError, match=cause):
            summary(model, *rows, **arguments)


@pytest.mark.parametrize("intercept", [True, False])
def test_a_reference_is_no_missing_cell_and_weekly_dates_have_no_weekday(intercept):
    X, y = (
        table()[0][["city", "plan"]].assign(day=pd.date_range("2024-01-07", periods=200, freq="W")),
        problem(0, 200)[1],
    )
    model = make_pipeline(make_pipeline(ColumnEncoder()), LinearRegression(fit_intercept=intercept)).fit(X, y)
    found = summary(model, X, y)
    assert found.names[-2:] == ["plan=", "plan=pro"] and ("city=?" in found.names) != intercept
    features = pd.DataFrame(model[0].transform(X), columns=model[0].get_feature_names_out())
    check(found, features[found.names[intercept:]].to_numpy(), y, 0, intercept=intercept)


def test_a_step_without_names_gives_numbered_ones():
    X, y = problem(0)
    front = ColumnTransformer([("a", FunctionTransformer(np.arcsinh), [2])], remainder="passthrough")
    assert summary(make_pipeline(front, LinearRegression()).fit(X, y), X, y).names[-1] == "x3"

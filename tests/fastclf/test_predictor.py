"""A Predictor answers as its pipeline does, and names what is wrong with a record."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import fastclf
from fastclf import ColumnEncoder, Predictor
from tests.fastclf.pipelines import FRONTS, MODELS, filled, fitted, split, table

NEW = table(1, 80, spread=2)[0]
RECORD = {"age": 30, "city": "Oslo", "income": 41.5, "plan": "pro", "stamp": 1.7e9, "rooms": 2}
CLOSE = {"rtol": 1e-7, "atol": 1e-7}


def records(X):
    return [{key: None if pd.isna(cell) else cell for key, cell in row.items()} for row in X.to_dict("records")]


FORMS = {
    "pandas": lambda X: X[X.columns[::-1]].assign(other=1),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "array": lambda X: X.to_numpy(object),
    "records": records,
    "records with NaN": lambda X: X.to_dict("records"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("front", FRONTS)
def test_a_table_gets_the_pipelines_answers(front, form):
    pipeline = fitted(front)
    np.testing.assert_allclose(
        Predictor(pipeline).predict_proba(FORMS[form](NEW)), pipeline.predict_proba(NEW), **CLOSE
    )


@pytest.mark.parametrize(
    ("front", "model"), [(each, "logistic") for each in FRONTS] + [("usual", each) for each in MODELS]
)
def test_a_record_gets_the_pipelines_answers_without_a_table(front, model, monkeypatch):
    pipeline = fitted(front, model)
    predictor = pickle.loads(pickle.dumps(Predictor(pipeline)))
    monkeypatch.delattr("fastclf._serving.predictor.Frame")
    assert predictor.predict(records(NEW[:9])).tolist() == pipeline.predict(NEW[:9]).tolist()
    for method in {"predict_proba", "decision_function"} & {name for name in dir(pipeline) if hasattr(pipeline, name)}:
        answers = np.concatenate([getattr(predictor, method)(record) for record in records(NEW)])
        np.testing.assert_allclose(answers, getattr(pipeline, method)(NEW), **CLOSE)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.sampled_from(list(FRONTS)), st.integers(-(10**6), 10**6), st.none() | st.floats(-1e9, 1e9))
def test_any_numbers_get_the_pipelines_scores(front, age, income):
    record, pipeline = RECORD | {"age": age, "income": income}, fitted(front)
    expected = pipeline.decision_function(pd.DataFrame([record]).astype({"income": float}))
    np.testing.assert_allclose(Predictor(pipeline).decision_function(record), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("model", [fastclf.Ridge(), fastclf.KNeighborsRegressor(weights="distance"), fastclf.SVR()])
def test_many_categories_stay_sparse(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.integers(400, size=2000).astype(str), "x": rng.normal(size=2000)}).astype(
        {"shop": "category"}
    )
    pipeline = make_pipeline(ColumnEncoder(), model).fit(X, rng.normal(size=2000))
    predictor, new = Predictor(pipeline), X[:100].assign(x=rng.normal(size=100))
    assert predictor._features(new).nnz == 200
    np.testing.assert_allclose(predictor.predict(new), pipeline.predict(new), 1e-5)
    np.testing.assert_allclose(predictor.predict(records(new)[0]), pipeline.predict(new[:1]), 1e-5)


def test_dates_and_lists_in_any_spelling():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60), "embedding": list(rng.normal(size=(60, 3)))})
    pipeline = make_pipeline(ColumnEncoder(), fastclf.Ridge()).fit(X, rng.normal(size=60))
    predictor, vector = Predictor(pipeline), X["embedding"][4]
    for day in "2024-01-05", "5 Jan 2024", date(2024, 1, 5), X["day"][4], np.datetime64("2024-01-05"):
        np.testing.assert_allclose(
            predictor.predict({"day": day, "embedding": vector.tolist()}), pipeline.predict(X)[4:5]
        )
    gaps = {"day": None, "embedding": None}
    np.testing.assert_allclose(predictor.predict(gaps), pipeline.predict(gaps))
    with pytest.raises(TypeError, match="'day' of X is 'soon', not a date"):
        predictor.predict({"day": "soon", "embedding": vector})
    with pytest.raises(ValueError, match="'embedding' of X is a list of 2 values"):
        predictor.predict({"day": None, "embedding": [1, 2]})


def test_none_and_nan_stay_apart_where_the_pipeline_tells_them_apart():
    X = np.array([["a"], [None], [np.nan], ["b"], ["b"]], object)
    pipeline = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(), fastclf.Ridge()).fit(X, range(5))
    np.testing.assert_allclose(Predictor(pipeline).predict(X), pipeline.predict(X))


@pytest.mark.parametrize("front", ["usual", "our encoder", "components"])
@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"age": "thirty"}, TypeError, "'age' of X is 'thirty', not a number"),
        ({"age": [30]}, ValueError, "'age' of X is a list"),
        ({"age": np.inf}, ValueError, "'age' of X is inf"),
        ({"age": 10**400}, ValueError, "'age' of X is inf"),
        ({"city": {"name": "Oslo"}}, ValueError, "'city' of X is a dict"),
        ({"age": "x", "income": "y"}, ValueError, "(?s)'age' of X is 'x'.*'income' of X is 'y'"),
    ],
)
def test_a_bad_value_is_named(front, change, error, cause):
    with pytest.raises(error, match=cause):
        Predictor(fitted(front)).predict(RECORD | change)


def test_a_missing_key_is_named_unless_no_step_reads_it():
    predictor, lacking = Predictor(fitted()), {key: value for key, value in RECORD.items() if key != "income"}
    with pytest.raises(ValueError, match="no column named 'income'"):
        predictor.predict(lacking)
    with pytest.raises(ValueError, match=r"Row 1 .* no key 'income'"):
        predictor.predict([RECORD, lacking])
    with pytest.raises(ValueError, match="lacks the model's columns 'age'"):
        predictor.predict({})
    assert predictor.predict({key: RECORD[key] for key in list(RECORD)[:-1]}) == predictor.predict(RECORD)
    with pytest.raises(ValueError, match="'age' of X is missing"):
        Predictor(fitted("remainder")).predict(RECORD | {"age": None})
    with pytest.raises(TypeError, match="'city' of X is 7, but held text"):
        predictor.predict(RECORD | {"city": 7})


@pytest.mark.parametrize("front", ["usual", "rare grouped", "ordinal options", "our encoder"])
def test_an_unseen_category_is_named_and_answered_as_the_pipeline_answers_it(front, recwarn):
    record = RECORD | {"city": "Pune"}
    expected = fitted(front).predict_proba(pd.DataFrame([record]))
    with pytest.warns(UserWarning, match="'city' has categories unseen in training, in 1 row: 'Pune'"):
        np.testing.assert_allclose(Predictor(fitted(front)).predict_proba(record), expected)


@pytest.mark.parametrize("front", ["first dropped", "ordinal"])
def test_an_unseen_category_is_refused_where_the_pipeline_refuses_it(front):
    with pytest.raises(ValueError, match="'city' of X is 'Pune', a category unseen"):
        Predictor(fitted(front)).predict(RECORD | {"city": "Pune"})


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([split(filled(PolynomialFeatures()), "drop"), fastclf.SVC()], "the step PolynomialFeatures"),
        ([split(filled(StandardScaler(), OneHotEncoder()), "drop"), fastclf.SVC()], "OneHotEncoder on columns that"),
        ([split(filled(), OneHotEncoder()), PCA(whiten=True), fastclf.SVC()], "without variance"),
        ([split(filled(), "drop"), RandomForestClassifier(2)], "not in RandomForest"),
    ],
)
def test_an_unknown_step_is_named(steps, cause):
    with pytest.raises(TypeError, match=cause):
        Predictor(make_pipeline(*steps).fit(*table()))


def test_what_is_no_model_or_no_rows_is_refused():
    with pytest.raises(NotFittedError):
        Predictor(make_pipeline(StandardScaler(), fastclf.Ridge()))
    bare = Predictor(fastclf.Ridge().fit(np.eye(2), [0, 1]))
    assert bare.predict([[1, 0], [0, 1]]).round(2).tolist() == [0.25, 0.75]
    for X, cause in (
        ({"a": 1}, "without column names"),
        ([], "table of rows"),
        ([[1]], "takes 2"),
        (np.eye(2)[:0], "no rows"),
    ):
        with pytest.raises(ValueError, match=cause):
            bare.predict(X)


@pytest.mark.parametrize("model", MODELS)
def test_threads_share_one(model):
    predictor, rows = Predictor(fitted("usual", model)), records(NEW) * 10
    with ThreadPoolExecutor(8) as pool:
        answers = np.concatenate(list(pool.map(predictor.predict_proba, rows)))
    np.testing.assert_array_equal(answers, np.concatenate(list(map(predictor.predict_proba, rows))))


@pytest.mark.parametrize(
    ("cells", "steps"),
    [
        (np.float32([1, 2, 3, -99.9]), [SimpleImputer(missing_values=-99.9)]),
        (np.float32([0.1, 0.1, 0.2, np.nan]), [SimpleImputer(strategy="constant", fill_value=0.3), OneHotEncoder()]),
        (np.arange(4).astype("M8[D]").astype("M8[ns]"), [make_pipeline("passthrough"), OneHotEncoder()]),
    ],
)
def test_a_columns_type_does_not_hide_its_values(cells, steps):
    X = pd.DataFrame({"x": cells})
    pipeline = make_pipeline(*steps, fastclf.Ridge()).fit(X, [1, 2, 4, 8])
    for rows in X, X.to_dict("records"):
        np.testing.assert_allclose(Predictor(pipeline).predict(rows), pipeline.predict(X), 1e-6)

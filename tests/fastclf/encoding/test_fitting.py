"""Fitting a ColumnEncoder from Python, wherever the table is."""

import pickle
import tracemalloc

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import fastclf
from fastclf import ColumnEncoder, LogisticRegression
from fastclf._features import as_dense
from fastclf.cli import main
from fastclf.data import from_arrow, from_csv, from_parquet
from tests.fastclf.pipelines import table

X, Y = table(rows=300)
X["city"] = X["city"].replace("?", "Kyiv")
X["day"] = pd.date_range("2023-01-01", periods=300, freq="31h")
WHOLE = X.assign(y=Y)


def pipeline(**arguments):
    return make_pipeline(ColumnEncoder(**arguments), LogisticRegression(tol=1e-10))


def rows_in(form, folder):
    for k in range(3):
        WHOLE[100 * k : 100 * k + 100].to_csv(folder / f"part-{k}.csv", index=False)
        WHOLE[100 * k : 100 * k + 100].to_parquet(folder / f"part-{k}.parquet", index=False)
    lazy = dd.from_pandas(WHOLE, npartitions=3)
    return {
        "pandas": lambda: (X, Y),
        "polars": lambda: (pl.from_pandas(X), Y),
        "arrow": lambda: (pa.Table.from_pandas(X), Y),
        "records": lambda: (X.to_dict("records"), Y),
        "dask": lambda: (lazy.drop(columns="y"), lazy["y"]),
        "csv pattern": lambda: (from_csv(folder / "part-*.csv", "y", chunk_rows=70),),
        "csv and y": lambda: (from_csv(folder / "part-*.csv", "y"), Y),
        "parquet list": lambda: (from_parquet(sorted(folder.glob("*.parquet")), "y"),),
        "duckdb": lambda: (from_arrow(duckdb.from_arrow(pa.Table.from_pandas(WHOLE)), "y"),),
        "polars stream": lambda: (from_arrow(pl.from_pandas(WHOLE), "y"),),
    }[form]()


FORMS = [
    "pandas",
    "polars",
    "arrow",
    "records",
    "dask",
    "csv pattern",
    "csv and y",
    "parquet list",
    "duckdb",
    "polars stream",
]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_commands_model(form, tmp_path):
    rows, path = rows_in(form, tmp_path), str(tmp_path / "m.fclf")
    assert not main(["train", str(tmp_path / "*.csv"), "--target", "y", "--set", "tol=1e-10", "-o", path])
    model, expected = pipeline().fit(*rows), fastclf.load(path)
    assert model[0].get_feature_names_out().tolist() == expected[0].get_feature_names_out().tolist()
    np.testing.assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-7)
    np.testing.assert_allclose(np.asarray(model.predict_proba(rows[0])), expected.predict_proba(X), atol=1e-7)
    assert model.score(*rows) == pytest.approx(expected.score(X, Y))


@pytest.mark.parametrize("reorder", [lambda frame: frame.shuffle("age"), lambda frame: frame.sort_values("rooms")])
def test_a_shuffled_dask_frame_keeps_its_labels_or_is_refused(reorder):
    lazy = reorder(dd.from_pandas(WHOLE, npartitions=12))
    expected = pipeline().fit(X, Y).predict_proba(X)
    for _ in range(3):
        try:
            model = pipeline().fit(lazy.drop(columns="y"), lazy["y"])
        except ValueError as error:
            assert "frame.persist()" in str(error)
            lazy = lazy.persist()
        else:
            np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-6)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.none() | st.integers(-99, 99), st.sampled_from([None, "a", "b", "é"])), max_size=15))
def test_the_features_are_those_of_a_plain_reference(cells):
    frame = pd.DataFrame([(1, "a"), (5, "b"), *cells], columns=["x", "t"]).astype({"x": float})
    x = frame["x"].fillna(frame["x"].median())
    expected = np.column_stack([(x - x.mean()) / x.std(ddof=0), pd.get_dummies(frame["t"].fillna(""))])
    np.testing.assert_allclose(ColumnEncoder().fit_transform(frame), expected, atol=1e-12)


def test_it_is_cloned_and_refitted_like_any_transformer():
    model = pipeline(drop=["stamp"]).fit(X, Y)
    assert not hasattr(clone(model)[0], "state_") and cross_val_score(model, X, Y, cv=2).min() > 0.4
    assert pickle.loads(pickle.dumps(model)).fit(X[["age", "stamp"]], Y)[0].n_features_out_ == 1


@pytest.mark.parametrize(
    ("periods", "step", "cycles"),
    [
        (5, "D", ""),
        (60, "7D", "year"),
        (30, "D", "week"),
        (400, "D", "week year"),
        (50, "h", "day"),
        (900, "11h", "day week year"),
    ],
)
def test_a_time_gets_the_cycles_that_its_range_covers(periods, step, cycles):
    frame = pd.DataFrame({"t": pd.date_range("2024-01-01", periods=periods, freq=step)})
    encoder = ColumnEncoder(scale=False).fit(frame)
    assert encoder.get_feature_names_out().tolist() == ["t"] + [
        f"t:{f}({c})" for c in cycles.split() for f in ("sin", "cos")
    ]
    assert encoder.transform(frame)[0, 0] == 19723
    zoned = frame["t"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo").to_frame()
    for other in zoned, zoned.astype(str), pl.from_pandas(zoned), pa.Table.from_pandas(zoned):
        np.testing.assert_array_equal(encoder.transform(other), encoder.transform(frame))


def test_fifty_thousand_cities_are_grouped_and_names_left_out():
    rng = np.random.default_rng(0)
    cities = np.append(np.arange(50_000), rng.integers(20, size=30_000))
    frame = pd.DataFrame({"city": [f"c{k}" for k in cities], "id": [f"u{k}" for k in range(len(cities))]})
    with pytest.warns(UserWarning) as notices:
        encoder = ColumnEncoder().fit(frame)
    assert [str(each.message)[:31] for each in notices] == [
        "Column 'city' keeps its 20 comm",
        "Column 'id' is left out, as nea",
    ]
    assert encoder.get_feature_names_out()[as_dense(encoder.transform({"city": "new"})).argmax()] == "city=(other)"


@pytest.mark.parametrize("form", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
def test_declared_types_hold(form):
    frame = pd.DataFrame({"code": pd.Categorical([7, 8, 7]), "zip": ["01", "02", "01"], "flag": [True, False, True]})
    frame["code"] = frame["code"].cat.rename_categories(str) if form is pl.from_pandas else frame["code"]
    with pytest.warns(UserWarning, match="'zip' of X has numbers, but its type is text"):
        names = ColumnEncoder().fit(form(frame)).get_feature_names_out()
    assert names.tolist() == ["flag", "code=7", "code=8", "zip=01", "zip=02"]


def test_a_stream_that_is_spent_says_so():
    source = from_arrow(pa.Table.from_pandas(WHOLE).to_reader(), "y")
    model = pipeline().fit(source)
    with pytest.raises(ValueError, match="read only once"):
        model.predict(source)


def test_a_file_is_streamed(tmp_path, monkeypatch):
    rng, rows = np.random.default_rng(0), 400_000
    columns = {f"t{k}": pa.array(rng.choice(list("abcdefgh"), rows), mask=rng.random(rows) < 0.1) for k in range(8)}
    pa.parquet.write_table(pa.table(columns | {"y": rng.integers(2, size=rows)}), tmp_path / "t.parquet")
    monkeypatch.setattr("fastclf.encoding._parsed_file.CHUNK_BYTES", 1 << 20)
    pipeline().fit(X, Y)
    tracemalloc.start()
    try:
        model = make_pipeline(ColumnEncoder(), LogisticRegression()).fit(from_parquet(tmp_path / "t.parquet", "y"))
        assert tracemalloc.get_traced_memory()[1] < 8 * rows * model[0].n_features_out_ / 2
    finally:
        tracemalloc.stop()


def test_durations_are_seconds_and_afternoons_follow_noon():
    frame = pd.DataFrame({"wait": pd.to_timedelta([1, 2], "h"), "at": ["12:30 PM", "6:00 pm"]})
    encoder = ColumnEncoder(scale=False).fit(frame)
    assert encoder.feature_names_in_.tolist() == ["wait", "at"]
    for rows in frame, frame.to_dict("records"):
        np.testing.assert_allclose(encoder.transform(rows)[:, :2], [[3600, 12.5 / 24], [7200, 18 / 24]])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (pl.LazyFrame({"x": [1]}), "collect"),
        (X["age"], "rows and columns"),
        (X[:0], "no rows"),
        ({"x": [1, 2]}, "dict of columns"),
        (X[["age"] * 2], "several"),
    ],
)
def test_what_is_no_table_is_refused(rows, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ColumnEncoder().fit(rows)


def test_a_time_of_day_ignores_any_date():
    encoder = ColumnEncoder().fit(pd.DataFrame({"at": ["03:00", "12:30", "20:00"]}))
    spellings = [{"at": each} for each in ("12:30", "2024-01-05 12:30", pd.to_datetime("12:30", format="%H:%M"))]
    assert len(np.unique(encoder.transform(spellings), axis=0)) == 1


def test_pandas_index_is_no_feature(tmp_path):
    X[["age"]].to_csv(tmp_path / "t.csv")
    for rows in pd.read_csv(tmp_path / "t.csv"), pa.Table.from_pandas(X[["age"]].sample(frac=1, random_state=0)):
        assert ColumnEncoder().fit(rows).get_feature_names_out().tolist() == ["age"]


def test_a_column_that_is_asked_for_keeps_its_rare_categories():
    assert ColumnEncoder(text="t").fit(pd.DataFrame({"t": np.arange(3600) % 1200})).n_features_out_ == 1200


@pytest.mark.parametrize("name", ["collect", "num_rows"])
def test_a_columns_name_is_not_taken_for_the_frames_kind(name):
    assert ColumnEncoder().fit_transform(pd.DataFrame({name: [1, 3]})).tolist() == [[-1], [1]]

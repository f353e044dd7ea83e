"""Parquet files and folders give their values, however they are cut, and name what is wrong."""

import datetime
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastclf._readers.parquet import from_parquet
from fastclf._sources.table import Layout


def write(path, row_group_size=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=row_group_size)
    return path


def read(table, trained=None, labelled=True):
    reader = table.reader(trained, labelled)
    chunks = list(reader)
    assert reader.done == 1
    assert all(len(chunk.X) and chunk.X.flags.c_contiguous and chunk.weights is None for chunk in chunks)
    assert len({(chunk.X.dtype, chunk.labels.dtype) for chunk in chunks}) == 1
    return np.vstack([chunk.X for chunk in chunks]), np.concatenate([chunk.labels for chunk in chunks]), reader.layout


@pytest.fixture
def small(tmp_path):
    return write(tmp_path / "it's [a]*.parquet", a=[1.0, 2.0], Label=[0, 1], b=[3, 4])


@given(
    rows=st.integers(1, 600),
    width=st.sampled_from([1, 2, 7, 130]),
    files=st.integers(1, 3),
    group=st.integers(20, 700),
    chunk_rows=st.integers(1, 700),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_chunks_depend_on_neither_files_nor_row_groups(tmp_path_factory, rows, width, files, group, chunk_rows, dtype):
    folder, random = tmp_path_factory.mktemp("table"), np.random.default_rng(rows)
    X, y = random.normal(size=(rows, width)).astype(dtype), random.choice(["a", "b", "é"], rows)
    for number, part in enumerate(np.array_split(np.arange(rows), files)):
        order = random.permutation(width) if number else range(width)
        write(folder / f"{number}.parquet", group, y=y[part], **{f"x{column}": X[part, column] for column in order})
    table = from_parquet(folder, "y", chunk_rows=chunk_rows)
    found, labels, layout = read(table)
    assert_array_equal(found, X, strict=True)
    assert labels.tolist() == y.tolist()
    assert len(set(map(id, labels))) == len(set(y))
    assert layout == Layout(width, tuple(f"x{column}" for column in range(width)))
    assert {len(chunk.X) for chunk in list(table.reader(None, True))[:-1]} <= {chunk_rows}


def test_all_kinds_of_numbers_are_features(tmp_path):
    columns = {"f": np.float32([0.5, 1]), "b": [True, False], "i": [2**24 + 1, -1], "d": [Decimal("0.3"), Decimal(7)]}
    X, _, _ = read(from_parquet(write(tmp_path / "t", **columns)), labelled=False)
    assert_array_equal(X, np.array([[0.5, 1, 2**24 + 1, 0.3], [1, 0, -1, 7]]), strict=True)


@pytest.mark.parametrize("y", [np.int8([1, 2]), np.array([2**60 + 1, 0]), np.array([True, False]), np.float32([1, 2])])
def test_labels_keep_their_type(tmp_path, y):
    assert_array_equal(read(from_parquet(write(tmp_path / "t", x=[1, 2], y=y), "y"))[1], y, strict=True)


def test_types_suit_every_file(tmp_path):
    write(tmp_path / "0", x=np.float32([1]), y=[1])
    write(tmp_path / "1", x=[0.1], y=[2.5])
    X, y, _ = read(from_parquet(tmp_path, "y", chunk_rows=1))
    assert (X.tolist(), y.tolist()) == ([[1], [0.1]], [1, 2.5])


def test_pandas_index_is_no_feature_and_categories_are_labels(tmp_path):
    pd.DataFrame({"x": [1.0, 2.0, 3.0], "y": pd.Categorical(["u", "v", "u"])}, [7, 3, 5]).to_parquet(tmp_path / "t")
    X, y, layout = read(from_parquet(tmp_path / "t", -1))
    assert (X.tolist(), y.tolist(), layout.names) == ([[1], [2], [3]], ["u", "v", "u"], ("x",))


@pytest.mark.parametrize("target", ["Label", " label ", 1, -2, np.int64(1)])
def test_target_by_name_or_position(small, target):
    X, y, layout = read(from_parquet(small, target))
    assert (X.tolist(), y.tolist(), layout) == ([[1, 3], [2, 4]], [0, 1], Layout(2, ("a", "b")))


def test_columns_and_several_targets(small):
    assert read(from_parquet(small, "Label", columns=["b", 0]))[0].tolist() == [[3, 1], [4, 2]]
    X, y, _ = read(from_parquet(small, ["b", "a"]))
    assert (X.tolist(), y.tolist()) == ([[0], [1]], [[3, 1], [4, 2]])


def test_a_trained_model_takes_its_own_columns(small):
    X, y, _ = read(from_parquet(small, "absent"), Layout(2, ("B", "a")), labelled=False)
    assert (X.tolist(), y.tolist()) == ([[3, 1], [4, 2]], [0, 0])
    assert read(from_parquet(small, "Label"), Layout(2), labelled=False)[0].tolist() == [[1, 3], [2, 4]]
    assert read(from_parquet(small, -1), Layout(3), labelled=False)[0].tolist() == [[1, 0, 3], [2, 1, 4]]


@pytest.mark.parametrize(
    ("options", "trained", "message"),
    [
        ({}, None, "Pass target="),
        ({"target": "z"}, None, "no column named 'z'.*'a', 'Label', 'b'"),
        ({"target": 3}, None, "no column at position 3"),
        ({"target": "a", "columns": ["a", "b"]}, None, "both the target and a feature"),
        ({"target": [0, 1, 2]}, None, "no column besides the target"),
        ({"target": 1.5}, None, "target must be"),
        ({"target": 1}, Layout(2, ("a", "c")), "no column named 'c'"),
        ({"target": 1}, Layout(3), "has 2 features, but the model was fitted on 3"),
    ],
)
def test_wrong_columns(small, options, trained, message):
    with pytest.raises(ValueError, match=message):
        read(from_parquet(small, **options), trained)


def test_an_exact_name_wins_and_a_loose_one_must_be_unique(tmp_path):
    path = write(tmp_path / "t", ab=[1], AB=[2])
    assert read(from_parquet(path, "AB"))[1].tolist() == [2]
    with pytest.raises(ValueError, match="several columns named 'Ab'"):
        read(from_parquet(path, "Ab"))


@pytest.mark.parametrize("cell", ["text", datetime.date(2020, 1, 1), ["a"]])
def test_a_feature_must_be_a_number(tmp_path, cell):
    path = write(tmp_path / "t", x=[1], other=[cell], y=[0])
    with pytest.raises(ValueError, match=r"'other'.*columns="):
        read(from_parquet(path, "y"))
    assert read(from_parquet(path, "y", columns=["x"]))[0].tolist() == [[1]]


@pytest.mark.parametrize("classes", [[2, 10], ["a/b", "c d"], [False, True], [0.5, 1.5]])
def test_folders_give_columns(tmp_path, classes):
    root = tmp_path / "outer=1"
    pq.write_to_dataset(pa.table({"x": [1.0, 2.0], "year": [2020, 2021], "y": classes}), root, ["year", "y"])
    (root / "_SUCCESS").touch()
    (root / ".checksum").touch()
    X, y, _ = read(from_parquet(root, "y"))
    assert X.tolist() == [[1, 2020], [2, 2021]]
    assert repr(y.tolist()) == repr(classes)
    assert read(from_parquet(root, "y", columns=["year"]))[0].tolist() == [[2020], [2021]]


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"y": [1]}, "x"),
        ({"x": ["a"], "y": [1]}, "x"),
        ({"x": [1], "y": ["a"]}, "y"),
        ({"x": [1], "y": [1], "z": [1]}, "z"),
    ],
)
def test_a_changed_schema_names_the_file_and_column(tmp_path, columns, name):
    write(tmp_path / "first", x=[1], y=[1])
    write(tmp_path / "second", **columns)
    with pytest.raises(ValueError, match=f"second.*'{name}'|'{name}'.*second"):
        read(from_parquet(tmp_path, "y"))


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("x", 1.0, bad) for bad in (None, np.nan, -np.inf, 1e200)]
    + [(name, good, None) for name in "xy" for good in (1, True, Decimal(1))]
    + [("y", 1.0, np.inf), ("y", "a", None), ("y", "a", "")],
)
def test_a_bad_cell_is_named(tmp_path, name, good, bad):
    columns = {"w": [0] * 6, "x": [0] * 6, "y": [0] * 6}
    write(tmp_path / "first", **columns | {name: [good] * 6})
    write(tmp_path / "second", 2, **columns | {name: [good] * 5 + [bad]})
    with pytest.raises(ValueError, match=rf"second: row 5 \(counting from 0\), column '{name}'"):
        read(from_parquet(tmp_path, "y", chunk_rows=4))


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:4] + data[60:]])
def test_a_damaged_file_is_named(tmp_path, damage):
    path = write(tmp_path / "cut", x=np.arange(100.0), y=np.arange(100))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=r"cut is .*damaged"):
        read(from_parquet(path, "y"))


def test_no_rows(tmp_path):
    for path in (tmp_path, write(tmp_path / "_empty", x=np.zeros(0), y=np.zeros(0))):
        with pytest.raises(ValueError, match="has no rows"):
            read(from_parquet(path, "y"))


def test_a_large_row_group_is_streamed_and_closing_releases_the_file(tmp_path):
    rows = 3_000_000
    path = write(tmp_path / "t", rows, x=np.arange(rows, dtype=float), y=np.arange(rows))
    before = pa.total_allocated_bytes()
    reader = from_parquet(path, "y", chunk_rows=1000).reader(None, True)
    chunks = iter(reader)
    next(chunks)
    assert pa.total_allocated_bytes() - before < path.stat().st_size / 2
    assert 0 < reader.done < 0.1
    chunks.close()
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


def test_a_missing_library_names_the_extra(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(ImportError, match=r'pip install "fastclf\[io\]"'):
        from_parquet(small)

"""The encoder's features, and its plain data, which model files hold."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import clone

from fastclf.encoding._encoder import ColumnEncoder
from fastclf.encoding._holdout import Holdout


def column(name, role, categories=None):
    return {"name": name, "role": role, "categories": categories}


PLAIN = {
    "n_numbers": 1,
    "columns": [column("zip", "text", ["", "01234", "X"]), column("y", "target"), column("size", "number")],
    "fill": np.array([3.0]),
    "mean": np.array([1.0]),
    "scale": np.array([2.0]),
    "sparse": False,
    "first_index": None,
    "labels": ["no", "yes"],
}


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_the_plain_data_keeps_its_meaning(frame, sparse):
    encoder = clone(ColumnEncoder.from_plain(PLAIN | {"sparse": sparse}))
    X = encoder.transform(frame({"Size": ["5", "?", None, "1"], "zip": [" X", "NA", "new", "01234"]}))
    assert_array_equal(X.toarray() if sparse else X, [[2, 0, 0, 1], [1, 1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0]])
    assert encoder.get_feature_names_out().tolist() == ["size", "zip=", "zip=01234", "zip=X"]
    assert_equal(encoder.to_plain(), PLAIN | {"sparse": sparse})


def test_a_frames_numbers_find_their_categories():
    X = ColumnEncoder.from_plain(PLAIN).transform(pd.DataFrame({"zip": [1234, None], "size": [1, 1]}))
    assert_array_equal(X, [[0, 0, 1, 0], [0, 1, 0, 0]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"zip": ["X"]}), "no column named 'size'"),
        ([["X", "big"]], "Row 0 .* column 1 of X is 'big'"),
        ([["X", np.inf]], "beyond the limit"),
        ([["X", -np.inf], ["X", "1"]], "beyond the limit"),
        ([["X"]], "takes 2"),
        (["X", 1], "rows and columns"),
    ],
)
def test_wrong_rows_are_named(X, message):
    with pytest.raises(ValueError, match=message):
        ColumnEncoder.from_plain(PLAIN).transform(X)


@pytest.mark.parametrize(
    "change",
    [
        {"more": 1},
        {"n_numbers": True},
        {"n_numbers": 0, "fill": None, "mean": None, "scale": None},
        {"fill": [3.0]},
        {"fill": np.zeros(2)},
        {"mean": np.array([np.nan])},
        {"scale": np.zeros(1)},
        {"scale": np.ones(1, np.float32)},
        {"sparse": 0},
        {"first_index": 2},
        {"labels": ["a", "a"]},
        {"columns": [column("a", "number"), column("a", "text", ["u"])]},
        {"columns": [column("a", "number"), column(None, "target")]},
        {"columns": [column("a", "number"), column("b", "text", [])]},
        {"columns": [column("a", "number", ["u"])]},
        {"columns": [column("a", np.zeros(2))]},
        {"columns": [column(["a"], "number")]},
        {"columns": ["a"]},
    ],
)
def test_malformed_plain_data_is_refused(change):
    with pytest.raises(ValueError, match="malformed"):
        ColumnEncoder.from_plain(PLAIN | change)


@pytest.mark.parametrize("share", [0.01, 0.2, 0.3, 0.5, 0.9])
def test_the_holdout_has_its_share_however_the_rows_are_batched(share):
    held = Holdout(share, 1).among(0, 1001)
    assert abs(held.sum() - share * 1001) <= 1
    assert_array_equal(np.concatenate([Holdout(share, 1).among(first, 77) for first in range(0, 1001, 77)]), held)
    assert (Holdout(share, 2).among(0, 1001) != held).any()

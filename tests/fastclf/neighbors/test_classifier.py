"""KNeighborsClassifier's votes and arguments."""

import numpy as np
import pandas as pd
import pytest
from sklearn import neighbors

from fastclf import KNeighborsClassifier

RNG = np.random.default_rng(0)
X, Y, QUERIES = RNG.normal(size=(120, 5)), RNG.integers(4, size=120), RNG.normal(size=(60, 5))
LINE = [[0.0], [1.0], [2.0], [3.0]]


@pytest.mark.parametrize("weights", ["uniform", "distance", None, lambda distances: np.exp(-distances)])
@pytest.mark.parametrize("arguments", [{}, {"p": 1}, {"metric": "cityblock"}, {"metric": "l2", "n_neighbors": 2}])
def test_votes_are_those_of_scikit_learn(weights, arguments):
    ours = KNeighborsClassifier(weights=weights, **arguments).fit(X, Y)
    theirs = neighbors.KNeighborsClassifier(weights=weights, algorithm="kd_tree", **arguments).fit(X, Y)
    for queries in (QUERIES, None):
        np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries), rtol=1e-13)
        np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))


def test_p_among_the_metrics_parameters_wins():
    assert KNeighborsClassifier(metric_params={"p": 1}).fit(X, Y).effective_metric_ == "manhattan"


def test_a_tied_vote_goes_to_the_first_class():
    assert KNeighborsClassifier(2).fit(LINE, ["z", "b", "c", "a"]).predict([[0.1], [2.1]]).tolist() == ["b", "a"]


def test_rows_at_distance_zero_outvote_all_others():
    model = KNeighborsClassifier(4, weights="distance").fit([[0], [0], [1e-310], [1]], [0, 1, 2, 2])
    assert model.predict_proba([[0]]).tolist() == [[0.5, 0.5, 0]]


def test_a_weight_multiplies_the_rows_vote():
    model = KNeighborsClassifier(3).fit(LINE, [0, 0, 1, 1], sample_weight=[1, 1, 6, 1])
    assert model.predict_proba([[0]]).tolist() == [[0.25, 0.75]]
    assert model.predict([[0]]).tolist() == [1]


def test_a_class_without_weight_is_kept_and_never_predicted():
    model = KNeighborsClassifier().fit(X, Y, Y != 0)
    assert model.classes_.tolist() == [0, 1, 2, 3]
    assert not model.predict_proba(X)[:, 0].any()


def test_a_class_for_each_row():
    rows = np.arange(5000)
    np.testing.assert_array_equal(KNeighborsClassifier(1).fit(rows[:, None], rows).predict(rows[:, None] + 0.2), rows)


def test_k_above_the_rows_is_named():
    with pytest.raises(ValueError, match="n_neighbors = 5 and only 4"):
        KNeighborsClassifier().fit(LINE, [0, 0, 1, 1]).predict([[0]])
    with pytest.raises(ValueError, match="n_neighbors = 4 and only 3"):
        KNeighborsClassifier(4).fit(LINE, [0, 0, 1, 1]).kneighbors()
    with pytest.raises(ValueError, match="n_neighbors = 3 and only 2"):
        KNeighborsClassifier(3).fit(LINE, [0, 0, 1, 1], [1, 0, 0, 1]).predict([[0]])


@pytest.mark.parametrize("k", [0, -1, 2.5, "3"])
def test_k_must_be_a_positive_integer(k):
    with pytest.raises(ValueError, match="n_neighbors"):
        KNeighborsClassifier().fit(X, Y).kneighbors(X, k)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"p": None}, "power p"),
        ({"metric_params": {"p": -1}}, "power p"),
        ({"metric": "hammer"}, "hammer"),
        ({"metric_params": {"w": np.ones(2)}}, "w"),
        ({"n_neighbors": 0}, "n_neighbors"),
    ],
)
def test_a_refused_argument_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        KNeighborsClassifier(**arguments).fit(X, Y)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_several_outputs_are_those_of_scikit_learn(weights):
    y = np.column_stack([Y, 7 * (Y[::-1] > 1), 0 * Y])
    ours = KNeighborsClassifier(weights=weights).fit(X, y)
    theirs = neighbors.KNeighborsClassifier(weights=weights, algorithm="kd_tree").fit(X, y)
    np.testing.assert_array_equal(ours.predict(QUERIES), theirs.predict(QUERIES), strict=True)
    np.testing.assert_allclose(np.hstack(ours.predict_proba(QUERIES)), np.hstack(theirs.predict_proba(QUERIES)))
    assert [classes.tolist() for classes in ours.classes_] == [[0, 1, 2, 3], [0, 7], [0]]


def test_each_output_of_a_frame_keeps_its_type():
    y = pd.DataFrame({"number": pd.array(Y, "Int64"), "word": np.where(Y > 1, "high", "low")})
    model = KNeighborsClassifier(1).fit(X, y)
    assert [classes.dtype.kind for classes in model.classes_] == ["i", "O"]
    assert model.predict(X).tolist() == y.to_numpy().tolist()


@pytest.mark.parametrize("weights", [np.negative, np.zeros_like, np.ravel, lambda distances: distances * np.nan])
def test_a_weights_function_without_a_vote_is_named(weights):
    with pytest.raises(ValueError, match="weights function"):
        KNeighborsClassifier(weights=weights).fit(X, Y).predict(QUERIES)

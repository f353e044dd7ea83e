"""Radii, graphs and precomputed distances."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import neighbors
from sklearn.pipeline import make_pipeline

from fastclf import KNeighborsClassifier, NearestNeighbors
from tests import reference
from tests.fastclf.neighbors.brute_force import nearest

RNG = np.random.default_rng(0)
X, QUERIES = RNG.normal(size=(150, 3)), RNG.normal(size=(20, 3))
GRID = RNG.integers(3, size=(150, 3))
TABLE = reference.distances(GRID, GRID)


@pytest.mark.parametrize("queries", [QUERIES, None])
@pytest.mark.parametrize("radius", [None, 0, 2, np.inf, "each"])
def test_radius_neighbors_are_those_of_scikit_learn(queries, radius):
    if radius == "each":
        radius = np.linspace(0, 3, len(X if queries is None else queries))
    ours, theirs = NearestNeighbors().fit(X), neighbors.NearestNeighbors(algorithm="kd_tree").fit(X)
    distances, found = ours.radius_neighbors(queries, radius)
    expected_distances, expected = theirs.radius_neighbors(queries, radius, sort_results=True)
    assert (found.shape, found.dtype, distances.dtype) == (expected.shape, object, object)
    assert [rows.tolist() for rows in found] == [rows.tolist() for rows in expected]
    np.testing.assert_allclose(np.concatenate(distances), np.concatenate(expected_distances), rtol=1e-14)
    np.testing.assert_array_equal(ours.radius_neighbors(queries, radius, False)[-1], found[-1])


@pytest.mark.parametrize("queries", [QUERIES, None])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("method", ["kneighbors_graph", "radius_neighbors_graph"])
def test_graphs_are_those_of_scikit_learn(method, mode, queries):
    ours, theirs = (
        getattr(kind().fit(X), method)(queries, mode=mode) for kind in (NearestNeighbors, neighbors.NearestNeighbors)
    )
    assert type(ours) is type(theirs)
    np.testing.assert_allclose(ours.toarray(), theirs.toarray(), rtol=1e-14)


def test_without_queries_a_radius_keeps_a_rows_duplicates():
    found = NearestNeighbors(radius=0).fit([[0], [1], [0], [0]]).radius_neighbors(return_distance=False)
    assert [rows.tolist() for rows in found] == [[2, 3], [], [0, 3], [0, 2]]


@pytest.mark.parametrize("radius", [-1, np.nan, "1", [1, 2], np.ones((20, 1))])
def test_a_bad_radius_is_named(radius):
    with pytest.raises(ValueError, match="radius"):
        NearestNeighbors().fit(X).radius_neighbors(QUERIES, radius)


def test_a_bad_mode_is_named():
    with pytest.raises(ValueError, match="mode"):
        NearestNeighbors().fit(X).kneighbors_graph(mode="weights")


@pytest.mark.parametrize("graph", [False, True])
def test_precomputed_distances_give_the_metrics_neighbours(graph):
    plain = NearestNeighbors().fit(GRID)
    given = plain.radius_neighbors_graph(GRID, 1.5, mode="distance") if graph else TABLE
    model = NearestNeighbors(metric="precomputed").fit(given)
    np.testing.assert_array_equal(model.kneighbors(given[:30], 9), nearest(TABLE[:30], 9))
    np.testing.assert_array_equal(model.kneighbors(), plain.kneighbors())
    for ours, expected in zip(model.radius_neighbors()[1], plain.radius_neighbors()[1], strict=True):
        np.testing.assert_array_equal(ours, expected)


def test_a_graph_needs_no_diagonal():
    plain = NearestNeighbors().fit(X)
    model = NearestNeighbors(metric="precomputed").fit(plain.kneighbors_graph(mode="distance"))
    np.testing.assert_array_equal(model.kneighbors(), plain.kneighbors())


def test_a_transformers_graph_in_a_pipeline():
    y, weights = np.arange(150) % 3, np.arange(150) % 5
    steps = neighbors.KNeighborsTransformer(n_neighbors=30), KNeighborsClassifier(metric="precomputed")
    shares = make_pipeline(*steps).fit(X, y, kneighborsclassifier__sample_weight=weights).predict_proba(QUERIES)
    np.testing.assert_array_equal(shares, KNeighborsClassifier().fit(X, y, weights).predict_proba(QUERIES))


@pytest.mark.parametrize(
    ("fitted", "asked", "cause"),
    [
        (TABLE[:9], TABLE, "square"),
        (-TABLE, TABLE, "Negative"),
        (TABLE, -TABLE, "Negative"),
        (TABLE, TABLE[:, 1:], "149 features"),
        (TABLE, sparse.csr_array(np.triu(TABLE + 1)), "row 146 of the precomputed graph has fewer"),
        (TABLE, sparse.dok_array(TABLE), "dok"),
    ],
)
def test_bad_precomputed_distances_are_named(fitted, asked, cause):
    with pytest.raises(ValueError, match=cause):
        NearestNeighbors(metric="precomputed").fit(fitted).kneighbors(asked)

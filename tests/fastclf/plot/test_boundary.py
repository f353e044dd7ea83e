"""The decision boundary shows what the model predicts, where it predicts it."""

import sys
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import fastclf
from fastclf import SVC, KNeighborsClassifier, LinearSVC, LogisticRegression, NystroemSVC, Ridge, RidgeClassifier
from fastclf.plot import decision_boundary

X, y = make_moons(80, noise=0.2, random_state=0)
X = X * [3, 1] + [10, 0]
BLOBS = make_blobs(90, centers=[[0, 0], [4, 0], [1, 4]], random_state=0)


def scatters(ax):
    """The points, then the rings if there are any."""
    return [each for each in ax.collections if type(each).__name__ == "PathCollection"]


def rows(points):
    points = np.asarray(points).round(9)
    return points[np.lexsort(points.T)]


def vertices(ax, kind):
    return [
        np.vstack([path.vertices for path in each.get_paths()]) for each in ax.collections if each.get_gid() == kind
    ]


@pytest.mark.parametrize("model", [SVC(probability=True), KNeighborsClassifier(), RidgeClassifier()], ids=repr)
def test_regions_are_the_predictions_and_points_have_their_classes_colours(model, ax, legend_of):
    X, y = BLOBS[0], np.array(["c", "a", "b"])[BLOBS[1]]
    assert decision_boundary(model.fit(X, y), X, y, ax=ax) is ax
    table, (left, right, bottom, top) = ax.images[0].get_array(), ax.images[0].get_extent()
    up, across = np.random.default_rng(0).integers(len(table), size=(2, 3000))
    points = np.column_stack([np.linspace(left, right, len(table))[across], np.linspace(bottom, top, len(table))[up]])
    assert np.mean(model.classes_[table[up, across]] == model.predict(points)) > 0.999
    assert legend_of(ax)[:3] == ["a", "b", "c"]
    drawn = scatters(ax)[0]
    for name, handle in zip("abc", ax.get_legend().legend_handles, strict=False):
        own = (drawn.get_facecolors()[:, :3] == handle.get_color()).all(axis=1)
        assert_array_equal(rows(drawn.get_offsets()[own]), rows(X[y == name]))


@pytest.mark.parametrize("steps", [[], [StandardScaler()], [StandardScaler(), PolynomialFeatures()]], ids=len)
def test_an_svm_has_its_boundary_margins_and_support_vectors(steps, ax, legend_of):
    model = make_pipeline(*steps, "passthrough", SVC(C=5)).fit(X, y)
    decision_boundary(model, X, y, ax=ax)
    assert_allclose(model.decision_function(*vertices(ax, "boundary")), 0, atol=0.05)
    for sign, margin in zip((-1, 1), vertices(ax, "margin"), strict=True):
        assert_allclose(model.decision_function(margin), sign, atol=0.01)
    assert_array_equal(rows(scatters(ax)[1].get_offsets()), rows(X[model[-1].support_]))
    assert legend_of(ax) == ["0", "1", "margin", "support vector"]


@pytest.mark.parametrize(("step", "found"), [(StandardScaler(), True), (PolynomialFeatures(), False)])
def test_other_rows_are_never_ringed_as_support_vectors(step, found, ax):
    model = make_pipeline(step, SVC()).fit(X, y)
    decision_boundary(model, X + 0.1, y, ax=ax)
    rings = [rows(each.get_offsets()).tolist() for each in scatters(ax)[1:]]
    assert rings == ([rows(X[model[-1].support_]).tolist()] if found else [])


def test_a_class_without_weight_leaves_the_others_their_margins(ax):
    decision_boundary(SVC(class_weight={0: 0}).fit(*BLOBS), *BLOBS, ax=ax)
    assert len(vertices(ax, "margin")) == 2


def test_among_pairs_a_margin_is_where_the_least_decision_is_one(ax):
    model = SVC(kernel="linear").fit(*BLOBS)
    decision_boundary(model, *BLOBS, ax=ax)
    assert model.decision_function_shape == "ovr"
    pairs = model.set_params(decision_function_shape="ovo").decision_function(vertices(ax, "margin")[1])
    assert_allclose(np.minimum(-pairs[:, 0], pairs[:, 2]), 1, atol=0.03)


@pytest.mark.parametrize("model", [LinearSVC(), NystroemSVC(n_components=10)], ids=repr)
def test_a_machine_without_support_vectors_rings_the_rows_inside_the_margin(model, ax):
    decision_boundary(model.fit(X, y), X, y, ax=ax)
    inside = (2 * y - 1) * model.decision_function(X) <= 1.001
    assert_array_equal(rows(scatters(ax)[1].get_offsets()), rows(X[inside]))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_users_text_stays_text(frame, ax, legend_of):
    table, labels = frame({r"$\in$ $\nothing$": X[:, 0], "_b": X[:, 1]}), np.array([r"$\a$", "_rest"])[y]
    decision_boundary(LogisticRegression().fit(table, labels), table, labels, ax=ax)
    ax.figure.draw_without_rendering()  # as mathematics, these would raise
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(table.columns)
    assert legend_of(ax) == [r"$\a$", "_rest"]


def test_sparse_rows_are_drawn(ax):
    decision_boundary(SVC().fit(sparse.csr_array(X), y), sparse.coo_matrix(X), y.tolist(), ax=ax)
    assert_array_equal(rows(scatters(ax)[0].get_offsets()), rows(X))
    assert len(scatters(ax)) == 2


def test_a_sample_of_many_rows_keeps_a_rare_class(ax):
    many, labels = np.random.default_rng(0).normal(size=(100_000, 2)), np.arange(100_000) < 5
    decision_boundary(LogisticRegression().fit(X, y == 1), many, labels, ax=ax)
    drawn = scatters(ax)[0].get_offsets()
    assert len(drawn) <= 3005
    assert np.isin(many[:5, 0], drawn[:, 0]).all()
    assert ax.get_legend().get_title().get_text() == f"{len(drawn):,} of 100,000 rows"


def test_many_classes_are_named_in_place(ax):
    X, y = make_blobs(100, centers=21, random_state=0)
    decision_boundary(RidgeClassifier().fit(X, y), X, y, ax=ax)
    assert {text.get_text(): text.get_position() for text in ax.texts}["7"] == tuple(np.median(X[y == 7], axis=0))
    assert len(np.unique(scatters(ax)[0].get_facecolors(), axis=0)) == 21


def test_errors_name_their_cause(ax):
    wide, model = np.c_[X, X], LogisticRegression().fit(X, y)
    for error, words, arguments in [
        (ValueError, "2 features, but X has 4", (model, wide, y)),
        (ValueError, "fitted on 4", (LogisticRegression().fit(wide, y), X, y)),
        (ValueError, "80 rows, but y has 79", (model, X, y[1:])),
        (ValueError, "label 2", (model, X, y + 1)),
        (ValueError, "precomputed", (KNeighborsClassifier(metric="precomputed").fit(np.ones((80, 80)), y), X, y)),
        (ValueError, "predicts several", (KNeighborsClassifier().fit(X, np.c_[y, y]), X, y)),
        (TypeError, "a classifier, which Ridge is not", (Ridge().fit(X, y), X, y)),
        (TypeError, "a fitted estimator", (X, y, model)),
        (NotFittedError, "SVC", (make_pipeline(StandardScaler(), SVC()), X, y)),
    ]:
        with pytest.raises(error, match=words):
            decision_boundary(*arguments, ax=ax)
    assert not ax.has_data()


def test_without_matplotlib_it_imports_and_its_error_names_the_extra(monkeypatch):
    for name in ["matplotlib", *(name for name in sys.modules if name.startswith("matplotlib."))]:
        monkeypatch.setitem(sys.modules, name, None)
    for name in [name for name in sys.modules if name.startswith("fastclf.plot")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr(fastclf, "plot")
    plot = import_module("fastclf.plot")
    with pytest.raises(ImportError, match=r"fastclf\[plot\]"):
        plot.decision_boundary(LogisticRegression().fit(X, y), X, y)

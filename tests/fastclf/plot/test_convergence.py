"""The convergence plot draws the fit's history, and says why where there is none."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastclf
from fastclf import SVC, KNeighborsClassifier, Lasso, LogisticRegression
from fastclf.plot import convergence

X, y = load_iris(return_X_y=True)
NAMES = np.array(["_a", "b", "c"])[y]


def test_the_curve_is_the_history_with_tol_beside_it(ax, legend_of):
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    assert convergence(model, ax=ax) is ax
    curve, tol = ax.lines
    assert_array_equal(curve.get_xydata(), model[-1]._history[:, 1:])
    assert (tol.get_ydata()[0], ax.get_yscale(), legend_of(ax)) == (1e-4, "log", ["tol = 0.0001"])


def test_gradient_descent_shows_its_loss(ax):
    model = LogisticRegression(solver="gd", tol=0.02).fit(X, y)
    assert_array_equal(convergence(model, ax=ax).lines[0].get_ydata(), model.loss_curve_)


@pytest.mark.parametrize(
    ("model", "targets", "names"),
    [
        (SVC(), NAMES, ["_a vs b", "_a vs c", "b vs c"]),
        (LogisticRegression(multi_class="ovr", class_weight={"b": 0}), NAMES, ["_a vs rest", "c vs rest"]),
        (fastclf.NystroemSVC(n_components=10, class_weight={"b": 0}), NAMES, ["_a vs rest", "c vs rest"]),
        (SVC(class_weight={0: 0}), np.arange(150) % 4, ["1 vs 2", "1 vs 3", "2 vs 3"]),
        (Lasso(0.01), np.c_[y, y**2], ["target 0", "target 1"]),
    ],
)
def test_curves_are_named(model, targets, names, ax, legend_of):
    convergence(model.fit(X, targets), ax=ax)
    assert legend_of(ax)[: len(ax.lines) - 1] == names


def test_the_legend_says_that_pairs_are_left_out(ax):
    convergence(SVC().fit(*make_blobs(100, centers=5, random_state=0)), ax=ax)
    assert ax.get_legend().get_title().get_text() == "slowest 6 of 10 pairs"


def test_a_gap_of_zero_is_marked_below_tol(ax, legend_of):
    convergence(SVC().fit([[0.0], [1.0]], [0, 1]), ax=ax)
    assert ax.collections[0].get_offsets().tolist() == [[1, 1e-4]]
    assert "gap of 0" in legend_of(ax)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (fastclf.Ridge(), "solved directly"),
        (fastclf.RidgeCV(), "solved directly"),
        (Lasso(0), "solved directly"),
        (KNeighborsClassifier(), "no iterations"),
        (fastclf.LogisticRegressionCV(Cs=2, cv=2, refit=False), "refit=False"),
        (StandardScaler(), "fastclf's own"),
    ],
)
def test_a_model_without_iterations_says_so(model, words):
    with pytest.raises(NotFittedError):
        convergence(model)
    with pytest.raises(ValueError, match=words):
        convergence(model.fit(X, y))


def test_a_model_saved_without_a_history_says_so():
    model = SVC().fit(X, y)
    del model._history
    with pytest.raises(ValueError, match="saved without a history"):
        convergence(model)

"""The validation plot draws each search's scores, and marks its choice."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

from fastclf import SVC, SVCCV, KNeighborsClassifierCV, KNeighborsRegressorCV, LassoCV, LogisticRegressionCV, RidgeCV
from fastclf.plot import validation

X, y = load_iris(return_X_y=True)


def rings(ax):
    return [point for line in ax.lines if line.get_fillstyle() == "none" for point in line.get_xydata().tolist()]


@pytest.mark.parametrize(
    ("model", "parameter", "read"),
    [
        (KNeighborsClassifierCV([9, 1, 5], cv=3), "k", lambda m: (m.ks_, m.scores_, m.n_neighbors_)),
        (LogisticRegressionCV(Cs=3, cv=3), "C", lambda m: (m.Cs_, m.scores_[0], m.C_[0])),
        (LogisticRegressionCV(alphas=[9, 1], cv=3), "alpha", lambda m: (m.alphas_, m.scores_[0], m.alpha_)),
        (LassoCV(alphas=4), "alpha", lambda m: (m.alphas_, m.mse_path_.T, m.alpha_)),
        (LassoCV(alphas=[0.1]), "alpha", lambda m: (m.alphas_, m.mse_path_[:, None], m.alpha_)),
        (SVCCV(kernel="linear"), "C", lambda m: (m.Cs_, m.scores_[:, :, 0], m.C_)),
        (SVCCV(Cs=[1]), "gamma", lambda m: (m.gammas_, m.scores_[:, 0], m.gamma_)),
    ],
)
def test_a_curve_has_the_mean_the_spread_and_the_choice(model, parameter, read, ax):
    assert validation(model.fit(X, y), ax=ax) is ax
    values, scores, chosen = read(model)
    assert_allclose(ax.lines[0].get_xydata(), np.c_[values, scores.mean(axis=0)][np.argsort(values)])
    band, own = ax.collections[0].get_paths()[0].vertices, scores[:, values == chosen]
    edges = band[band[:, 0] == chosen, 1]
    assert_allclose([edges.min(), edges.max()], [own.mean() - own.std(), own.mean() + own.std()])
    assert_allclose(rings(ax), [[chosen, own.mean()]])
    assert ax.get_xlabel() == parameter


def test_leave_one_out_neighbours_have_no_band_and_skip_an_impossible_k(ax):
    model = KNeighborsRegressorCV([1, 5, 500]).fit(X, y)
    assert_array_equal(validation(model, ax=ax).lines[0].get_ydata(), model.scores_[0])
    assert (len(ax.collections), ax.get_ylabel()) == (0, "R²")


@pytest.mark.parametrize("legacy", [True, False])
def test_each_l1_ratio_has_a_curve(legacy, ax, legend_of):
    arguments = {"Cs": [0.01, 0.1, 1], "l1_ratios": [1, 0], "cv": 2, "scoring": "neg_log_loss"}
    validation(LogisticRegressionCV(**arguments, use_legacy_attributes=legacy).fit(X, y), ax=ax)
    model = LogisticRegressionCV(**arguments, use_legacy_attributes=False).fit(X, y)
    assert_allclose(ax.lines[0].get_ydata(), model.scores_[:, 0].mean(axis=0))
    assert_allclose(rings(ax), [[model.C_, model.scores_.mean(axis=0).max()]])
    assert legend_of(ax)[:2] == ["l1_ratio = 1", "l1_ratio = 0"]


@pytest.mark.parametrize("targets", [y, np.c_[y, y**2]], ids=np.ndim)
@pytest.mark.parametrize(
    "arguments",
    [{"store_cv_results": True}, {"store_cv_results": True, "alpha_per_target": True}, {"cv": 4}, {"scoring": "r2"}],
    ids=str,
)
def test_ridge_marks_its_best_score(arguments, targets, ax):
    model = RidgeCV(**arguments).fit(X, targets)
    sign = -1 if model.store_cv_results else 1
    assert_allclose(rings(validation(model, ax=ax)), np.c_[model.alpha_, sign * model.best_score_])


def test_an_alpha_of_zero_has_a_place(ax):
    validation(RidgeCV([1, 0, 0.1], cv=4).fit(X, y), ax=ax)
    assert ax.lines[0].get_xdata().tolist() == ax.get_xticks().tolist() == [0, 1, 2]
    assert [text.get_text() for text in ax.get_xticklabels()] == ["0", "0.1", "1"]


def test_the_map_frames_the_choice(ax):
    model = SVCCV(Cs=[0.01, 0.1, 10], gammas=[0.1, 100]).fit(X, y)
    assert_array_equal(validation(model, ax=ax).images[0].get_array(), model.scores_.mean(axis=0))
    assert (model.C_, model.gamma_, tuple(ax.patches[0].get_center())) == (10, 0.1, (0, 2))
    assert [text.get_text() for text in ax.get_yticklabels()] == ["0.01", "0.1", "10"]


def test_leave_one_out_is_drawn_from_its_mean_errors(ax):
    errors = RidgeCV(store_cv_results=True).fit(X, y).cv_results_.mean(axis=0)
    np.testing.assert_allclose(validation(RidgeCV().fit(X, y), ax=ax).lines[0].get_ydata(), errors)


def test_errors_name_their_cause():
    del (released := RidgeCV().fit(X, y))._fold_scores
    with pytest.raises(ValueError, match="kept no scores"):
        validation(released)
    with pytest.raises(ValueError, match="alphas has changed"):
        validation(RidgeCV(cv=3).fit(X, y).set_params(alphas=[1, 2]))
    with pytest.raises(TypeError, match=r"the model is SVC\."):
        validation(SVC().fit(X, y))
    with pytest.raises(NotFittedError):
        validation(SVCCV())

"""OneClassSVM, LinearSVR, the two further searches, the models by radius and the transformer, against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model, neighbors, svm
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastclf as f
from fastclf._solvers.dual_descent.rows import DUAL_DESCENT
from fastclf._solvers.interior.handover import INTERIOR_POINT
from fastclf._solvers.smo.choice import SIDE_BY_SIDE
from tests.campaign.cases import Case
from tests.campaign.verdicts import RIGHT, verdict

RNG = np.random.default_rng(0)
X, QUERIES, WEIGHTS = RNG.normal(size=(120, 4)), RNG.normal(size=(40, 4)), RNG.integers(1, 4, 120).astype(float)
TARGET = X @ [2, -1, 0, 0.2] + RNG.normal(size=120) + 3
LABELS = np.array(["a", "b", "c"])[np.digitize(TARGET, [2, 4])]
MARKS = (X[:, :3] > 0).astype(int)


def expected_failures(estimator):
    reason = "it predicts the training rows, of which some lie on the boundary"
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(names, reason) if isinstance(estimator, f.OneClassSVM) else {}


# The checks compare weighted with repeated rows to 1e-7, which the default tolerances do not promise.
@parametrize_with_checks(
    [
        f.OneClassSVM(tol=1e-10),
        f.LinearSVR(tol=1e-8),
        f.LinearSVR(tol=1e-8, epsilon=0.1, loss="squared_epsilon_insensitive"),
        f.ElasticNetCV(tol=1e-10, alphas=5),
        f.RidgeClassifierCV(),
        f.RadiusNeighborsClassifier(outlier_label="most_frequent"),
        f.RadiusNeighborsRegressor(),
        f.KNeighborsTransformer(),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("nu", [0.03, 0.5])
def test_one_class(nu, kernel, whole, force):
    force(SIDE_BY_SIDE, whole)
    arguments = {"nu": nu, "kernel": kernel, "gamma": 0.1, "tol": 1e-8}
    ours, theirs = (library.OneClassSVM(**arguments).fit(X + 2, sample_weight=WEIGHTS) for library in (f, svm))
    for method in "decision_function", "score_samples", "predict":
        np.testing.assert_allclose(*(getattr(m, method)(QUERIES + 2) for m in (ours, theirs)), rtol=1e-4, atol=1e-3)


def test_one_class_starts_warm_at_any_nu_and_takes_all_rows_at_one():
    model = f.OneClassSVM(warm_start=True, tol=1e-8).fit(X)
    assert model.fit(X).n_iter_ == 0
    for nu in 0.2, 0.8, 1:
        cold = f.OneClassSVM(nu=nu, tol=1e-8).fit(X).decision_function(X)
        np.testing.assert_allclose(model.set_params(nu=nu).fit(X).decision_function(X), cold, atol=1e-6)
    assert len(model.support_) == len(X) and cold.max() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("route", ["duals", "interior"])
@pytest.mark.parametrize("layout", ["rows", "csr"])
@pytest.mark.parametrize("epsilon", [0.0, 0.5])
def test_linear_svr_by_each_route(epsilon, layout, route, force):
    force(DUAL_DESCENT, route == "duals")
    force(INTERIOR_POINT, route != "duals")
    found = verdict(Case("LinearSVR", {"epsilon": epsilon, "C": 0.1}, X, layout, TARGET, WEIGHTS))
    assert found.outcome == RIGHT, found.reason


@given(st.integers(3, 60), st.integers(1, 90), st.sampled_from([0, 0.01, 1]), st.booleans(), st.integers(0, 99))
def test_linear_svr_reaches_the_optimum(rows, width, epsilon, squared, seed):
    rng, loss = np.random.default_rng(seed), "squared_" * squared + "epsilon_insensitive"
    given = rng.normal(size=(rows, width)), "rows", 3 * rng.normal(size=rows) + 50
    found = verdict(Case("LinearSVR", {"epsilon": epsilon, "loss": loss}, *given))
    assert found.outcome == RIGHT, found.reason


@pytest.mark.parametrize("arguments", [{}, {"l1_ratio": [0.1, 0.9, 1]}, {"l1_ratio": [0.2, 1], "alphas": [0.01, 1.0]}])
def test_elastic_net_cv(arguments):
    ours, theirs = (each.ElasticNetCV(tol=1e-12, **arguments).fit(X, TARGET, WEIGHTS) for each in (f, linear_model))
    for name in "alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-5, atol=1e-8)
    assert ours.mse_path_.shape == theirs.mse_path_.shape


@pytest.mark.parametrize(
    ("arguments", "y"),
    [
        ({"store_cv_results": True}, LABELS),
        ({"class_weight": "balanced"}, LABELS == "a"),
        ({"scoring": "f1_macro"}, LABELS),
        ({"cv": 3}, LABELS),
        ({"cv": 3, "scoring": "roc_auc"}, LABELS == "a"),
        ({}, MARKS),
        ({"cv": 3}, MARKS),
    ],
)
def test_ridge_classifier_cv(arguments, y):
    ours, theirs = (each.RidgeClassifierCV([0.1, 30, 300], **arguments).fit(X, y) for each in (f, linear_model))
    for name in {"alpha_", "best_score_", "coef_", "cv_results_"} & set(vars(theirs)):
        np.testing.assert_allclose(np.ravel(getattr(ours, name)), np.ravel(getattr(theirs, name)), rtol=1e-7)
    np.testing.assert_array_equal(ours.predict(QUERIES), theirs.predict(QUERIES))


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: 1 / (1 + distances)])
@pytest.mark.parametrize("y", [LABELS, MARKS], ids=["one", "several"])
def test_votes_by_radius(y, weights):
    arguments, queries = {"weights": weights, "outlier_label": "most_frequent"}, np.vstack([QUERIES, X[:3]])
    ours, theirs = (each.RadiusNeighborsClassifier(**arguments).fit(X, y) for each in (f, neighbors))
    assert not all(map(len, ours.radius_neighbors(queries)[1]))
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(queries), atol=1e-12)


def test_queries_without_neighbours():
    with pytest.raises(ValueError, match=r"No neighbors found for test samples \[1\]"):
        f.RadiusNeighborsClassifier().fit(X, LABELS).predict([X[0], X[0] + 99])
    model = f.RadiusNeighborsClassifier(outlier_label="nothing").fit(X, LABELS)
    assert model.predict(X[:1] + 99).tolist() == ["nothing"]
    with pytest.warns(UserWarning, match="not in training classes"):
        assert not model.predict_proba(X[:1] + 99).any()
    with pytest.raises(TypeError, match="like the classes"):
        model.set_params(outlier_label=-1).fit(X, LABELS)
    with pytest.warns(UserWarning, match="no neighbors"):
        assert np.isnan(f.RadiusNeighborsRegressor().fit(X, TARGET).predict(X[:1] + 99)).all()


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("y", [TARGET, X[:, :2]], ids=["one", "several"])
def test_means_by_radius(y, weights):
    ours = f.RadiusNeighborsRegressor(3, weights=weights).fit(sparse.csr_array(X), y, WEIGHTS)
    rows = np.arange(120).repeat(WEIGHTS.astype(int))
    theirs = neighbors.RadiusNeighborsRegressor(3, weights=weights).fit(X[rows], y[rows])
    np.testing.assert_allclose(ours.predict(QUERIES), theirs.predict(QUERIES), strict=True)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_the_transformer(mode):
    ours, theirs = (each.KNeighborsTransformer(mode=mode) for each in (f, neighbors))
    graphs = ours.fit_transform(X), theirs.fit_transform(X)
    np.testing.assert_array_equal(graphs[0].indices, graphs[1].indices)
    np.testing.assert_allclose(graphs[0].data, graphs[1].data)
    np.testing.assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())

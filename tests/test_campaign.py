"""The first few hundred cases of the campaign, the problems that once failed, and that its judges can fail."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from fastclf import LinearRegression
from tests.campaign.cases import ESTIMATORS, Case, drawn
from tests.campaign.verdicts import FAULTS, JUDGES, RIGHT, WARNED, verdict

SEEDS = range(300)
# Optima that float64 cannot hold on raw X, a bound that rounding spoils, and copied columns.
HARD_CASES = [
    (100860, "LogisticRegression"),
    (101309, "LinearSVC"),
    (102417, "LogisticRegression"),
    (104005, "LogisticRegression"),
    (106574, "LogisticRegression"),
    (106817, "LogisticRegression"),
    (108281, "LogisticRegression"),
    (203209, "LinearSVC"),
    (300569, "LinearRegression"),
    (501105, "SVC"),
    (501189, "SVC"),
    (501374, None),
    (700381, None),
    (703842, None),
    (708960, None),
    (712000, None),
]


@pytest.mark.parametrize(("seed", "name"), [*((seed, None) for seed in SEEDS), *HARD_CASES])
def test_a_random_table(seed, name):
    found = verdict(case := drawn(seed, name))
    assert found.outcome not in FAULTS, f"{case}: {found.reason}"


def test_least_squares_warns_where_its_predictions_cancel():
    case = drawn(407915, "LinearRegression")
    with pytest.warns(ConvergenceWarning, match="cancel.*Column"):
        LinearRegression().fit(case.typed, case.y)


@pytest.mark.parametrize(
    ("seed", "name"),
    [
        (30047, "SVC"),
        (30436, "LinearSVC"),
        (30528, "Lasso"),
        (30892, "LinearSVC"),
        (31500, "SVC"),
        (31528, "LinearSVC"),
        (31794, "SVC"),
        (32176, "SVR"),
        (33651, "LinearSVC"),
        (34345, "LinearSVC"),
    ],
)
def test_a_huge_column_and_its_multiple(seed, name):
    case, rng = drawn(seed, name), np.random.default_rng(seed)
    X, (column, copy) = case.X.copy(), rng.choice(case.X.shape[1], 2, replace=False)
    seconds = 1.7e9 + rng.normal(size=len(X)) * rng.choice([1e3, 1e5, 1e7])
    X[:, column] = np.round(seconds * rng.choice([1e3, 1e6, 1e9]))
    X[:, copy] = X[:, column] * rng.choice([1, -2, 1024])
    arguments = case.arguments | ({"kernel": "linear"} if "kernel" in case.arguments else {})
    found = verdict(replace(case, arguments=arguments, typed=X.astype(case.typed.dtype)))
    assert found.outcome == RIGHT, found.reason


def test_those_tables_cover_every_estimator():
    assert {drawn(seed).name for seed in SEEDS} == set(ESTIMATORS)


@pytest.mark.parametrize(
    "name",
    [
        *("elasticnet-diverges", "hinge-timestamp", "l1-svc-stops-early", "l1-svc-stops-early-tall", "slow-l1-svc"),
        *("slow-lasso-sentinels", "slow-logistic-sentinels", "slow-poly-timestamp", "slow-svc-heavy-tails"),
    ],
)
def test_a_hard_problem(data_file, name):
    with np.load(data_file(f"../hard/{name}.npz")) as file:
        about, X, y, weights = json.loads(str(file["about"])), file["X"], file["y"], file.get("sample_weight")
    found = verdict(Case(about["estimator"], about["arguments"], X, "csr" if about["sparse"] else "rows", y, weights))
    assert found.outcome == (WARNED if "poly" in name else RIGHT), found.reason
    assert "poly" not in name or f"Column {np.abs(X).max(axis=0).argmax()} of X" in found.reason


def plain(name, arguments, classes, shape=(60, 5)):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    scores = X[:, :3] + rng.normal(size=(len(X), 3))
    return Case(name, arguments, X, "rows", scores[:, :classes].argmax(axis=1) if classes else scores[:, 0])


@pytest.mark.parametrize(
    ("name", "arguments", "classes", "other"),
    [
        ("LogisticRegression", {"C": 1.0}, 3, {"C": 0.5}),
        ("LogisticRegression", {"C": 1.0, "l1_ratio": 1.0}, 2, {"C": 0.7}),
        ("LinearSVC", {"C": 0.1}, 3, {"C": 0.05}),
        ("LinearSVC", {"C": 0.1, "penalty": "l1"}, 2, {"C": 0.08}),
        ("LinearSVC", {"C": 0.005, "loss": "hinge"}, 2, {"C": 0.003}),
        ("Ridge", {"alpha": 30.0}, 0, {"alpha": 50.0}),
        ("Ridge", {"alpha": 30.0, "positive": True}, 0, {"alpha": 50.0}),
        ("Lasso", {"alpha": 0.1}, 0, {"alpha": 0.15}),
        ("SVC", {"gamma": 0.01}, 3, {"gamma": 0.012}),
        ("SVR", {"kernel": "linear", "C": 0.01}, 0, {"epsilon": 0.5}),
        ("LinearSVR", {"C": 0.01}, 0, {"epsilon": 0.5}),
        ("LinearSVR", {"C": 0.01, "epsilon": 0.3, "loss": "squared_epsilon_insensitive"}, 0, {"C": 0.005}),
        ("OneClassSVM", {"gamma": 0.01}, 0, {"gamma": 0.02}),
        ("RadiusNeighborsRegressor", {"radius": 0.9, "metric": "cosine"}, 0, {"metric": "euclidean"}),
        ("NystroemSVC", {"n_components": 10}, 2, {"C": 0.5}),
        ("KNeighborsRegressor", {"p": 1}, 0, {"p": 2}),
    ],
)
@pytest.mark.parametrize("shape", [(60, 5), (30, 150)])
def test_a_judge_notices_the_optimum_of_a_nearby_problem(name, arguments, classes, other, shape):
    case = plain(name, arguments, classes, shape)
    right, wrong = case.fitted(), replace(case, arguments={**arguments, **other}).fitted()
    assert not list(JUDGES[name](case, right, False))
    assert list(JUDGES[name](case, wrong.set_params(**right.get_params()), False))

"""A seed names one problem, and the draw covers what it claims to."""

from dataclasses import replace
from itertools import combinations, count

import numpy as np
import pytest
import sklearn.linear_model
import sklearn.neighbors
import sklearn.svm
from scipy import sparse

import fastclf
from asv_bench.data import Data
from asv_bench.sweep import answers, shapes
from asv_bench.sweep.problems import ESTIMATORS, draw, replay


def small(estimator, density=1.0):
    problem = next(each for each in map(draw, count()) if each.estimator == estimator)
    outputs = min(3, problem.family.outputs[1])
    family = problem.family._replace(queries_share=0.1)
    return replace(problem, family=family, shape=shapes.Shape(100, 20, outputs, density, "float64", 0.5, 1.0))


def test_every_estimator_with_a_namesake_is_drawn_or_shares_its_solver_with_one():
    theirs = {*sklearn.linear_model.__all__, *sklearn.neighbors.__all__, *sklearn.svm.__all__}
    siblings = {"OneClassSVM", "LinearSVR", "ElasticNetCV", "RidgeClassifierCV", "KNeighborsTransformer"}
    siblings |= {"RadiusNeighborsClassifier", "RadiusNeighborsRegressor"}
    assert {draw(seed).estimator for seed in range(200)} == (theirs & set(fastclf.__all__)) - siblings


def test_the_draw_reaches_both_ends_of_each_range_within_the_cost():
    problems = [draw(seed) for seed in range(500)]
    for size, low, high in (("rows", 120, 100_000), ("columns", 2, 50_000), ("outputs", 1, 500)):
        values = [getattr(problem.shape, size) for problem in problems]
        assert min(values) <= low and max(values) >= high
    assert 0.4 < np.mean([problem.shape.is_sparse for problem in problems]) < 0.6
    assert all(problem.family.seconds(problem.shape) <= shapes.MOST_SECONDS for problem in problems)


def test_a_seed_replays_its_problem():
    seed = next(each.seed for each in map(draw, count()) if each.estimator == "SVR" and each.shape.entries < 1e4)
    (data, ours, theirs), (again, *_) = replay(seed, "smo-1e-03"), replay(seed)
    assert (data.X != again.X).sum() == 0 and (data.y == again.y).all()
    assert (type(ours), type(theirs), ours.C, theirs.tol) == (fastclf.SVR, sklearn.svm.SVR, theirs.C, 1e-3)
    with pytest.raises(ValueError, match="choose from smo"):
        replay(seed, "typo")


@pytest.mark.parametrize("density", [1.0, 0.2])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_scikit_learn_takes_each_problem_and_its_answer_can_be_measured(estimator, density):
    problem = small(estimator, density)
    data = problem.load()
    assert (data.X.shape, sparse.issparse(data.X)) == ((100, 20), density < 1)
    task, arguments, quality = problem.family.call(problem.shape, data)
    for ladder in problem.family.ladders(problem.shape):
        run = task(ladder[0].bind(arguments), data)
        assert np.isfinite(quality.measure(data, run.answer(run.run())))


def test_the_dual_objective_of_many_classes_is_the_sum_over_pairs_and_meets_the_primal():
    X, y, *_ = data = small("SVC").load()
    task = answers.FitDuals(lambda: sklearn.svm.SVC(kernel="linear", tol=1e-8), data)
    primal = 0
    for pair in combinations(range(3), 2):
        rows = np.isin(y, pair)
        model = task.entry().fit(X[rows], y[rows])
        margins = np.where(y[rows] == pair[1], 1, -1) * model.decision_function(X[rows])
        primal += np.square(model.coef_).sum() / 2 + np.maximum(0, 1 - margins).sum()
    dual = answers.dual_objective(True, "linear", 1).measure(data, task.answer(task.run()))
    assert -dual == pytest.approx(primal, rel=1e-4)


def test_the_dual_objective_of_a_regression():
    data = Data(np.array([[1.0], [9.0], [3.0]]), np.array([1.0, 0.0, 5.0]))
    answer = np.array([[0, 2], [-1.0, 1.0]])  # w = 2
    assert answers.dual_objective(False, "linear", 1).measure(data, answer) == pytest.approx(4 / 2 - 4 + 0.1 * 2)

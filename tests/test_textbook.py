"""What docs/textbook.md says about its examples is true."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from fastclf import LogisticRegression, RidgeClassifier

PAGE = (Path(__file__).parents[1] / "docs" / "textbook.md").read_text(encoding="utf-8")


def example(heading):
    """The variables that the section's code leaves."""
    exec(re.search(rf"## {heading}.*?```python\n(.*?)```", PAGE, re.DOTALL)[1], variables := {})
    return SimpleNamespace(**variables)


def test_each_example_has_a_test_below():
    assert PAGE.count("```python") == sum(name.startswith("test_") for name in globals()) - 1


def test_a_far_point_tilts_the_line_and_not_the_sigmoid():
    run = example("Why a straight line")
    assert run.right == {8: (8, 8), 9: (8, 9)}
    assert_array_equal(RidgeClassifier(alpha=0).fit(run.X, run.y).predict(run.X), run.line)


def test_the_boundary_is_found():
    run = example("The decision boundary")
    assert_allclose(run.theta, [-3, 1, 1], rtol=0, atol=0.1)
    assert_allclose(run.chances, [0.05, 0.5, 0.95], rtol=0, atol=0.01)


def test_a_high_degree_overfits_and_a_penalty_helps():
    line, squares, wild, tamed = example("Polynomial features").accuracy.values()
    assert line[1] < 0.6
    assert squares[1] > 0.8
    assert wild[0] == 1
    assert wild[1] < squares[1] - 0.03
    assert tamed[1] > (wild[1] + squares[1]) / 2


def test_ridge_shrinks_and_the_lasso_selects():
    run = example("What λ does")
    assert (np.diff(np.linalg.norm(run.ridge, axis=1)) < 0).all()
    assert run.ridge.all()
    assert [np.flatnonzero(coef).tolist() for coef in run.lasso[1:]] == [[0, 1, 2], []]


def test_the_largest_h_wins():
    assert example("One against all").agreement == 1


def test_the_loss_falls_unless_the_rate_is_too_large(capsys):
    run = example("Gradient descent")
    slow, fast = run.curves.values()
    assert "learning_rate=100" in capsys.readouterr().out
    assert len(fast) < len(slow) / 5
    for curve in (slow, fast):
        assert_allclose(curve[0], np.log(2))
        assert (np.diff(curve) < 0).all()
    model = LogisticRegression().fit(run.X, run.y)
    loss = -model.predict_log_proba(run.X)[np.arange(200), run.y * 1].mean() + (model.coef_**2).sum() / 400
    assert model.n_iter_[0] < 10
    assert_allclose([slow[-1], fast[-1]], loss, atol=1e-4)

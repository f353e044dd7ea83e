"""The squared loss and the hinges in the fused pass, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastclf._features import read_only
from kernels_jit.linear.gradient_step import Examples, gradient_step
from kernels_jit.linear.losses import SMOOTH_HINGE, SQUARED, SQUARED_HINGE


@pytest.mark.parametrize(
    ("loss", "least", "most"), [(SQUARED, -np.inf, np.inf), (SQUARED_HINGE, 0, np.inf), (SMOOTH_HINGE, 0, 1)]
)
def test_value_gradient_and_hessian_product(loss, least, most):
    rng = np.random.default_rng(0)
    X, labels, weights = rng.normal(size=(77, 5)), rng.normal(size=77), rng.random(77)
    A, (theta, direction) = np.column_stack([X, np.ones(77)]), rng.normal(size=(2, 1, 6))
    shortfalls = np.abs(labels) - np.sign(labels) * (A @ theta[0])
    slopes = shortfalls.clip(least, most)
    examples = Examples(read_only(X), np.zeros(5), read_only(labels), read_only(weights))
    value, gradient = gradient_step(loss, examples, theta)
    assert_allclose(value, weights @ (slopes**2 / 2 + (shortfalls - most).clip(0)))
    assert_allclose(gradient[0], -(weights * slopes * np.sign(labels)) @ A)
    product = (weights * (slopes == shortfalls) * (A @ direction[0])) @ A
    assert_allclose(gradient_step(loss, examples, theta, direction)[1][0], product)

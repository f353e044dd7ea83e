import pytest

from fastclf.solvers import _minimise
from tests.fastclf.linear.problems import SHAPES, drawn


@pytest.fixture(params=SHAPES)
def route(request, monkeypatch):
    """X and y for each route of the solver."""
    if request.param.startswith("truncated"):
        # The reference is slow on as many coefficients as this route needs by itself.
        monkeypatch.setattr(_minimise, "MOST_FACTORED", 0)
    return drawn(*SHAPES[request.param])

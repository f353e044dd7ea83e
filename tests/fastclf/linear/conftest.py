import pytest

from fastclf.solvers import _minimise
from tests.fastclf.linear.problems import SHAPES, drawn


@pytest.fixture(params=SHAPES)
def route(request, monkeypatch):
    """X and y for each route of the solver."""
    if request.param.startswith(("blockwise", "truncated")):
        # The reference is slow on as many coefficients as these routes need by themselves.
        monkeypatch.setattr(_minimise, "MOST_FACTORED", 0)
        monkeypatch.setattr(_minimise, "suits_blocks", lambda _: request.param.startswith("blockwise"))
    return drawn(*SHAPES[request.param])

"""Ctrl-C stops a search whose cost cannot be foreseen, because its screen passes every pair."""

import numpy as np
import pytest

from fastclf import NearestNeighbors
from tests.fastclf.neighbors.brute_force import widened
from tests.fastclf.test_interrupts import assert_interruptible


@pytest.mark.parametrize("form", [np.asarray, widened])
def test_rows_that_all_tie(form):
    model = NearestNeighbors(p=3, n_jobs=1).fit(form(np.ones((1000, 30))))
    assert_interruptible(lambda: model.kneighbors(form(np.full((700, 30), 2.0))))

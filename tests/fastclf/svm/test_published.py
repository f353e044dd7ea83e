"""Published results: Hsu, Chang and Lin's guide to LIBSVM, and scikit-learn's digits."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_svmlight_file
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler

from fastclf import SVC
from tests import reference


@pytest.fixture(scope="module")
def guide(data_file):
    (X, y), (queries, truth) = (load_svmlight_file(data_file(name)) for name in ("svmguide1.svm", "svmguide1.t.svm"))
    return X.toarray(), y, queries.toarray(), truth


@pytest.mark.parametrize(
    ("scaled", "C", "gamma", "published"), [(False, 1, 0.25, 2677), (True, 1, 0.25, 3846), (True, 2, 2, 3875)]
)
def test_the_guides_accuracies(guide, scaled, C, gamma, published):
    """The guide's 3846 counts a row that lies 0.0002 on the wrong side of the optimum, which is within `tol`."""
    X, y, queries, truth = guide
    if scaled:
        X, queries = map(MinMaxScaler((-1, 1)).fit(X).transform, (X, queries))
    model = SVC(C=C, gamma=gamma).fit(X, y)
    right, undecided = model.predict(queries) == truth, np.abs(model.decision_function(queries)) < model.tol
    assert np.count_nonzero(undecided) <= 3
    assert np.count_nonzero(right & ~undecided) <= published <= np.count_nonzero(right | undecided)


def test_the_guides_dual_objective(guide):
    model = SVC(gamma=0.25).fit(MinMaxScaler((-1, 1)).fit_transform(guide[0]), guide[1])
    beta, vectors = model.dual_coef_[0], model.support_vectors_
    objective = beta @ reference.kernel("rbf", vectors, vectors, 0.25) @ beta / 2 - np.abs(beta).sum()
    assert objective == pytest.approx(-507.307, abs=1e-3)
    assert len(beta) == pytest.approx(630, abs=5)


def test_digits():
    X, queries, y, truth = train_test_split(*load_digits(return_X_y=True), test_size=0.3, random_state=0)
    assert 0.97 <= SVC(kernel="linear").fit(X, y).score(queries, truth) <= 0.98

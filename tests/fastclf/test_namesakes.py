"""Each estimator is an instance of its namesake, has its path, and runs none of its code."""

import inspect
import io
import pickle
import sys
from importlib import import_module

import numpy as np
import pytest
from sklearn import linear_model, manifold, neighbors, svm
from sklearn.base import clone

import fastclf
from fastclf._namesakes import is_model_code
from tests.fastclf.storage.models import PUBLIC, TARGET, WORDS, X, fitted

PACKAGES = {name: module for module in (linear_model, neighbors, svm) for name in PUBLIC if hasattr(module, name)}
MODEL_FOLDERS = tuple(module.__path__[0] for module in (linear_model, neighbors, svm))


@pytest.mark.parametrize("module", [linear_model, neighbors, svm])
def test_a_mirror_has_exactly_our_estimators_of_that_module(module):
    mirror = import_module(module.__name__.replace("sklearn", "fastclf"))
    assert set(mirror.__all__) == {name for name in PACKAGES if PACKAGES[name] is module}
    for name in mirror.__all__:
        assert getattr(mirror, name) is getattr(fastclf, name)
        assert isinstance(getattr(mirror, name)(), getattr(module, name))


@pytest.mark.parametrize("name", PUBLIC)
def test_a_pickle_names_no_private_module_of_ours(name):
    named = []

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.append(module)
            return super().find_class(module, name)

    assert type(Watcher(io.BytesIO(pickle.dumps(fitted(name)))).load()) is getattr(fastclf, name)
    assert {module for module in named if "fastclf" in module} <= {
        *("fastclf", "fastclf.linear_model", "fastclf.neighbors", "fastclf.svm")
    }


RELEASED_PATHS = {
    "linear._lasso": "Lasso ElasticNet",
    "linear._lasso_cv": "LassoCV",
    "linear._least_squares": "LinearRegression",
    "linear._logistic": "LogisticRegression",
    "linear._logistic_cv": "LogisticRegressionCV",
    "linear._ridge": "Ridge RidgeClassifier",
    "linear._ridge_cv": "RidgeCV",
    "linear._svc": "LinearSVC",
    "neighbors._classifier": "KNeighborsClassifier",
    "neighbors._neighbors_cv": "KNeighborsClassifierCV KNeighborsRegressorCV",
    "neighbors._regressor": "KNeighborsRegressor",
    "neighbors._unsupervised": "NearestNeighbors",
    "svm._nystroem": "NystroemSVC",
    "svm._svc": "SVC",
    "svm._svc_cv": "SVCCV",
    "svm._svr": "SVR",
}


@pytest.mark.parametrize("path", RELEASED_PATHS)
def test_a_pickle_with_a_released_path_loads(path):
    for name in RELEASED_PATHS[path].split():
        model, data = fitted(name), pickle.dumps(fitted(name), protocol=2)
        old = data.replace(f"c{type(model).__module__}\n{name}\n".encode(), f"cfastclf.{path}\n{name}\n".encode())
        assert old != data
        method = "predict" if hasattr(model, "predict") else "kneighbors"
        np.testing.assert_array_equal(getattr(pickle.loads(old), method)(X), getattr(model, method)(X))


@pytest.mark.parametrize("name", PUBLIC)
def test_no_name_leads_to_the_namesakes_code(name):
    kind = getattr(fastclf, name)
    owners = {each: next(base for base in kind.__mro__ if each in vars(base)) for each in dir(kind)}
    assert [each for each, owner in owners.items() if is_model_code(owner) and "__" not in each] == []
    assert not any(is_model_code(owners[each]) for each in ("__init__", "__sklearn_tags__", "__getstate__"))
    ours = [place for place, base in enumerate(kind.__mro__) if base.__module__.startswith("fastclf")]
    assert ours == list(range(len(ours))), "or super() would lead there"


def frames_in_models(call):
    """The functions of scikit-learn's three packages that it runs."""
    seen = set()
    sys.setprofile(lambda frame, *_: seen.add(frame.f_code))
    try:
        call()
    finally:
        sys.setprofile(None)
    return sorted(code.co_name for code in seen if code.co_filename.startswith(MODEL_FOLDERS))


def test_that_watch_sees_scikit_learn():
    assert "fit" in frames_in_models(lambda: svm.SVC().fit(X, WORDS))


@pytest.mark.parametrize("name", PACKAGES)
def test_every_public_method_works_without_it(name):
    model = clone(fitted(name)).set_params(**({"probability": True} if name == "SVC" else {}))
    given = {"X": X, "y": WORDS if hasattr(fitted(name), "classes_") else TARGET}
    model.fit(**given)
    for attribute in dir(getattr(PACKAGES[name], name)):
        if attribute.startswith("_") or attribute.endswith("_request"):
            continue
        assert frames_in_models(lambda: getattr(model, attribute, None)) == []  # noqa: B023
        if callable(method := getattr(model, attribute, None)):
            arguments = {key: value for key, value in given.items() if key in inspect.signature(method).parameters}
            assert frames_in_models(lambda: method(**arguments)) == [], attribute  # noqa: B023
        elif callable(getattr(getattr(PACKAGES[name], name), attribute)):
            assert attribute == "set_callbacks"


@pytest.mark.parametrize("kind", [manifold.Isomap, manifold.LocallyLinearEmbedding])
def test_a_manifold_works_with_our_search_in_place(kind, monkeypatch):
    expected = kind(n_neighbors=8, eigen_solver="dense").fit(X).transform(X + 0.1)
    monkeypatch.setattr(sys.modules[kind.__module__], "NearestNeighbors", fastclf.NearestNeighbors)
    model = kind(n_neighbors=8, eigen_solver="dense").fit(X)
    assert type(model.nbrs_) is fastclf.NearestNeighbors
    np.testing.assert_allclose(np.abs(model.transform(X + 0.1)), np.abs(expected), atol=1e-8)


def test_scikit_learns_search_takes_ours_for_its_rows():
    ours = fastclf.NearestNeighbors().fit(X)
    np.testing.assert_array_equal(neighbors.NearestNeighbors().fit(ours).kneighbors(X)[1], ours.kneighbors(X)[1])


@pytest.mark.parametrize("make", [neighbors.KDTree, neighbors.BallTree, fastclf.NearestNeighbors().fit])
def test_a_tree_or_a_search_stands_for_its_rows(make):
    expected = fastclf.NearestNeighbors().fit(X).kneighbors()
    np.testing.assert_array_equal(fastclf.NearestNeighbors().fit(make(X)).kneighbors(), expected)

"""The fit of scikit-learn's neighbours, whose tree is put off until its own code or a pickle needs one."""

from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

from scipy import sparse
from sklearn.neighbors import BallTree, KDTree, NearestNeighbors

from fastclf._compat import NeighborsBase
from fastclf.accel._fallback import Method, suspended
from fastclf.accel._twins import check_metric, twin_of

TREE_ATTRIBUTES = ("_tree", "_fit_method")
_TREE_ARGUMENTS = ("n_neighbors", "algorithm", "leaf_size", "metric", "p", "metric_params")

_put_off: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()  # each model's arguments at its fit


def _tree_may_refuse(model: Any) -> bool:
    """Or scikit-learn's brute force, which stands in for it during the fit."""
    parameters = model.metric_params or {}
    if model.metric == "minkowski":
        return parameters.get("p", model.p) < 1 or (model.algorithm == "kd_tree" and parameters.get("w") is not None)
    return model.metric in ("p", "infinity") or (model.metric in ("seuclidean", "mahalanobis") and not parameters)


def fit(model: Any, original: Method, X: Any, y: Any = None) -> Any:
    """scikit-learn checks the input and keeps the rows, as for brute force. Then the twin indexes them."""
    _put_off.pop(model, None)
    check_metric(model.metric, X)
    algorithm, has_own_index = model.algorithm, isinstance(X, NeighborsBase | KDTree | BallTree)
    if algorithm == "brute" or sparse.issparse(X) or has_own_index or _tree_may_refuse(model):
        original(model, X, y)
        twin_of(model)
        return model
    model._check_algorithm_metric()
    try:
        model.algorithm = "brute"
        original(model, X, y)
    finally:
        model.algorithm = algorithm
    twin_of(model)
    _put_off[model] = {name: getattr(model, name) for name in _TREE_ARGUMENTS}
    del model._tree, model._fit_method
    return model


def build(model: Any) -> None:
    """The tree that the fit would have built, if it was put off."""
    is_hashable = isinstance(model, Hashable)
    if is_hashable and (arguments := _put_off.get(model)):
        with suspended():
            plain = NearestNeighbors(**arguments).fit(model._fit_X)
        model._tree, model._fit_method = plain._tree, plain._fit_method
        _put_off.pop(model, None)


def build_all() -> None:
    for model in list(_put_off):
        build(model)


class OnDemand:
    """A class attribute, which Python consults only where the model lacks its own."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, model: Any, owner: type) -> Any:
        if model is not None:
            build(model)
            if self._name in vars(model):
                return vars(model)[self._name]
        raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")

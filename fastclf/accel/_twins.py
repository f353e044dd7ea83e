"""Predictions and searches of scikit-learn's fitted models, each by a twin of ours.

Twins are kept beside the models, so that a pickle holds nothing of fastclf's.
"""

from operator import is_
from typing import Any
from weakref import WeakKeyDictionary

from scipy import sparse

from fastclf import KNeighborsClassifier, NearestNeighbors, RadiusNeighborsClassifier
from fastclf._conversion import neighbors, svm
from fastclf._conversion.arguments import our_class
from fastclf._solvers.neighbors.chunked import ChunkedIndex
from fastclf.accel._fallback import Method, Unsupported
from fastclf.neighbors._metric import SCANNED
from fastclf.svm._machine import KernelMachine

# A twin holds while these are the same objects. Its other arguments are the model's at each call.
_MADE_FROM = (
    *("classes_", "feature_names_in_", "_fit_X", "_y", "effective_metric_", "effective_metric_params_"),
    *("support_", "support_vectors_", "_n_support", "_dual_coef_", "_intercept_", "_probA", "_probB"),
    *("kernel", "_gamma", "coef0", "degree", "outlier_label_"),
)
_FOLLOWED = ("n_neighbors", "radius", "weights", "n_jobs", "break_ties", "decision_function_shape", "probability")

_twins: WeakKeyDictionary[Any, tuple[list[Any], Any]] = WeakKeyDictionary()
forget_all = _twins.clear


def check_metric(metric: Any, X: Any) -> None:
    if not isinstance(metric, str) or metric in (*SCANNED, "pyfunc", "sokalmichener"):
        raise Unsupported("fastclf has only a plain scan for this metric")
    if metric == "precomputed" and sparse.issparse(X):
        raise Unsupported("X is a sparse graph of distances")


def _new_twin(model: Any) -> Any:
    kind = next(filter(None, map(our_class, type(model).__mro__)), NearestNeighbors)
    if issubclass(kind, KernelMachine):
        if callable(model.kernel):
            raise Unsupported("the kernel is a function")
        return svm.adopt(kind, model)
    check_metric(model.effective_metric_, model._fit_X)
    # The others do the rest of their work on what `kneighbors` or `radius_neighbors` gives them.
    twin = neighbors.adopt(
        kind if kind in (KNeighborsClassifier, RadiusNeighborsClassifier) else NearestNeighbors, model
    )
    if isinstance(twin._packed, ChunkedIndex):
        raise Unsupported("fastclf has only a plain scan for this metric on these rows")
    return twin


def twin_of(model: Any) -> Any:
    sources = [vars(model).get(name) for name in _MADE_FROM]
    known, twin = _twins.get(model, ((), None))
    if twin is None or not all(map(is_, sources, known)):
        _twins[model] = sources, (twin := _new_twin(model))
    vars(twin).update({name: vars(model)[name] for name in _FOLLOWED if name in vars(model)})
    return twin


def answer(model: Any, original: Method, X: Any = None, *args: Any, **keywords: Any) -> Any:
    """The twin's method of the same name."""
    twin = twin_of(model)
    if isinstance(twin, KernelMachine):
        if sparse.issparse(X) and not model._sparse:
            raise Unsupported("it refuses sparse X after a dense fit")
    else:
        check_metric(model.effective_metric_, X)
    return getattr(twin, original.__name__)(X, *args, **keywords)


def radius_neighbors(
    model: Any,
    original: Method,
    X: Any = None,
    radius: Any = None,
    return_distance: bool = True,
    sort_results: Any = False,
) -> Any:
    if sort_results and not return_distance:
        raise Unsupported("it refuses to sort without distances")
    return answer(model, original, X, radius, return_distance)

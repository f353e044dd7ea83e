"""Which of scikit-learn's methods are replaced. Its classes stay, so whatever holds one of them is served too."""

import threading
from collections.abc import Iterator
from functools import partial
from inspect import getattr_static
from typing import Any

from joblib.parallel import BatchedCalls
from sklearn import neighbors, svm
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from fastclf._compat import KNeighborsMixin, NeighborsBase, RadiusNeighborsMixin
from fastclf._namesakes import namesake_of
from fastclf._registry import ESTIMATORS
from fastclf.accel import _fits, _report, _trees, _twins
from fastclf.accel._fallback import Method, accelerated

_ANSWERED = {
    svm.SVC: ("predict", "decision_function"),
    svm.SVR: ("predict",),
    svm.OneClassSVM: ("predict", "decision_function"),
    KNeighborsMixin: ("kneighbors",),
    neighbors.KNeighborsClassifier: ("predict", "predict_proba"),
    neighbors.RadiusNeighborsClassifier: ("predict_proba",),
}

_lock = threading.RLock()
_originals: dict[tuple[type, str], Any] = {}  # None for a name that the class itself did not have


def _state_with_tree(model: Any) -> Any:
    _trees.build(model)
    return BaseEstimator.__getstate__(model)


def _run_batch(batch: Any, log_path: str | None) -> Any:
    """joblib keeps its workers for later calls, which may come after `uninstall`."""
    was_installed = bool(_originals)
    install()
    try:
        with _report.logging_to(log_path):
            return batch()
    finally:
        if not was_installed:
            uninstall()


def _received_batch(rebuild: Method, arguments: tuple[Any, ...], log_path: str | None) -> Method:
    return partial(_run_batch, rebuild(*arguments), log_path)


def _replacements() -> Iterator[tuple[type, str, Any]]:
    for entry in ESTIMATORS.values():
        if entry.family != "neighbors" and (kind := namesake_of(entry.kind)):
            yield kind, "fit", accelerated(kind.fit, _fits.fit, "fit")
    yield NeighborsBase, "_fit", accelerated(NeighborsBase._fit, _trees.fit, "fit")
    yield NeighborsBase, "__getstate__", _state_with_tree
    for name in _trees.TREE_ATTRIBUTES:
        yield NeighborsBase, name, _trees.OnDemand(name)
    for kind, names in _ANSWERED.items():
        for name in names:
            yield kind, name, accelerated(getattr(kind, name), _twins.answer, name)
    within = accelerated(RadiusNeighborsMixin.radius_neighbors, _twins.radius_neighbors, "radius_neighbors")
    yield RadiusNeighborsMixin, "radius_neighbors", within
    optional = getattr_static(svm.SVC, "predict_proba")
    probabilities = accelerated(optional.fn, _twins.answer, "predict_proba")
    yield svm.SVC, "predict_proba", available_if(optional.check)(probabilities)
    # A batch is pickled when it leaves for another process.
    reduce = BatchedCalls.__reduce__
    yield BatchedCalls, "__reduce__", lambda batch: (_received_batch, (*reduce(batch), _report.log_path))


def install() -> None:
    with _lock:
        # All are made before the first is set, since one class may inherit the method that another has replaced.
        for kind, name, replacement in [] if _originals else list(_replacements()):
            _originals[kind, name] = vars(kind).get(name)
            setattr(kind, name, replacement)


def uninstall() -> None:
    with _lock:
        _trees.build_all()
        _twins.forget_all()
        while _originals:
            (kind, name), original = _originals.popitem()
            if original is None:
                delattr(kind, name)
            else:
                setattr(kind, name, original)

"""The fits of scikit-learn's linear models and kernel machines, with its meaning of every argument."""

from contextlib import suppress
from inspect import signature
from typing import Any, NoReturn

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils import check_random_state, compute_class_weight

from fastclf import RidgeClassifier, RidgeClassifierCV
from fastclf._compat import check_gcv_mode
from fastclf._conversion import linear, svm
from fastclf._conversion.arguments import our_blank, our_class
from fastclf._features import checked_features
from fastclf._sources.folds import keeping_every_fold
from fastclf.accel._fallback import Method, Unsupported
from fastclf.svm._gamma import resolve_gamma
from fastclf.svm._machine import KernelMachine

# The combinations of penalty, loss and `dual` for which liblinear has no method.
_NOT_IN_LIBLINEAR = {("l1", "squared_hinge", True), ("l2", "hinge", False), ("l2", "epsilon_insensitive", False)}


class _Touched(BaseException):
    """No handler of errors takes it for one."""


class _Untouchable:
    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise _Touched

    shape = property(__array__)


class _Shaped(_Untouchable):
    """From 1.10, a logistic fit reads the shape before it checks its solver."""

    shape: Any = 1, 1


def _check_as_sklearn(model: Any, original: Method, y: Any) -> None:
    """Run its fit up to the first look at X, for all that it refuses or warns of in the arguments."""
    model._validate_params()
    with suppress(_Touched):
        original(model, _Shaped() if hasattr(model, "C") and hasattr(model, "alpha") else _Untouchable(), y)


def _draw_seed(model: Any) -> int:
    """LIBSVM and liblinear each take one number from a generator that the script may go on to use."""
    return check_random_state(getattr(model, "random_state", None)).randint(2**31 - 1)


def _balance_by_rows(ours: Any, y: Any) -> None:
    """Where scikit-learn's "balanced" leaves the sample weights out."""
    takes_weights = "sample_weight" in signature(compute_class_weight).parameters
    if not takes_weights or isinstance(ours, KernelMachine | RidgeClassifier | RidgeClassifierCV):
        if np.size(y) != len(y):
            raise Unsupported("several labels, balanced, with sample weights")
        classes = np.unique(y := np.ravel(y))
        ours.class_weight = dict(zip(classes, compute_class_weight("balanced", classes=classes, y=y), strict=True))


def _as_libsvm(ours: Any, model: Any, X: Any, y: Any, weights: Any) -> dict[str, Any]:
    if callable(model.kernel):
        raise Unsupported("the kernel is a function")
    if weights is not None and model.gamma == "scale" and ours._uses_gamma:
        ours.gamma = resolve_gamma("scale", ours._examples(X, fitting=True), None)
    ours.random_state = _draw_seed(model)
    return svm.fitted_state(ours.fit(X, y, weights))


def _as_liblinear(ours: Any, model: Any, X: Any, y: Any, weights: Any) -> dict[str, Any]:
    """Its intercept is the penalised coefficient of a constant column, and its results are float64."""
    if (getattr(model, "penalty", "l2"), getattr(model, "loss", None), model.dual) in _NOT_IN_LIBLINEAR:
        raise Unsupported("liblinear refuses these arguments")
    if (getattr(model, "class_weight", None) or hasattr(model, "solver")) and len(np.unique(y)) > 2:
        raise Unsupported("liblinear's own rules for more than two classes")
    X = checked_features(ours, X, fitting=True)
    constant = 1 if model.intercept_scaling == "deprecated" else model.intercept_scaling
    columns = {name: value for name, value in vars(ours).items() if name.endswith("_in_")}
    if model.fit_intercept:
        parts = [X, np.full((X.shape[0], 1), float(constant))]
        X = sparse.hstack([X, sparse.csr_array(parts[1])], "csr") if sparse.issparse(X) else np.hstack(parts)
    ours.set_params(fit_intercept=False).fit(X.astype(np.float64, copy=False), y, weights)
    _draw_seed(model)
    coef = ours.coef_
    intercept: Any = 0.0
    if model.fit_intercept:
        coef, intercept = coef[..., :-1].copy(), np.ravel(coef[..., -1] * constant)
    return {**_linear_state(ours), **columns, "coef_": coef, "intercept_": intercept}


def _ridge_solver(model: Any, X: Any) -> str:
    """The name that scikit-learn would give."""
    is_centred_sparse = sparse.issparse(X) and model.fit_intercept
    if model.solver == "auto":
        return "lbfgs" if model.positive else "sparse_cg" if sparse.issparse(X) else "cholesky"
    if model.positive != (model.solver == "lbfgs") or (is_centred_sparse and model.solver in ("cholesky", "saga")):
        raise Unsupported("its solver refuses these arguments")
    if model.solver == "svd" and sparse.issparse(X):
        raise Unsupported("its solver refuses sparse X")
    return model.solver


def _linear_state(ours: Any) -> dict[str, Any]:
    state = vars(linear.export(ours))
    return {name: value for name, value in state.items() if name.endswith("_") or name == "_label_binarizer"}


def _as_linear(ours: Any, model: Any, X: Any, y: Any, weights: Any) -> dict[str, Any]:
    solver = _ridge_solver(model, X) if hasattr(model, "positive") and hasattr(model, "solver") else None
    if getattr(model, "gcv_mode", None) and model.cv is None and sparse.issparse(X):
        check_gcv_mode(X, model.gcv_mode)
    if getattr(model, "warm_start", False) and hasattr(model, "coef_"):
        ours.coef_, ours.intercept_ = model.coef_, getattr(model, "intercept_", 0.0)
    with keeping_every_fold():
        state = _linear_state(ours.fit(X, y, weights))
    if hasattr(model, "Cs") and not hasattr(model, "alphas"):  # from 1.10 they keep X's type
        state |= {name: state[name].astype(np.float64) for name in ("coef_", "intercept_")}
    if solver:
        state |= {"solver_": solver, "n_iter_": state["n_iter_"] if solver in ("sag", "saga", "lsqr") else None}
    return state


def fit(
    model: Any, original: Method, X: Any, y: Any = None, sample_weight: Any = None, check_input: bool = True
) -> Any:
    """Fit our namesake, and leave the model as scikit-learn's own fit would have."""
    ours = our_blank(next(filter(None, map(our_class, type(model).__mro__))), model)
    if getattr(model, "_skl_callbacks", None):
        raise Unsupported("it has callbacks")
    if hasattr(ours, "cv") and get_config()["enable_metadata_routing"]:
        raise Unsupported("metadata routing is on")
    if getattr(ours, "multi_class", None) == "ovr" and hasattr(ours, "solver"):
        raise Unsupported('multi_class="ovr"')
    if hasattr(model, "Cs") and hasattr(model, "alphas") and model.class_weight:
        raise Unsupported("from 1.10, class_weight counts in the folds' scores")
    _check_as_sklearn(model, original, y)
    if sample_weight is not None and getattr(ours, "class_weight", None) == "balanced":
        _balance_by_rows(ours, y)
    if isinstance(ours, KernelMachine):
        state = _as_libsvm(ours, model, X, y, sample_weight)
    elif hasattr(ours, "loss") or getattr(ours, "solver", None) == "liblinear":
        if hasattr(ours, "cv"):
            raise Unsupported("liblinear's penalised intercept in a search")
        state = _as_liblinear(ours, model, X, y, sample_weight)
    else:
        state = _as_linear(ours, model, X, y, sample_weight)
    vars(model).pop("feature_names_in_", None)
    vars(model).update(state)
    return model

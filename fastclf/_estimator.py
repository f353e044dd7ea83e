"""What every estimator shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from inspect import BoundArguments, signature
from operator import is_, itemgetter
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from fastclf._compat import make_constraint
from fastclf._jobs import threads_for
from fastclf._namesakes import conventions_of
from fastclf._sources.opening import is_elsewhere, opened
from fastclf._sources.source import in_memory

Fit = TypeVar("Fit", bound=Callable[..., Any])


def _satisfies(value: Any, rules: list[Any]) -> bool:
    return any(rule.is_satisfied_by(value) for rule in rules)


@cache
def _rules(kind: Any) -> list[tuple[str, list[Any], Any]]:
    """Each argument's name and rules, and its default if that satisfies them."""
    listed = []
    for name, argument in signature(kind.__init__).parameters.items():
        if (given := kind._parameter_constraints.get(name, "no_validation")) != "no_validation":
            rules = [make_constraint(rule) for rule in given]
            listed.append((name, rules, argument.default if _satisfies(argument.default, rules) else object()))
    return listed


def _check_arguments(estimator: Any) -> None:
    """`_validate_params` rebuilds them, a tenth of a small fit, so it runs only to raise the error."""
    kind: Any = type(estimator)
    for name, rules, default in _rules(kind):
        value = getattr(estimator, name, None)
        if value is not default and not _satisfies(value, rules):
            estimator._validate_params()


@contextmanager
def _opened_call(fit: Any, estimator: Any, args: Any, keywords: Any) -> Iterator[BoundArguments]:
    """The call with X opened: as a `Dataset` if the model sets `_reads_chunks`, or else loaded into arrays."""
    call = signature(fit).bind(estimator, *args, **keywords)
    X, y, weights = (call.arguments.pop(name, None) for name in ("X", "y", "sample_weight"))
    needer = None if getattr(estimator, "_reads_chunks", False) else type(estimator).__name__
    labelled, verbose = get_tags(estimator).target_tags.required, bool(getattr(estimator, "verbose", False))
    with opened(X, y, weights, labelled=labelled, verbose=verbose, needer=needer) as (source, layout):
        estimator.n_features_in_ = layout.width
        vars(estimator).pop("feature_names_in_", None)
        X, y, weights = in_memory(source, needer) if needer else (source, None, None)
        call.arguments.update({"X": X, "y": y} if weights is None else {"X": X, "y": y, "sample_weight": weights})
        yield call
    if layout.names is not None:
        estimator.feature_names_in_ = np.array(layout.names, object)
    if layout.first_index is not None:
        estimator._first_index = layout.first_index


def fitting(fit: Fit) -> Fit:
    """Check the arguments, apply `n_jobs` and open a source.

    A fit that fails or is interrupted leaves the estimator as it was.
    """

    @wraps(fit)
    def guarded(estimator: Any, *args: Any, **keywords: Any) -> Any:
        _check_arguments(estimator)
        before = dict(vars(estimator))
        try:
            vars(estimator).pop("_first_index", None)
            with threads_for(estimator.n_jobs):
                if not is_elsewhere(args[0] if args else keywords.get("X")):
                    return fit(estimator, *args, **keywords)
                with _opened_call(fit, estimator, args, keywords) as call:
                    return fit(*call.args, **call.kwargs)
        except BaseException:
            vars(estimator).clear()
            vars(estimator).update(before)
            raise

    return cast(Fit, guarded)


def not_built(estimator: Any, what: str) -> ValueError:
    """The error for an argument that would change the model, and that we do not offer."""
    return ValueError(f"{type(estimator).__name__} does not support {what} yet.")


class Estimator(BaseEstimator):
    """The root of our estimators. Among a class's bases, scikit-learn's own come after it."""

    def __sklearn_tags__(self) -> Any:
        """Not the namesake's, which describe scikit-learn's solvers."""
        kind: Any = type(self)
        return conventions_of(kind)().__sklearn_tags__()


class PackedEstimator(Estimator):
    """An estimator that caches a copy of its model packed for this CPU's kernels, which pickles leave out.

    Kernels check no bounds, so the copy is valid only while the attributes that it was made from are the same objects.
    After an assignment or unpickling they are checked against each other, and packed again.
    """

    _packed: Any
    _packed_from: tuple[str, ...]  # the attributes that it is made from, or that kernels read with it

    def _check_attributes(self) -> None:
        """Refuse attributes that would send a kernel outside its arrays."""
        raise NotImplementedError

    def _pack(self) -> Any:
        """The packed copy of the fitted attributes. It shares no shape or index that can be changed in place."""
        raise NotImplementedError

    def _pack_for_serving(self) -> None:
        """Build now whatever `_pack` defers to the first small prediction."""

    def _repack(self) -> None:
        self._packed, read = self._pack(), itemgetter(*filter(vars(self).__contains__, self._packed_from))
        self._packed_values = read, read(vars(self))

    def _check_fitted(self) -> None:
        state = self.__dict__
        try:  # scikit-learn's check takes as long as a small prediction
            read, values = state["_packed_values"]
            if all(map(is_, read(state), values)):
                return
        except KeyError:
            pass
        check_is_fitted(self)
        self._check_attributes()
        with threads_for(self.n_jobs):
            self._repack()

    def _require(self, condition: Any, fault: str) -> None:
        if not condition:
            raise ValueError(f"This {type(self).__name__} was altered after its fit: {fault}. Undo that, or fit again.")

    def _require_shapes(self, reason: str, **shapes: tuple[int, ...]) -> None:
        for name, shape in shapes.items():
            found = np.shape(getattr(self, name))
            self._require(found == shape, f"{name} has shape {found}, not {shape} as for {reason}")

    def _require_indices(self, name: str, values: Any, stop: int) -> None:
        integers = isinstance(values, np.ndarray) and values.dtype.kind == "i" and values.dtype.isnative
        within = integers and (not values.size or 0 <= values.min() <= values.max() < stop)
        self._require(within, f"{name} is not an array of integers from 0 to {stop - 1}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if not name.startswith("_packed")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        with suppress(Exception):  # an unfitted or altered model still loads, and each prediction raises the error
            self._check_fitted()

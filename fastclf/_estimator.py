"""What every estimator shares."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import make_constraint

from fastclf._jobs import threads_for

Fit = TypeVar("Fit", bound=Callable[..., Any])


@cache
def _rules(kind: Any) -> dict[str, list[Any]]:
    own = {name: rules for name, rules in kind._parameter_constraints.items() if rules != "no_validation"}
    return {name: [make_constraint(rule) for rule in rules] for name, rules in own.items()}


def _check_arguments(estimator: Any) -> None:
    """scikit-learn's check, which builds its rules anew each time: a tenth of a small fit. It words the error."""
    kind: Any = type(estimator)
    for name, rules in _rules(kind).items():
        if not any(rule.is_satisfied_by(getattr(estimator, name, None)) for rule in rules):
            estimator._validate_params()


def fitting(fit: Fit) -> Fit:
    """Check the arguments and apply `n_jobs`. A fit that fails or is interrupted leaves the estimator as it was."""

    @wraps(fit)
    def guarded(estimator: Any, *args: Any, **keywords: Any) -> Any:
        _check_arguments(estimator)
        before = dict(vars(estimator))
        try:
            with threads_for(estimator.n_jobs):
                return fit(estimator, *args, **keywords)
        except BaseException:
            vars(estimator).clear()
            vars(estimator).update(before)
            raise

    return cast(Fit, guarded)


def not_built(estimator: Any, what: str) -> ValueError:
    """The error for an argument that would change the model, and that we do not offer."""
    return ValueError(f"{type(estimator).__name__} does not support {what} yet.")


class PackedEstimator(BaseEstimator):
    """An estimator that keeps a form of its model laid out for this CPU, which pickles leave out."""

    _packed: Any

    def _pack(self) -> Any:
        """That form, from the fitted attributes."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_packed"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if any(name.endswith("_") for name in state):
            with threads_for(self.n_jobs):
                self._packed = self._pack()

"""An unfitted estimator with the arguments of one from the other library."""

from inspect import signature
from typing import Any

from fastclf._compat import make_constraint
from fastclf._namesakes import namesake_of
from fastclf._registry import ESTIMATORS


def our_class(kind: type) -> Any:
    """The estimator whose namesake is this very class, or None."""
    entry = ESTIMATORS.get(kind.__name__)
    return entry.kind if entry and namesake_of(entry.kind) is kind else None


def _accepts(kind: Any, name: str, value: Any) -> bool:
    rules = kind._parameter_constraints.get(name, "no_validation")
    return rules == "no_validation" or any(make_constraint(rule).is_satisfied_by(value) for rule in rules)


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (isinstance(value, str | int | float) and value == default)


def their_blank(kind: Any, ours: Any, **changed: Any) -> Any:
    """What is unset stays so, and so do methods and limits that scikit-learn lacks."""
    defaults, known = signature(type(ours)).parameters, signature(kind).parameters
    given = {name: getattr(ours, name) for name in defaults}
    given = {name: value for name, value in given.items() if not _is_default(value, defaults[name].default)} | changed
    return kind(**{name: value for name, value in given.items() if name in known and _accepts(kind, name, value)})


def our_blank(kind: Any, theirs: Any) -> Any:
    """`theirs` may be of a subclass. A default that only scikit-learn's version knows becomes ours."""
    known, arguments = signature(kind).parameters, {}
    for name, argument in signature(namesake_of(kind)).parameters.items():
        value = getattr(theirs, name, argument.default)
        if not _is_default(value, argument.default):
            if name not in known:
                raise ValueError(f"fastclf's {kind.__name__} has no argument {name}.")
            arguments[name] = value
        elif name in known and _accepts(kind, name, value):
            arguments[name] = value
    return kind(**arguments)


def with_columns(model: Any, source: Any) -> Any:
    """The model, with the width and the column names that the other was fitted on."""
    for name in ("n_features_in_", "feature_names_in_"):
        if name in vars(source):
            setattr(model, name, getattr(source, name))
    return model

"""Checking labels and weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import column_or_1d

from fastclf._compat import check_sample_weight
from fastclf._features import check_values
from fastclf._typing import Array

_MOST_CLASSES = 20_000


def is_missing(label: Any) -> bool:
    # NaN is unequal to itself, and pandas' NA compares as NA.
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def _target_column(y: Any, rows: int) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # Through NumPy first: scikit-learn would turn pandas' Int64 and boolean into floats.
    given, y = y, np.asarray(y)
    if y.dtype.kind == "U" and isinstance(given, list | tuple) and (y == "nan").any():
        _refuse_missing(np.array(given, object).ravel())  # NumPy turns a NaN among strings into "nan"
    y = y if y.ndim == 1 else column_or_1d(y, warn=True)
    if len(y) != rows:
        raise ValueError(f"Found input variables with inconsistent numbers of samples: [{rows}, {len(y)}]")
    return y


def missing_labels(y: Array) -> Array:
    """Which entries of y are None, NaN, infinite or pandas' NA."""
    if y.dtype.kind == "O":
        return np.array([type(label) is not str and is_missing(label) for label in y.flat], bool).reshape(y.shape)
    return ~np.isfinite(y) if y.dtype.kind == "f" else np.zeros(y.shape, bool)


def _refuse_missing(y: Array) -> None:
    if y.dtype.kind in "fO" and (missing := missing_labels(y)).any():
        row = int(missing.argmax())
        raise ValueError(f"Input y contains NaN, infinity or a missing label: {y[row]} in row {row}.")


def _distinct(y: Array) -> tuple[Array, Array]:
    if y.dtype.kind in "biuf":
        # Two classes, the common case, need no sort.
        ends = np.array([y.min(), y.max()])
        upper = y == ends[1]
        if ends[0] < ends[1] and np.count_nonzero(upper) + np.count_nonzero(y == ends[0]) == len(y):
            return ends, upper
        if y.dtype.kind == "i" and ends[0] >= 0 and ends[1] < len(y):  # nor do class numbers
            is_present = np.bincount(y) > 0
            return np.flatnonzero(is_present).astype(y.dtype), (is_present.cumsum() - 1)[y]
    try:
        return np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError("The labels in y mix types that cannot be ordered, such as text and numbers.") from error


def encoded_labels(y: Any, rows: int) -> tuple[Array, Array]:
    """The sorted classes, in the labels' own type, and each row's class number."""
    y = _target_column(y, rows)
    _refuse_missing(y)
    classes, labels = _distinct(y)
    if classes.dtype.kind not in "biuU":
        # Repeated, or scikit-learn would warn that there are as many classes as rows.
        kind = type_of_target(np.repeat(classes, 2), input_name="y", raise_unknown=True)
        if kind not in ("binary", "multiclass"):
            raise ValueError(f"Unknown label type: {kind}. A classifier needs discrete classes.")
    if len(classes) < 2:
        raise ValueError(f"A classifier needs at least two classes, but y has only one class: {classes[0]}.")
    return classes, labels.astype(np.int32)


def classes_among(y: Array) -> Array:
    """The distinct labels of a chunk, none of which is missing."""
    y = _target_column(y, len(y))
    # Sorting text takes far longer than hashing it.
    found = np.fromiter(dict.fromkeys(y), object) if y.dtype == object else _distinct(y)[0]
    check_class_count(len(found))
    return found


def class_numbers(classes: Array, y: Array) -> Array:
    """Each label's index among the sorted classes."""
    y = y.ravel()
    if classes.dtype == object:
        return np.fromiter(map({label: k for k, label in enumerate(classes)}.__getitem__, y), np.int32, len(y))
    return (y == classes[1] if len(classes) == 2 else classes.searchsorted(y)).astype(np.int32)


def check_class_count(count: int) -> None:
    """For linear models, which keep a row of coefficients for each class."""
    if count > _MOST_CLASSES:
        raise ValueError(f"y has {count} classes, above the limit of {_MOST_CLASSES}. Is it a regression target?")


def checked_weights(sample_weight: Any, X: Any) -> Array | None:
    """Float64 weights that are finite, not negative and not all zero."""
    if sample_weight is None:
        return None
    weights = check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
    if not (np.isfinite(weights).all() and weights.any()):
        raise ValueError("sample_weight must be finite, and contain at least one non-zero weight.")
    return weights


def class_factors(class_weight: Any, classes: Array, labels: Array, weights: Array | None) -> Array:
    """Each class's factor. "balanced" gives every class that has any weight the same total."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        totals = np.bincount(labels, weights, len(classes))
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    names = classes.tolist()
    unnamed = [name for name in names if name not in class_weight]
    # Spare keys are fine while every class has one: a fold of a cross-validation may lack a class.
    if unnamed and (unknown := [key for key in class_weight if key not in names]):
        raise ValueError(f"class_weight names {unknown}, which are not in y, and omits {unnamed}.")
    factors = np.array([class_weight.get(name, 1) for name in names], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative, but is {class_weight}.")
    return factors


def weighted_classes(labels: Array, weights: Array | None, count: int) -> Array:
    """Which classes have any weight; at least two must."""
    present = np.bincount(labels, weights, count) > 0
    if np.count_nonzero(present) < 2:
        raise ValueError("A classifier needs at least two classes, but the weights leave one class or none.")
    return present


def regression_targets(y: Any, rows: int) -> Array:
    """One finite float64 target for each row."""
    y = _target_column(y, rows)
    _refuse_missing(y)
    is_plain = y.dtype.kind in "biuf" and len(y)  # scikit-learn's check takes as long as a small fit
    y = (
        y.astype(np.float64, copy=False)
        if is_plain
        else check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    )
    check_values(y, "y")
    return y

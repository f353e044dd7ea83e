"""How an estimator declares the fitted attributes in its model file, and checks them on loading.

Kernels check no bounds, so the checks must refuse every type, shape and index that a fit could not have produced.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._features import LARGEST_VALUE
from fastclf._targets import missing_labels
from fastclf._typing import Array

Shape = tuple[int | None, ...]  # None is any length
Types = tuple[type, ...]

FLOAT64: Types = (np.float64,)
FLOATS: Types = (np.float64, np.float32)
INTEGERS: Types = (np.int64, np.int32)
FINITE = float(np.finfo(np.float64).max)


class StoredState:
    """Fitted attributes from a file. Only those that a check has read may reach an estimator."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        self.attributes, self.unread = attributes, set(attributes)

    def __contains__(self, name: str) -> bool:
        return name in self.attributes

    def __getitem__(self, name: str) -> Any:
        require(name in self, f"{name} is missing")
        self.unread.discard(name)
        return self.attributes[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.attributes[name] = value

    def pop(self, name: str) -> Any:
        value = self[name]
        del self.attributes[name]
        return value

    def array(self, name: str, types: Types, *shapes: Shape, largest: float | None = FINITE) -> Array:
        return checked_array(name, self[name], types, *shapes, largest=largest)

    def indices(self, name: str, shape: Shape, stop: int = 2**63) -> Array:
        """Integers from 0 up to `stop`."""
        array = self.array(name, INTEGERS, shape)
        require(not array.size or 0 <= int(array.min()) <= int(array.max()) < stop, f"{name} has a value out of range")
        return array

    def matrix(self, name: str, shape: Shape, largest: float | None = LARGEST_VALUE) -> Any:
        """Dense or sparse floats, by default no larger than a fit takes."""
        matrix = self[name]
        if not sparse.issparse(matrix):
            return self.array(name, FLOATS, shape, largest=largest)
        _check_shape(name, matrix.shape, [shape])
        checked_array(name, matrix.data, FLOATS, (None,), largest=largest)
        return matrix

    def integer(self, name: str, least: int = 0, most: int = 2**62) -> int:
        value = self[name]
        require(is_integer(value) and least <= value <= most, f"{name} is not an integer from {least} to {most}")
        return int(value)

    def number(self, name: str, least: float = -FINITE, most: float = FINITE) -> float:
        value = self[name]
        require(is_number(value) and least <= float(value) <= most, f"{name} is not a number in its range")
        return float(value)

    def diagnostic(self, name: str, *shapes: Shape) -> None:
        """Floats that nothing is computed from, and that may be NaN. The shape () also allows a plain number."""
        if not (() in shapes and is_number(self[name])):
            self.array(name, FLOATS, *shapes, largest=None)

    def flag(self, name: str) -> bool:
        require(type(self[name]) in (bool, np.bool_), f"{name} is neither True nor False")
        return bool(self[name])

    def choice(self, name: str, options: Collection[str]) -> str:
        require(isinstance(self[name], str) and self[name] in options, f"{name} is none of {sorted(options)}")
        return self[name]

    @property
    def width(self) -> int:
        return self.integer("n_features_in_", 1)


class AttributeGroup(NamedTuple):
    """Fitted attributes that are checked together. `stores` makes one."""

    attributes: dict[str, str]  # by their names in the file
    restore: Callable[[StoredState], None]
    derived: tuple[str, ...]
    prepare: Callable[[dict[str, Any]], None] | None


def stores(
    *attributes: str,
    derived: tuple[str, ...] = (),
    prepare: Callable[[dict[str, Any]], None] | None = None,
    **renamed: str,
) -> Callable[[Callable[[StoredState], None]], AttributeGroup]:
    """Declare the attributes that the decorated function checks. It also sets the `derived` ones, which no file holds.

    A name in a file never changes. It is the attribute's without its outer underscores, or else its keyword here.
    `prepare` converts a copy of the attributes to plain data for saving.
    """
    names = {attribute.strip("_"): attribute for attribute in attributes} | renamed
    return lambda restore: AttributeGroup(names, restore, derived, prepare)


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(f"{fault}.")


def is_scalar(value: Any) -> bool:
    return value is None or type(value) in (bool, int, float, str, bytes) or isinstance(value, np.generic)


def is_integer(value: Any) -> bool:
    return type(value) is int or (isinstance(value, np.integer) and value.dtype.kind in "iu")


def is_number(value: Any) -> bool:
    return isinstance(value, float | np.floating) or (is_integer(value) and abs(int(value)) <= FINITE)


def _check_shape(name: str, shape: tuple[int, ...], options: Collection[Shape]) -> None:
    def fits(option: Shape) -> bool:
        return len(option) == len(shape) and all(want in (None, n) for want, n in zip(option, shape, strict=True))

    wanted = " or ".join(map(str, options)).replace("None", "any")
    require(any(map(fits, options)), f"{name} has shape {shape}, not {wanted}")


def checked_array(name: str, array: Any, types: Types, *shapes: Shape, largest: float | None = FINITE) -> Array:
    wanted = " or ".join(np.dtype(each).name for each in types)
    require(type(array) is Array and array.dtype in types, f"{name} is not an array of {wanted}")
    _check_shape(name, array.shape, shapes)
    if largest is not None and array.dtype.kind == "f":
        # The minimum and maximum are NaN if any value is, and need no temporary array.
        bounded = -largest <= float(array.min(initial=0)) and float(array.max(initial=0)) <= largest
        require(bounded, f"{name} has a value that is NaN, infinite or too large")
    return array


def class_count(classes: Any, least: int = 2) -> int:
    require(type(classes) is Array and classes.ndim == 1, "classes_ is not a vector")
    require(len(classes) >= least, "classes_ has too few classes")
    require(classes.dtype != object or all(map(is_scalar, classes)), "classes_ has a label that is a container")
    require(len(classes) == 1 or not missing_labels(classes).any(), "classes_ has a missing label")
    require(len(np.unique(classes)) == len(classes), "classes_ has a label twice")
    return len(classes)


@stores("_first_index", n_features="n_features_in_", feature_names="feature_names_in_")
def input_columns(state: StoredState) -> None:
    width = state.width
    if "feature_names_in_" in state:
        names = state.array("feature_names_in_", (object,), (width,))
        require(all(isinstance(name, str) for name in names), "feature_names_in_ has a name that is not text")
    if "_first_index" in state:
        state.integer("_first_index", 0, 1)


@stores("_history")
def history(state: StoredState) -> None:
    if "_history" in state:
        counts = state.array("_history", FLOAT64, (None, 3), largest=None)[:, :2]
        require(((counts >= 0) & (counts < 2**63)).all(), "_history has an impossible problem number or iteration")

"""Each estimator derives from its namesake in scikit-learn, so that tools which go by the class know it.

It takes none of that class's code, which would run scikit-learn's solvers, or read state that our fits do not set.
"""

from functools import cache
from typing import Any, NoReturn

_MODEL_PACKAGES = ("sklearn.linear_model.", "sklearn.svm.", "sklearn.neighbors.", "sklearn.callback.")


class _Absent:
    """It hides an inherited name. An instance's own attribute of that name still counts."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> NoReturn:
        raise AttributeError(f"fastclf's {owner.__name__} has no attribute {self._name!r}")


def is_model_code(kind: type) -> bool:
    """Whether the class is part of one of scikit-learn's models, and not of its conventions."""
    return kind.__module__.startswith(_MODEL_PACKAGES)


def namesake_of(kind: type) -> Any:
    """The class of the same name among the bases, or None."""
    return next((base for base in kind.__mro__ if is_model_code(base) and base.__name__ == kind.__name__), None)


@cache
def conventions_of(kind: type) -> type:
    """A class with only the mixins that it has from scikit-learn, such as `ClassifierMixin`."""
    bases = (base for base in kind.__mro__ if base.__module__ == "sklearn.base")
    return type("Conventions", tuple(bases), {})


def insulate(kind: type) -> None:
    """Make the class look its names up as if it had no model of scikit-learn's among its bases.

    That goes for whatever a later scikit-learn adds, too. Only names with two underscores pass.
    """
    models = [base for base in kind.__mro__ if is_model_code(base)]
    for name in {name for base in models for name in vars(base) if "__" not in name}:
        owners = [base for base in kind.__mro__ if name in vars(base)]
        if owners[0] in models:
            setattr(kind, name, next((vars(base)[name] for base in owners if base not in models), _Absent(name)))

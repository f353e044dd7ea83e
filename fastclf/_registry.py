"""The public estimators, for model files, the command line and the warm-up. Each class enters itself."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from fastclf._namesakes import insulate, namesake_of
from fastclf._stored import AttributeGroup, input_columns

EstimatorClass = TypeVar("EstimatorClass", bound=type)


class Registration(NamedTuple):
    kind: Any
    stored: tuple[AttributeGroup, ...]
    command: str | None
    family: str  # the package that has its code


# By class name. It is complete for every reader, since `fastclf/__init__.py` imports each estimator.
ESTIMATORS: dict[str, Registration] = {}


def registered(*stored: AttributeGroup, command: str | None = None) -> Callable[[EstimatorClass], EstimatorClass]:
    """Enter a class, but not its subclasses, and give it the public path that pickles are to name.

    `stored` is what a model file holds of it, in the order of checking. `command` is its name after `--model`, which a
    classifier, a regressor and their searches may share. A search's class name ends in "CV".
    """

    def enter(kind: EstimatorClass) -> EstimatorClass:
        ESTIMATORS[kind.__name__] = Registration(kind, (input_columns, *stored), command, kind.__module__.split(".")[1])
        insulate(kind)
        namesake = namesake_of(kind)
        kind.__module__ = f"fastclf.{namesake.__module__.split('.')[1]}" if namesake else "fastclf"
        return kind

    return enter

"""The way to the commit under test. asv skips a benchmark whose setup raises `NotImplementedError`."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from operator import attrgetter
from typing import Any


def public(name: str) -> Any:
    """`fastclf.<name>`, or a skip if the commit lacks it."""
    fastclf = import_module("fastclf")
    try:
        return attrgetter(name)(fastclf)
    except AttributeError as error:
        raise NotImplementedError(f"this commit has no fastclf.{name}") from error


@contextmanager
def skipping_refusals() -> Iterator[None]:
    """Skip where the commit says that it lacks an option or a kind of input. Any other error is a failure."""
    try:
        yield
    except ValueError as error:
        if "does not support" in str(error):
            raise NotImplementedError(str(error)) from error
        raise

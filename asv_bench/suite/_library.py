"""The way to the commit under test. asv skips a benchmark whose setup raises `NotImplementedError`."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any


def estimator_names() -> list[str]:
    """The estimators that the working tree exports. They are read from the source, since nothing may import it yet."""
    source = (Path(__file__).parents[2] / "fastclf" / "__init__.py").read_text(encoding="utf-8")
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]
    names = [alias.name for node in imports for alias in node.names]
    return [name for name in names if name[0].isupper() and name not in ("ColumnEncoder", "Predictor")]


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

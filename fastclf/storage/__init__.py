"""Model files: arrays and JSON under a checksum. docs/model-files.md describes the format."""

import os
import warnings
from typing import Any

from fastclf.storage import _container
from fastclf.storage._atomic import replacing
from fastclf.storage._container import FORMAT_VERSION, format_version
from fastclf.storage._document import checked_document, document_of, model_of

__all__ = ["FORMAT_VERSION", "format_version", "load", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator or pipeline to a file. On any failure, a file that was there stays as it was."""
    document, arrays, omissions = document_of(model)
    try:
        checked_document(document, arrays)  # now, or the fault would show only on loading
    except ValueError as error:
        raise ValueError(f"This {type(model).__name__} cannot be saved: {error}") from error
    for omission in omissions:
        warnings.warn(omission, UserWarning, stacklevel=2)
    with replacing(path) as file:
        _container.write(file, document, arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """The model in a file that `save` wrote. It runs no code from the file, and raises ValueError for a bad one."""
    document, arrays = _container.read(path)
    try:
        return model_of(checked_document(document, arrays))
    except ValueError as error:
        raise _container.inconsistent(path, error) from error

"""Rows in files: what every format's reader offers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import sparse

from fastclf._features import LARGEST_VALUE
from fastclf._sources.disk import SpillFile
from fastclf._sources.errors import TableError
from fastclf._sources.source import Chunk
from fastclf._sources.stored import Handle
from fastclf._targets import missing_labels
from fastclf._typing import Array, Features

PathLike = str | os.PathLike[str]

CHUNK_BYTES = 32 << 20  # a pass over so much takes a millisecond or so, which hides a chunk's overhead in Python


class Layout(NamedTuple):
    """The columns that a model was fitted on."""

    width: int
    names: tuple[str, ...] | None = None
    first_index: int | None = None  # that of the first column in LIBSVM text


class ReadAgain(Exception):
    """A reader has learnt that its earlier chunks were wrong, and gives the right ones when it is iterated again."""


class TableReader(ABC):
    """One reading of a table.

    A chunk has at least one row. X is C-contiguous or canonical CSR, has one float type in all chunks, and holds no
    bad cell but those that `name_bad_cell` finds. In a fit, a sparse chunk may be narrower than the layout. Labels
    have one type in all chunks, and are zeros unless they were asked for. There are no weights.
    """

    layout: Layout  # final once the last chunk is read
    done: float = 0.0  # the share of the table that has been read

    @abstractmethod
    def __iter__(self) -> Iterator[Chunk]: ...

    def stored(self, X: Features, spill_file: SpillFile) -> Handle:
        """A handle by which later passes get a chunk's X."""
        return spill_file.put(X)

    def name_bad_cell(self) -> None:  # noqa: B027
        """For a reader that leaves its cells to the passes, which notice a bad one for free: refuse it by place."""


class Table(ABC):
    """What users call a source. It holds a path and options, and reads the file anew for each call of a model."""

    def __init__(self, path: Path, chunk_rows: int | None) -> None:
        if chunk_rows is not None and not (isinstance(chunk_rows, Integral) and chunk_rows > 0):
            raise ValueError(f"chunk_rows must be a positive integer or None, but is {chunk_rows!r}.")
        self.path, self.chunk_rows = path, chunk_rows

    @abstractmethod
    def reader(self, trained: Layout | None, labelled: bool) -> TableReader:
        """For a fit, or for a model that was `trained` on these columns."""

    def rows_for(self, row_bytes: float) -> int:
        """How many rows of this size make a chunk."""
        return int(self.chunk_rows or max(1, CHUNK_BYTES / row_bytes))

    def __repr__(self) -> str:
        return f"<fastclf source {str(self.path)!r}>"

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(f"{self!r} is not an array. Pass it straight to a fastclf model's fit, predict or score.")


def existing(path: PathLike) -> Path:
    """An absolute path, so that the source outlives a change of directory."""
    found = Path(path).expanduser().absolute()
    found.stat()
    return found


def check_cells(X: Features, place: Callable[[int, int], str]) -> None:
    """Refuse X's first cell that no model can use. `place` words its row and column, which count from 0."""
    values = X.data if sparse.issparse(X) else X.reshape(-1)
    if max(float(values.max(initial=0)), -float(values.min(initial=0))) <= LARGEST_VALUE:
        return
    first = int((np.abs(values, dtype=np.float64) <= LARGEST_VALUE).argmin())
    if sparse.issparse(X):
        row, column = int(X.indptr.searchsorted(first, "right")) - 1, int(X.indices[first])
    else:
        row, column = divmod(first, X.shape[1])
    if np.isnan(values[first]):
        raise TableError(place(row, column), " is missing or NaN. Fill it in, or drop the row.")
    raise TableError(place(row, column), f" is {values[first]:.3g}, beyond the limit of {LARGEST_VALUE:g}.")


def check_labels(labels: Array, place: Callable[[int], str]) -> None:
    """Refuse the first label that is missing. `place` words its row, which counts from 0."""
    if (missing := missing_labels(labels).reshape(len(labels), -1).any(axis=1)).any():
        raise TableError(place(int(missing.argmax())), " is missing, NaN or infinite. Fill it in, or drop the row.")

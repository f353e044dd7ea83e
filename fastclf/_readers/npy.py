"""NumPy's files, which are mapped and never copied if they hold rows of floats."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fastclf._features import read_only
from fastclf._sources.disk import OnDisk, SpillFile, touch
from fastclf._sources.source import Chunk
from fastclf._sources.stored import Handle
from fastclf._sources.table import Layout, PathLike, Table, TableReader, check_cells, check_labels, existing
from fastclf._typing import Array

_LARGER_CHUNKS = 8  # mapped rows take no memory of their own


def from_npy(x_path: PathLike, y_path: PathLike | None = None, *, chunk_rows: int | None = None) -> Table:
    """A source over a matrix and its targets, as `numpy.save` writes them.

    Parameters
    ----------
    x_path : str or path
        The matrix, which is mapped and not loaded.
    y_path : str or path, optional
        The targets. Prediction needs none.
    chunk_rows : int, optional
        The rows in a chunk. By default as many as fill 256 MB, or 32 MB if they have to be converted.
    """
    return _NpyTable(x_path, y_path, chunk_rows)


def _mapped(path: Path) -> Any:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, SyntaxError, OverflowError) as error:
        raise ValueError(f"{path} is truncated, or is no .npy file of numbers or fixed-width text: {error}") from error
    return array


class _NpyTable(Table):
    def __init__(self, x_path: PathLike, y_path: PathLike | None, chunk_rows: int | None) -> None:
        super().__init__(existing(x_path), chunk_rows)
        self.y_path = None if y_path is None else existing(y_path)

    def reader(self, trained: Layout | None, labelled: bool) -> TableReader:
        X, y = _mapped(self.path), None
        if X.ndim != 2 or not X.size or X.dtype.kind not in "biuf":
            raise ValueError(f"{self.path} must hold a matrix of numbers, but holds {X.dtype} of shape {X.shape}.")
        if trained and trained.width != X.shape[1]:
            raise ValueError(f"{self.path} has {X.shape[1]} columns, but the model was fitted on {trained.width}.")
        if labelled:
            if self.y_path is None:
                raise ValueError(f"{self.path} has no targets. Pass y_path to from_npy.")
            y = _mapped(self.y_path)
            if y.ndim not in (1, 2) or len(y) != len(X) or not y.size:
                raise ValueError(f"{self.y_path} has shape {y.shape}, but {self.path} has {len(X)} rows.")
        return _NpyReader(self, X, y)


class _MappedRows(OnDisk):
    """Rows of a mapped file."""

    def __init__(self, reader: "_NpyReader", rows: Array) -> None:
        self._reader, self._rows = reader, rows

    def read(self, whole: bool) -> Array:
        self._reader.check_size()
        if whole:
            touch(self._rows)
        return self._rows


class _NpyReader(TableReader):
    def __init__(self, table: _NpyTable, X: Any, y: Any) -> None:
        self._table, self._X, self._y, self.layout = table, X, y, Layout(X.shape[1])
        self._dtype = np.dtype(np.float32 if X.dtype.kind == "f" and X.itemsize <= 4 else np.float64)
        self._in_place = X.dtype == self._dtype and X.flags.c_contiguous and X.flags.aligned
        self._each = table.rows_for(X.shape[1] * self._dtype.itemsize / (_LARGER_CHUNKS if self._in_place else 1))

    def check_size(self) -> None:
        """Reading a map beyond its file's end would kill the process."""
        for array in self._X, self._y:
            if array is not None and array.base.size() < array.offset + array.nbytes:
                raise ValueError(f"{array.filename} was truncated while it was being read.")

    def _chunk(self, first: int) -> Chunk:
        self.check_size()
        rows = slice(first, first + self._each)
        X = read_only(np.asarray(self._X[rows], self._dtype, "C"))
        if self._y is None:
            return Chunk(X, np.zeros(len(X), np.int8), None)
        labels = np.array(self._y[rows], self._y.dtype.newbyteorder("="), order="C")
        check_labels(labels, lambda row: f"{self._table.y_path}: row {first + row} (from 0)")
        return Chunk(X, labels, None)

    def __iter__(self) -> Iterator[Chunk]:
        for first in range(0, len(self._X), self._each):
            self.done = min(1, (first + self._each) / len(self._X))
            yield self._chunk(first)

    def stored(self, X: Array, spill_file: SpillFile) -> Handle:
        return _MappedRows(self, X) if self._in_place else spill_file.put(X)

    def name_bad_cell(self) -> None:
        first = 0

        def place(row: int, column: int) -> str:
            return f"{self._table.path}: row {first + row}, column {column} (from 0)"

        for chunk in self:
            check_cells(chunk.X, place)
            first += len(chunk.X)

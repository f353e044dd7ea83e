"""Tables in memory, as they are: frames, Arrow tables, arrays, nested lists and records."""

from collections.abc import Callable, Collection, Generator, Hashable, Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fastclf._compat import cached_property
from fastclf._readers.arrow_cells import ArrowCells
from fastclf._readers.cells import (
    DECLARED_CATEGORIES,
    DECLARED_TEXT,
    DECLARED_VECTORS,
    Cells,
    NotANumber,
    Words,
    check_lengths,
    numbers_in,
    within_limit,
)
from fastclf._readers.columns import PANDAS_INDEX, Header
from fastclf._readers.raw import RawBatch, RawTable
from fastclf._readers.times import seconds_of, times_in
from fastclf._sources.errors import TableError
from fastclf._targets import is_missing
from fastclf._typing import Array

_LISTS = (list, tuple, np.ndarray)


def factorised(values: Any, place: Callable[[int], str]) -> tuple[list[Any], Array]:
    """A column's distinct values, with None for the missing ones, and each row's place among them."""
    try:
        if hasattr(values, "factorize"):
            rows, found = values.factorize(use_na_sentinel=False)
            distinct = found.tolist()
        else:
            array = np.asarray(values)
            cells = (array.astype("datetime64[us]") if array.dtype.kind == "M" else array).tolist()
            distinct = list(dict.fromkeys(cells))
            places = {cell: k for k, cell in enumerate(distinct)}
            rows = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    except TypeError:
        row, cell = next((row, cell) for row, cell in enumerate(values) if not isinstance(cell, Hashable))
        raise TableError(place(row), f" is a {type(cell).__name__}, where a single value belongs.") from None
    return [None if type(cell) is not str and is_missing(cell) else cell for cell in distinct], rows


class ArrayCells:
    """A column in memory. Only in a frame, which `has_type`, does text declare itself."""

    decimal = "."

    def __init__(self, values: Any, place: Callable[[int], str], has_type: bool = False) -> None:
        if getattr(getattr(values, "dtype", None), "tz", None):
            values = values.dt.tz_convert(None)  # or NumPy would make an object of each of pandas' times
        self._values, self.place, self._has_type = values, place, has_type

    def __len__(self) -> int:
        return len(self._values)

    @property
    def declared(self) -> str | None:
        if str(getattr(self._values, "dtype", "")).lower().startswith(("categor", "enum", "dictionary")):
            return DECLARED_CATEGORIES
        array = np.asarray(self._values)
        cells = (cell for cell in (array if array.dtype.kind in "OU" else ()) if np.ndim(cell) or not is_missing(cell))
        if array.ndim == 2 or isinstance(first := next(cells, None), _LISTS):
            return DECLARED_VECTORS
        return DECLARED_TEXT if self._has_type and isinstance(first, str) else None

    def numbers(self) -> Array:
        array = np.asarray(self._values)
        if array.dtype.kind == "m":
            return seconds_of(array)
        if array.dtype.kind == "M" and len(filled := np.flatnonzero(~np.isnat(array))):  # without spelling them all
            raise NotANumber(self.place, int(filled[0]), str(array[filled[0]]), self.decimal)
        is_plain = array.dtype.kind in "biuf" and array.ndim == 1
        return within_limit(array.astype(np.float64) if is_plain else numbers_in(self.words(), self.place), self.place)

    def words(self) -> Words:
        return self._words

    @cached_property
    def _words(self) -> Words:
        distinct, rows = factorised(self._values, self.place)
        return Words(list(map(_spelt, distinct)), rows, not any(isinstance(cell, str) for cell in distinct))

    def times(self, date_format: str | None) -> Array:
        array = np.asarray(self._values)
        return seconds_of(array) if array.dtype.kind == "M" else times_in(self.words(), self.place, date_format)

    def vectors(self, width: int | None) -> Array:
        cells = np.asarray(self._values)
        lengths = np.array([len(cell) if isinstance(cell, _LISTS) else 0 for cell in cells])
        vectors = np.full((len(cells), check_lengths(lengths, width, self.place)), np.nan)
        for row, cell in enumerate(cells):
            try:
                if lengths[row] or not (isinstance(cell, _LISTS) or is_missing(cell)):
                    vectors[row] = np.array(cell, np.float64).reshape(lengths[row])
            except (TypeError, ValueError):
                raise TableError(self.place(row), f" is {cell!r:.60}, not a list of numbers.") from None
        return within_limit(vectors, self.place)


def _spelt(cell: Any) -> str:
    if type(cell) is str:
        return cell.strip()
    cell = cell.total_seconds() if isinstance(cell, timedelta) else cell
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)  # one missing cell makes floats of a frame's integers
    return "" if cell is None else str(cell).strip()


def _place(name: Any, first: int, row: int) -> str:
    return f"Row {first + row} (counting from 0), column {name!r} of X"


def _header(names: list[Any], is_keyed: bool = False) -> Header:
    texts = list(map(str, names))
    # Further on, "Unnamed: 3" is a column without a heading.
    spare = [k for k, name in enumerate(texts) if PANDAS_INDEX.fullmatch(name) and (not k or name[:1] == "_")]
    return Header(Path("X"), texts, any(isinstance(name, str) for name in names) or (is_keyed and not names), spare)


def is_stream(X: Any) -> bool:
    """Whether X offers Arrow's stream, and is none of the tables that `Frame` reads."""
    return hasattr(X, "__arrow_c_stream__") and not any(hasattr(X, each) for each in ("iloc", "to_series", "num_rows"))


class Frame(RawTable):
    """A dict is one row. `first_row` is the number that messages give the first."""

    def __init__(self, X: Any, first_row: int = 0) -> None:
        X = [X] if isinstance(X, Mapping) else X
        self.is_keyed = isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)
        if self.is_keyed:
            if not all(isinstance(record, Mapping) for record in X):
                raise ValueError("X is a list in which only some rows are dicts.")
            self._names = list(dict.fromkeys(key for record in X for key in record))
        elif hasattr(type(X), "collect"):
            raise TypeError(f"X is a {type(X).__name__}, whose rows are yet to be computed. Pass X.collect().")
        elif hasattr(X, "columns"):
            self._names = list(X.column_names if hasattr(type(X), "num_rows") else X.columns)
        else:
            X = X if isinstance(X, np.ndarray) else np.array(X, object)
            if X.ndim != 2:
                raise ValueError(f"X must be a table of rows and columns, but has shape {X.shape}.")
            self._names = list(range(X.shape[1]))
        self._X, self._first_row, self.rows = X, first_row, len(X)
        self.header = _header(self._names, self.is_keyed)

    def place(self, position: int) -> Callable[[int], str]:
        return partial(_place, self._names[position], self._first_row)

    def values(self, position: int) -> Any:
        X, name = self._X, self._names[position]
        if not self.is_keyed:
            return X.column(position) if hasattr(type(X), "num_rows") else getattr(X, "iloc", X)[:, position]
        if lacking := [row for row, record in enumerate(X) if name not in record]:
            raise ValueError(
                f"Row {lacking[0]} (counting from 0) of X has no key {name!r}. Give None if it is unknown."
            )
        return np.fromiter((record[name] for record in X), object, len(X))

    def cells(self, position: int) -> Cells:
        values, place = self.values(position), self.place(position)
        if hasattr(type(self._X), "num_rows"):
            return ArrowCells(values.combine_chunks() if hasattr(values, "chunks") else values, ".", place, True)
        return ArrayCells(values, place, hasattr(self._X, "columns"))

    def batches(self, chosen: list[int], text_columns: Collection[int]) -> Generator[RawBatch, None, None]:
        if self.rows:
            yield RawBatch(list(map(self.cells, chosen)), 1.0)


class Partitions(RawTable):
    """A Dask frame, whose partitions are brought here one at a time."""

    def __init__(self, X: Any) -> None:
        self._X, self.header = X, _header(list(X.columns if hasattr(X, "columns") else range(X.shape[1])))

    def batches(self, chosen: list[int], text_columns: Collection[int]) -> Generator[RawBatch, None, None]:
        from fastclf._sources.dask_input import row_blocks

        blocks, first = row_blocks(self._X), 0
        for number, block in enumerate(blocks, 1):
            frame = Frame(block.compute(), first)
            yield from (RawBatch(columns, number / len(blocks)) for columns, _ in frame.batches(chosen, text_columns))
            first += frame.rows

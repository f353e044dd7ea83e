"""From Arrow's columns to chunks of rows."""

import importlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastclf._sources.source import Chunk
from fastclf._sources.table import check_cells, check_labels
from fastclf._typing import Array

_BATCH_BYTES = 8 << 20
_BLOCK_COLUMNS, _BLOCK_CELLS = 128, 1 << 15  # a transposition's block stays in the second-level cache


def optional(module: str) -> Any:
    """A module of the extra `io`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f'Reading this format needs {package}: pip install "fastclf[io]"') from error


def batch_rows(width: int) -> int:
    """Enough rows to hide Python's work for each column, and few enough to take little memory."""
    return min(max(_BATCH_BYTES // (8 * width), 512), 1 << 17)


class ColumnBatch(NamedTuple):
    """Consecutive rows as a reader finds them. `place` words a row and a column; the targets follow the features."""

    columns: Array  # features × rows
    labels: Array
    place: Callable[[int, int], str]


def stacked(columns: Sequence[Any], dtype: Any) -> Array:
    """Columns of numbers, Arrow's or NumPy's, as the rows of an array, with NaN for null."""
    pa, rows = optional("pyarrow"), len(columns[0])
    # Padded, since rows a power of two apart compete for the same lines of the cache.
    stack = np.empty((len(columns), rows + 24), dtype)[:, :rows]
    for row, column in zip(stack, columns, strict=True):
        row[:] = column if isinstance(column, np.ndarray) else numbers_of(pa, column)
    return stack


def decoded(column: Any) -> Any:
    """With a dictionary's values in place of its codes."""
    pa = optional("pyarrow")
    if not pa.types.is_dictionary(column.type):
        return column
    values = column.dictionary  # polars gives views of strings, from which Arrow cannot take
    return (values.cast(pa.large_string()) if pa.types.is_string_view(values.type) else values).take(column.indices)


def numbers_of(pa: Any, column: Any) -> Array:
    column = decoded(column)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # the direct cast may miss the nearest float
    elif column.null_count:
        column = column.cast(pa.float64(), safe=False)
    return column.to_numpy(zero_copy_only=False)


def label_array(column: Any, dtype: np.dtype, words: dict[str, str], place: Callable[[int], str]) -> Array:
    """A column's labels, none missing. Equal texts are one object, which `words` keeps from call to call."""
    pa = optional("pyarrow")
    if dtype.kind != "O":
        values = numbers_of(pa, column)
        check_labels(values, place)
        return values.astype(dtype)
    encoded = decoded(column).cast(pa.large_string()).dictionary_encode(null_encoding="encode")
    distinct = [words.setdefault(word, word) if word else None for word in encoded.dictionary.to_pylist()]
    labels = np.array(distinct, object)[encoded.indices.to_numpy()]
    if None in distinct:
        check_labels(labels, place)
    return labels


def target_matrix(columns: Sequence[Any], width: int, place: Callable[[int, int], str]) -> Array:
    """Rows × targets from the columns after the features, or zeros if there are none."""
    if len(columns) == width:
        return np.zeros(len(columns[0]))
    targets = np.ascontiguousarray(stacked(columns[width:], np.float64).T)
    check_cells(targets, lambda row, column: place(row, width + column))
    return targets


def chunks_of(batches: Iterable[ColumnBatch], rows: int) -> Iterator[Chunk]:
    """Checked chunks of so many rows but for the last, however the batches are cut."""
    held: list[tuple[ColumnBatch, int, int]] = []
    room = rows
    for batch in batches:
        start = 0
        while start < len(batch.labels):
            stop = min(len(batch.labels), start + room)
            held.append((batch, start, stop))
            room, start = room - (stop - start), stop
            if not room:
                yield _joined(held)
                room = rows
    if held:
        yield _joined(held)


def _joined(held: list[tuple[ColumnBatch, int, int]]) -> Chunk:
    """Empties `held`, so that the batches are freed before the chunk is used."""
    labels = np.concatenate([batch.labels[start:stop] for batch, start, stop in held])
    X = np.empty((len(labels), len(held[0][0].columns)), held[0][0].columns.dtype)
    filled = 0
    for batch, start, stop in held:
        _fill(X[filled : filled + stop - start], batch, start)
        filled += stop - start
    held.clear()
    return Chunk(X, labels, None)


def _fill(X: Array, batch: ColumnBatch, start: int) -> None:
    step = _BLOCK_CELLS // min(X.shape[1], _BLOCK_COLUMNS)
    columns = batch.columns[:, start : start + len(X)]
    for top in range(0, len(X), step):
        for left in range(0, X.shape[1], _BLOCK_COLUMNS):
            down, across = slice(top, top + step), slice(left, left + _BLOCK_COLUMNS)
            X[down, across] = columns[across, down].T
    check_cells(X, lambda row, column: batch.place(start + row, column))

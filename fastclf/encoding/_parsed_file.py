"""A training table, parsed once and kept for the passes that learn its encoding, fit and score."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._readers.cells import Words
from fastclf._sources.disk import Disk, OnDisk
from fastclf._sources.memory import size_of
from fastclf._sources.source import Chunk
from fastclf._sources.stored import with_width
from fastclf._sources.table import CHUNK_BYTES, Layout, Table, TableReader
from fastclf._typing import Array, Features
from fastclf.encoding._coder import Coder, number_features
from fastclf.encoding._holdout import Holdout
from fastclf.encoding._plain import TEXT, Column
from fastclf.encoding._target import Target

Values = Array | Words  # of a column


class StoredBatch(NamedTuple):
    features: Any  # a list with each column's `Values`, or CSR rows
    target: Values
    rows: int

    def take(self, rows: Array) -> "StoredBatch":
        if sparse.issparse(self.features):
            return StoredBatch(self.features[rows], taken(self.target, rows), len(rows))
        return StoredBatch([taken(values, rows) for values in self.features], taken(self.target, rows), len(rows))


class ParsedFile:
    """The rows that have a target, or all if there is none. Beyond 64 MB they spill to a temporary file."""

    def __init__(self, path: Path, target: Target | None, holdout: Holdout) -> None:
        self.path, self.target, self._holdout = path, target, holdout
        self.training_rows = self.held_rows = self.size = 0
        self._disk = Disk(str(path))
        self._spill_file, self._training, self._held = self._disk.spill_file(), list[Any](), list[Any]()

    def close(self) -> None:
        self._disk.close()

    def add(self, features: Any, values: Values, present: Array) -> None:
        """With the target's values, and which rows have one."""
        batch, rows = StoredBatch(features, values, len(present)), np.flatnonzero(present)
        held = self._holdout.among(self.training_rows + self.held_rows, len(rows))
        for handles, some in ((self._training, rows[~held]), (self._held, rows[held])):
            if len(some):
                handles.append(self._spill_file.put(batch.take(some)))
        self.training_rows += int((~held).sum())
        self.held_rows += int(held.sum())
        if sparse.issparse(features):
            self.size += size_of(features)
        else:
            width = sum(1 if isinstance(each, Words) else each[0].size for each in features)
            self.size += 8 * width * int((~held).sum())

    def training(self) -> Iterator[StoredBatch]:
        return _values(self._training)

    def held(self) -> Iterator[StoredBatch]:
        return _values(self._held)


def encoded(batches: Iterable[StoredBatch], coder: Coder, read: Sequence[int]) -> Iterator[tuple[Features, Values]]:
    """Features and targets, a chunk's bytes at a time. `read` has the state's position of each column in a batch."""
    state, step = coder.state, max(1, CHUNK_BYTES // (8 * coder.row_size))
    columns = [state.columns[position] for position in read] if state.columns else []
    for batch in batches:
        if sparse.issparse(X := batch.features):
            yield coder.encode_sparse(with_width(X, state.n_numbers)), batch.target
            continue
        texts = [words_of(values) for column, values in zip(columns, X, strict=True) if column.role == TEXT]
        codes = np.array([known.of(words) for known, words in zip(coder.categories, texts, strict=True)], np.int32)
        numbers, codes = number_matrix(batch, columns), codes.reshape(len(texts), batch.rows).T
        for first in range(0, batch.rows, step):
            rows = slice(first, first + step)
            yield coder.encode(numbers[rows], codes[rows]), taken(batch.target, rows)


def number_matrix(batch: StoredBatch, columns: Sequence[Column]) -> Array:
    """The features that are numbers, before they are filled and scaled. There is a column for each of the batch's."""
    pairs = zip(columns, batch.features, strict=True)
    parts = [number_features(column, values).T for column, values in pairs if column.width and column.role != TEXT]
    return np.vstack([np.empty((0, batch.rows)), *parts]).T


def words_of(values: Values) -> Words:
    """A text column passes for numbers for as long as all its cells are missing."""
    return values if isinstance(values, Words) else Words([""], np.zeros(len(values), np.int32), False)


class TrainingTable(Table, TableReader):
    """The encoded training rows as a source. `labels_of` makes the model's y of a target's values."""

    def __init__(
        self, parsed: ParsedFile, coder: Coder, read: Sequence[int], labels_of: Callable[[Any], Array]
    ) -> None:
        super().__init__(Path("the encoded rows"), None)  # as bars and messages name them
        self._parsed, self._coder, self._read, self._labels_of = parsed, coder, read, labels_of
        self.layout = Layout(coder.width)

    def reader(self, trained: Layout | None, labelled: bool) -> TableReader:
        if labelled and not self._parsed.target:
            raise ValueError(f"Pass y, or target= to say which column of {self._parsed.path} holds the labels.")
        return self

    def __iter__(self) -> Iterator[Chunk]:
        rows = 0
        for X, target in encoded(self._parsed.training(), self._coder, self._read):
            rows += X.shape[0]
            self.done = rows / self._parsed.training_rows
            yield Chunk(X, self._labels_of(target), None)


def taken(values: Values, rows: Array | slice) -> Values:
    return values._replace(rows=values.rows[rows]) if isinstance(values, Words) else values[rows]


def _values(handles: list[Any]) -> Iterator[StoredBatch]:
    return (handle.read(False) if isinstance(handle, OnDisk) else handle for handle in handles)

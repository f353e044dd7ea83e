"""LIBSVM text as a table: which index is which column, and which rows make a chunk."""

import warnings
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, Literal

import numpy as np

from fastclf._features import LARGEST_VALUE
from fastclf._readers.folders import Files, Paths
from fastclf._readers.libsvm_blocks import blocks
from fastclf._readers.libsvm_rows import MAX_FEATURES, ParsedBlock, parsed
from fastclf._sources.source import Chunk, joined
from fastclf._sources.stored import with_width
from fastclf._sources.table import CHUNK_BYTES, Layout, ReadAgain, Table, TableReader
from kernels_jit.text.libsvm import HIGH_INDEX, LOW_INDEX, Parser, Rules

_INDEX_ZERO = "has index 0, but zero_based is False."


def from_libsvm(
    path: Paths,
    *,
    zero_based: bool | Literal["auto"] = "auto",
    n_features: int | None = None,
    chunk_rows: int | None = None,
) -> Table:
    """Rows in LIBSVM (svmlight) text, for a model's `fit`, `predict` or `score`.

    A fitted model reads the file with the columns of its training, and drops other entries with a warning.

    Parameters
    ----------
    path : str, path or list of them
        Each may be a pattern such as `part-*`. A name that ends in `.gz`, `.bz2` or `.xz` is decompressed.
        A line may take up to 64 MiB.
    zero_based : bool or "auto", default="auto"
        Whether indices start at 0. With "auto" they start where those of the model's training file did, and
        otherwise at 1 unless the file has an index 0.
    n_features : int, optional
        The number of columns in a fit, at most 2**28. By default the highest index decides.
    chunk_rows : int, optional
        The rows in a chunk. By default a chunk takes up to 32 MiB.
    """
    return _LibsvmTable(path, zero_based, n_features, chunk_rows)


class _LibsvmTable(Table):
    def __init__(self, path: Paths, zero_based: Any, n_features: int | None, chunk_rows: int | None) -> None:
        if zero_based not in (True, False, "auto"):
            raise ValueError(f"zero_based must be True, False or 'auto', but is {zero_based!r}.")
        if n_features is not None and not (isinstance(n_features, Integral) and 0 < n_features <= MAX_FEATURES):
            raise ValueError(f"n_features must be None or an integer from 1 to {MAX_FEATURES:,}, not {n_features!r}.")
        root, self.files = Files.of(path)
        super().__init__(root, chunk_rows)
        if others := [file for file in self.files if not file.is_file()]:  # a pipe could not be read again
            raise ValueError(f"{others[0]} is not a regular file.")
        self.first_index = None if zero_based == "auto" else int(not zero_based)
        self.n_features = None if n_features is None else int(n_features)

    def reader(self, trained: Layout | None, labelled: bool) -> TableReader:
        return _LibsvmReader(self, trained, labelled)


class _LibsvmReader(TableReader):
    def __init__(self, table: _LibsvmTable, trained: Layout | None, labelled: bool) -> None:
        self._table, self._trained, self._labelled = table, trained, labelled
        known = trained.first_index if trained and table.first_index is None else table.first_index
        self._base, self._guessed = (1, True) if known is None else (known, False)
        self._n_features = None if trained else table.n_features
        self._start()

    def _start(self) -> None:
        width = self._trained.width if self._trained else self._n_features or 0
        self.layout, self.done, self._first_dropped = Layout(width, None, self._base), 0.0, ""

    def __iter__(self) -> Iterator[Chunk]:
        self._start()
        any_rows = False
        for X, labels, _ in _regrouped(self._batches(), self._table.chunk_rows):
            any_rows = True
            yield Chunk(with_width(X, max(self.layout.width, 1)), labels, None)
        if not (any_rows and self.layout.width):
            raise ValueError(f"{self._table.path} {'has no features' if any_rows else 'is empty: it has no rows'}.")
        if self._first_dropped:
            known = f"the model's indices, {self._base} to {self._base + self.layout.width - 1}"
            message = f"{self._first_dropped} is outside {known}. All such entries are ignored."
            warnings.warn(message, UserWarning, stacklevel=1)  # the reading thread's stack has no frame of the user's

    def _batches(self) -> Iterator[Chunk]:
        """Each block's rows. They have MAX_FEATURES columns, so that they can be joined before the width is known."""
        # A model drops an index 0 that its training lacked, unless the user has ruled it out.
        lowest = self._base if self._guessed or self._table.first_index is not None else 0
        highest = (self._n_features or MAX_FEATURES) + self._base - 1
        limit = f"n_features={self._n_features}" if self._n_features else f"the limit of {MAX_FEATURES:,} features"
        complaints = {LOW_INDEX: _INDEX_ZERO, HIGH_INDEX: f"has an index beyond {limit}, counted from {self._base}."}
        parser = Parser(Rules(bool(self._labelled), lowest, highest, LARGEST_VALUE))
        files = self._table.files
        for number, block in ((number, block) for number, file in enumerate(files) for block in blocks(file)):
            rows, fault = parsed(parser, block, complaints)
            if fault and fault.complaint == _INDEX_ZERO and self._guessed:
                self._base, self._guessed = 0, False
                raise ReadAgain
            if fault:
                raise ValueError(f"{files[number]}, {block.place(fault.at)} {fault.complaint}")
            self.done, self._file = (number + block.done) / len(files), files[number]
            if len(rows.labels):
                yield Chunk(self._columns(rows), rows.labels if self._labelled else np.zeros_like(rows.labels), None)
        self.done = 1.0

    def _columns(self, rows: ParsedBlock) -> Any:
        """X with its indices made columns."""
        X, base, width = rows.X, self._base, self.layout.width
        if not self._trained:
            self.layout = self.layout._replace(width=max(width, int(X.indices.max(initial=-1)) + 1 - base))
        elif (outside := (X.indices < base) | (X.indices >= base + width)).any():
            if not self._first_dropped:
                self._first_dropped = f"{self._file}, {rows.block.place(rows.offset_of(int(outside.argmax())))}"
            X, base = X[:, base : base + width], 0
        X.indices -= base
        return with_width(X, MAX_FEATURES)


def _regrouped(batches: Iterable[Chunk], chunk_rows: int | None) -> Iterator[Chunk]:
    """Chunks of `chunk_rows` rows, or else of as many batches as CHUNK_BYTES hold."""
    held: list[Chunk] = []
    load = 0  # in rows, or else in bytes
    for batch in batches:
        rows = len(batch.labels)
        if chunk_rows is None:
            size = 12 * (rows + batch.X.nnz)
            if held and load + size > CHUNK_BYTES:
                yield _drained(held)
                load = 0
            held.append(batch)
            load += size
            continue
        first = 0
        while first < rows:
            taken = min(chunk_rows - load, rows - first)
            held.append(batch.take(slice(first, first + taken)))
            first, load = first + taken, (load + taken) % chunk_rows
            if not load:
                yield _drained(held)
    if held:
        yield _drained(held)


def _drained(held: list[Chunk]) -> Chunk:
    chunk = joined(held)
    held.clear()
    return chunk

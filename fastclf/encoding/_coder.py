"""From a table's cells to features, by a learnt state."""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._compat import cached_property
from fastclf._readers.cells import MISSING, NONE, Cells, Words, number_in
from fastclf._readers.times import time_in
from fastclf._sources.errors import Faults, notify
from fastclf._typing import Array, Features
from fastclf.encoding._plain import CYCLES, DAY, NUMBER, TEXT, TIME, VECTOR, Column, State

_EXAMPLES = 3


def category_of(word: str, is_literal: bool = False) -> str:
    """Unicode's forms of one text are one category. So are the spellings of a missing cell, unless `is_literal`."""
    return "" if not is_literal and (word == NONE or word.lower() in MISSING) else unicodedata.normalize("NFKC", word)


def number_features(column: Column, values: Array) -> Array:
    """Rows × the column's features, from its numbers, vectors or seconds."""
    if column.role != TIME:
        return np.broadcast_to(values.reshape(len(values), -1), (len(values), column.width))
    values = values % DAY if column.is_clock else values
    angles = [2 * math.pi / CYCLES[cycle] * (values % CYCLES[cycle]) for cycle in column.cycles or ()]
    # Rounded, or scaling would make a feature of the error in sin π.
    return np.column_stack([values / DAY, *(wave(angle).round(12) for angle in angles for wave in (np.sin, np.cos))])


class Categories:
    """A text column's codes. A word that it lacks has the last if it is grouped, and else −1."""

    def __init__(self, column: Column) -> None:
        self.codes = {word: code for code, word in enumerate(column.categories or ())}
        self._other = len(self.codes) if column.grouped else -1

    @cached_property
    def by_number(self) -> dict[float, int]:
        return {value: code for word, code in self.codes.items() if (value := number_in(word)) is not None}

    @cached_property
    def _by_time(self) -> dict[float, int]:
        return {value: code for word, code in self.codes.items() if (value := time_in(word)) is not None}

    def code(self, word: str, typed: bool) -> int:
        """A frame has 1234.0 where the file had 01234, and its own spelling of a date."""
        for form in word, category_of(word, is_literal=True), category_of(word):
            if form in self.codes:
                return self.codes[form]
        if typed and (number := number_in(word)) in self.by_number:
            return self.by_number[number]
        return self._by_time.get(time_in(word), self._other) if self._by_time else self._other  # type: ignore[arg-type]

    def of(self, words: Words, unseen: Counter[str] | None = None) -> Array:
        found = np.array([self.code(word, words.typed) for word in words.distinct], np.int32)
        if unseen is not None and (found < 0).any():
            counts = np.bincount(words.rows, minlength=len(found))
            for k in np.flatnonzero((found < 0) & (counts > 0)):
                if word := category_of(words.distinct[k]):
                    unseen[word] += int(counts[k])
        return found[words.rows]


class Unseen:
    """Each text column's cells whose category is new, with a few examples."""

    def __init__(self) -> None:
        self._counters: dict[str, Counter[str]] = {}
        self._others = Counter[str]()

    def counter(self, name: str) -> Counter[str]:
        """That for the next batch, trimmed to the examples so that memory stays bounded."""
        counter = self._counters.setdefault(name, Counter())
        for word in list(counter)[_EXAMPLES:]:
            self._others[name] += counter.pop(word)
        return counter

    def warn(self) -> None:
        for name in self._counters:
            if counter := self.counter(name):
                examples = ", ".join(repr(word[:60]) for word in counter) + " and others" * (self._others[name] > 0)
                rows = counter.total() + self._others[name]
                notify(
                    f"Column {name} has categories unseen in training, in {rows:,} row{'s' * (rows > 1)}: {examples}. "
                    "They count as none of the known ones."
                )


class Coder:
    def __init__(self, state: State) -> None:
        self.state, self.inputs = state, state.inputs
        self.categories = [Categories(column) for column in self.inputs if column.role == TEXT]
        self.starts = np.cumsum([state.n_numbers, *(column.width for column in self.inputs if column.role == TEXT)])
        self.width = int(self.starts[-1])

    @property
    def row_size(self) -> int:
        """The values that a row of features stores."""
        return self.state.n_numbers + len(self.categories) if self.state.sparse else self.width

    def feature_names(self) -> list[str]:
        if self.state.columns is None:
            return [f"x{position}" for position in range(self.width)]
        numbers, words = [], []
        for position, column in enumerate(self.state.columns):
            name = column.name or f"x{position}"
            if column.role == TEXT:
                words += [f"{name}={word}" for word in (*(column.categories or ()), *["(other)"] * column.grouped)]
            elif column.role == VECTOR:
                numbers += [f"{name}[{k}]" for k in range(column.width)]
            elif column.width:
                numbers += [
                    name,
                    *(f"{name}:{wave}({each})" for each in column.cycles or () for wave in ("sin", "cos")),
                ]
        return numbers + words

    def numbers(self, column: Column, cells: Cells) -> Array:
        if column.role == TIME:
            return number_features(column, cells.times(self.state.date_format))
        return cells.vectors(column.size) if column.role == VECTOR else cells.numbers()[:, None]

    def parsed(self, columns: Sequence[Cells], unseen: Unseen, faults: Faults) -> tuple[Array, Array]:
        """The arguments of `encode`, from the cells of `inputs`. They are of no use once there is a fault."""
        rows, first, texts = len(columns[0]), 0, 0
        numbers, codes = np.empty((self.state.n_numbers, rows)).T, np.empty((rows, len(self.categories)), np.int32)
        for k, cells in enumerate(columns):
            column = self.inputs[k] if self.inputs else Column(None, NUMBER)
            if k not in faults.found:
                with faults.of(k):
                    if column.role == TEXT:
                        counter = unseen.counter(self._shown(column))
                        codes[:, texts] = self.categories[texts].of(cells.words(), counter)
                    else:
                        numbers[:, first : first + column.width] = self.numbers(column, cells)
            first, texts = (first, texts + 1) if column.role == TEXT else (first + column.width, texts)
        return numbers, codes

    def _shown(self, column: Column) -> str:
        if column.name is not None:
            return repr(column.name)
        return str(next(k for k, each in enumerate(self.state.columns or ()) if each is column))

    def encode(self, numbers: Array, codes: Array) -> Features:
        """The features, from rows × numbers with NaN for a missing one, and rows × text columns' codes."""
        state, rows = self.state, len(numbers)
        numbers = numbers if state.fill is None else np.where(np.isnan(numbers), state.fill, numbers)
        numbers = numbers if state.mean is None else numbers - state.mean
        numbers = numbers if state.scale is None else numbers / state.scale
        starts = self.starts[:-1]
        if state.sparse:
            kept = np.hstack([numbers != 0, codes >= 0])
            values = np.hstack([numbers, np.ones(codes.shape)])[kept]
            indices = np.hstack([np.broadcast_to(np.arange(state.n_numbers), numbers.shape), codes + starts])[kept]
            ends = np.append(0, kept.sum(axis=1).cumsum())
            index = np.int32 if max(len(values), self.width) < 2**31 else np.int64
            return sparse.csr_array((values, indices.astype(index), ends.astype(index)), (rows, self.width))
        X = np.zeros((rows, self.width))
        X[:, : state.n_numbers] = numbers
        for start, column in zip(starts, codes.T, strict=True):
            known = np.flatnonzero(column >= 0)
            X[known, start + column[known]] = 1
        return X

    def encode_sparse(self, X: Any) -> Features:
        """The features of CSR rows. They stay sparse unless they are centred."""
        state = self.state
        if self.categories:
            raise ValueError("The model has text columns, which sparse rows cannot hold.")
        if X.shape[1] != state.n_numbers:
            raise ValueError(f"X has {X.shape[1]} features, but the model takes {state.n_numbers}.")
        if state.mean is not None or state.fill is not None:
            return self.encode(X.toarray(), np.empty((X.shape[0], 0), np.int32))
        if state.scale is None:
            return X
        return sparse.csr_array((X.data / state.scale[X.indices], X.indices, X.indptr), X.shape)

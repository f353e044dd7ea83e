"""A column whose kind is not known yet: its cells as numbers, or as words."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastclf._features import LARGEST_VALUE
from fastclf._targets import missing_labels
from fastclf.data._source import Array

# In lower case. Model files rely on both sets, so they are part of that format.
MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
MISSING_NUMBER = MISSING | {"-", "."}
NONE = "None"  # as pandas reads it: a missing feature. In lower case it is an ordinary answer.


class NotANumber(ValueError):
    def __init__(self, place: str, cell: str, advice: str = "") -> None:
        super().__init__(f"{place} is {cell[:60]!r}, not a number.{advice and ' '}{advice}")


class Words(NamedTuple):
    """Row i holds `distinct[rows[i]]`, without spaces around it. A null is ""."""

    distinct: list[str]
    rows: Array
    typed: bool  # whether they were numbers or booleans, whose spelling is lost


class Cells(Protocol):
    """Consecutive cells of one column."""

    decimal: str

    def __len__(self) -> int: ...

    def place(self, row: int) -> str:
        """For a message. It may read the file again."""

    def are_numbers(self) -> bool: ...

    def numbers(self) -> Array:
        """float64, with NaN for a missing cell."""

    def words(self) -> Words: ...


class ArrayCells:
    """A column in memory."""

    decimal = "."

    def __init__(self, values: Any, place: Callable[[int], str]) -> None:
        self._values, self.place = np.asarray(values), place

    def __len__(self) -> int:
        return len(self._values)

    def are_numbers(self) -> bool:
        return self._values.dtype.kind in "biuf"

    def numbers(self) -> Array:
        if self.are_numbers():
            return within_limit(self._values.astype(np.float64), self.place)
        distinct, rows, _ = self.words()
        values = [np.nan if is_missing_number(word) else number_in(word) for word in distinct]
        if None in values:
            first = values.index(None)
            raise NotANumber(self.place(int((rows == first).argmax())), distinct[first])
        return within_limit(np.array(values, np.float64)[rows], self.place)

    def words(self) -> Words:
        values, seen = self._values, dict[str, int]()
        cells = [None if gone else cell for cell, gone in zip(values.tolist(), missing_labels(values), strict=True)]
        rows = [seen.setdefault("" if cell is None else str(cell).strip(), len(seen)) for cell in cells]
        return Words(list(seen), np.array(rows, np.int32), not any(isinstance(cell, str) for cell in cells))


def is_missing_number(word: str) -> bool:
    return word == NONE or word.lower() in MISSING_NUMBER


def number_in(word: str, decimal: str = ".") -> float | None:
    """The value of a number or a boolean, or None."""
    if word.lower() in ("true", "false"):
        return float(word.lower() == "true")
    if "_" in word or (decimal == "," and "." in word):
        return None
    try:
        return float(word.replace(decimal, ".").replace("−", "-"))
    except ValueError:
        return None


def within_limit(values: Array, place: Callable[[int], str]) -> Array:
    if (beyond := np.abs(values) > LARGEST_VALUE).any():
        row = int(beyond.argmax())
        raise ValueError(f"{place(row)} is {values[row]:.3g}, beyond the limit of {LARGEST_VALUE:g}.")
    return values

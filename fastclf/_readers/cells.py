"""A column whose kind is not known yet: its cells as numbers, words, times or vectors."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from fastclf._features import LARGEST_VALUE
from fastclf._sources.errors import Option, Phrase, TableError
from fastclf._typing import Array

# In lower case. Model files rely on both sets, so they are part of that format.
MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
MISSING_NUMBER = MISSING | {"-", "."}
NONE = "None"  # as pandas reads it: a missing feature. In lower case it is an ordinary answer.
# What a table's type may say of a column. Text may still spell times, and categories may be numbers.
DECLARED_TEXT, DECLARED_CATEGORIES, DECLARED_VECTORS = "text", "categories", "vectors"
BOOLEANS = "true", "false"
FRACTION = re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+)?", re.IGNORECASE)


class NotANumber(ValueError):
    """It is worded on demand: finding a row's line takes long, and a column of words is no fault."""

    def __init__(self, place: Callable[[int], str], row: int, cell: str, decimal: str) -> None:
        self._place, self._row, self._cell, self._decimal = place, row, cell, decimal

    def __str__(self) -> str:
        return str(self.error())

    def error(self, *more: Phrase) -> TableError:
        """With what to do about the cell if its spelling tells, and then `more`."""
        place, cell, advice = self._place(self._row), self._cell, list[Phrase]()
        if FRACTION.fullmatch(cell) and self._decimal not in cell:
            advice = [" Pass ", Option("decimal", "," if "," in cell else "."), " if that sign marks its decimals."]
            advice += [" If it marks thousands, save the numbers without it."] * bool(re.search(r"[.,]\d{3}$", cell))
        elif re.fullmatch(r"[+-]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?", cell):
            advice = [" Save the numbers without thousands separators."]
        elif cell == getattr(place, "column", None):
            advice = [" Remove the repeated header."]
        return TableError(place, f" is {cell[:60]!r}, not a number.", *advice, *more)


class Words(NamedTuple):
    """Row i holds `distinct[rows[i]]`, without spaces around it. A null is ""."""

    distinct: list[str]
    rows: Array
    typed: bool  # whether they were numbers or booleans, whose spelling is lost


class Cells(Protocol):
    """Consecutive cells of one column."""

    decimal: str
    place: Callable[[int], str]  # words a row for a message, and may read the file again

    @property
    def declared(self) -> str | None: ...

    def __len__(self) -> int: ...

    def numbers(self) -> Array:
        """float64, with NaN for a missing cell. Raises `NotANumber`."""

    def words(self) -> Words: ...

    def times(self, date_format: str | None) -> Array:
        """Seconds since 1970 in UTC, with NaN for a missing cell. Raises `NotATime`."""

    def vectors(self, width: int | None) -> Array:
        """A row for each cell, of NaN for a missing one. Without a `width`, the first that is filled gives it."""


def is_missing_number(word: str) -> bool:
    return word == NONE or word.lower() in MISSING_NUMBER


def loosely(word: str) -> str:
    """What is left of a word without its case, a last dot, and the choices that Unicode offers."""
    return unicodedata.normalize("NFKC", word).strip().removesuffix(".").casefold()


def number_in(word: str, decimal: str = ".") -> float | None:
    """The value of a number or a boolean, or None."""
    if word.lower() in BOOLEANS:
        return float(word.lower() == "true")
    if "_" in word or (decimal == "," and "." in word):
        return None
    try:
        return float(word.replace(decimal, ".").replace("−", "-"))
    except ValueError:
        return None


def numbers_in(words: Words, place: Callable[[int], str], decimal: str = ".", booleans: bool = True) -> Array:
    """With NaN for a missing cell. Unless `booleans`, true and false are no numbers."""
    values = np.full(len(words.distinct), np.nan)
    for k, word in enumerate(words.distinct):
        if not is_missing_number(word):
            if (value := number_in(word, decimal)) is None or (not booleans and word.lower() in BOOLEANS):
                raise NotANumber(place, int((words.rows == k).argmax()), word, decimal)
            values[k] = value
    return values[words.rows]


def within_limit(values: Array, place: Callable[[int], str]) -> Array:
    if (beyond := np.abs(values) > LARGEST_VALUE).any():
        first = np.unravel_index(beyond.argmax(), values.shape)
        raise TableError(place(int(first[0])), f" is {values[first]:.3g}, beyond the limit of {LARGEST_VALUE:g}.")
    return values


def check_lengths(lengths: Array, width: int | None, place: Callable[[int], str]) -> int:
    """The width of a column of lists. A missing or empty one has the length 0."""
    width = int(lengths[(lengths > 0).argmax()]) if width is None else width
    if (odd := (lengths != width) & (lengths > 0)).any():
        row = int(odd.argmax())
        raise TableError(place(row), f" is a list of {lengths[row]} values, where the others have {width}.")
    return width

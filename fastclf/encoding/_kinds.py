"""What a training table's column holds. Its type or else its first filled cells decide, and the others must agree."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from fastclf._readers.cells import (
    DECLARED_CATEGORIES,
    DECLARED_TEXT,
    DECLARED_VECTORS,
    Cells,
    NotANumber,
    Words,
    is_missing_number,
    loosely,
    number_in,
)
from fastclf._readers.columns import ColumnKey
from fastclf._readers.times import YEAR_LAST, NotATime, in_format, time_in
from fastclf._sources.errors import Option, Phrase, TableError, notify
from fastclf._typing import Array
from fastclf.encoding._plain import NUMBER, TEXT, TIME, VECTOR

MOST_CLASSES = 20_000
_JUDGED_WORDS = 1000  # of a feature: its first distinct ones

_CURRENCY = r"([A-Z]{0,2}[$¢-¥₠-⃀]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|kr\.?|Rs\.?)"
_DIGITS = r"(\d{1,3}([.,'’\s]\d{2,3})*[.,'’\s]\d{3}|\d+|(?=[.,]\d))([.,]\d*)?([eE][+-]?\d+)?"
_UNIT = rf"(\s*({_CURRENCY}|[%‰°-]|°[CF]|[kKMm]|[kcm]?[gm]|ms)|\s+[^\W\d][\w/.]{{0,7}})"
# A number as people write it: $1,200, (15), 12 %, <0.5, 3 kg, '12.
_NUMBER_LIKE = re.compile(rf"['(<>~]?[+−-]?\s*({_CURRENCY}\s*)?[+−-]?{_DIGITS}{_UNIT}?\)?")
_RANGE, _MOST_BANDS = re.compile(r"\d ?(\+( |$)|(-|–|to) ?\D?\d)"), 20


class ColumnKind:
    """`name` words the column in a message, and `key` in an option. One that `is_asked` for as text is text."""

    def __init__(
        self, name: str, key: ColumnKey, is_asked: bool, is_target: bool = False, date_format: str | None = None
    ) -> None:
        self.role: str | None = TEXT if is_asked else None  # until a cell is filled
        self.size: int | None = None  # of its vectors
        self.is_literal = is_asked  # whether only an empty cell is missing
        self.counts: Counter[str] = Counter()  # of a text column's words
        self.name, self.key, self.is_asked = name, key, is_asked
        self._is_target, self._date_format = is_target, date_format
        self._first_word: NotANumber | None = None
        self._may_mislead = False  # whether it is text whose words could have been numbers or times

    def read(self, cells: Cells) -> Array | Words:
        """Numbers, seconds or vectors; or words. While all cells are missing they pass for numbers."""
        if self.role is None and (values := self._decide(cells)) is not None:
            return values
        try:
            if self.role == VECTOR:
                return cells.vectors(self.size)
            if self.role != TEXT:
                return cells.times(self._date_format) if self.role == TIME else cells.numbers()
        except (NotANumber, NotATime) as error:
            raise self._refusal(error) from None
        words = cells.words()
        for word, count in zip(words.distinct, np.bincount(words.rows).tolist(), strict=False):
            if self._is_target or word in self.counts or len(self.counts) < _JUDGED_WORDS:
                self.counts[word] += count
        if self._is_target and sum(not is_missing_number(word) for word in self.counts) > MOST_CLASSES:
            self.check()
            raise ValueError(f"{self.name} has more than {MOST_CLASSES:,} distinct texts, which is the limit.")
        return words

    def _decide(self, cells: Cells) -> Array | None:
        """The values, unless the column is text."""
        declared = cells.declared
        if declared == DECLARED_VECTORS and not self._is_target:
            if not (vectors := cells.vectors(None)).size:
                return np.full(len(cells), np.nan)
            self.role, self.size = VECTOR, vectors.shape[1]
            return vectors
        if self._date_format and not self._is_target and declared != DECLARED_CATEGORIES:  # it may spell numbers
            filled = (word for word in cells.words().distinct if not is_missing_number(word))
            if all(in_format(word, self._date_format) for word in filled):
                return self._decided(TIME, cells.times(self._date_format))
        # Classes that are numbers stay numbers.
        if declared not in (DECLARED_TEXT, DECLARED_CATEGORIES) or (self._is_target and cells.words().typed):
            try:
                return self._decided(NUMBER, cells.numbers())
            except NotANumber as error:
                self._first_word = error.with_traceback(None)  # whose frames hold the cells
        if declared != DECLARED_CATEGORIES and not self._is_target:
            try:
                return self._decided(TIME, cells.times(self._date_format))
            except NotATime:
                self._may_mislead = True
        self.role, self.is_literal = TEXT, declared is not None
        return None

    def _decided(self, role: str, values: Array) -> Array:
        self.role = None if np.isnan(values).all() else role
        return values

    def check(self) -> None:
        """Refuse untyped text in which half the cells, or most distinct values, look like numbers."""
        filled = {word: count for word, count in self.counts.items() if not is_missing_number(word)}
        if self.role != TEXT or not filled:
            return

        def are_most(words: list[str]) -> bool:
            return 2 * sum(map(filled.__getitem__, words)) >= sum(filled.values()) or 2 * len(words) > len(filled)

        like = [word for word in filled if len(word) < 64 and _NUMBER_LIKE.fullmatch(word)]
        plain = [word for word in like if number_in(word) is not None]
        # Without a plain number, "< 100" names a band and is no censored value. So do ranges, unless one is a slip.
        is_banded = len(filled) <= _MOST_BANDS and sum(filled[word] for word in filled if _RANGE.search(word)) > 1
        if self._first_word and not is_banded and are_most([word for word in like if plain or word[0] not in "<>~"]):
            raise self._refusal(self._first_word)
        if not self._may_mislead:
            return
        quiet = " To confirm that, pass ", Option("text", self.key), "."
        if are_most(plain) and not self._first_word:
            notify(f"{self.name} has numbers, but its type is text, so they count as categories.", *quiet)
        elif not self._date_format and are_most([word for word in filled if YEAR_LAST.fullmatch(word)]):
            advice = " To read dates, pass their format, such as ", Option("date_format", "%d/%m/%Y"), "."
            notify(f"{self.name} counts as categories, since day and month may be either way round.", *advice)
        elif are_most([word for word in filled if YEAR_LAST.fullmatch(word) or time_in(word) is not None]):
            odd = next((word for word in filled if time_in(word, self._date_format) is None), "a cell")
            notify(f"{self.name} counts as categories, as {odd[:60]!r} is no date or time.", *quiet)

    def _refusal(self, fault: NotANumber | NotATime) -> TableError:
        looks = "numeric" if isinstance(fault, NotANumber) else "like dates or times"
        offer: list[Phrase] = [" for categories, or ", Option("drop", self.key), "."]
        offer = [" to take its values as classes."] if self._is_target else offer
        return fault.error(f" The column looks {looks}: correct it, or pass ", Option("text", self.key), *offer)


def warn_of_near_duplicates(name: str, words: Iterable[str]) -> None:
    """Words such as Yes and yes are probably one, but grades A and a need not be."""
    seen: dict[str, str] = {}
    for word in filter(None, words):
        if (first := seen.setdefault(loosely(word), word)) != word:
            notify(f"{name} has both {first[:60]!r} and {word[:60]!r}, which count as different values.")
            return

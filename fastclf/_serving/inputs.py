"""Reading one raw column: from a record, and from a table.

An input gives numbers, with NaN for a missing one; or a category's number, with −1 for none. `raws` is what it reads.
`one` takes only a record's usual values. For any other it raises, and `many` then reads it or names its fault.
"""

import math
from collections import Counter
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from fastclf._readers.cells import Cells, NotANumber
from fastclf._readers.frames import Frame, factorised
from fastclf._readers.times import NotATime, time_in
from fastclf._targets import is_missing
from fastclf._typing import Array
from fastclf.encoding._coder import Categories, Coder, Unseen, number_features
from fastclf.encoding._plain import TIME, Column

Record = Mapping[Any, Any]


class WrongType(TypeError, ValueError):
    """A cell's type does not suit its column."""


class Raw(NamedTuple):
    """A column of the pipeline's input. An imputer may have named a `marker` of missing cells, and their `fill`."""

    number: int
    key: str | None
    marker: Any = None
    fill: Any = math.nan


class Rows(NamedTuple):
    """A table, where it has each input, and the unseen categories that it has shown."""

    frame: Frame
    positions: dict[int, int]
    unseen: Unseen

    def cells(self, raw: Raw) -> Cells:
        return self.frame.cells(self.positions[raw.number])

    def values(self, raw: Raw) -> Any:
        return self.frame.values(self.positions[raw.number])

    def place(self, raw: Raw, row: int) -> str:
        return self.frame.place(self.positions[raw.number])(row)

    def counter(self, raw: Raw) -> Counter[str]:
        return self.unseen.counter(str(raw.number) if raw.key is None else repr(raw.key))


class Numbers:
    def __init__(self, raw: Raw) -> None:
        self.raws, self.raw = [raw], raw
        self._markers: list[Any] = (
            [raw.marker, float(np.float32(raw.marker))] if isinstance(raw.marker, float | np.floating) else [raw.marker]
        )

    def one(self, record: Record) -> Array:
        value = record[self.raw.key]
        return np.array([math.nan if value is None or value in self._markers else math.fsum([value])])

    def many(self, rows: Rows) -> Array:
        try:
            values = rows.cells(self.raw).numbers()[:, None]
        except NotANumber as fault:
            raise WrongType(str(fault)) from None
        return np.where(np.isin(values, self._markers), np.nan, values) if isinstance(self.raw.marker, Real) else values


class Expanded:
    """A `ColumnEncoder`'s time or list, which is several numbers."""

    def __init__(self, raw: Raw, column: Column, coder: Coder) -> None:
        self.raws, self._column, self._coder = [raw], column, coder

    def one(self, record: Record) -> Array:
        value = record[self.raws[0].key]
        if self._column.role == TIME:
            return number_features(self._column, np.array([time_in(str(value), self._coder.state.date_format)]))[0]
        return np.array(value).astype(np.float64, casting="safe").reshape(self._column.width)

    def many(self, rows: Rows) -> Array:
        try:
            return self._coder.numbers(self._column, rows.cells(self.raws[0]))
        except NotATime as fault:
            raise WrongType(str(fault)) from None


class Texts:
    """A `ColumnEncoder`'s categories."""

    def __init__(self, raw: Raw, column: Column) -> None:
        self.raws, self._categories = [raw], Categories(column)
        self.codes: dict[Any, int] = dict(self._categories.codes)
        numbers = filter(float.is_integer, self._categories.by_number)
        self.codes |= {number: self._categories.code(str(int(number)), typed=True) for number in numbers}
        if "" in self.codes:
            self.codes[None] = self.codes[""]

    def one(self, record: Record) -> int:
        return self.codes[record[self.raws[0].key]]

    def many(self, rows: Rows) -> Array:
        return self._categories.of(rows.cells(self.raws[0]).words(), rows.counter(self.raws[0]))


class Lookup:
    """The categories of one of scikit-learn's encoders, and what each becomes. `unknown` is None if one is refused."""

    def __init__(self, raw: Raw, categories: Array, results: Array, unknown: float | None) -> None:
        self.raws, self._unknown, self._dtype = [raw], unknown, results.dtype
        pairs = list(zip(categories.tolist(), results.tolist(), strict=True))
        self.codes = {category: result for category, result in pairs if category is None or not is_missing(category)}
        self._tells_none_from_nan = None in self.codes
        own = [result for category, result in pairs if category is not None and is_missing(category)]
        self._missing = self.codes.get(raw.fill, own[0] if own else self.codes.get(None))
        if self._missing is not None:
            self.codes.setdefault(raw.marker, self._missing)
            self.codes.setdefault(None, self._missing)
        self._kinds = {isinstance(category, str) for category, _ in pairs if not is_missing(category)}

    def one(self, record: Record) -> Any:
        return self.codes[record[self.raws[0].key]]

    def many(self, rows: Rows) -> Array:
        raw, values = self.raws[0], rows.values(self.raws[0])
        if self._tells_none_from_nan:  # which factorising would merge
            distinct, places = np.asarray(values, object).tolist(), np.arange(len(values))
        else:
            distinct, places = factorised(values, lambda row: rows.place(raw, row))
        results = [self._known(cell) for cell in distinct]
        if unseen := [k for k, result in enumerate(results) if result is None]:
            counts, counter = np.bincount(places), rows.counter(raw)
            for k in unseen:
                cell, is_empty = distinct[k], is_missing(distinct[k])
                if not is_empty and isinstance(cell, str) not in self._kinds:
                    held = "numbers" if isinstance(cell, str) else "text"
                    raise WrongType(f"{rows.place(raw, int((places == k).argmax()))} is {cell!r:.60}, but held {held}.")
                if self._unknown is None:
                    what = "missing, as no cell was" if is_empty else f"{cell!r:.60}, a category unseen"
                    raise ValueError(f"{rows.place(raw, int((places == k).argmax()))} is {what} in training.")
                results[k] = self._unknown
                counter[str(cell)] += int(counts[k])
        return np.array(results, self._dtype)[places]

    def _known(self, cell: Any) -> Any:
        try:
            return self.codes[cell]
        except (KeyError, TypeError):
            return self._missing if is_missing(cell) else None

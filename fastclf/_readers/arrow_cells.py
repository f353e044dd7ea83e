"""`Cells` in an Arrow array."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from fastclf._readers.arrow import decoded, numbers_of, optional
from fastclf._readers.cells import (
    BOOLEANS,
    DECLARED_CATEGORIES,
    DECLARED_TEXT,
    DECLARED_VECTORS,
    MISSING_NUMBER,
    NONE,
    Words,
    check_lengths,
    is_missing_number,
    numbers_in,
    within_limit,
)
from fastclf._readers.times import seconds_of, times_in
from fastclf._sources.errors import TableError
from fastclf._typing import Array


def is_text(kind: Any) -> bool:
    types = optional("pyarrow").types
    return types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind)


def is_list(kind: Any) -> bool:
    types = optional("pyarrow").types
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def _is_number(kind: Any) -> bool:
    types = optional("pyarrow").types
    return types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind) or types.is_boolean(kind)


def _declared(kind: Any) -> str | None:
    if optional("pyarrow").types.is_dictionary(kind):
        return DECLARED_CATEGORIES
    return DECLARED_TEXT if is_text(kind) else DECLARED_VECTORS if is_list(kind) else None


class ArrowCells:
    """Unless `has_type`, the array is only the text of a file, and says nothing of the column."""

    def __init__(self, array: Any, decimal: str, place: Callable[[int], str], has_type: bool = False) -> None:
        self._pa, self._compute = optional("pyarrow"), optional("pyarrow.compute")
        self.array, self.declared = decoded(array), _declared(array.type) if has_type else None
        self._typed, self.decimal, self.place = _is_number(self.array.type), decimal, place

    def __len__(self) -> int:
        return len(self.array)

    def part(self, first: int, count: int) -> "ArrowCells":
        return ArrowCells(self.array.slice(first, count), self.decimal, lambda row: self.place(first + row))

    def numbers(self) -> Array:
        if self._pa.types.is_duration(self.array.type):
            return seconds_of(self.array.to_numpy(zero_copy_only=False))
        values = numbers_of(self._pa, self.array) if self._typed else self._parsed(self._texts())
        return within_limit(values.astype(np.float64, copy=False), self.place)

    def words(self) -> Words:
        encoded = self._texts().fill_null("").dictionary_encode()
        return Words(encoded.dictionary.to_pylist(), encoded.indices.to_numpy(), self._typed)

    def times(self, date_format: str | None) -> Array:
        pa, kind = self._pa, self.array.type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return seconds_of(self.array.to_numpy(zero_copy_only=False))
        texts = self._compute.if_else(self._compute.equal(texts := self._texts(), ""), None, texts)
        for zone in () if date_format else (None, "UTC"):  # ISO 8601 is quicker in Arrow
            if (moments := _cast(texts, pa.timestamp("us", zone))) is not None:
                return seconds_of(moments)
        return times_in(self.words(), self.place, date_format)

    def vectors(self, width: int | None) -> Array:
        array = self.array
        if array.null_count == len(array):
            return np.full((len(array), width or 0), np.nan)
        if not (is_list(array.type) and _is_number(array.type.value_type)):
            raise TableError(self.place(0), f" has the type {array.type}, which is no list of numbers.")
        lengths = self._compute.list_value_length(array).fill_null(0).to_numpy()
        vectors = np.full((len(array), check_lengths(lengths, width, self.place)), np.nan)
        vectors[lengths > 0] = numbers_of(self._pa, array.flatten()).reshape(np.count_nonzero(lengths), len(vectors.T))
        return within_limit(vectors, self.place)

    def _texts(self) -> Any:
        try:
            return self._compute.utf8_trim_whitespace(self.array.cast(self._pa.large_string()))
        except self._pa.ArrowException:
            raise ValueError(f"{self.place(0)} has the type {self.array.type}: neither numbers nor text.") from None

    def _parsed(self, texts: Any) -> Array:
        pa, compute = self._pa, self._compute
        if (values := floats_of(spelt := with_points(texts, self.decimal))) is not None:
            return values
        missing = compute.is_in(compute.ascii_lower(texts), pa.array(MISSING_NUMBER, texts.type))
        missing = compute.or_(missing, compute.equal(texts, NONE))
        if (values := floats_of(compute.if_else(missing, None, spelt))) is not None:
            return values
        words = self.words()
        are_booleans = all(word.lower() in BOOLEANS for word in words.distinct if not is_missing_number(word))
        return numbers_in(words, self.place, self.decimal, are_booleans)


def with_points(texts: Any, decimal: str) -> Any:
    """Beside decimal commas, a point makes a text no number."""
    replaced = optional("pyarrow.compute").replace_substring
    return texts if decimal == "." else replaced(replaced(texts, ".", "_"), ",", ".")


def floats_of(texts: Any) -> Array | None:
    """With NaN for null, or None if Arrow cannot parse one."""
    return _cast(texts, "float64")


def _cast(texts: Any, kind: Any) -> Array | None:
    with suppress(optional("pyarrow").ArrowInvalid):
        texts[:100].cast(kind)  # a cast that fails is slow, and goes on to the end
        return texts.cast(kind).to_numpy(zero_copy_only=False)
    return None

"""Dates and times in text. Only spellings that have one reading are known; any other needs its format."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time

import numpy as np

from fastclf._readers.cells import Words, is_missing_number
from fastclf._sources.errors import Option, Phrase, TableError
from fastclf._typing import Array

YEAR_LAST = re.compile(r"\d\d?[-/]\d\d?[-/](\d\d){1,2}\b.*")  # day and month may be either way round
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: number for number, name in enumerate(_NAMES.split(), 1) for length in (3, 4, None)}
_DATES = [
    re.compile(rf"{pattern}(?:(?:T|,? +)(?P<clock>.+))?", re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>(19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d?)[ -](?P<month>[A-Za-z]+)\.?[ -](?P<year>\d{4})",
        r"(?P<month>[A-Za-z]+)\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_EPOCH = date(1970, 1, 1)


class NotATime(ValueError):
    """It is worded on demand, as `NotANumber` is."""

    def __init__(self, place: Callable[[int], str], row: int, cell: str) -> None:
        self._place, self._row, self._cell = place, row, cell

    def __str__(self) -> str:
        return str(self.error())

    def error(self, *more: Phrase) -> TableError:
        advice: list[Phrase] = [" Its day and month may be either way round: train with ", Option("date_format"), "."]
        doubt = advice * bool(YEAR_LAST.fullmatch(self._cell))
        return TableError(self._place(self._row), f" is {self._cell[:60]!r}, not a date or a time.", *doubt, *more)


def _clock(text: str) -> time:
    text = re.sub(r"^(?=\d:)", "0", text).replace("UTC", "Z").replace(" ", "")
    clock, half = time.fromisoformat(re.sub(r"(?i)[ap]m$", "", text)), text[-2:].lower()
    return clock.replace(hour=clock.hour % 12 + 12 * (half == "pm")) if half in ("am", "pm") else clock


def in_format(word: str, date_format: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(word, date_format)
    return None


def _moment(word: str, date_format: str | None) -> datetime | None:
    if date_format and (moment := in_format(word, date_format)):
        return moment
    if re.match(r"\d\d?:\d\d", word):
        return datetime.combine(_EPOCH, _clock(word))
    if found := next(filter(None, (pattern.fullmatch(word) for pattern in _DATES)), None):
        month = _MONTHS.get(found["month"].lower()) or int(found["month"])
        return datetime.combine(date(int(found["year"]), month, int(found["day"])), _clock(found["clock"] or "00:00"))
    return None


def time_in(word: str, date_format: str | None = None) -> float | None:
    """Seconds since 1970, or None. Without a zone it is UTC, and a time without a date is on that first day."""
    try:
        moment = _moment(word, date_format)
    except ValueError:
        return None
    return None if moment is None else moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def times_in(words: Words, place: Callable[[int], str], date_format: str | None) -> Array:
    """With NaN for a missing cell."""
    values = np.full(len(words.distinct), np.nan)
    for k, word in enumerate(words.distinct):
        if not (is_missing_number(word) or word == "NaT"):
            if (value := time_in(word, date_format)) is None:
                raise NotATime(place, int((words.rows == k).argmax()), word)
            values[k] = value
    return values[words.rows]


def seconds_of(values: Array) -> Array:
    """From NumPy's dates or durations."""
    since = values.astype("datetime64[us]") - np.datetime64(0, "us") if values.dtype.kind == "M" else values
    return since / np.timedelta64(1, "s")

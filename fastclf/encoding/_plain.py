"""An encoder's state, and its check. Model files hold it as it is, so its keys and their meaning stay."""

from typing import Any, NamedTuple

import numpy as np

from fastclf._typing import Array

NUMBER, TEXT, TIME, VECTOR = FEATURE_ROLES = "number", "text", "time", "vector"
TARGET, IGNORED = "target", "ignored"
ROLES = (*FEATURE_ROLES, TARGET, IGNORED)
DAY = 86_400
CYCLES = {"day": DAY, "week": 7 * DAY, "year": 31_556_952}  # in seconds; the year is the calendar's mean
_MOST_NUMBERS = 1 << 31


class Column(NamedTuple):
    """A column of the training file."""

    name: str | None  # None in a file without a header
    role: str
    categories: list[str] | None = None  # of a text column; "" stands for a missing cell
    grouped: bool = False  # whether all other texts share one more feature
    cycles: list[str] | None = None  # of a time column
    size: int | None = None  # of a vector
    is_clock: bool = False  # whether a time's date does not count

    @property
    def width(self) -> int:
        """The number of its features. A time has the days since 1970, and a sine and a cosine for each cycle."""
        if self.role == TEXT:
            return len(self.categories or ()) + self.grouped
        return (self.size or 1) + 2 * len(self.cycles or ()) if self.role in FEATURE_ROLES else 0


class State(NamedTuple):
    """The features are `n_numbers` of (number or `fill` − `mean`) / `scale`, and then each category's 0 or 1."""

    n_numbers: int
    columns: list[Column] | None = None  # None for nothing but numbers by position, as in LIBSVM text
    fill: Array | None = None  # each of these three is None if its step is left out
    mean: Array | None = None
    scale: Array | None = None
    sparse: bool = False  # whether the features of dense rows are CSR
    first_index: int | None = None  # of a LIBSVM training file
    labels: list[str] | None = None  # how the training file spells each of the model's classes
    date_format: str | None = None
    settings: dict[str, str] | None = None  # how the training file was read

    @property
    def inputs(self) -> list[Column]:
        """The columns that are features; none if `columns` is None."""
        return [column for column in self.columns or () if column.role in FEATURE_ROLES]


# Format 2 added these keys. They are written only where they are set.
_OPTIONAL = {"grouped", "cycles", "size", "is_clock", "date_format", "settings"}


def _entries(record: Column | State) -> dict[str, Any]:
    return {key: value for key, value in record._asdict().items() if key not in _OPTIONAL or value not in (None, False)}


def _has_keys(data: Any, kind: Any) -> bool:
    return isinstance(data, dict) and set(kind._fields) - _OPTIONAL <= set(data) <= set(kind._fields)


def plain_of(state: State) -> dict[str, Any]:
    return _entries(state) | {"columns": [_entries(column) for column in state.columns] if state.columns else None}


def state_of(data: Any) -> State:
    """`ValueError` unless it is what `plain_of` gives."""
    _require(_has_keys(data, State), f"have the keys {', '.join(State._fields)}")
    state = State(**data)
    count = state.n_numbers
    _require(type(count) is int and (state.columns is None) <= count < _MOST_NUMBERS, "have a count as n_numbers")
    _require(type(state.sparse) is bool, "have true or false as sparse")
    first = state.first_index
    _require(first is None or (type(first) is int and first in (0, 1)), "have 0, 1 or null as first_index")
    _require(state.labels is None or _are_distinct_texts(state.labels), "have distinct texts as labels")
    _require(state.date_format is None or type(state.date_format) is str, "have a text as date_format")
    settings = {} if state.settings is None else state.settings
    _require(type(settings) is dict and all(type(each) is str for each in settings.values()), "have texts as settings")
    for key in ("fill", "mean", "scale"):
        if (values := data[key]) is not None:
            sound = isinstance(values, np.ndarray) and values.dtype == np.float64 and values.shape == (count,)
            _require(sound and np.isfinite(values).all(), f"have {count} finite float64 values as {key}")
    _require(state.scale is None or (state.scale > 0).all(), "have a positive scale")
    return state if state.columns is None else state._replace(columns=_columns(state.columns, count))


def _columns(given: Any, n_numbers: int) -> list[Column]:
    sound = isinstance(given, list) and all(_has_keys(one, Column) for one in given)
    _require(sound, "have columns with a name, a role and categories")
    columns = [Column(**one) for one in given]
    for _, role, categories, grouped, cycles, size, is_clock in columns:
        _require(type(role) is str and role in ROLES, f"have roles among {', '.join(ROLES)}")
        sound = _are_distinct_texts(categories) if role == TEXT else categories is None
        _require(sound, "have distinct categories for each text column, and for no other")
        _require(grouped is False or (grouped is True and role == TEXT), "group only a text column's categories")
        sound = type(cycles) is list and all(type(cycle) is str and cycle in CYCLES for cycle in cycles)
        _require(sound if role == TIME else cycles is None, "have known cycles for each time column, and for no other")
        _require(is_clock is False or (is_clock is True and role == TIME), "have only times as clocks")
        _require(type(size) is int and size > 0 if role == VECTOR else size is None, "have a size for each vector")
    roles, numbers = [column.role for column in columns], sum(each.width for each in columns if each.role != TEXT)
    _require(numbers == n_numbers and n_numbers + roles.count(TEXT) > 0, "have columns that give n_numbers numbers")
    _require(roles.count(TARGET) <= 1, "have at most one target")
    kinds = {type(column.name) for column in columns}
    names = [column.name for column in columns if column.role in FEATURE_ROLES]
    _require(kinds == {type(None)} or (kinds == {str} and _are_distinct_texts(names)), "have distinct names, or none")
    return columns


def _are_distinct_texts(texts: Any) -> bool:
    return isinstance(texts, list) and all(type(text) is str for text in texts) and len(set(texts)) == len(texts) > 0


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"The columns' encoding is malformed: it must {what}.")

"""Learning an encoding from the training rows, with scikit-learn's transformers."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from fastclf._sources.errors import Option, notify
from fastclf._sources.stored import with_width
from fastclf._typing import Array
from fastclf.encoding._coder import category_of
from fastclf.encoding._kinds import ColumnKind, warn_of_near_duplicates
from fastclf.encoding._parsed_file import ParsedFile, Values, number_matrix, words_of
from fastclf.encoding._plain import CYCLES, DAY, IGNORED, TEXT, TIME, Column, State

_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 4_000_000
_DENSE_WIDTH, _DENSE_GROWTH = 64, 8  # features stay dense up to so many, and so many more for each column
_IDENTIFIER_ROWS, _IDENTIFIER_SHARE = 20, 0.95
# Of more categories than the first, those stay that have so many rows, up to the third.
_FEW_CATEGORIES, _LEAST_ROWS, _MOST_CATEGORIES = 1000, 10, 10_000
_MOST_COUNTED = 500_000  # beyond twice as many words, the rarest so far are forgotten


class _Tally:
    """What a column's training cells hold."""

    def __init__(self, kind: ColumnKind) -> None:
        self.kind, self.counts, self.filled = kind, Counter[str](), 0
        self._first, self._last = math.inf, -math.inf
        self._varied = set[str]()  # the cycles in which its times differ

    def add(self, values: Values) -> None:
        if self.kind.role == TEXT:
            distinct, rows, _ = words_of(values)
            for word, count in zip(distinct, np.bincount(rows).tolist(), strict=False):
                if count:
                    self.counts[word := category_of(word, self.kind.is_literal)] += count
                    self.filled += count * bool(word)
            if len(self.counts) > 2 * _MOST_COUNTED:
                self.counts = Counter(dict(self.counts.most_common(_MOST_COUNTED)))
            return
        filled = np.asarray(values)[~np.isnan(np.asarray(values))]
        self.filled += len(filled)
        if self.kind.role == TIME and len(filled):
            seen = np.append(filled, [self._first, self._last] if self._first <= self._last else [])
            self._first, self._last = seen.min(), seen.max()
            self._varied |= {name for name, period in CYCLES.items() if np.ptp(seen % period)}

    def time_column(self, column: Column) -> Column:
        """With the cycles that its range covers. A bare time has the first day of 1970 or, in pandas, of 1900."""
        is_clock = self._first // DAY == self._last // DAY <= 0
        span = DAY if is_clock else self._last - self._first + DAY * ("day" not in self._varied)
        cycles = [name for name, period in CYCLES.items() if name in self._varied and span >= period // DAY * DAY]
        return column._replace(cycles=cycles, is_clock=bool(is_clock))


def _text_column(column: Column, shown: str, tally: _Tally) -> Column:
    counts, distinct = tally.counts, len(tally.counts) - ("" in tally.counts)
    to_keep = " To keep it, pass ", Option("text", tally.kind.key), "."
    if not tally.kind.is_asked and distinct >= max(_IDENTIFIER_ROWS, _IDENTIFIER_SHARE * tally.filled):
        notify(f"Column {shown} is left out, as nearly every row has another text.", *to_keep)
        return Column(column.name, IGNORED)
    kept = sorted(counts)
    if distinct > _FEW_CATEGORIES:
        least = 1 if tally.kind.is_asked else _LEAST_ROWS
        frequent = sorted((word for word in kept if counts[word] >= least), key=lambda word: -counts[word])
        if not any(kept := sorted(frequent[:_MOST_CATEGORIES])):
            notify(f"Column {shown} is left out, as none of its many texts is in {least} rows.", *to_keep)
            return Column(column.name, IGNORED)
        if len(kept) < len(counts):
            notify(f"Column {shown} keeps its {len(kept):,} commonest categories. The rarer ones are grouped as one.")
    warn_of_near_duplicates(f"Column {shown}", kept)
    return column._replace(categories=kept, grouped=len(kept) < len(counts))


def _learnt_columns(parsed: ParsedFile, columns: list[Column], kinds: dict[int, ColumnKind]) -> list[Column]:
    columns, empty, tallies = list(columns), [], list(map(_Tally, kinds.values()))
    for batch in parsed.training():
        for tally, values in zip(tallies, batch.features, strict=True):
            tally.add(values)
    for position, tally in zip(kinds, tallies, strict=True):
        column = columns[position]
        shown = repr(column.name) if column.name is not None else str(position)
        if not tally.filled:
            columns[position] = Column(column.name, IGNORED)
            empty.append(shown)
        elif column.role == TEXT:
            columns[position] = _text_column(column, shown, tally)
        elif column.role == TIME:
            columns[position] = tally.time_column(column)
    if len(empty) == len(kinds):
        raise ValueError(f"{parsed.path} has no feature with any value.")
    if not any(column.width for column in columns):
        raise ValueError(f"{parsed.path} has no feature left but texts that name its rows.")
    if empty:
        notify(f"Columns without any value are left out: {', '.join(empty)}.")
    return columns


def table_state(
    parsed: ParsedFile, columns: list[Column], kinds: dict[int, ColumnKind], scaled: bool, seed: int
) -> State:
    """`columns` have only their roles and sizes. `kinds` are those of the parsed ones, by their positions there."""
    columns = _learnt_columns(parsed, columns, kinds)
    read, sizes = [columns[position] for position in kinds], [each.width for each in columns if each.role == TEXT]
    count = sum(column.width for column in columns) - sum(sizes)
    state = State(count, columns, sparse=count + sum(sizes) > _DENSE_WIDTH + _DENSE_GROWTH * (count + len(sizes)))
    if not count:
        return state
    imputer = SimpleImputer(strategy="median", keep_empty_features=True).fit(_sample(parsed, read, count, seed))
    state = state._replace(fill=imputer.statistics_)
    if not scaled:
        return state
    scaler = StandardScaler()
    for batch in parsed.training():
        scaler.partial_fit(imputer.transform(number_matrix(batch, read)))
    return state._replace(mean=scaler.mean_, scale=scaler.scale_)


def sparse_state(parsed: ParsedFile, width: int, first_index: int | None, scaled: bool) -> State:
    """Sparse rows are not centred, which would fill them."""
    state = State(width, sparse=True, first_index=first_index)
    if not scaled:
        return state
    scaler = MaxAbsScaler()
    for batch in parsed.training():
        scaler.partial_fit(with_width(batch.features, width))
    return state._replace(scale=scaler.scale_)


def _sample(parsed: ParsedFile, columns: Sequence[Column], width: int, seed: int) -> Array:
    """A median has no `partial_fit`."""
    size = min(parsed.training_rows, _SAMPLE_ROWS, max(100, _SAMPLE_CELLS // width))
    rows = np.sort(np.random.default_rng(seed).choice(parsed.training_rows, size, replace=False))
    first, parts = 0, []
    for batch in parsed.training():
        parts.append(number_matrix(batch, columns)[rows[(first <= rows) & (rows < first + batch.rows)] - first])
        first += batch.rows
    return np.concatenate(parts)

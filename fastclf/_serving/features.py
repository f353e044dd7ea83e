"""Lanes as a model's X: one row from a record, or a matrix from a table."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastclf._features import LARGEST_VALUE
from fastclf._serving.inputs import Numbers, Record, Rows
from fastclf._serving.lanes import Lane
from fastclf._sources.errors import Faults
from fastclf._typing import Array, Features

_PLAIN = frozenset({int, float})


class _Block(NamedTuple):
    """The lanes of one input as one, and their places among the features."""

    lanes: Lane
    slots: Array

    def numbers(self, given: Any) -> Array:
        return self.lanes.at(given[..., self.lanes.part])


class _Indicators(NamedTuple):
    """By an input's category, with −1 for none: the feature that it sets, and to what."""

    input: Any
    slots: Array
    values: Array


class FeatureMaker:
    def __init__(self, lanes: Sequence[Lane]) -> None:
        self._blank, groups = np.zeros(len(lanes)), dict[Any, list[int]]()
        seen: dict[Any, int] = {}
        for slot, lane in enumerate(lanes):
            # A category that sets two features is read twice.
            seen[lane[:2]] = repeat = seen.get(lane[:2], -1) + 1
            groups.setdefault((lane.input, repeat), []).append(slot)
        self._blocks = [self._block([lanes[slot] for slot in slots], np.array(slots)) for slots in groups.values()]
        self.raws = [raw for source, _ in groups for raw in source.raws]
        self._plain, self._categories, self._others = list[Any](), [], []
        for block in self._blocks:
            if isinstance(block, _Indicators):
                slots, values = block.slots.tolist(), block.values.tolist()
                cells = {word: (slots[code], values[code]) for word, code in block.input.codes.items()}
                self._categories.append((block.input.raws[0].key, cells))
            elif isinstance(source := block.lanes.input, Numbers) and source.raw.marker is None:
                lane = lanes[block.slots[0]]
                bounds = max(lane.low, -LARGEST_VALUE), min(lane.high, LARGEST_VALUE)
                self._plain.append((source.raw.key, int(block.slots[0]), *lane[3:6], *bounds, block))
            else:
                self._others.append(block)

    def _block(self, lanes: list[Lane], slots: Array) -> _Block | _Indicators:
        source, _, is_indicator, *_ = lanes[0]
        fields: list[Any] = [np.array(field) for field in list(zip(*lanes, strict=True))[1:]]
        joined = Lane(source, *fields)
        if not is_indicator:
            return _Block(joined, slots)
        self._blank[slots] = joined.at(0.0)
        # Any other category sets the first feature to what it was.
        count = max(*source.codes.values(), joined.part.max(), 0) + 2
        places, values = np.full(count, slots[0]), np.full(count, self._blank[slots[0]])
        places[joined.part], values[joined.part] = slots, joined.at(1.0)
        return _Indicators(source, places, values)

    @property
    def sparsity(self) -> float:
        """The share of a row that is sure to be zero."""
        stored = sum(1 if isinstance(block, _Indicators) else len(block.slots) for block in self._blocks)
        return 0.0 if self._blank.any() else 1 - stored / len(self._blank)

    def one(self, record: Record) -> Array:
        """It raises for whatever is unusual."""
        row = self._blank.copy()
        for key, slot, shift, factor, offset, low, high, block in self._plain:
            value = record[key]
            if type(value) in _PLAIN and low <= (scaled := (value - shift) * factor + offset) <= high:
                row[slot] = scaled
            else:
                _put(block, record, row)
        for key, cells in self._categories:
            slot, value = cells[record[key]]
            row[slot] = value
        for block in self._others:
            _put(block, record, row)
        return row

    def many(self, rows: Rows, as_sparse: bool = False) -> Features:
        slots, values, count = [], [], rows.frame.rows
        with Faults() as faults:
            for block in self._blocks:
                with faults.of(block.input if isinstance(block, _Indicators) else block.lanes.input):
                    if isinstance(block, _Indicators):
                        codes = block.input.many(rows)[:, None]
                        slots.append(block.slots[codes])
                        values.append(block.values[codes])
                    else:
                        values.append(_numbers(block, rows))
                        slots.append(np.broadcast_to(block.slots, values[-1].shape))
        places, data = np.hstack(slots, dtype=np.int32), np.hstack(values)
        if as_sparse:
            ends = np.arange(count + 1) * data.shape[1]
            return sparse.csr_array((data.ravel(), places.ravel(), ends), (count, len(self._blank)))
        X = np.tile(self._blank, (count, 1))
        np.put_along_axis(X, places, data, axis=1)
        return X


def _put(block: _Block, record: Record, row: Array) -> None:
    given = np.array(block.lanes.input.one(record), np.float64, ndmin=1)
    row[block.slots] = values = block.numbers(given)
    if not np.abs(values).max() <= LARGEST_VALUE or np.isinf(given).any():
        raise ValueError


def _numbers(block: _Block, rows: Rows) -> Array:
    source = block.lanes.input
    values = block.numbers(source.many(rows).reshape(rows.frame.rows, -1))
    if (gaps := np.isnan(values)).any():
        place = rows.place(source.raws[0], int(gaps.any(axis=1).argmax()))
        raise ValueError(f"{place} is missing or unknown, and no step fills it in.")
    return values


class Mixed:
    """The input that a step makes of several lanes together. Its function takes a row, or rows."""

    def __init__(self, lanes: Sequence[Lane], function: Callable[[Array], Array]) -> None:
        self._maker, self._function = FeatureMaker(lanes), function
        self.raws = self._maker.raws

    def one(self, record: Record) -> Array:
        return self._function(self._maker.one(record))

    def many(self, rows: Rows) -> Array:
        return self._function(self._maker.many(rows))

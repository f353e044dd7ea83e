"""A new table's rows under a learnt encoding, a batch at a time."""

from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from fastclf._readers.cells import Cells, number_in
from fastclf._readers.raw import ColumnTable, RawTable
from fastclf._sources.errors import Faults, notify
from fastclf._sources.source import Chunk
from fastclf._sources.table import Layout, Table, TableReader, check_cells
from fastclf._typing import Array
from fastclf.encoding._coder import Coder, Unseen
from fastclf.encoding._matching import feature_positions, target_position
from fastclf.encoding._parsed_file import taken
from fastclf.encoding._plain import TEXT, TIME, State
from fastclf.encoding._target import Target
from fastclf.encoding._training import wording


class NewBatch(NamedTuple):
    numbers: Array
    codes: Array
    others: list[Cells]
    done: float


def opened(table: ColumnTable, state: State, known: Collection[str] = ()) -> RawTable:
    names = [column.name for column in state.columns or () if column.name is not None]
    # Where all is text, nothing tells a header from a row but the training file.
    raw = table.raw([*names, *known], state.settings or {}, None if names or state.n_numbers else False)
    if names and not raw.header.named:
        notify(f"{table.path} has no header, so its columns are taken in the order of training.")
    return raw


def new_batches(
    coder: Coder, table: RawTable, features: list[int], others: Sequence[int] = (), copied: Sequence[int] = ()
) -> Generator[NewBatch, None, None]:
    """With the cells of the `others`, then of those that are only `copied`. After a fault it only seeks more."""
    texts = {k for k, column in zip(features, coder.inputs, strict=False) if column.role in (TEXT, TIME)}
    texts |= set(copied).difference(features, others)
    unseen, count = Unseen(), len(features)
    with Faults() as faults, closing(table.batches([*features, *others, *copied], texts)) as batches:
        for columns, done in batches:
            numbers, codes = coder.parsed(columns[:count], unseen, faults)
            if not faults.found:
                if coder.state.fill is None:  # then all are plain numbers, or none is
                    check_cells(numbers, lambda row, column: columns[column].place(row))  # noqa: B023
                yield NewBatch(numbers, codes, columns[count:], done)
    unseen.warn()


class EncodedTable(Table):
    """What an encoder makes of a source: another, which encodes the rows as a model reads them."""

    def __init__(self, table: ColumnTable, coder: Coder, texts: Collection[object]) -> None:
        super().__init__(table.path, table.chunk_rows)
        self.table, self.coder, self.texts = table, coder, texts

    def reader(self, trained: Layout | None, labelled: bool) -> TableReader:
        if trained and trained.width != self.coder.width:
            raise ValueError(f"The encoder makes {self.coder.width} features, but the model takes {trained.width}.")
        return _EncodedReader(self, labelled)


class _EncodedReader(TableReader):
    def __init__(self, source: EncodedTable, labelled: bool) -> None:
        self._coder, state, request = source.coder, source.coder.state, source.table.request
        self._raw, self.layout = opened(source.table, state), Layout(source.coder.width)
        self._step, header = source.rows_for(8 * source.coder.row_size), self._raw.header
        self._features, self._target = feature_positions(state, header), None
        if labelled:
            asked = request.targets
            position = header.find(asked[0], "the target") if asked else target_position(state, header)
            if position is None:
                raise header.refusal(f"Pass target= to say which column of {header.path} holds the labels.")
            name, key = wording(header, position)
            has_words = any((number_in(label) or 0.0) % 1 or number_in(label) is None for label in state.labels or ())
            self._target, self._position = Target(name, key, has_words or key in source.texts), position

    def __iter__(self) -> Iterator[Chunk]:
        others = [self._position] if self._target else []
        with closing(new_batches(self._coder, self._raw, self._features, others)) as batches:
            for numbers, codes, cells, done in batches:
                labels, self.done = np.zeros(len(codes)), done
                if self._target:
                    values, present = self._target.read(cells[0])
                    numbers, codes = numbers[present], codes[present]
                    labels = self._target.labels_of(taken(values, present)) if present.any() else labels[:0]
                for first in range(0, len(codes), self._step):
                    rows = slice(first, first + self._step)
                    yield Chunk(self._coder.encode(numbers[rows], codes[rows]), labels[rows], None)
        if self._target:
            self._target.finish()

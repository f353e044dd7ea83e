"""Tables whose columns have Arrow's types, in one part or several: Parquet files, and streams."""

import re
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastclf._readers.arrow import ColumnBatch, batch_rows, chunks_of, label_array, optional, stacked, target_matrix
from fastclf._readers.arrow_cells import ArrowCells, is_list, is_text
from fastclf._readers.cells import Cells
from fastclf._readers.columns import ColumnChoice, ColumnRequest, Header
from fastclf._readers.folders import as_number
from fastclf._readers.raw import ColumnTable, RawBatch, RawTable
from fastclf._sources.source import Chunk
from fastclf._sources.table import Layout, TableReader


class Place(Protocol):
    def __call__(self, row: int, column: int) -> str: ...


class Part(NamedTuple):
    """A file or a stream that has rows. `read` gives record batches of some columns, of at most so many rows."""

    header: Header
    types: list[Any]
    constants: dict[str, Any]  # the columns that its folders give
    rows: float  # infinite if unknown
    read: Callable[[list[str], int], Generator[Any, None, None]]
    categorical: set[str]  # as pandas declared them. Parquet restores that only for text.

    @classmethod
    def of(cls, path: Path, schema: Any, values: dict[str, Any], rows: float, read: Any) -> "Part":
        index, declared = ((schema.pandas_metadata or {}).get(key, []) for key in ("index_columns", "columns"))
        categorical = {each.get("field_name") for each in declared if each.get("pandas_type") == "categorical"}
        constants = {key: value for key, value in values.items() if key not in schema.names}
        types = [(field.name, field.type) for field in schema]
        types += [(key, optional("pyarrow").scalar(value).type) for key, value in constants.items()]
        types.sort(key=lambda field: field[0] in index)
        spare = [position for position, (name, _) in enumerate(types) if name in index]
        header = Header(path, [name for name, _ in types], spare=spare)
        return cls(header, [kind for _, kind in types], constants, rows, read, categorical)

    def list_width(self, position: int) -> int:
        """That of the first list in a column, or 0 for a column of single values."""
        if not is_list(self.types[position]):
            return 0
        with closing(self.batches([position], 1 << 20)) as batches:
            (column,), place = next(batches)
        return ArrowCells(column, ".", partial(place, column=0)).vectors(None).shape[1]

    def batches(self, chosen: list[int], width: int) -> Generator[tuple[list[Any], Place], None, None]:
        """Arrow's columns, which hold so many values in each row."""
        pa, constants, names, row = optional("pyarrow"), self.constants, [self.header.names[k] for k in chosen], 0
        stored = [name for name in dict.fromkeys(names) if name not in constants]
        with closing(self.read(stored, batch_rows(width))) as read:
            for batch in read:
                count = batch.num_rows
                columns = [pa.repeat(constants[name], count) if name in constants else batch[name] for name in names]
                yield columns, partial(_place, self.header.path, names, row)
                row += count


class TypedTable(ColumnTable):
    def __init__(
        self, path: Path, parts: Callable[[], Iterable[Part]], request: ColumnRequest, chunk_rows: int | None
    ) -> None:
        super().__init__(path, request, chunk_rows)
        self._parts = parts

    def parts(self) -> list[Part]:
        if not (parts := list(self._parts())):
            raise ValueError(f"{self.path} has no rows.")
        return parts

    def reader(self, trained: Layout | None, labelled: bool) -> TableReader:
        return _TypedReader(self, trained, labelled)

    def raw(self, known: Collection[str], settings: Mapping[str, str], header: bool | None = None) -> RawTable:
        return _RawTyped(self.parts())


class _RawTyped(RawTable):
    def __init__(self, parts: list[Part]) -> None:
        self._parts, self.header, self.constants = parts, parts[0].header, parts[0].constants

    def batches(self, chosen: list[int], text_columns: Collection[int]) -> Generator[RawBatch, None, None]:
        read, total = 0, sum(part.rows for part in self._parts)
        for part in self._parts:
            found = self._same(part.header, chosen)
            has_types = [part.header.names[position] not in part.constants for position in found]
            coded = [part.header.names[position] in part.categorical for position in found]
            with closing(part.batches(found, sum(part.list_width(k) or 1 for k in found))) as batches:
                for arrays, place in batches:
                    read += len(arrays[0])
                    arrays = [each.dictionary_encode() if coded[k] else each for k, each in enumerate(arrays)]
                    cells: list[Cells] = [
                        ArrowCells(array, ".", partial(place, column=k), has_types[k]) for k, array in enumerate(arrays)
                    ]
                    yield RawBatch(cells, read / total)


def _choice(request: ColumnRequest, part: Part, trained: Layout | None, labelled: bool) -> ColumnChoice:
    """A list column is chosen whole. A model knows its features as name[0], name[1] and so on."""
    if trained and any(map(is_list, part.types)):
        names = (name if part.header.matches(name) else re.sub(r"\[\d+\]$", "", name) for name in trained.names or ())
        columns = tuple(dict.fromkeys(names))
        trained = Layout(len(columns), columns) if columns else None
    return request.choose(part.header, trained, labelled)


class _TypedReader(TableReader):
    """Looks at all parts first, so that a changed schema is found at once and the types suit every part."""

    def __init__(self, table: TypedTable, trained: Layout | None, labelled: bool) -> None:
        parts, self._several = table.parts(), table.request.several_targets
        choice = _choice(table.request, parts[0], trained, labelled)
        self._parts, self._count = [(part, choice.positions_in(part.header)) for part in parts], choice.layout.width
        self._dtype: np.dtype = np.dtype(np.float32)
        self._label_dtype: np.dtype | None = None
        for part, chosen in self._parts:
            for position in chosen if self._several else chosen[: self._count]:
                if (name := part.header.names[position]) in part.constants:
                    part.constants[name] = as_number(part.constants[name])
                    part.types[position] = optional("pyarrow").scalar(part.constants[name]).type
            self._admit(part.header.path, [(part.header.names[position], part.types[position]) for position in chosen])
        self._widths, names = list(map(parts[0].list_width, choice.positions[: self._count])), []
        for position, width in zip(choice.positions, self._widths, strict=False):
            name = parts[0].header.names[position]
            names += [f"{name}[{k}]" for k in range(width)] or [name]
        if trained and trained.width != len(names):
            raise ValueError(f"{table.path} has {len(names)} features, but the model was fitted on {trained.width}.")
        self.layout = trained or Layout(len(names), tuple(names))
        self._chunk_rows = table.rows_for(self.layout.width * self._dtype.itemsize)

    def _admit(self, path: Path, columns: list[tuple[str, Any]]) -> None:
        """Widen the types of X and the labels to hold this file's."""
        for position, (name, arrow_type) in enumerate(columns):
            is_feature = position < self._count
            dtype = _numpy_type(arrow_type.value_type if is_feature and is_list(arrow_type) else arrow_type)
            has = f"Column {name!r} of {path} has the type {arrow_type}"
            if str(arrow_type) == "null":
                raise ValueError(f"{_place(path, [name], 0, 0, 0)} is missing. Fill it in, or drop the row.")
            if is_feature or self._several:
                if dtype is None or dtype.kind == "O":
                    advice = "Encode it by a ColumnEncoder, or leave it out with columns=."
                    advice = advice if is_feature else "So must several targets."
                    raise ValueError(f"{has}, but a feature must be a number. {advice}")
                if is_feature and dtype != np.float32:
                    self._dtype = np.dtype(np.float64)
            elif dtype is None:
                raise ValueError(f"{has}, but a target must hold numbers, booleans or text.")
            elif self._label_dtype is None:
                self._label_dtype = dtype
            elif dtype.kind == self._label_dtype.kind or {dtype.kind, self._label_dtype.kind} <= set("iuf"):
                self._label_dtype = np.promote_types(dtype, self._label_dtype)
            else:
                raise ValueError(f"{has}, but another kind of type in {self._parts[0][0].header.path}.")

    def __iter__(self) -> Iterator[Chunk]:
        with closing(self._batches()) as batches:
            yield from chunks_of(batches, self._chunk_rows)

    def _batches(self) -> Generator[ColumnBatch, None, None]:
        read, total = 0, sum(part.rows for part, _ in self._parts)
        words: dict[str, str] = {}
        for part, chosen in self._parts:
            with closing(part.batches(chosen, self.layout.width + len(chosen) - self._count)) as batches:
                for columns, place in batches:
                    read += len(columns[0])
                    self.done = read / total
                    yield self._typed(columns, words, place)
        optional("pyarrow").default_memory_pool().release_unused()

    def _typed(self, columns: list[Any], words: dict[str, str], place: Place) -> ColumnBatch:
        count, features, owners = self._count, [], []
        if self._label_dtype is not None:
            labels = label_array(columns[count], self._label_dtype, words, lambda row: place(row, count))
        else:
            labels = target_matrix(columns, count, place)
        for k, (column, width) in enumerate(zip(columns, self._widths, strict=False)):
            if width or is_list(column.type):
                features += list(ArrowCells(column, ".", partial(place, column=k)).vectors(width or 1).T)
            else:
                features.append(column)
            owners += [k] * (width or 1)
        return ColumnBatch(stacked(features, self._dtype), labels, lambda row, feature: place(row, owners[feature]))


def _numpy_type(arrow_type: Any) -> np.dtype | None:
    """Object for text, and None for what is neither text nor a number."""
    types = optional("pyarrow").types
    if types.is_dictionary(arrow_type):
        return _numpy_type(arrow_type.value_type)
    if is_text(arrow_type):
        return np.dtype(object)
    if types.is_decimal(arrow_type):
        return np.dtype(np.float64)
    if types.is_boolean(arrow_type):
        return np.dtype(bool)
    if types.is_floating(arrow_type):
        return np.dtype(f"f{arrow_type.byte_width}")
    return np.dtype(str(arrow_type)) if types.is_integer(arrow_type) else None


def _place(path: Path, names: list[str], first_row: int, row: int, column: int) -> str:
    return f"{path}: row {first_row + row} (counting from 0), column {names[column]!r}"

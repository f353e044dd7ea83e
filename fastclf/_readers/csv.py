"""CSV files and folders as a source. Without an encoder, all features must be numbers."""

from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from fastclf._readers.arrow import ColumnBatch, chunks_of, optional, stacked, target_matrix
from fastclf._readers.arrow_cells import ArrowCells
from fastclf._readers.cells import BOOLEANS, NotANumber
from fastclf._readers.columns import ColumnKeys, ColumnRequest
from fastclf._readers.csv_head import CsvHead, CsvOptions, cells_of, fractions_in, heads
from fastclf._readers.csv_labels import LabelParser
from fastclf._readers.csv_parser import CsvBatch, CsvParser
from fastclf._readers.csv_raw import RawCsv
from fastclf._readers.folders import Files, Paths, as_number
from fastclf._readers.raw import ColumnTable, RawTable
from fastclf._sources.source import Chunk
from fastclf._sources.table import Layout, ReadAgain, Table, TableReader
from kernels_jit.runtime import usable_threads


def from_csv(
    path: Paths,
    target: ColumnKeys | None = None,
    *,
    columns: ColumnKeys | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    encoding: str = "UTF-8",
    chunk_rows: int | None = None,
) -> Table:
    """A source for the rows of a CSV file, or of all files under a folder in natural order.

    Parameters
    ----------
    path : str, path or list of them
        Each is a file, a folder or a pattern such as `part-*.csv`. Names that end in `.gz`, `.bz2`, `.xz` or `.zst` are
        unpacked. In a folder, names that start with `_` or `.` are skipped, and folders named `key=value` give columns.
    target : str, int or list of them, optional
        The labels' column, by name or by position from 0; a list for several regression targets.
    columns : list of str or int, optional
        The features. By default all but the target and pandas' index. A fitted model takes its own by name.
    delimiter : str, optional
        One character. A comma, semicolon, tab or `|` is found without it.
    decimal : {".", ","}, optional
        By default the one that the first rows use.
    header : bool, optional
        Whether the first line holds names. By default it does if it has no numbers, or has a name that is asked for.
    skip_rows : int, optional
        The lines above the table. By default empty lines, and titles above a header.
    encoding : str, default "UTF-8"
        A byte-order mark is skipped.
    chunk_rows : int, optional
        The rows in a chunk. By default as many as fill 32 MB.
    """
    options = CsvOptions(delimiter, decimal, header, skip_rows, encoding)
    return _CsvTable(path, ColumnRequest(target, columns), options, chunk_rows)


class _CsvTable(ColumnTable):
    def __init__(self, path: Paths, request: ColumnRequest, options: CsvOptions, chunk_rows: int | None) -> None:
        self.files, self.options = Files.of(path), options
        super().__init__(self.files.root, request, chunk_rows)
        options.check(self.path)

    def raw(self, known: Collection[str], settings: Mapping[str, str], header: bool | None = None) -> RawTable:
        options = self.options._replace(header=header) if self.options.header is None else self.options
        return RawCsv(self.files, options, [*known, *self.request.names()], settings)

    def reader(self, trained: Layout | None, labelled: bool) -> TableReader:
        return _CsvReader(self, trained, labelled)


class _CsvReader(TableReader):
    """Reads the start of all files first, so that a changed schema is found at once."""

    def __init__(self, table: _CsvTable, trained: Layout | None, labelled: bool) -> None:
        request, choice = table.request, None
        self._files: list[tuple[CsvHead, list[int], str]] = []
        self._labels = LabelParser() if labelled and not request.several_targets else None
        self._threads = usable_threads()  # now, as the chunks are made on another thread
        for head, rows in heads(
            table.files, table.options, [*request.names(), *(trained.names or () if trained else ())]
        ):
            choice = choice or request.choose(head.header, trained, labelled)
            chosen, self.layout = choice.positions_in(head.header), choice.layout
            decimal = table.options.decimal or head.decimal(fractions_in(head, rows, chosen), head.place, rows)
            numeric = chosen[:-1] if self._labels else chosen
            for name in {head.header.names[k] for k in numeric} & set(head.constants):
                head.constants[name] = as_number(head.constants[name])
            if self._labels and isinstance(head.constants.get(head.header.names[chosen[-1]]), str):
                self._labels.dtype = np.dtype(object)
            elif self._labels:
                self._labels.expect(list(cells_of(rows, chosen[-1])), decimal)
            self._files.append((head, chosen, decimal))
        self._chunk_rows = table.rows_for(self.layout.width * 8)

    def __iter__(self) -> Iterator[Chunk]:
        with closing(self._batches()) as batches:
            yield from chunks_of(batches, self._chunk_rows)

    def _batches(self) -> Generator[ColumnBatch, None, None]:
        sizes, read = [head.text.path.stat().st_size for head, *_ in self._files], 0
        dtype, total = self._labels and self._labels.dtype, sum(sizes)
        for (head, chosen, decimal), size in zip(self._files, sizes, strict=True):
            booleans = {k for k, cell in enumerate(head.first_row) if cell.lower() in BOOLEANS}
            types = [(k, "bool" if k in booleans else "float64") for k in chosen]
            if self._labels:
                types[-1] = chosen[-1], self._labels.arrow_type
            with closing(CsvParser(head, types, decimal).batches(self._threads)) as batches:
                for batch in filter(lambda batch: len(batch.columns[0]), batches):
                    typed = self._typed(batch, decimal)
                    if dtype is not None and typed.labels.dtype != dtype:
                        raise ReadAgain
                    self.done, dtype = (read + batch.bytes_read) / total, typed.labels.dtype
                    yield typed
            read += size
        self.done = 1

    def _typed(self, batch: CsvBatch, decimal: str) -> ColumnBatch:
        (columns, place, *_), width, text = batch, self.layout.width, optional("pyarrow").string()
        numbers = [
            _numbers(column, decimal, partial(place, column=k)) if column.type == text else column
            for k, column in enumerate(columns[:width] if self._labels else columns)
        ]
        if self._labels:
            labels = self._labels.parse(columns[width], decimal, partial(place, column=width))
        else:
            labels = target_matrix(numbers, width, place)
        return ColumnBatch(stacked(numbers[:width], np.float64), labels, place)


def _numbers(texts: Any, decimal: str, place: Callable[[int], str]) -> Any:
    try:
        return optional("pyarrow").array(ArrowCells(texts, decimal, place).numbers())
    except NotANumber as fault:
        advice = " Correct it, or leave the column out with columns=. If it is no row, pass skip_rows= or header=."
        advice += " A ColumnEncoder takes text."
        raise fault.error(advice) from None

"""A CSV table's cells as text."""

from collections.abc import Callable, Collection, Generator, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from fastclf._readers.arrow import optional
from fastclf._readers.arrow_cells import ArrowCells
from fastclf._readers.cells import FRACTION, Cells
from fastclf._readers.csv_head import CsvHead, CsvOptions, Fraction, fractions_in, heads
from fastclf._readers.csv_parser import CsvParser
from fastclf._readers.folders import Files
from fastclf._readers.raw import RawBatch, RawTable
from fastclf._sources.errors import TableError, notify
from kernels_jit.runtime import usable_threads

_SAMPLED_FRACTIONS = 100  # of each column
_LEAST_BLOCKS = 8  # in a batch, since a column's first batch decides whether it is text


def _first_head(
    files: Files, options: CsvOptions, known: Collection[str], usual: Mapping[str, str]
) -> tuple[CsvHead, CsvOptions]:
    """With the options that gave it. A usual encoding or delimiter is tried where the file cannot be read without."""
    options.check(files.root)
    untried = {name: usual[name] for name in ("encoding", "delimiter") if name in usual}
    untried = {name: value for name, value in untried.items() if getattr(options, name) in (None, "UTF-8")}
    try:
        head, _ = next(heads(files, options, known))
        if head.width > 1 or "delimiter" not in untried:
            return head, options
        name = "delimiter"
    except TableError as error:
        if not (name := next((option.name for option in error.options if option.name in untried), "")):
            raise
    change: dict[str, Any] = {name: untried.pop(name)}
    return _first_head(files, options._replace(**change), known, untried)


class RawCsv(RawTable):
    def __init__(self, files: Files, options: CsvOptions, known: Collection[str], usual: Mapping[str, str]) -> None:
        first, options = _first_head(files, options, known, usual)
        self._heads = partial(heads, files, options, known)  # not kept, as each comes with a thousand rows
        self.header, self.constants = first.header, first.constants
        self._decimal, self._usual_decimal, self._threads = options.decimal, usual.get("decimal"), usable_threads()
        self._size = sum(file.stat().st_size for file in files.paths())
        delimiter = None if first.delimiter == "," else first.delimiter
        given = {"delimiter": delimiter, "decimal": options.decimal, "encoding": options.encoding}
        self.settings = {name: value for name, value in given.items() if value not in (None, "UTF-8")}

    def _sign(self, head: CsvHead, fractions: list[Fraction], place: Any, rows: Any) -> str:
        sign = self._decimal or head.decimal(fractions, place, rows, self._usual_decimal)
        if fractions:
            self.settings = {"decimal": sign, **self.settings}
        return sign

    def batches(self, chosen: list[int], text_columns: Collection[int]) -> Generator[RawBatch, None, None]:
        read, empty_rows, first_empty = 0, 0, ""
        for head, rows in self._heads():
            found = self._same(head.header, chosen)
            numeric = [k for k, position in enumerate(chosen) if position not in text_columns and found[k] < head.width]
            fractions = fractions_in(head, rows, [found[k] for k in numeric])
            decimal = self._sign(head, fractions, head.place, rows)
            # Unless commas part the cells, a first 1.200 far down may well be thousands.
            undecided = not (self._decimal or fractions) and head.delimiter != ","
            parser = CsvParser(head, [(position, "string") for position in found], decimal, skip_empty=True)
            with closing(parser.batches(self._threads, _LEAST_BLOCKS)) as batches:
                for arrays, place, bytes_read, skipped in batches:
                    if undecided and (fractions := _fractions(arrays, numeric)):
                        first = [row._replace(cells=[(row.cells[k:] or [""])[0] for k in found]) for row in rows]
                        decimal, undecided = self._sign(head, fractions, place, first), False
                    if skipped:
                        first_empty = first_empty or f"{head.text.path}: line {skipped[0]}"
                        empty_rows += len(skipped)
                    if len(arrays[0]):
                        yield RawBatch(_cells(arrays, decimal, place), (read + bytes_read) / self._size)
            read += head.text.path.stat().st_size
        if empty_rows:
            message = f"{first_empty} has only delimiters. Such lines are no rows, and {empty_rows:,} were skipped."
            notify(message)


def _cells(arrays: list[Any], decimal: str, place: Callable[..., str]) -> list[Cells]:
    return [ArrowCells(array, decimal, partial(place, column=k)) for k, array in enumerate(arrays)]


def _fractions(columns: list[Any], chosen: list[int]) -> list[Fraction]:
    compute, found = optional("pyarrow.compute"), []
    for position in chosen:
        cells = compute.utf8_trim_whitespace(columns[position])
        matched = compute.match_substring_regex(cells, f"^(?:{FRACTION.pattern})$", ignore_case=True)
        rows = np.flatnonzero(matched.fill_null(False).to_numpy(False))[:_SAMPLED_FRACTIONS].tolist()
        found += [(cells[row].as_py(), row, position) for row in rows]
    return found

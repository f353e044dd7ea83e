"""Predictions and the columns kept beside them, written as CSV or Parquet."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fastclf._readers.arrow import optional
from fastclf._readers.arrow_cells import ArrowCells
from fastclf._readers.cells import Words
from fastclf._typing import Array
from fastclf.cli._console import printable
from fastclf.cli._outputs import binary_output, text_output

Batch = dict[str, Array | Words | ArrowCells]  # some rows of each column

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def text_cell(text: str) -> str:
    """A CSV cell that a spreadsheet does not run: an apostrophe leads what starts like a formula and is no number."""
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    # Spreadsheets may also split at semicolons and tabs, and a formula could start there.
    return '"' + text.replace('"', '""') + '"' if not text or re.search(r'[",;\t\r\n]', text) else text


def write_csv(path: Path | None, batches: Iterable[Batch]) -> None:
    """To standard output for None."""
    with text_output(path) as output:
        on_terminal = output.isatty()

        def cell(text: str) -> str:
            return text_cell(printable(text) if on_terminal else text)

        label = cache(cell)

        def cells(column: Array | Words | ArrowCells) -> Iterable[str]:
            if isinstance(column, np.ndarray):
                return map(repr, column.tolist())
            if isinstance(column, Words):
                return map(label, map(column.distinct.__getitem__, column.rows.tolist()))
            return ("" if value in (None, "") else cell(str(value)) for value in column.array.to_pylist())

        for number, batch in enumerate(batches):
            if not number:
                output.write(",".join(map(cell, batch)) + "\n")
            output.write("\n".join(map(",".join, zip(*map(cells, batch.values()), strict=True))) + "\n")


def write_parquet(path: Path, batches: Iterable[Batch]) -> None:
    pa, writer = optional("pyarrow"), None

    def typed(column: Array | Words | ArrowCells) -> Any:
        if isinstance(column, Words):
            return pa.array(column.distinct, pa.string()).take(column.rows)
        return column.array if isinstance(column, ArrowCells) else column

    with binary_output(path) as file, ExitStack() as stack:
        for batch in batches:
            table = pa.table({name: typed(column) for name, column in batch.items()})
            writer = writer or stack.enter_context(optional("pyarrow.parquet").ParquetWriter(file, table.schema))
            writer.write_table(table.cast(writer.schema))  # a later file's column may be of another type

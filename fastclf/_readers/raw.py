"""Tables as they are, with text columns and missing cells."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fastclf._readers.cells import Cells
from fastclf._readers.columns import ColumnChoice, ColumnRequest, Header
from fastclf._sources.table import Layout, Table


class RawBatch(NamedTuple):
    columns: list[Cells]  # of one row or more
    done: float  # the share of the table that has been read


class RawTable(ABC):
    header: Header  # of its first file
    constants: Mapping[str, Any] = {}  # the columns that its folders give
    settings: Mapping[str, str] = {}  # how it was read, as far as another file could leave that in doubt

    @abstractmethod
    def batches(self, chosen: list[int], text_columns: Collection[int]) -> Generator[RawBatch, None, None]:
        """The chosen columns. The `text_columns` say nothing about decimal signs."""

    def _same(self, header: Header, chosen: list[int]) -> list[int]:
        """Their positions in a later file."""
        choice = ColumnChoice(self.header, chosen, Layout(len(chosen)), "Give all files the same columns.")
        return choice.positions_in(header)


class ColumnTable(Table):
    """A source whose columns may hold anything, for an encoder to read."""

    def __init__(self, path: Path, request: ColumnRequest, chunk_rows: int | None) -> None:
        super().__init__(path, chunk_rows)
        self.request = request

    @abstractmethod
    def raw(self, known: Collection[str], settings: Mapping[str, str], header: bool | None = None) -> RawTable:
        """A line with one of the `known` names is a header; `header` holds unless the user has said otherwise.

        The `settings` of a training file settle what this one leaves in doubt.
        """

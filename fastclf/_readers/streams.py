"""Whatever offers a stream of Arrow's record batches; and the files that pyarrow reads as one."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from fastclf._readers.arrow import optional
from fastclf._readers.columns import ColumnKeys, ColumnRequest
from fastclf._readers.compression import Damaged, unpacked
from fastclf._readers.folders import Files, Paths, partition_values
from fastclf._readers.typed import Part, TypedTable
from fastclf._sources.table import Table

_NAME = Path("The Arrow stream")
# Each format's module of pyarrow, and its function that loads a file.
FILE_READERS = {"feather": ("pyarrow.feather", "read_table"), "jsonl": ("pyarrow.json", "read_json")}


def from_arrow(
    stream: Any, target: ColumnKeys | None = None, *, columns: ColumnKeys | None = None, chunk_rows: int | None = None
) -> Table:
    """A source for the rows of a DuckDB query, a polars frame, a pyarrow table, or anything else with their interface.

    Parameters
    ----------
    stream : object with `__arrow_c_stream__`
        It is asked anew in each call of a model. One that can be read only once serves only one call.
    target : str, int or list of them, optional
        The labels' column, by name or by position from 0; a list for several regression targets.
    columns : list of str or int, optional
        The features, as for `from_parquet`.
    chunk_rows : int, optional
        The rows in a chunk. By default as many as fill 32 MB.
    """
    optional("pyarrow")
    if not hasattr(stream, "__arrow_c_stream__"):
        raise TypeError(f"A {type(stream).__name__} offers no Arrow stream: it has no method __arrow_c_stream__.")
    return TypedTable(_NAME, partial(_stream_parts, stream), ColumnRequest(target, columns), chunk_rows)


def from_loaded_files(paths: Paths, form: str) -> Table:
    """For a format of `FILE_READERS`. The files are loaded whole."""
    files, (module, function) = Files.of(paths), FILE_READERS[form]
    parts = partial(_file_parts, files, getattr(optional(module), function))
    return TypedTable(files.root, parts, ColumnRequest(None, None), None)


@contextmanager
def _naming_faults(name: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (optional("pyarrow").ArrowException, OSError, Damaged) as error:
        raise ValueError(f"{name} cannot be read: {error}") from error


def _parts_of(name: Path, stream: Any, values: dict[str, Any], rows: float) -> list[Part]:
    with _naming_faults(name):
        reader = optional("pyarrow").RecordBatchReader.from_stream(stream)
        first: Any = next(filter(len, reader), None)

    def read(names: list[str], size: int) -> Generator[Any, None, None]:
        """The first batch is kept, so that a look at it loses no rows."""
        with _naming_faults(name):
            for batch in chain([first], reader):
                yield from (batch.slice(start, size) for start in range(0, len(batch), size))

    return [] if first is None else [Part.of(name, reader.schema, values, rows, read)]


def _stream_parts(stream: Any) -> list[Part]:
    if not (parts := _parts_of(_NAME, stream, {}, math.inf)):
        raise ValueError(f"{_NAME} has no rows. If it can be read only once, make a new one for each call.")
    return parts


def _file_parts(files: Files, load: Callable[[Any], Any]) -> Iterator[Part]:
    paths = files.paths()
    for path, values in zip(paths, partition_values(files.root, paths), strict=True):
        with _naming_faults(path), path.open("rb") as file, unpacked(file, path.suffix.lower()) as contents:
            table = load(contents)
        yield from _parts_of(path, table, values, len(table))

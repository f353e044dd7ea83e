"""Parquet files and folders, streamed through pyarrow."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from fastclf._readers.arrow import optional
from fastclf._readers.columns import ColumnKeys, ColumnRequest
from fastclf._readers.folders import Files, Paths, partition_values
from fastclf._readers.streams import from_arrow
from fastclf._readers.typed import Part, TypedTable
from fastclf._sources.table import Table

_BUFFER_BYTES = 64 << 10  # for each column; without a buffer, pyarrow loads a whole row group


def from_parquet(
    path: Paths,
    target: ColumnKeys | None = None,
    *,
    columns: ColumnKeys | None = None,
    chunk_rows: int | None = None,
) -> Table:
    """A source for the rows of a Parquet file, or of all files under a folder in natural order.

    Parameters
    ----------
    path : str, path or list of them
        Each is a file, a folder or a pattern such as `part-*.parquet`. In a folder, names that start with `_` or `.`
        are skipped, and folders named `key=value` give columns. An Arrow stream goes to `from_arrow`.
    target : str, int or list of them, optional
        The labels' column, by name or by position from 0; a list for several regression targets.
    columns : list of str or int, optional
        The features. By default all but the target and pandas' index. A fitted model takes its own by name.
        A column of lists is a feature for each of their places.
    chunk_rows : int, optional
        The rows in a chunk. By default as many as fill 32 MB.
    """
    if hasattr(path, "__arrow_c_stream__"):
        return from_arrow(path, target, columns=columns, chunk_rows=chunk_rows)
    optional("pyarrow.parquet")
    files = Files.of(path)
    return TypedTable(files.root, partial(_parts, files), ColumnRequest(target, columns), chunk_rows)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    pa, parquet = optional("pyarrow"), optional("pyarrow.parquet")
    # Opened here, because pyarrow would take some paths for addresses.
    with pa.OSFile(str(path)) as stream:
        try:
            yield parquet.ParquetFile(
                stream, pre_buffer=False, buffer_size=_BUFFER_BYTES, page_checksum_verification=True
            )
        except MemoryError:
            raise
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} is truncated, damaged or not a Parquet file: {error}") from error


def _parts(files: Files) -> Iterator[Part]:
    paths = files.paths()
    for path, values in zip(paths, partition_values(files.root, paths), strict=True):
        with _opened(path) as file:
            rows, schema = file.metadata.num_rows, file.schema_arrow
        if rows:
            yield Part.of(path, schema, values, rows, partial(_read, path))


def _read(path: Path, names: list[str], size: int) -> Generator[Any, None, None]:
    with _opened(path) as file:
        rows = 0
        for batch in file.iter_batches(size, columns=names, use_threads=False):
            rows += batch.num_rows
            yield batch
        if rows != file.metadata.num_rows:
            raise ValueError(f"{path} is damaged: it has {rows} rows of {file.metadata.num_rows}.")

"""From a table or a Dask collection to a source that solvers can pass over."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from fastclf._features import BadValue
from fastclf._sources.disk import Disk
from fastclf._sources.given import is_dask, with_given
from fastclf._sources.memory import check_room, size_of
from fastclf._sources.reading import read
from fastclf._sources.source import Chunk, Dataset, MemorySource
from fastclf._sources.stored import StoredSource
from fastclf._sources.table import Layout, Table, TableReader


def is_elsewhere(X: Any) -> bool:
    """Whether X's rows are in files or on a cluster."""
    return type(X) is not np.ndarray and (isinstance(X, Table) or is_dask(X))


def in_step(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """For a caller that goes through them more than once, since Dask may shuffle rows anew each time."""
    if not is_dask(X):
        return [X, y, sample_weight]
    from fastclf._sources.shuffles import persisted

    X, y, sample_weight = persisted(X, y, sample_weight)
    return [X if hasattr(X, "columns") else X.compute_chunk_sizes(), y, sample_weight]


def is_opened(X: Any) -> bool:
    return isinstance(X, MemorySource | StoredSource)


def _spilled(table: Table, reader: TableReader, disk: Disk, verbose: bool, needer: str | None) -> StoredSource:
    def spill(chunks: Iterator[Chunk]) -> StoredSource:
        disk.close()  # what an earlier attempt wrote
        spill_files, features, targets, sizes, size = (disk.spill_file(), disk.spill_file()), [], [], [], 0
        for X, labels, _ in chunks:
            if needer:  # a refusal need not wait for the end of the file
                size += size_of(X)
                check_room(size / (reader.done or 1), needer)
            features.append(reader.stored(X, spill_files[0]))
            targets.append(spill_files[1].put((labels, None)))
            sizes.append(len(labels))
        return StoredSource(disk, features, targets, sizes, reader.layout.width)

    return read(table, reader, spill, verbose)


@contextmanager
def opened(
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    labelled: bool,
    verbose: bool,
    needer: str | None,
    trained: Layout | None = None,
) -> Iterator[tuple[Dataset, Layout]]:
    """The rows under their own labels, for one fit. `needer` names a model that is going to load them all."""
    if not isinstance(X, Table):
        from fastclf._sources import dask_input

        with dask_input.opened(X, y, sample_weight, labelled) as found:
            yield found
        return
    reader = X.reader(trained, labelled and y is None)
    with closing(Disk(str(X.path))) as disk:
        source = with_given(_spilled(X, reader, disk, verbose, needer), y, sample_weight)
        try:
            whole = MemorySource(source.map(lambda chunk: chunk)[0]) if len(source.sizes) == 1 and not needer else None
            yield whole or source, reader.layout
        except BadValue:
            reader.name_bad_cell()
            raise

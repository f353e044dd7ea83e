"""A fitted model's answers for rows in files or on a cluster, chunk by chunk."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastclf._features import BadValue, unnamed
from fastclf._sources.given import given_labels, given_weights
from fastclf._sources.opening import opened
from fastclf._sources.reading import read
from fastclf._sources.source import Chunk
from fastclf._sources.table import Layout, Table
from fastclf._typing import Result


def layout_of(model: Any) -> Layout:
    names = getattr(model, "feature_names_in_", None)
    return Layout(model.n_features_in_, None if names is None else tuple(names), vars(model).get("_first_index"))


def _read(table: Table, model: Any, labelled: bool, use: Callable[[Iterator[Chunk]], Result]) -> Result:
    reader = table.reader(layout_of(model), labelled)
    try:
        return read(table, reader, use, bool(getattr(model, "verbose", False)))
    except BadValue:
        reader.name_bad_cell()
        raise


def _stacked(answers: Any) -> Any:
    """Each answer is an array, or a list or tuple of arrays."""
    if isinstance(answers[0], list | tuple):
        return type(answers[0])(map(_stacked, zip(*answers, strict=True)))
    return sparse.vstack(answers, "csr") if sparse.issparse(answers[0]) else np.concatenate(answers)


def answers(model: Any, X: Any, ask: Callable[[Any, Any], Any]) -> Any:
    """`ask(model, rows)` for all rows: in memory for a table, and lazy for a Dask collection."""
    if not isinstance(X, Table):
        from fastclf._sources import dask_input

        return dask_input.lazy_answers(model, X, ask)
    nameless = unnamed(model)
    return _stacked(_read(X, model, False, lambda chunks: [ask(nameless, chunk.X) for chunk in chunks]))


def tallies(model: Any, X: Any, y: Any, sample_weight: Any, tally: Callable[[Any, Chunk], Result]) -> list[Result]:
    """`tally(model, chunk)` for each chunk, under its own labels."""
    if isinstance(X, Table):
        nameless = unnamed(model)
        return _read(X, model, y is None, lambda chunks: [tally(nameless, c) for c in _given(chunks, y, sample_weight)])
    from fastclf._sources import dask_input

    nameless = dask_input.for_workers(model, X)
    with opened(X, y, sample_weight, labelled=True, verbose=False, needer=None) as (source, _):
        return source.map(lambda chunk: tally(nameless, chunk))


def _given(chunks: Iterator[Chunk], y: Any, sample_weight: Any) -> Iterator[Chunk]:
    """The chunks with the labels and weights that the user has in memory, if any."""
    given: dict[str, Any] = {} if y is None else {"labels": given_labels(y)}
    if sample_weight is not None:
        given["weights"] = given_weights(sample_weight, np.size(sample_weight))
    stop = 0
    for chunk in chunks:
        first, stop = stop, stop + len(chunk.labels)
        if all(stop <= len(whole) for whole in given.values()):
            yield chunk._replace(**{name: whole[first:stop] for name, whole in given.items()})
    if any(len(whole) != stop for whole in given.values()):
        lengths = [stop, *map(len, given.values())]
        raise ValueError(f"Found input variables with inconsistent numbers of samples: {lengths}")

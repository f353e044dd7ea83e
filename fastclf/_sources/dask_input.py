"""Dask's arrays and frames as sources, and lazy predictions on them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array
import numpy as np

from fastclf._features import BadValue, checked_features, checked_matrix, unnamed
from fastclf._sources.cluster import Cluster, OnWorker
from fastclf._sources.given import is_dask, with_given
from fastclf._sources.shuffles import blocks_of, persisted
from fastclf._sources.source import Dataset, Targets
from fastclf._sources.stored import Handle, StoredSource
from fastclf._sources.table import Layout, check_cells, check_labels
from fastclf._typing import Array


def _by_rows(collection: Any) -> Any:
    """The collection in blocks of whole rows."""
    if not isinstance(collection, dask.array.Array):
        return collection
    return collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))


def row_blocks(X: Any) -> list[Any]:
    return blocks_of(_by_rows(X))


def mapped_rows(X: Any, function: Callable[[Any], Any], width: int) -> Any:
    """A lazy array whose blocks are what the function makes of X's: dense or sparse rows of this width."""
    job, meta = dask.delayed(OnWorker(function)), np.empty((0, width))
    return dask.array.concatenate(
        [dask.array.from_delayed(job(each), (np.nan, width), meta=meta) for each in row_blocks(X)]
    )


def _layout(X: Any) -> Layout:
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, but this Dask collection has {X.ndim}.")
    if not X.shape[1] > 0:
        raise ValueError("X has no columns, or an unknown number of them. Call X.compute_chunk_sizes().")
    names = tuple(getattr(X, "columns", ()))
    return Layout(X.shape[1], names if names and all(isinstance(name, str) for name in names) else None)


def _float_type(X: Any) -> np.dtype:
    types = list(X.dtypes) if hasattr(X, "columns") else [X.dtype]
    return np.dtype(np.float32 if all(kind == np.float32 for kind in types) else np.float64)


def _is_ready(block: Any, dtype: np.dtype) -> bool:
    return type(block) is np.ndarray and block.dtype == dtype and block.flags.c_contiguous


def _converted(dtype: np.dtype, block: Any) -> Any:
    return checked_matrix(block, "X").astype(dtype, copy=False)


def _features(cluster: Cluster, X: Any) -> tuple[list[Handle], list[int]]:
    """The blocks that have rows, as the kernels take them, and their sizes."""
    dtype, blocks = _float_type(X), blocks_of(X)
    facts = cluster.probe(lambda block: (block.shape[0], _is_ready(block, dtype)), blocks)
    blocks, facts = [block for block, fact in zip(blocks, facts, strict=True) if fact[0]], [f for f in facts if f[0]]
    if not blocks:
        raise ValueError("X has no rows.")
    # Even a view would count as a second copy, and make the workers spill.
    if not all(ready for _, ready in facts):
        blocks = cluster.keep(partial(_converted, dtype), blocks)
    return blocks, [size for size, _ in facts]


def _aligned(cluster: Cluster, column: Any, sizes: list[int]) -> list[Handle]:
    """The entries of y or sample_weight in runs of these sizes, whatever their own blocks."""
    blocks = blocks_of(column)
    known = getattr(column, "chunks", [[np.nan]])[0]
    edges = np.cumsum([0, *(cluster.probe(len, blocks) if np.isnan(known).any() else known)])
    if edges[-1] != sum(sizes):
        raise ValueError(f"Found input variables with inconsistent numbers of samples: [{sum(sizes)}, {edges[-1]}]")
    runs = []
    for first, stop in pairwise(np.cumsum([0, *sizes])):
        low, high = edges.searchsorted(first, "right") - 1, edges.searchsorted(stop)
        runs.append(dask.delayed(_run)(int(first - edges[low]), int(stop - edges[low]), *blocks[low:high]))
    return runs


def _run(first: int, stop: int, *blocks: Any) -> Array:
    return np.concatenate([np.asarray(block) for block in blocks if len(block)])[first:stop]


def _targets(first: int, size: int, labels: Array | None, weights: Array | None) -> Targets:
    labels = np.zeros(size, np.int8) if labels is None else labels
    check_labels(labels, lambda row: f"Row {first + row} of y")
    if weights is not None:
        weights = np.ascontiguousarray(weights, np.float64)
        if weights.ndim != 1 or not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("sample_weight must be a vector of finite numbers that are not negative.")
    return labels, weights


def _check_block(names: Any, first: int, X: Any) -> None:
    check_cells(X, lambda row, column: f"Row {first + row}, column {names[column] if names else column!r} of X")


@contextmanager
def opened(X: Any, y: Any, sample_weight: Any, labelled: bool) -> Iterator[tuple[Dataset, Layout]]:
    """The rows stay on the workers until the context ends."""
    if labelled and y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    cluster, layout, y = Cluster(), _layout(X), y if labelled else None
    X, *columns = persisted(*map(_by_rows, (X, y, sample_weight)))
    features, sizes = _features(cluster, X)
    firsts = np.cumsum([0, *sizes[:-1]]).tolist()
    runs = [_aligned(cluster, column, sizes) if is_dask(column) else [None] * len(sizes) for column in columns]
    source = StoredSource(cluster, features, cluster.keep(_targets, firsts, sizes, *runs), sizes, layout.width)
    if is_dask(sample_weight) and not any(source.map_labels(lambda _, weights: np.any(weights))):
        raise ValueError("sample_weight must contain at least one non-zero weight.")
    try:
        yield with_given(source, *(None if is_dask(each) else each for each in (y, sample_weight))), layout
    except BadValue:
        cluster.probe(partial(_check_block, layout.names), firsts, features)
        raise


def for_workers(model: Any, X: Any) -> Any:
    """A snapshot of the model for X's blocks, once X's width and names have proved right."""
    width = _layout(X).width
    if hasattr(X, "columns"):
        import pandas

        checked_features(model, pandas.DataFrame(np.zeros((1, width)), columns=X.columns), fitting=False)
    else:
        checked_features(model, np.zeros((1, width)), fitting=False)
    snapshot = unnamed(model)
    snapshot.n_jobs = 1  # a worker runs a task on each of its cores
    return snapshot


def _answer(ask: Callable[[Any, Any], Any], nothing: list[Array], model: Any, block: Any) -> list[Array]:
    if not block.shape[0]:
        return nothing
    answer = ask(model, checked_matrix(block, "X"))
    return list(answer) if isinstance(answer, list | tuple) else [answer]


def lazy_answers(model: Any, X: Any, ask: Callable[[Any, Any], Any]) -> Any:
    """A Dask array with X's blocks of rows, or a list or tuple of such."""
    snapshot, blocks = for_workers(model, X), row_blocks(X)
    example = ask(snapshot, np.zeros((1, snapshot.n_features_in_), _float_type(X)))
    several = isinstance(example, list | tuple)
    nothing = [part[:0] for part in (example if several else [example])]
    # One task holds the model, so each worker gets it once.
    shared, job = dask.delayed(snapshot, traverse=False), dask.delayed(OnWorker(partial(_answer, ask, nothing)))
    found = [job(shared, block) for block in blocks]
    sizes = X.chunks[0] if isinstance(X, dask.array.Array) else [np.nan] * len(blocks)
    arrays = [
        dask.array.concatenate(
            [
                dask.array.from_delayed(answer[k], (size, *meta.shape[1:]), meta=meta)
                for answer, size in zip(found, sizes, strict=True)
            ]
        )
        for k, meta in enumerate(nothing)
    ]
    return type(example)(arrays) if several else arrays[0]

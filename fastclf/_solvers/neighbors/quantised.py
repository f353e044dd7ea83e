"""A screen for Euclidean and Manhattan distances by scalar quantisation to 8 or 16 bits, with or without PCA first.

Quantising adds at most a known margin to a distance, so the distance between codes, less that, is a lower bound.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from fastclf._compat import cached_property
from fastclf._features import read_only
from fastclf._solvers.neighbors.pca import PcaProjection
from fastclf._solvers.neighbors.shards import fill_from_shards, shard_count
from fastclf._sources.sampling import PIECE_ELEMENTS, sample_rows
from fastclf._typing import Array
from kernels_jit.neighbors.distance import Metric, distance_cost
from kernels_jit.neighbors.heaps import NeighborHeaps, empty_heaps
from kernels_jit.neighbors.quantisation import (
    BYTE_LIMIT,
    CLIP_RADIUS,
    Codes,
    Quantiser,
    empty_codes,
    new_quantiser,
    quantise_rows,
    split_codes,
)
from kernels_jit.neighbors.stored_rows import StoredRows
from kernels_jit.neighbors.sweep import PairShares, SweptRows, quantised_pair_cost, sorted_rows, sweep

_SCALE_ROWS, _TRIAL_ROWS, _TRIAL_QUERIES = 256, 2048, 36
_HEADROOM = 3  # the clipping radius over the 90th percentile of the rows' norms
_RANGE_QUANTILE = 0.99  # of a column's magnitudes; the greatest such range of a byte's column is about 3.3σ
_SHORT_SHARE, _OUTSIZE = 1 / 8, 1.5  # a column stays a short if its range is so many times that of all but this share


def _byte_layout(sample: Array) -> tuple[float, Array]:
    """The range that bytes should span, and the few columns of a centred sample that need far more."""
    ranges = np.sort(np.abs(sample), axis=0)[int(_RANGE_QUANTILE * (len(sample) - 1))]
    outsize = ranges > _OUTSIZE * np.sort(ranges)[int((1 - _SHORT_SHARE) * len(ranges))]
    return float(ranges[~outsize].max(initial=0)), np.flatnonzero(outsize)


class RowEncoder(NamedTuple):
    """From rows to codes. The sweep sorts codes by `key_column`, or for Manhattan's distance by their sums.

    That column counts among the shorts if there are any, since they have the greater spread.
    """

    quantiser: Quantiser
    pca: PcaProjection | None
    key_column: int = 0

    @classmethod
    def fitted(
        cls, stored: StoredRows, rows: Array, centre: Array, manhattan: bool, pca: PcaProjection | None, in_bytes: bool
    ) -> Self:
        rows = rows[sample_rows(len(rows), _SCALE_ROWS)]
        sample, short_columns = stored.take(rows) - centre, None
        norms = np.sort(np.linalg.norm(sample, np.inf if manhattan else 2, axis=1))
        scale = CLIP_RADIUS / max(_HEADROOM * float(norms[int(0.9 * (len(norms) - 1))]), 1e-100)
        if in_bytes:
            byte_range, short_columns = _byte_layout(sample)
            scale = min(scale, BYTE_LIMIT / max(byte_range, 1e-100))
        encoder = cls(new_quantiser(np.zeros(pca.width) if pca else centre, scale, manhattan, short_columns), pca)
        spreads = encoder._key_columns(encoder.encode(stored, rows)[0]).std(axis=0)
        return encoder._replace(key_column=int(spreads.argmax()))

    @property
    def width(self) -> int:
        return len(self.quantiser.centre)

    def _key_columns(self, codes: Codes) -> Array:
        byte_columns, short_columns = split_codes(codes, self.quantiser)
        return short_columns if short_columns.size else byte_columns

    def encode(self, stored: StoredRows, rows: Array) -> tuple[Codes, Array]:
        """The codes of these rows, and their keys."""
        codes = empty_codes(len(rows), self.quantiser)
        if self.pca is None:
            quantise_rows(stored, rows, self.quantiser, codes)
        else:
            for first in range(0, len(rows), step := PIECE_ELEMENTS // self.width):
                projected = StoredRows.of(self.pca.project(stored, rows[first : first + step]))
                piece = Codes(*(array[first : first + step] for array in codes))
                quantise_rows(projected, np.arange(len(projected.X)), self.quantiser, piece)
        return codes, codes.sums if self.quantiser.manhattan else self._key_columns(codes)[:, self.key_column]


class QuantisedScreen:
    """The stored rows at `order`, encoded by the first search."""

    def __init__(self, stored: StoredRows, order: Array, metric: Metric, encoder: RowEncoder) -> None:
        self._stored, self._order, self._metric, self.encoder = stored, order, metric, encoder

    @cached_property
    def _sorted_rows(self) -> SweptRows:
        encoder = self.encoder
        margin = 4 * CLIP_RADIUS * encoder.pca.error if encoder.pca else 0.0
        return sorted_rows(self._stored, self._order, encoder.quantiser, partial(encoder.encode, self._stored), margin)

    def release(self) -> None:
        """Free the codes, which the next search would have to make again."""
        vars(self).pop("_sorted_rows", None)

    def fill(self, queries: Array, heaps: NeighborHeaps) -> PairShares:
        codes, keys = self.encoder.encode(StoredRows.of(queries), np.arange(len(queries)))
        return sweep(self._metric, self._sorted_rows, queries, self.encoder.quantiser, codes, keys, heaps)

    def search(self, queries: Array, heaps: NeighborHeaps) -> None:
        """`fill`, on all threads however few the queries."""
        rows = self._sorted_rows
        if (shards := shard_count(heaps, rows.panels)) == 1:
            self.fill(queries, heaps)
            return
        encoded = self.encoder.encode(StoredRows.of(queries), np.arange(len(queries)))

        def fill(shard: int, own: NeighborHeaps) -> None:
            some = rows._replace(by_key=rows.by_key[shard::shards].copy())
            sweep(self._metric, some, queries, self.encoder.quantiser, *encoded, own)

        fill_from_shards(fill, shards, heaps)

    @cached_property
    def _sample(self) -> "QuantisedScreen":
        order = self._order[sample_rows(len(self._order), _TRIAL_ROWS)]
        return QuantisedScreen(self._stored, order, self._metric, self.encoder)

    def pair_cost(self, queries: Array, k: int) -> float:
        """The mean cost of a pair, with that of refining, from a trial of a few queries against a sample of rows."""
        metric, quantiser, size = self._metric, self.encoder.quantiser, len(self._sample._order)
        queries = read_only(queries[sample_rows(len(queries), _TRIAL_QUERIES)])
        # Above k's share of the sample: a search's radius is mostly wider than its last, and a query may be a row.
        ranks = np.full(len(queries), min(size, 2 + 2 * k * size // len(self._order)))
        self._sample.fill(queries, nearest := empty_heaps(ranks))
        false_positives = self._sample.fill(queries, empty_heaps(ranks, nearest.radii)).candidates - ranks[0] / size
        tile_cost = quantised_pair_cost(metric, len(quantiser.short_columns), len(quantiser.byte_limits))
        return tile_cost + false_positives * distance_cost(metric, metric.width)

"""A cross-validation's folds: as row numbers, and as sources."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from typing import Any

import numpy as np

from fastclf._scoring import Unscorable
from fastclf._sources.sampling import PIECE_ELEMENTS
from fastclf._sources.source import Chunk, MemorySource, Source
from fastclf._typing import Array, Result
from fastclf._warning import warn_caller

_LEAST_PIECE_ROWS = 4096
_MOST_NAMED = 3  # folds, in a message

_keeps_every_fold = ContextVar("keeps_every_fold", default=False)


@contextmanager
def keeping_every_fold() -> Iterator[None]:
    """Within it, a search raises an error where it would leave a fold out."""
    token = _keeps_every_fold.set(True)
    try:
        yield
    finally:
        _keeps_every_fold.reset(token)


class Subset:
    """Some rows of a source, which a fold may never need to read.

    From memory they are fetched a piece at a time. Elsewhere they are copied when they are first read.
    """

    def __init__(self, source: Source, rows: Array) -> None:
        self._source, self._rows, self.shape = source, np.sort(rows, kind="stable"), (len(rows), source.shape[1])
        self._copy: Source | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A solver's function may hold its source. On a worker it needs the shape alone."""
        return {"shape": self.shape}

    def _parts(self) -> Iterable[Source]:
        if not isinstance(self._source, MemorySource):
            self._copy = self._copy or self._source.subset(self._rows)
            return [self._copy]
        each = max(_LEAST_PIECE_ROWS, PIECE_ELEMENTS // self.shape[1])
        return (self._source.subset(self._rows[first : first + each]) for first in range(0, len(self._rows), each))

    def reduce(self, summand: Callable[[Chunk], Array]) -> Array:
        return reduce(np.add, (part.reduce(summand) for part in self._parts()))

    def map(self, function: Callable[[Chunk], Result]) -> list[Result]:
        return [result for part in self._parts() for result in part.map(function)]

    def map_labels(self, function: Callable[[Array, Array | None], Result]) -> list[Result]:
        return [result for part in self._parts() for result in part.map_labels(function)]

    def take(self, rows: Array) -> Chunk:
        return self._source.take(self._rows[rows])

    def subset(self, rows: Array) -> Source:
        return self._source.subset(self._rows[rows])


def subset(source: Source, rows: Array) -> Source:
    """Those rows. A run of them in memory is a slice, not a copy."""
    if isinstance(source, MemorySource) and (np.diff(rows) == 1).all():
        return MemorySource(source.chunk.take(slice(rows[0], rows[-1] + 1)))
    return Subset(source, rows)


class Splits:
    """A splitter's folds, without those that cannot be fitted or scored. `pairs` holds their row numbers.

    A classifier gives its rows' class numbers as `labels`, and as `fit_weights` those that its class weights leave.
    """

    def __init__(
        self,
        given: Iterable[tuple[Array, Array]],
        rows: int,
        weights: Array | None,
        labels: Array | None = None,
        fit_weights: Array | None = None,
    ) -> None:
        self.pairs: list[tuple[Array, Array]] = []
        self._numbers: list[int] = []  # the splitter's, of the pairs
        self._faults: dict[int, str] = {}
        every, fit_weights = np.arange(rows), weights if fit_weights is None else fit_weights
        for number, (train, test) in enumerate(given):
            train, test = every[train], every[test]
            fitted = train if fit_weights is None else train[fit_weights[train] > 0]
            if not len(fitted):
                self._faults[number] = "it has no row with weight to fit"
            elif not (len(test) if weights is None else weights[test].any()):
                self._faults[number] = "it holds out no row with weight"
            elif labels is not None and not np.ptp(labels[fitted]):
                self._faults[number] = "it has only one class to fit"
            else:
                self.pairs.append((train, test))
                self._numbers.append(number)
        if not self.pairs:
            raise self._refusal() if self._faults else ValueError("cv gave no folds.")

    @contextmanager
    def scoring(self, fold: int) -> Iterator[None]:
        """Leave out `pairs[fold]` if the block finds that it has no score."""
        try:
            yield
        except Unscorable as fault:
            self._faults[self._numbers[fold]] = str(fault)

    def scored(self, scores: Array) -> Array:
        """Which of the pairs count, given their scores along the first axis. A warning names all that are left out."""
        for number, row in zip(self._numbers, scores, strict=True):
            if not np.isfinite(row).any():
                reason = "every candidate has a score of NaN or infinity (check scoring; R² needs two held-out rows)"
                self._faults.setdefault(number, reason)
        kept = np.array([number not in self._faults for number in self._numbers])
        if not kept.any():
            raise self._refusal()
        if self._faults and _keeps_every_fold.get():
            raise ValueError(self._reasons())
        if self._faults:
            total = kept.sum() + len(self._faults)
            warn_caller(f"The search uses {kept.sum()} of its {total} folds. {self._reasons()}")
        return kept

    def _refusal(self) -> ValueError:
        return ValueError(f"Every fold of cv is unusable. {self._reasons()}")

    def _reasons(self) -> str:
        named = [f"Fold {number}: {fault}." for number, fault in sorted(self._faults.items())]
        more = [f"There are {len(named) - _MOST_NAMED} more."] if len(named) > _MOST_NAMED else []
        return " ".join(named[:_MOST_NAMED] + more)


def for_splitters(source: Source) -> Any:
    """X, or something as long if its rows are elsewhere."""
    return source.chunk.X if isinstance(source, MemorySource) else np.empty((source.shape[0], 0))

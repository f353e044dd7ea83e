"""A file's rows as a trained model's features, a few at a time."""

import argparse
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from typing import Any, NamedTuple

from fastclf._readers.cells import Cells
from fastclf._readers.columns import Header
from fastclf._readers.folders import Files
from fastclf._readers.frames import ArrayCells
from fastclf._sources.disk import read_ahead
from fastclf._sources.errors import Option
from fastclf._sources.table import CHUNK_BYTES, Layout, ReadAgain
from fastclf._typing import Features
from fastclf.cli._console import progress
from fastclf.cli._inputs import format_of, key_of, table_of
from fastclf.cli._trained import Trained
from fastclf.data import from_libsvm
from fastclf.encoding._matching import WrongWidth, feature_positions, target_position
from fastclf.encoding._new_rows import NewBatch, new_batches, opened
from fastclf.encoding._plain import TARGET, State

_MOST_ROWS = 1 << 14  # so that a slow model's progress bar moves


class EncodedBatch(NamedTuple):
    parts: Iterator[Features]  # consecutive rows
    others: list[Cells]  # the target, or the columns to keep


class _ParsedBatch(NamedTuple):
    encode: Callable[[slice], Features]
    rows: int
    others: list[Cells]
    done: float


class NewRows:
    """The columns are matched at once, so that a wrong file is refused before anything is written."""

    def __init__(self, flags: argparse.Namespace, trained: Trained, labelled: bool) -> None:
        if trained.steps_between:
            raise ValueError(f"{flags.model} has scikit-learn's transformers. Use it from Python, by fastclf.load.")
        if not hasattr(trained.estimator, "predict"):
            raise ValueError(f"{flags.model} holds a {trained.name}, which predicts nothing.")
        coder, form = trained.encoder._coder, format_of(flags)
        self._path, self._coder, self.kept_names = Files.of(flags.files).root, coder, list[str]()
        if form == "libsvm":
            self._parsed = self._libsvm(flags, labelled)
            width = 0 if coder.state.fill is None and coder.state.mean is None else coder.width
        else:
            self._parsed, width = self._table(flags, form, labelled), coder.row_size
        self._step = max(1, min(_MOST_ROWS, CHUNK_BYTES // (8 * max(width, len(trained.labels or ()), 1))))

    def batches(self, doing: str, shown: bool = True) -> Generator[EncodedBatch, None, None]:
        def parts(parsed: _ParsedBatch, before: float) -> Iterator[Features]:
            for first in range(0, parsed.rows, self._step):
                advance(before + (parsed.done - before) * first / parsed.rows)
                yield parsed.encode(slice(first, first + self._step))

        done = 0.0
        with progress(doing, self._path, shown) as advance, closing(read_ahead(self._parsed)) as ahead:
            for parsed in ahead:
                yield EncodedBatch(parts(parsed, done), parsed.others)
                done = parsed.done

    def _libsvm(self, flags: argparse.Namespace, labelled: bool) -> Iterator[_ParsedBatch]:
        coder, state = self._coder, self._coder.state
        if coder.categories:
            raise ValueError(f"{self._path} is LIBSVM text, which cannot hold the model's text columns.")
        reader = from_libsvm(flags.files).reader(Layout(state.n_numbers, None, state.first_index), labelled)
        if state.first_index is None:  # an index 0 may come late, when rows are already written
            with suppress(ReadAgain):
                deque(reader, 0)

        def parsed(X: Any, labels: Any) -> _ParsedBatch:
            target: list[Cells] = [ArrayCells(labels, lambda _: f"A label in {self._path}")] if labelled else []
            return _ParsedBatch(lambda rows: coder.encode_sparse(X[rows]), len(labels), target, reader.done)

        return (parsed(X, labels) for X, labels, _ in reader)

    def _table(self, flags: argparse.Namespace, form: str, labelled: bool) -> Iterator[_ParsedBatch]:
        coder, named = self._coder, [flags.target] if labelled else flags.keep
        table = opened(table_of(flags, form), coder.state, [*flags.drop, *filter(None, named)])
        header = table.header
        kept = [] if labelled else [_position(header, name, "keep") for name in flags.keep]
        features, target = _matched(flags, coder.state, header, labelled)
        self.kept_names = [header.names[k] if header.named else f"column_{k}" for k in kept]

        def parsed(batch: NewBatch) -> _ParsedBatch:
            numbers, codes, others, done = batch
            return _ParsedBatch(lambda rows: coder.encode(numbers[rows], codes[rows]), len(codes), others, done)

        def all_parsed() -> Iterator[_ParsedBatch]:
            with closing(new_batches(coder, table, features, target, kept)) as batches:
                yield from map(parsed, batches)

        return all_parsed()


def _position(header: Header, given: str, flag: str) -> int:
    return header.find(key_of(header, given), "in ", Option(flag))


def _matched(flags: argparse.Namespace, state: State, header: Header, labelled: bool) -> tuple[list[int], list[int]]:
    """The positions of the features, and of the target if it is wanted."""
    left_out = {_position(header, name, "drop") for name in flags.drop}
    target = _position(header, flags.target, "target") if labelled and flags.target else None
    try:
        features = feature_positions(state, header, left_out if target is None else {*left_out, target})
    except WrongWidth as error:
        advice = "Give the target with --target, and leave" if labelled and target is None else "Leave"
        raise header.refusal(f"{error} {advice} out any others with --drop.") from None
    if not labelled:
        return features, []
    if target is None and (target := target_position(state, header, left_out)) is None:
        name = next((column.name for column in state.columns or () if column.role == TARGET), None)
        lacks = f"{header.path} has no column named {name!r}. " if name and header.named else ""
        raise header.refusal(f"{lacks}Pass --target to say which column holds the true values.")
    return features, [target]

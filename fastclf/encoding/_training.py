"""The one pass over a training table, from Python as from the command line."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from fastclf._readers.columns import ColumnKey, Header
from fastclf._readers.csv_head import AmbiguousNumber
from fastclf._readers.folders import Numeral
from fastclf._readers.raw import RawBatch, RawTable
from fastclf._sources.disk import read_ahead
from fastclf._sources.errors import Faults, Option, TableError
from fastclf.encoding._holdout import Holdout
from fastclf.encoding._kinds import ColumnKind
from fastclf.encoding._parsed_file import ParsedFile
from fastclf.encoding._plain import IGNORED, NUMBER, TARGET, Column, State
from fastclf.encoding._target import Target

Watcher = Callable[[ParsedFile, float], None]  # it is told the rows so far, and their share of the table


class Choices(NamedTuple):
    """What the user says of a table. `features` is empty for all that are left."""

    target: ColumnKey | None
    reads_target: bool
    features: Sequence[ColumnKey]
    text: Sequence[ColumnKey]
    drop: Sequence[ColumnKey]
    date_format: str | None
    scale: bool
    holdout: Holdout


class TrainingData(NamedTuple):
    parsed: ParsedFile
    state: State
    read: list[int]  # the state's position of each column that was parsed


def wording(header: Header, position: int) -> tuple[str, ColumnKey]:
    """A column in a message, and in an option."""
    if header.named:
        return f"Column {header.names[position]!r} of {header.path}", header.names[position]
    return f"Column {position} (counting from 0) of {header.path}", position


def _chosen(choices: Choices, header: Header) -> tuple[int | None, list[int], set[int]]:
    """The positions of the target, the features, and the columns that are asked for as text."""
    given = {"target": [] if choices.target is None else [choices.target], "columns": choices.features}
    found: dict[str, list[int]] = {"target": [], "columns": [], "text": [], "drop": []}
    with Faults() as faults:
        for option, keys in (given | {"text": choices.text, "drop": choices.drop}).items():
            for key in keys:
                with faults.of((option, key)):
                    found[option].append(header.find(key, "in ", Option(option)))
    target = next(iter(found["target"]), None)
    if target is not None and target in found["drop"]:
        raise TableError(f"{wording(header, target)[0]} is in both ", Option("target"), " and ", Option("drop"), ".")
    left_out = {target, *found["drop"]}
    if not (read := sorted(set(found["columns"] or header.ordinary) - left_out)):
        raise header.refusal(f"{header.path} has no column left besides the target.")
    # A new table's columns are found by these names.
    names = Counter(header.names)
    if twice := [header.names[position] for position in read if names[header.names[position]] > 1]:
        raise ValueError(f"{header.path} has several columns named {twice[0]!r}. Rename them.")
    return target, read, set(found["text"])


def _batches(table: RawTable, chosen: list[int], text_columns: set[int]) -> Iterator[RawBatch]:
    try:
        yield from table.batches(chosen, text_columns)
    except AmbiguousNumber as error:
        key = error.place and error.place.column
        others = " Or pass ", Option("text", key), " for categories, or ", Option("drop", key), "."
        raise TableError(*error.phrases, *others) from None


def _parse(batches: Iterator[RawBatch], kinds: list[ColumnKind], parsed: ParsedFile, watch: Watcher) -> None:
    """A column's first fault ends the reading of that column alone."""
    readers = [kind.read for kind in kinds] + ([parsed.target.read] if parsed.target else [])
    with Faults() as faults, closing(read_ahead(batches)) as ahead:
        for columns, done in ahead:
            values: list[Any] = []
            for k, (read, cells) in enumerate(zip(readers, columns, strict=True)):
                if k not in faults.found:
                    with faults.of(k):
                        values.append(read(cells))
            if not faults.found:
                unlabelled = np.zeros(len(columns[0])), np.ones(len(columns[0]), bool)
                parsed.add(values[: len(kinds)], *(values[-1] if parsed.target else unlabelled))
            watch(parsed, done)
        for k, kind in enumerate(kinds + ([parsed.target.kind] if parsed.target else [])):
            with faults.of(k):
                kind.check()


def check_rows(parsed: ParsedFile, share: float) -> None:
    rows = parsed.training_rows + parsed.held_rows
    if not rows:
        raise ValueError(f"{parsed.target.name} has no values." if parsed.target else f"{parsed.path} has no rows.")
    if parsed.target:
        parsed.target.finish()
    if share and not (parsed.training_rows and parsed.held_rows):
        raise ValueError(f"--holdout {share:g} of {rows:,} rows leaves none to train on, or none to score.")


def learn(table: RawTable, choices: Choices, watch: Watcher) -> TrainingData:
    """The parsed rows keep a temporary file, until they are closed or dropped."""
    from fastclf.encoding._learning import table_state  # late: `import fastclf` should not pay for transformers

    header = table.header
    target, read, texts = _chosen(choices, header)
    if target is not None and isinstance(table.constants.get(header.names[target]), Numeral):
        texts.add(target)
    kinds = {k: ColumnKind(*wording(header, k), k in texts, date_format=choices.date_format) for k in read}
    targets = [target] if target is not None and choices.reads_target else []
    labels = Target(*wording(header, targets[0]), target in texts) if targets else None
    parsed = ParsedFile(header.path, labels, choices.holdout)
    try:
        _parse(_batches(table, read + targets, texts), list(kinds.values()), parsed, watch)
        check_rows(parsed, choices.holdout.share)
        columns, learnt = list[Column](), {}
        for k in sorted({*header.ordinary, *read, *targets}):  # without pandas' index, which new tables may lack
            column = Column(header.names[k] if header.named else None, TARGET if k == target else IGNORED)
            if k in kinds:
                learnt[len(columns)] = kinds[k]
                column = column._replace(role=kinds[k].role or NUMBER, size=kinds[k].size)
            columns.append(column)
        state = table_state(parsed, columns, learnt, choices.scale, choices.holdout.seed)
    except BaseException:
        parsed.close()
        raise
    state = state._replace(date_format=choices.date_format, settings=dict(table.settings) or None)
    return TrainingData(parsed, state, list(learnt))

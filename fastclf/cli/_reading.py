"""The one pass over a training file."""

import argparse
from collections.abc import Iterator
from contextlib import closing, contextmanager

from fastclf._readers.folders import Files
from fastclf._readers.frames import ArrayCells
from fastclf._readers.libsvm_blocks import label_spellings
from fastclf._sources.disk import read_ahead
from fastclf._sources.memory import check_room
from fastclf._sources.table import ReadAgain
from fastclf.cli._console import progress
from fastclf.cli._inputs import format_of, key_of, table_of
from fastclf.data import from_libsvm
from fastclf.encoding._encoder import ColumnEncoder
from fastclf.encoding._holdout import Holdout
from fastclf.encoding._parsed_file import ParsedFile
from fastclf.encoding._target import MOST_CLASSES, Target
from fastclf.encoding._training import TrainingData, Watcher, check_rows


@contextmanager
def training_rows(flags: argparse.Namespace, needer: str | None) -> Iterator[TrainingData]:
    """`needer` names a model that is going to load all rows, so that its refusal need not wait for the file's end."""

    def watch(parsed: ParsedFile, done: float) -> None:
        if needer:
            check_room(parsed.size / (done or 1), needer)
        advance(done)

    form = format_of(flags)
    with progress("Reading", Files.of(flags.files).root) as advance:
        training = _libsvm(flags, watch) if form == "libsvm" else _table(flags, form, watch)
    with closing(training.parsed):
        yield training


def _table(flags: argparse.Namespace, form: str, watch: Watcher) -> TrainingData:
    table = table_of(flags, form).raw([name for name in (flags.target, *flags.text, *flags.drop) if name], {})
    header = table.header
    if flags.target is None:
        raise header.refusal(f"Pass --target to say which column of {header.path} to predict.")
    text, drop = ([key_of(header, name) for name in names] for names in (flags.text, flags.drop))
    encoder = ColumnEncoder(
        text=text, drop=drop, scale=flags.scale, date_format=flags.date_format, random_state=flags.seed
    )
    return encoder._learn(table, key_of(header, flags.target), reads_target=True, holdout=flags.holdout, watch=watch)


def _libsvm(flags: argparse.Namespace, watch: Watcher) -> TrainingData:
    from fastclf.encoding._learning import sparse_state  # late, as the other commands need no transformers

    table = from_libsvm(flags.files)
    reader, path = table.reader(None, True), table.path
    while True:
        target = Target(f"The target of {path}", "", False)
        parsed = ParsedFile(path, target, Holdout(flags.holdout, flags.seed))
        try:
            with closing(read_ahead(reader)) as chunks:
                for X, labels, _ in chunks:
                    parsed.add(X, *target.read(ArrayCells(labels, lambda _: f"A label in {path}")))
                    watch(parsed, reader.done)
            check_rows(parsed, flags.holdout)
            if len(target.spellings) <= MOST_CLASSES:
                target.spellings |= label_spellings(Files.of(flags.files).paths()[0], target.spellings)
            state = sparse_state(parsed, reader.layout.width, reader.layout.first_index, flags.scale)
            return TrainingData(parsed, state, [])
        except BaseException as error:
            parsed.close()
            if not isinstance(error, ReadAgain):
                raise

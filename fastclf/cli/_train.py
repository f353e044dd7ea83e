"""`fastclf train`."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from fastclf.cli import _info, _scores, _tuning
from fastclf.cli._console import add_json_flag, printable, progress, show
from fastclf.cli._inputs import add_file, add_file_flags, count
from fastclf.cli._models import CLASSIFICATION, MODELS, TASKS, candidates, estimator_for, setting, task_for
from fastclf.cli._outputs import checked_output, is_stream
from fastclf.cli._reading import training_rows
from fastclf.cli._trained import Trained
from fastclf.encoding._coder import Coder
from fastclf.encoding._encoder import ColumnEncoder
from fastclf.encoding._parsed_file import TrainingTable, encoded
from fastclf.encoding._target import Target
from fastclf.encoding._training import TrainingData
from fastclf.storage import save


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_file(parser)
    add = parser.add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("-o", "--output", required=True, metavar="MODEL", help="the model file to write")
    add("--target", metavar="COLUMN", help="what to predict: a name, or a position from 0 (-1 is the last)")
    add("--model", choices=MODELS, metavar="NAME", help=f"{', '.join(MODELS)} (default: logistic or ridge)")
    add("--task", choices=TASKS, help="by default the model and the target decide")
    add("--set", type=setting, metavar="NAME=VALUE", help="an argument of the model: C=10; repeatable", **repeated)
    add("--tune", action="store_true", help="choose C, gamma, alpha or the neighbours by cross-validation")
    add("--holdout", type=_share, default=0.0, metavar="SHARE", help="keep so many rows out, and score on them: 0.2")
    add("--seed", type=count, default=0, metavar="N", help="for all that is random (default: 0)")
    add("--text", metavar="COLUMN", help="take its values as categories, even numbers; repeatable", **repeated)
    add("--drop", metavar="COLUMN", help="leave it out; repeatable", **repeated)
    add("--date-format", metavar="FORMAT", help="for dates whose day and month are in doubt: %%d/%%m/%%Y")
    add("--no-scale", dest="scale", action="store_false", help="leave the numbers' scale as it is")
    add_json_flag(parser)
    add_file_flags(parser)


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 < (share := float(text)) < 1:
            return share
    raise argparse.ArgumentTypeError(f"must be a share between 0 and 1, such as 0.2, not {text!r}")


def run(flags: argparse.Namespace) -> None:
    from sklearn.pipeline import Pipeline

    possible = candidates(flags)
    if flags.output == "-" or is_stream(output := checked_output(flags.output, *flags.files)):
        raise ValueError(f"A model needs a regular file, which {flags.output} is not.")
    streams = any(getattr(estimator, "_reads_chunks", False) for estimator in possible)
    with training_rows(flags, None if streams else type(possible[0]).__name__) as training:
        target = training.parsed.target
        assert target is not None
        task, reason = task_for(flags, target)
        if not flags.json:
            print(printable(f"Task: {task} ({reason})"), flush=True)
        trained = _fitted(estimator_for(flags, task), training, target, task == CLASSIFICATION)
        _tuning.warn_of_edges(trained.estimator)
        save(Pipeline([("columns", trained.encoder), ("model", trained.estimator)]), output)
        holdout = _holdout_scores(trained, training, target) if flags.holdout else None
    result = _info.described(trained) | {"rows": training.parsed.training_rows, "holdout": holdout}

    def lines(result: dict[str, Any]) -> Iterator[str]:
        yield from _info.summary(result, trained)
        yield f"Trained on {result['rows']:,} rows, and saved to {flags.output}"
        if holdout:
            yield from ("", "Held-out rows", *_scores.lines(holdout))

    show(result, lines, flags.json)


def _fitted(estimator: Any, training: TrainingData, target: Target, classifies: bool) -> Trained:
    parsed, state, read = training
    if classifies:
        target.check_classes()
    table = TrainingTable(parsed, Coder(state), read, target.classes_of if classifies else np.array)
    # Only for this fit: the saved model should not draw progress bars in a service.
    quiet = {name: value for name, value in estimator.get_params().items() if name == "verbose"}
    if quiet and sys.stderr.isatty():
        estimator.set_params(verbose=True).fit(table).set_params(**quiet)
    else:
        with progress("Fitting to", parsed.path):
            estimator.fit(table)
    labels = target.spelt(estimator.classes_) if classifies else None
    return Trained(ColumnEncoder.of(state._replace(labels=labels)), estimator)


def _holdout_scores(trained: Trained, training: TrainingData, target: Target) -> dict[str, Any]:
    parsed, scores, rows = training.parsed, _scores.scores_for(trained), 0
    with progress("Scoring", parsed.path) as advance:
        for X, values in encoded(parsed.held(), trained.encoder._coder, training.read):
            scores.add(target.words_of(values) if trained.labels else values, X)
            rows += X.shape[0]
            advance(rows / parsed.held_rows)
    return scores.result()

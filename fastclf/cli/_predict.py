"""`fastclf predict`."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from fastclf._readers.cells import Words
from fastclf._typing import Array, Features
from fastclf.cli._inputs import add_file, add_file_flags
from fastclf.cli._models import CLASSIFICATION
from fastclf.cli._new_rows import EncodedBatch, NewRows
from fastclf.cli._outputs import checked_output
from fastclf.cli._tables import Batch, write_csv, write_parquet
from fastclf.cli._trained import Trained, loaded

_OTHER_FORMATS = (".gz", ".bz2", ".xz", ".zst", ".zip", ".xlsx", ".feather", ".jsonl", ".fclf")


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file")
    add_file(parser)
    add = parser.add_argument
    repeated: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}
    add("-o", "--output", default="-", metavar="OUT", help="CSV, or a name in .parquet (default: standard output)")
    add("--probabilities", action="store_true", help="add a column probability_LABEL for each class")
    add("--keep", help="copy it into the output; repeatable", **repeated)
    add("--drop", help="skip it in matching by position; repeatable", **repeated)
    add_file_flags(parser)


def run(flags: argparse.Namespace) -> None:
    path = None if flags.output == "-" else checked_output(flags.output, flags.model, *flags.files)
    if path and path.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"The output is plain CSV or Parquet, which the name {flags.output} would hide.")
    trained = loaded(flags.model)
    if flags.probabilities and not (trained.labels and hasattr(trained.estimator, "predict_proba")):
        advice = "Train it with --set probability=true." if hasattr(trained.estimator, "probability") else ""
        raise ValueError(f"This {trained.name} has no --probabilities. {advice or 'logistic, knn and svc have.'}")
    rows, is_typed = NewRows(flags, trained, labelled=False), bool(path and path.suffix.lower() == ".parquet")

    def outputs(batch: EncodedBatch) -> Iterator[Batch]:
        first, kept = 0, dict[str, Any](zip(rows.kept_names, batch.others, strict=True))
        for X in batch.parts:
            answers = _answers(trained, X, flags.probabilities, is_typed)
            if both := kept.keys() & answers.keys():
                raise ValueError(f"--keep {both.pop()} would give the output two columns of that name. Rename it.")
            yield {name: cells.part(first, X.shape[0]) for name, cells in kept.items()} | answers
            first += X.shape[0]

    with closing(rows.batches("Predicting", bool(path) or not sys.stdout.isatty())) as batches:
        table = (output for batch in batches for output in outputs(batch))
        write_parquet(path, table) if path and is_typed else write_csv(path, table)


def _answers(trained: Trained, X: Features, probabilities: bool, is_typed: bool) -> Batch:
    """If the output `is_typed`, classes that are numbers or booleans stay so."""
    estimator, labels = trained.estimator, trained.labels
    spellings = dict(zip(estimator.classes_.tolist(), labels, strict=True)) if labels else {}

    def spelt(predicted: Array) -> Array | Words:
        if trained.task != CLASSIFICATION or (is_typed and predicted.dtype.kind in "biuf"):
            return predicted
        distinct, rows = np.unique(predicted, return_inverse=True)
        return Words([spellings.get(label, str(label)) for label in distinct.tolist()], rows, False)

    outputs = estimator.predict(X).reshape(X.shape[0], -1).T
    columns: Batch = {"prediction" + f"_{k}" * (len(outputs) > 1): spelt(each) for k, each in enumerate(outputs)}
    if labels and probabilities:
        columns |= {
            f"probability_{label}": each for label, each in zip(labels, estimator.predict_proba(X).T, strict=True)
        }
    return columns

"""`fastclf evaluate`."""

import argparse
from contextlib import closing

import numpy as np

from fastclf.cli import _scores
from fastclf.cli._console import add_json_flag, show
from fastclf.cli._inputs import add_file, add_file_flags
from fastclf.cli._new_rows import NewRows
from fastclf.cli._trained import loaded
from fastclf.encoding._parsed_file import taken
from fastclf.encoding._target import Unlabelled


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file")
    add_file(parser)
    add = parser.add_argument
    add("--target", metavar="COLUMN", help="the true values: a name, or a position from 0 (default: as in training)")
    add("--drop", action="append", default=[], metavar="COLUMN", help="skip it in matching by position; repeatable")
    add_json_flag(parser)
    add_file_flags(parser)


def run(flags: argparse.Namespace) -> None:
    trained = loaded(flags.model)
    rows = NewRows(flags, trained, labelled=True)
    scores, unlabelled = _scores.scores_for(trained), Unlabelled()
    with closing(rows.batches("Scoring")) as batches:
        for parts, (target,) in batches:
            truth, present, first = target.words() if trained.labels else target.numbers(), [], 0
            for X in parts:
                present.append(scores.add(taken(truth, slice(first, first + X.shape[0])), X, target.decimal))
                first += X.shape[0]
            unlabelled.add(target, np.concatenate(present))
    unlabelled.warn()
    show(scores.result(), _scores.lines, flags.json)

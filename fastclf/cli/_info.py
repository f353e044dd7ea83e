"""`fastclf info`."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastclf._sources.table import existing
from fastclf.cli import _tuning
from fastclf.cli._console import add_json_flag, listed, show
from fastclf.cli._trained import Trained, loaded
from fastclf.encoding._plain import IGNORED, NUMBER, TARGET, TEXT, TIME, VECTOR
from fastclf.linear._base import LinearModel
from fastclf.storage import format_version

_MOST_COEFFICIENTS = 10
_HEADINGS = {
    TARGET: "Target",
    NUMBER: "Number columns",
    TIME: "Time columns",
    VECTOR: "List columns",
    TEXT: "Text columns",
    IGNORED: "Ignored columns",
}


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file")
    add_json_flag(parser)


def run(flags: argparse.Namespace) -> None:
    trained = loaded(flags.model)

    def lines(result: dict[str, Any]) -> Iterator[str]:
        yield f"Task: {result['task'] or 'none'}"
        yield from summary(result, trained, every_column=True)
        if largest := result["largest_coefficients"]:
            yield "Largest coefficients" + ", with numbers scaled" * (trained.encoder.state_.scale is not None) + ":"
            for each in largest:
                output = "" if each["output"] is None else f" (for {each['output']})"
                yield f"{each['coefficient']:+12.4g}  {each['feature']}{output}"
        yield f"File format: {result['format_version']}"

    more = {
        "largest_coefficients": _largest_coefficients(trained),
        "format_version": format_version(existing(flags.model)),
    }
    show(described(trained) | more, lines, flags.json)


def _largest_coefficients(trained: Trained) -> list[dict[str, Any]]:
    """Each with its class or its target's number, where the model has one. Only a linear model has any."""
    if not isinstance(trained.estimator, LinearModel):
        return []
    coef, coder = np.atleast_2d(trained.estimator._dense_coef()), trained.encoder._coder
    outputs: Any = (trained.labels or [])[-len(coef) :] or ([None] if len(coef) == 1 else range(len(coef)))
    sizes, names = np.abs(coef).ravel(), coder.feature_names() if coder.state.columns else None
    places = np.argpartition(-sizes, min(_MOST_COEFFICIENTS, len(sizes)) - 1)[:_MOST_COEFFICIENTS].tolist()
    largest = [divmod(place, coder.width) for place in sorted(places, key=lambda place: (-sizes[place], place))]
    first = coder.state.first_index or 0
    return [
        {"feature": names[k] if names else f"x{first + k}", "output": outputs[row], "coefficient": float(coef[row, k])}
        for row, k in largest
        if coef[row, k]
    ]


def described(trained: Trained) -> dict[str, Any]:
    estimator = trained.estimator
    return {
        "model": trained.name,
        "task": trained.task,
        "arguments": estimator.get_params(),
        "tuned": _tuning.chosen(estimator),
        "cross_validated": _tuning.cross_validated(estimator),
        "labels": trained.labels,
        "columns": trained.encoder.to_plain()["columns"],
        "features": trained.encoder.n_features_out_,
    }


def summary(result: dict[str, Any], trained: Trained, every_column: bool = False) -> Iterator[str]:
    yield f"Model: {' '.join(repr(trained.estimator).split())}"
    if tuned := result["tuned"]:
        shown = (
            f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}" for name, value in tuned.items()
        )
        yield f"Tuned: {', '.join(shown)}"
    if score := result["cross_validated"]:
        yield f"Cross-validated {score['metric']}: {score['score']:.6g}"
    for role, heading in _HEADINGS.items():
        names = [
            (column["name"] or str(position)) + (f" ({len(column['categories'])})" if role == TEXT else "")
            for position, column in enumerate(result["columns"] or ())
            if column["role"] == role
        ]
        if names:  # every text column shows, so that none becomes categories unnoticed
            yield f"{heading}: {', '.join(names) if every_column or role == TEXT else listed(names)}"
    if result["labels"]:
        yield f"Labels: {listed(result['labels'])}"
    yield f"Features: {result['features']:,}"

"""A model's scores, gathered batch by batch, and their report."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fastclf._readers.cells import MISSING, Words, is_missing_number, loosely, number_in
from fastclf._targets import class_numbers
from fastclf._typing import Array, Features
from fastclf.cli._console import listed, printable, warn
from fastclf.cli._models import CLASSIFICATION, REGRESSION
from fastclf.cli._ranking import Ranking
from fastclf.cli._trained import Trained

_MOST_UNKNOWN = 1000
_MOST_SHOWN = 40  # classes in a printed matrix
_MEASURES = ("precision", "recall", "f1")


def scores_for(trained: Trained) -> "ClassificationScores | RegressionScores":
    if trained.task is None:
        raise ValueError(f"A {trained.name} has no target to be scored against.")
    return ClassificationScores(trained, trained.labels) if trained.labels else RegressionScores(trained)


def _predicted(trained: Trained, X: Features) -> Array:
    if (predicted := trained.estimator.predict(X)).size != X.shape[0]:
        raise ValueError(f"This {trained.name} predicts several targets, and evaluate scores only one.")
    return predicted.ravel()


class ClassificationScores:
    """A true label that the model lacks counts as an error, unless it differs only in case or a final dot."""

    def __init__(self, trained: Trained, labels: list[str]) -> None:
        self._trained, self._ranking, classes = trained, Ranking(trained.estimator), trained.estimator.classes_
        self._labels, self._classes = list(labels), classes
        self._numbers = {label.strip(): k for k, label in enumerate(labels)}
        self._numbers |= {label: k for k, label in enumerate(labels)}
        self._values = {label: k for k, label in enumerate(classes.tolist()) if not isinstance(label, str)}
        counts = Counter(map(loosely, labels))
        self._loose = {loosely(label): k for k, label in enumerate(labels) if counts[loosely(label)] == 1}
        self._unknown: dict[str, str | None] = {}  # and the label that each is taken for
        self._pairs: Counter[tuple[int, int]] = Counter()

    def add(self, truth: Any, X: Features, decimal: str = ".") -> Array:
        """Count rows with `Words` as their truth, and say which had a label."""
        words: Words = truth
        predicted = _predicted(self._trained, X)
        if not set(predicted.tolist()) <= set(self._classes.tolist()):
            raise ValueError(
                f"This {self._trained.name} gives some rows its outlier_label, which is no class to score."
            )
        used = np.bincount(words.rows, minlength=len(words.distinct)) > 0
        found = [self._number(word, decimal) if is_used else -1 for word, is_used in zip(words[0], used, strict=True)]
        true, count = np.array(found, np.int64)[words.rows], len(self._classes)
        pairs, counts = np.unique(
            (true * count + class_numbers(self._classes, predicted))[true >= 0], return_counts=True
        )
        self._pairs.update({divmod(pair, count): n for pair, n in zip(pairs.tolist(), counts.tolist(), strict=True)})
        self._ranking.add(np.where(true < count, true, -1), X)
        return true >= 0

    def _number(self, word: str, decimal: str) -> int:
        """The label's index in `_labels`, or −1 if it is missing."""
        if word in self._numbers:
            return self._numbers[word]
        if word.lower() in MISSING or (self._values and is_missing_number(word)):
            return -1
        if (value := number_in(word, decimal)) in self._values:
            return self._values[value]
        number = self._numbers[word] = self._loose.get(loosely(word), len(self._labels))
        self._unknown[word] = self._labels[number] if number < len(self._labels) else None
        if number == len(self._labels):
            self._labels.append(word)
        if len(self._unknown) > _MOST_UNKNOWN:
            raise self._mismatch(f"Over {_MOST_UNKNOWN:,} labels are unknown to the model")
        return number

    def _mismatch(self, what: str) -> ValueError:
        unknown, known = _quoted(list(self._unknown)), _quoted(self._labels[: len(self._classes)])
        return ValueError(f"{what}: the file has {unknown}, and the model {known}. Is --target the right column?")

    def result(self) -> dict[str, Any]:
        from sklearn.metrics import precision_recall_fscore_support

        if not self._pairs:
            raise ValueError("No row has a target to score against.")
        if all(true >= len(self._classes) for true, _ in self._pairs):
            raise self._mismatch("No label is known to the model")
        if taken := [f"{word!r} as {label!r}" for word, label in self._unknown.items() if label is not None]:
            warn(f"Labels unknown to the model are taken for those that they nearly spell: {listed(taken)}.")
        if others := [word for word, label in self._unknown.items() if label is None]:
            warn(f"Labels unknown to the model count as errors: {_quoted(others)}.")
        present, pairs = np.unique(list(self._pairs), return_inverse=True)
        (true, predicted), counts = pairs.reshape(-1, 2).T, np.array(list(self._pairs.values()))
        matrix = np.zeros((len(present), len(present)), np.int64)
        matrix[true, predicted] = counts
        labels, support = [self._labels[k] for k in present], matrix.sum(axis=1)
        # Each pair twice, or scikit-learn would warn that there are about as many classes as rows.
        repeated = np.tile(true, 2), np.tile(predicted, 2)
        measures = precision_recall_fscore_support(*repeated, sample_weight=np.tile(counts, 2), zero_division=0)[:3]
        table = np.transpose(measures)
        return {
            "task": CLASSIFICATION,
            "rows": int(counts.sum()),
            "accuracy": float(matrix.trace() / counts.sum()),
            **self._ranking.result(),
            "labels": labels,
            "classes": {label: _named(row, rows) for label, row, rows in zip(labels, table, support, strict=True)},
            "macro_average": _named(table.mean(axis=0), counts.sum()),
            "weighted_average": _named(np.average(table, 0, support), counts.sum()),
            "confusion_matrix": matrix,
            "unknown_labels": self._unknown,
        }


class RegressionScores:
    """Sums for the errors of a regression."""

    def __init__(self, trained: Trained) -> None:
        self._trained = trained
        self._rows, self._mean, self._spread, self._squares, self._distances = 0, 0.0, 0.0, 0.0, 0.0
        self._base: float | None = None

    def add(self, truth: Any, X: Features, decimal: str = ".") -> Array:
        """Count rows with an array as their truth, and say which had a value."""
        predicted, present = _predicted(self._trained, X), ~np.isnan(truth)
        if rows := int(present.sum()):
            errors = truth[present] - predicted[present]
            self._squares += float(errors @ errors)
            self._distances += float(np.abs(errors).sum())
            # Shifted by the first value, so that a constant target's variance is exactly 0.
            self._base = float(truth[present][0]) if self._base is None else self._base
            values = truth[present] - self._base
            step, total = float(values.mean()) - self._mean, self._rows + rows
            self._spread += float(values.var()) * rows + step**2 * self._rows * rows / total
            self._rows, self._mean = total, self._mean + step * rows / total
        return present

    def result(self) -> dict[str, Any]:
        if not self._rows:
            raise ValueError("No row has a target to score against.")
        return {
            "task": REGRESSION,
            "rows": self._rows,
            "rmse": math.sqrt(self._squares / self._rows),
            "mae": self._distances / self._rows,
            "r2": 1 - self._squares / self._spread if self._spread else None,
        }


def lines(result: dict[str, Any]) -> Iterator[str]:
    yield f"Rows: {result['rows']:,}"
    if result["task"] == REGRESSION:
        yield from (f"RMSE: {result['rmse']:.6g}", f"MAE: {result['mae']:.6g}")
        yield "R2: undefined, as the target is constant" if result["r2"] is None else f"R2: {result['r2']:.4f}"
        return
    headings = {"accuracy": "Accuracy", "roc_auc": "ROC AUC", "log_loss": "Log loss"}
    yield from (*(f"{heading}: {result[key]:.4f}" for key, heading in headings.items() if result[key] is not None), "")
    rows = [*result["classes"].items(), ("macro avg", result["macro_average"])]
    rows.append(("weighted avg", result["weighted_average"]))
    cells = [[name, *(f"{row[key]:.4f}" for key in _MEASURES), row["support"]] for name, row in rows]
    yield from (*_aligned([["", "precision", "recall", "f1-score", "support"], *cells]), "")
    if len(labels := result["labels"]) > _MOST_SHOWN:
        yield f"The confusion matrix of {len(labels):,} classes is given by --json."
        return
    yield "Confusion matrix (rows are true, columns predicted)"
    matrix = result["confusion_matrix"].tolist()
    yield from _aligned([["", *labels], *([label, *row] for label, row in zip(labels, matrix, strict=True))])


def _aligned(rows: Sequence[Sequence[Any]]) -> list[str]:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in cells]


def _named(measures: Array, support: Any) -> dict[str, Any]:
    return dict(zip(_MEASURES, measures.tolist(), strict=True)) | {"support": int(support)}


def _quoted(labels: list[str]) -> str:
    return listed([repr(label[:60]) for label in labels])

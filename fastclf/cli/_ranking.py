"""ROC AUC and log loss, gathered batch by batch in bounded memory."""

from typing import Any

import numpy as np

from fastclf._typing import Array, Features

_MOST_SCORES = 10_000_000  # beyond so many, the AUC is that of a random sample of the rows
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # as in scikit-learn's log loss


class Ranking:
    def __init__(self, classifier: Any) -> None:
        self._has_probabilities = hasattr(classifier, "predict_proba")
        by_pairs = getattr(classifier, "decision_function_shape", "") == "ovo" and len(classifier.classes_) > 2
        decisions = None if by_pairs else getattr(classifier, "decision_function", None)
        self._scores_of = classifier.predict_proba if self._has_probabilities else decisions
        self._rows, self._loss, self._share, self._size = 0, 0.0, 1.0, 0
        self._sample, self._random = list[Array](), np.random.default_rng(0)  # rows of a class's number and the scores

    def add(self, true: Array, X: Features) -> None:
        """A row whose class number is −1 does not count."""
        if self._scores_of is None or not (known := true >= 0).any():
            return
        true, scores = true[known], self._scores_of(X).astype(np.float64).reshape(len(true), -1)[known]
        if self._has_probabilities:
            self._rows += len(true)
            self._loss -= np.log(scores[np.arange(len(true)), true].clip(_LEAST_PROBABILITY)).sum()
        # Two classes have one curve, that of the second.
        ranked = np.column_stack([true, scores[:, -1:] if scores.shape[1] == 2 else scores])
        self._sample.append(self._thinned(ranked, self._share))
        self._size += self._sample[-1][:, 1:].size
        if self._size > _MOST_SCORES:
            self._sample, self._share = [self._thinned(part, 0.5) for part in self._sample], self._share / 2
            self._size = sum(part[:, 1:].size for part in self._sample)

    def _thinned(self, rows: Array, share: float) -> Array:
        return rows[self._random.random(len(rows)) < share]

    def result(self) -> dict[str, float | None]:
        """The AUC is the mean over the classes that occur, each against the rest."""
        from sklearn.metrics import roc_auc_score

        true, *columns = np.concatenate(self._sample or [np.empty((0, 1))]).T
        curves = [(true == k, scores) for k, scores in enumerate(columns, len(columns) == 1)]
        areas = [roc_auc_score(hits, scores) for hits, scores in curves if hits.any() and not hits.all()]
        return {
            "roc_auc": float(np.mean(areas)) if areas else None,
            "log_loss": self._loss / self._rows if self._rows else None,
        }

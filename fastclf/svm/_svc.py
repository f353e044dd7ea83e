"""The support vector classifier."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import StrOptions

from fastclf._estimator import fitting, not_built
from fastclf._features import Features, checked_features
from fastclf._targets import checked_weights, class_factors, encoded_labels, weighted_classes
from fastclf.solvers._stopping import Stopping
from fastclf.svm._machine import KernelMachine
from fastclf.svm._one_against_one import Array, fit_pairs, pair_numbers, ranking_scores, votes
from kernels_jit.gram import Weights

MOST_CLASSES = 2000  # two million pairs


class SVC(ClassifierMixin, KernelMachine):
    """A support vector classifier, one against one.

    The arguments and attributes are those of scikit-learn's class; docs/svm.md lists them. `tol` bounds each
    pair's optimality gap, and `max_time` is in seconds.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "probability": ["boolean", StrOptions({"deprecated"})],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.max_time = max_time

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row of integer weight counts as that many rows."""
        if self.probability not in (False, "deprecated"):
            raise not_built(self, "probability=True")
        if self.warm_start:
            raise not_built(self, "warm_start=True")
        stopping = Stopping.of(self)
        X = checked_features(self, X, fitting=True)
        classes, labels = encoded_labels(y, X.shape[0])
        if len(classes) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(classes)} classes, above the limit of {MOST_CLASSES}: SVC fits a model for each pair."
            )
        weights = checked_weights(sample_weight, X)
        factors = class_factors(self.class_weight, classes, labels, weights)
        bounds = self._bounds(factors[labels] if weights is None else factors[labels] * weights)
        weighted_classes(labels, bounds, len(classes))
        solver = self._solver(X, weights, stopping)

        rows = np.flatnonzero(bounds)
        rows = rows[np.argsort(labels[rows], kind="stable")]
        dual = np.zeros((len(classes) - 1, len(rows)))
        with stopping:
            intercepts, steps = fit_pairs(
                solver, rows, np.bincount(labels[rows], minlength=len(classes)), bounds[rows], dual
            )

        used = dual.any(axis=0)
        self.classes_, self.class_weight_, self.n_iter_ = classes, factors, steps
        self.n_support_ = np.bincount(labels[rows[used]], minlength=len(classes)).astype(np.int32)
        self.dual_coef_, self.intercept_ = self._sign * dual[:, used], self._sign * intercepts
        self._keep_support(X, solver, rows[used])
        return self

    @property
    def _sign(self) -> int:
        """scikit-learn's decisions favour a pair's first class, except where there is only one pair."""
        return -1 if len(self.classes_) == 2 else 1

    def _weights(self) -> tuple[Weights, Array]:
        bounds = np.concatenate([[0], np.cumsum(self.n_support_)])
        return Weights(self.dual_coef_, bounds, pair_numbers(len(self.classes_))), self.intercept_

    def decision_function(self, X: Any) -> Array:
        """With two classes, a score that favours the second. Else one for each class ("ovr") or pair ("ovo")."""
        return self._over_chunks(X, self._scores)

    def _scores(self, X: Features, index: Array) -> Array:
        decisions, classes = self._decisions(X, index), len(self.classes_)
        if classes == 2:
            return decisions[0]
        return (ranking_scores(decisions, classes) if self.decision_function_shape == "ovr" else decisions).T

    def predict(self, X: Any) -> Array:
        """The class that wins most pairs. A tie goes to the first, or with `break_ties` to the best score."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        winners = self._over_chunks(X, self._winners)
        return self.classes_[winners]

    def _winners(self, X: Features, index: Array) -> Array:
        """Float32 settles the clear cases, and float64 the rest."""
        classes, margin = len(self.classes_), self._packed.float32_margin(len(index))
        if margin is None:
            return self._exact_winners(X, index)
        decisions = self._sign * self._packed.evaluate(X, index, np.float32)
        sure, possible = votes(decisions, classes, margin), votes(decisions, classes, -margin)
        winners = sure.argmax(axis=0)
        unclear = (possible >= sure.max(axis=0)).sum(axis=0) > 1
        if unclear.any():
            winners[unclear] = self._exact_winners(X, index[unclear])
        return winners

    def _exact_winners(self, X: Features, index: Array) -> Array:
        rank = ranking_scores if self.break_ties else votes
        return rank(self._sign * self._decisions(X, index), len(self.classes_)).argmax(axis=0)

"""What `SVC` and `SVCCV` share: a fit at one C and gamma, and prediction."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from fastclf._compat import StrOptions, num_samples
from fastclf._predicting import Classifier, chunkwise
from fastclf._solvers.stopping import Stopping
from fastclf._targets import checked_weights, class_factors, encoded_labels, weighted_classes
from fastclf._typing import Array, Features
from fastclf.svm._machine import KernelMachine
from fastclf.svm._one_against_one import fit_pairs
from fastclf.svm._probability import couple, couple_as_libsvm, fit_sigmoids
from fastclf.svm._voting import class_scores, most_voted, winners

MOST_CLASSES = 2000  # two million pairs


class LabelledRows(NamedTuple):
    """Checked input. `weights` are the sample weights, without the classes' factors."""

    X: Features
    classes: Array
    labels: Array
    weights: Array


def _wants_probability(estimator: Any) -> bool:
    if not estimator.probability or estimator.probability == "deprecated":
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class KernelClassifier(KernelMachine, Classifier):
    """A support vector classifier, one against one."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **KernelMachine._parameter_constraints,
        "probability": ["boolean", StrOptions({"deprecated"})],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
    }
    _packed_from = (*KernelMachine._packed_from, "classes_", "probA_", "probB_")
    _follows_libsvm = False  # a converted model predicts by the votes, and has LIBSVM's probabilities

    @property
    def _class_count(self) -> int:  # type: ignore[override]
        return len(self._dual) + 1

    def _check_attributes(self) -> None:
        super()._check_attributes()
        sigmoids = (len(self._intercepts) if len(self.probA_) else 0,)
        self._require_shapes("its classes", classes_=(self._class_count,), probA_=sigmoids, probB_=sigmoids)

    def _training(self, X: Any, y: Any, sample_weight: Any) -> LabelledRows:
        X = self._examples(X, fitting=True)
        classes, labels = encoded_labels(y, num_samples(X))
        if len(classes) > MOST_CLASSES:
            raise ValueError(
                f"y has {len(classes)} classes, above the limit of {MOST_CLASSES}: SVC fits a model for each pair."
            )
        weights = checked_weights(sample_weight, labels)
        return LabelledRows(X, classes, labels, np.ones(len(labels)) if weights is None else weights)

    def _fit_at(self, training: LabelledRows, C: float, gamma: float | str, stopping: Stopping) -> None:
        X, classes, labels, weights = training
        factors = class_factors(self.class_weight, classes, labels, weights)
        bounds = self._bounds(C, factors[labels] * weights)
        weighted_classes(labels, bounds, len(classes))
        start, plan = self._warm_model(C, len(labels), len(classes)), self._plan(X, gamma, weights, stopping)
        calibrated = hasattr(self, "predict_proba")
        with stopping.part(0, 0.4 if calibrated else 1):
            model, self.n_iter_ = next(fit_pairs(plan, labels, bounds[None], np.zeros(1), len(classes), start))
        sigmoids = np.empty((0, 2))
        if calibrated:
            with stopping.part(0.4, 0.6):
                sigmoids = fit_sigmoids(plan, labels, bounds, len(classes), self.random_state)
        self.classes_, self.class_weight_, (self.probA_, self.probB_) = classes, factors, sigmoids.T.copy()
        self.__dict__.pop("_follows_libsvm", None)
        self._keep(X, C, plan, model)

    @chunkwise
    def decision_function(self, X: Any) -> Array:
        """With two classes, a score that favours the second. Else one for each class ("ovr") or pair ("ovo")."""
        shape = self.decision_function_shape
        return self._answers(X, lambda decisions: class_scores(decisions, self._class_count, shape))

    @chunkwise
    def predict(self, X: Any) -> Array:
        """The class that wins most pairs, or with `probability=True` the most probable one.

        A tie in the votes goes to the first class, or with `break_ties` to the one with the best score.
        """
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        best = self._answers(X, self._winners, self._screened_winners)
        return self.classes_[best]

    def _winners(self, decisions: Array) -> Array:
        if len(self.probA_) and not self._follows_libsvm:
            return self._probabilities(decisions).argmax(axis=1)
        return most_voted(decisions, self._class_count, self.break_ties)

    def _screened_winners(self, X: Features, index: Array) -> Array:
        if len(self.probA_) and not self._follows_libsvm:
            return self._winners(self._packed.exact(X, index))
        return winners(self._packed, X, index, self._class_count, self.break_ties)

    @available_if(_wants_probability)
    @chunkwise
    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of `classes_`."""
        self._check_fitted()
        if not len(self.probA_):
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._answers(X, self._probabilities)

    @available_if(_wants_probability)
    @chunkwise
    def predict_log_proba(self, X: Any) -> Array:
        """The probabilities' logarithms."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _probabilities(self, decisions: Array) -> Array:
        return (couple_as_libsvm if self._follows_libsvm else couple)(
            decisions, self.probA_, self.probB_, self._class_count
        )

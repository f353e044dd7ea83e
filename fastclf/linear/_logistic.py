"""Logistic regression."""

from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit, log_expit, log_softmax
from sklearn import linear_model
from sklearn.utils.validation import check_is_fitted

from fastclf._compat import Interval, StrOptions
from fastclf._estimator import fitting
from fastclf._predicting import chunkwise
from fastclf._registry import registered
from fastclf._solvers.linear.gradient_descent import GradientDescent
from fastclf._solvers.linear.losses import LogLoss
from fastclf._solvers.linear.objective import Objective, Solution
from fastclf._solvers.linear.penalty import Penalty
from fastclf._solvers.linear.standardisation import Standardisation, offsets
from fastclf._solvers.penalised import penalised_minimum
from fastclf._solvers.stopping import Stopping
from fastclf._sources.source import Dataset, suits_jobs
from fastclf._sources.training import float_type
from fastclf._typing import Array
from fastclf._warning import warn_caller
from fastclf.linear import _stored
from fastclf.linear._classifier import Fitted, SolvedClassifier, jointly, one_against_all

METHOD_NAMES = {
    "auto",
    "lbfgs",
    "liblinear",
    "newton-cg",
    "newton-cholesky",
    "newton-cd",
    "newton-cd-gram",
    "sag",
    "saga",
}
DEPRECATED = StrOptions({"deprecated"})  # scikit-learn's default for an argument that it is about to drop


def l1_share(penalty: str | None, l1_ratio: float | None) -> float:
    """As in scikit-learn, a named penalty overrules `l1_ratio`."""
    if penalty == "elasticnet" and l1_ratio is None:
        raise ValueError('penalty="elasticnet" needs an L1 ratio between 0 and 1.')
    if penalty not in ("l1", "l2"):
        return float(l1_ratio or 0)
    share = float(penalty == "l1")
    if l1_ratio and l1_ratio != share:
        warn_caller(f"penalty={penalty!r} overrules an L1 ratio of {l1_ratio}.")
    return share


def _softmax(scores: Array, axis: int) -> Array:
    """SciPy's softmax takes longer to check its argument than a small prediction takes."""
    odds = np.exp(scores - np.maximum.reduce(scores, axis))
    return np.divide(odds, np.add.reduce(odds, axis), odds)


class Task(NamedTuple):
    """What the fits of the same rows at several penalties share."""

    rows: Dataset
    present: Array
    columns: Standardisation
    stopping: Stopping
    descent: GradientDescent | None = None


class LogisticModel(SolvedClassifier):
    """Fitting at one penalty, and probabilities from scores."""

    _zero_is_positive = True
    _one_against_all = False
    solver: str

    @property
    def solver_(self) -> str:
        """`solver`, with "lbfgs" for "auto"."""
        check_is_fitted(self)
        return "lbfgs" if self.solver == "auto" else self.solver

    def _fit_rows(self, task: Task, penalty: Penalty, start: Array | None) -> Fitted:
        def solve(rows: Dataset, classes: int, start: Array | None, stopping: Stopping) -> Solution:
            columns = task.columns
            objective = Objective(
                LogLoss(classes), penalty.ridge, rows, columns.centre, self.fit_intercept, columns.scales
            )
            if task.descent:
                return task.descent.minimise(objective, start)
            theta, iterations = penalised_minimum(objective, penalty.l1, columns, start, stopping)
            if penalty.l1 and classes > 2:  # so that `intercept_` sums to zero, as it does under L2
                theta[:, -1] -= (theta[:, -1] - offsets(theta[:, :-1], columns.origin)).mean()
            return Solution(theta, iterations)

        if self._one_against_all:
            side_by_side = suits_jobs(task.rows, len(task.present)) and not task.descent
            return one_against_all(solve, task.rows, task.present, start, task.stopping, side_by_side)
        return jointly(solve, task.rows, task.present, start, task.stopping)

    @chunkwise
    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of `classes_`."""
        scores, dtype = self._raw_scores(X)
        return np.ascontiguousarray(self._per_class(scores, expit, _softmax).T, dtype)

    @chunkwise
    def predict_log_proba(self, X: Any) -> Array:
        """The probabilities' logarithms, finite even where the probabilities underflow."""
        scores, dtype = self._raw_scores(X)
        return np.ascontiguousarray(self._per_class(scores, log_expit, log_softmax).T, dtype)

    def _per_class(self, scores: Array, binary: Any, multinomial: Any) -> Array:
        if len(scores) == 1:
            return binary(np.concatenate([-scores, scores]))
        # Each sigmoid over their sum, by logarithms since all may underflow.
        return multinomial(log_expit(scores) if self._one_against_all else scores, axis=0)


@registered(
    *_stored.MODEL, _stored.classes, _stored.multi_class, _stored.iterations, _stored.loss_curve, command="logistic"
)
class LogisticRegression(LogisticModel, linear_model.LogisticRegression):
    """Binary or multinomial logistic regression: it minimises C × Σ cross-entropy + ½ Σ coefficient².

    `n_jobs` limits the threads and `max_time` the seconds, `verbose` shows progress, and `warm_start` starts from the
    last fit. `dual`, `intercept_scaling` and `random_state` change nothing.

    Parameters
    ----------
    penalty : "l2" or "l1" or "elasticnet" or None
        If given, it overrules `l1_ratio`. None is no penalty.
    C : float
        The inverse of the penalty's strength; `np.inf` for none.
    alpha : float
        That strength, 1 / C; 0 for none. Only one of the two may differ from 1.
    l1_ratio : float
        The share of the penalty that is Σ|coefficient|, from 0 to 1.
    tol : float
        It bounds the relative Newton decrement, whatever the columns' scales. With "gd", the update's L1 norm.
    fit_intercept : bool
        Whether there is an intercept. It is never penalised.
    class_weight : dict or "balanced" or None
        A factor on the weights of each class's rows. "balanced" gives every class the same total.
    solver : str
        "gd" is batch gradient descent. All of scikit-learn's names give the same model.
    max_iter : int
        The most iterations of one model.
    multi_class : "auto" or "multinomial" or "ovr"
        "ovr" fits each class against all others. The other two fit one softmax.
    learning_rate : float
        The step of "gd".

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    coef_ : array
        A row for each class, or one row for two classes.
    intercept_ : array
        An entry for each row of `coef_`.
    n_iter_ : array
        The iterations of each model.
    solver_ : str
        `solver`, with "lbfgs" for "auto".
    loss_curve_ : list
        With "gd" only: the mean loss, with its penalty, before each update.
    """

    learning_rate, alpha = 0.01, 1.0  # for pickles from before they were arguments

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **SolvedClassifier._parameter_constraints,
        **{
            name: [*SolvedClassifier._parameter_constraints[name], DEPRECATED]
            for name in ("C", "dual", "intercept_scaling")
        },
        "alpha": [Interval(Real, 0, np.float64(1e300), closed="both")],  # a plain 1e300 overflows beside a float32
        "penalty": [StrOptions({"deprecated", "l1", "l2", "elasticnet", "none"}), None],
        "l1_ratio": [Interval(Real, 0, 1, closed="both"), None],
        "solver": [StrOptions({*METHOD_NAMES, "gd"})],
        "multi_class": [StrOptions({"auto", "deprecated", "multinomial", "ovr"})],
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float | str = 1.0,
        alpha: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool | str = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float | str = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        multi_class: str = "auto",
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        learning_rate: float = 0.01,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.multi_class = multi_class
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.learning_rate = learning_rate

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. A row of integer weight counts as that many rows."""
        penalty, stopping = self._penalty(), Stopping.of(self)
        rows, present = self._read(X, y, sample_weight)
        descent = GradientDescent(self.learning_rate, stopping, penalty.l1) if self.solver == "gd" else None
        # Gradient descent takes the columns as they are.
        columns = Standardisation(rows, has_intercept=False) if descent else self._standardised(rows, stopping)
        self._one_against_all = self.multi_class == "ovr"
        with stopping:
            task = Task(columns.source, present, columns, stopping, descent)
            theta, self.n_iter_ = self._fit_rows(task, penalty, self._start(columns.origin))
        self._set_model(theta, columns, float_type(rows))
        self._forget("loss_curve_")
        if descent:
            self.loss_curve_ = descent.losses
        return self

    def _penalty(self) -> Penalty:
        C = 1.0 if self.C == "deprecated" else float(self.C)
        if self.alpha != 1:
            if C != 1:
                raise ValueError(f"Set C or alpha, which is 1 / C, but not both: C={C:g} and alpha={self.alpha}.")
            C = 1 / float(self.alpha) if self.alpha else np.inf
        if self.penalty in (None, "none"):
            return Penalty(0.0, 0.0)
        return Penalty.of(C, l1_share(self.penalty, self.l1_ratio))

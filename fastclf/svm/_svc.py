"""The support vector classifier."""

from typing import Any, Self

from sklearn import svm

from fastclf._estimator import fitting
from fastclf._registry import registered
from fastclf._solvers.stopping import Stopping
from fastclf.svm import _stored
from fastclf.svm._classifier import KernelClassifier


@registered(*_stored.CLASSIFIER, command="svc")
class SVC(KernelClassifier, svm.SVC):
    """A support vector classifier, one against one.

    `n_jobs` limits the threads and `max_time` the seconds, `verbose` shows progress, and `warm_start` starts from the
    last fit.

    Parameters
    ----------
    C : float
        The weight of the hinge loss: a larger C regularises less.
    kernel : str or function
        "linear", "poly", "rbf", "laplacian", "laplacian_l2", "sigmoid", "precomputed", or a function that gives the
        matrix between two sets of examples.
    degree : int
        The power of "poly".
    gamma : float or "scale" or "auto"
        The kernel's factor. "auto" is 1 / columns, and "scale" is that over the variance of X's values.
    coef0 : float
        The constant in "poly" and "sigmoid".
    shrinking : bool
        Whether the solver sets settled variables aside for a while. It changes only the time.
    probability : bool
        Whether to calibrate for `predict_proba`. `predict` then gives the most probable class.
    tol : float
        It bounds the KKT violation of each dual problem, as in LIBSVM.
    cache_size : float
        The megabytes for stored kernel values.
    class_weight : dict or "balanced" or None
        A factor on the weights of each class's rows. "balanced" gives every class the same total.
    max_iter : int
        The most SMO steps in one problem; −1 for no limit.
    decision_function_shape : "ovr" or "ovo"
        Whether `decision_function` scores each class or each pair.
    break_ties : bool
        Whether a tie in the votes goes to the best score, or to the first class.
    random_state : int or RandomState or None
        It shuffles the calibration's folds. None is a fixed shuffle.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    class_weight_ : array
        Each class's factor.
    support_ : array
        The support vectors' row numbers, class by class.
    support_vectors_ : array or sparse matrix
        Those rows; empty for a precomputed kernel.
    n_support_ : array
        Their number in each class.
    dual_coef_ : array or sparse matrix
        Each support vector's coefficients against the other classes, in scikit-learn's layout.
    intercept_ : array
        An entry for each pair of classes.
    probA_ : array
        The slope of each pair's sigmoid; empty without `probability`.
    probB_ : array
        Its offset.
    n_iter_ : array
        The SMO steps of each pair.
    fit_status_ : int
        1 if the fit stopped short, else 0.
    shape_fit_ : tuple
        The shape of X.
    """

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
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. A row of integer weight counts as that many rows."""
        with Stopping.of(self) as stopping:
            self._fit_at(self._training(X, y, sample_weight), self.C, self.gamma, stopping)
        return self

"""Logistic regression that picks its own penalty."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn import linear_model
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted

from fastclf._compat import Interval, StrOptions
from fastclf._estimator import fitting
from fastclf._features import check_values, kernel_matrix
from fastclf._jobs import serial_blas
from fastclf._registry import registered
from fastclf._scoring import Scorer
from fastclf._solvers.linear.penalty import Penalty
from fastclf._solvers.linear.standardisation import Standardisation, offsets
from fastclf._solvers.stopping import Stopping
from fastclf._sources.answering import tallies
from fastclf._sources.folds import Splits, for_splitters
from fastclf._sources.opening import in_step, is_elsewhere
from fastclf._sources.source import Chunk, Dataset, all_targets, in_memory
from fastclf._sources.training import class_weighted, classified, float_type, present_classes
from fastclf._typing import Array
from fastclf.linear import _stored
from fastclf.linear._classifier import centred
from fastclf.linear._logistic import DEPRECATED, METHOD_NAMES, LogisticModel, LogisticRegression, Task, l1_share
from kernels_jit.linear.gradient_step import linear_scores

_UNSET = "warn"  # scikit-learn's word for a default that it is about to change
_GRID_SIZE = 10


def _checked_numbers(name: str, given: Any, least: float, most: float) -> Array:
    values = np.asarray(given)
    if (
        values.ndim != 1
        or not values.size
        or values.dtype.kind not in "iuf"
        or not ((least <= values) & (values <= most)).all()
    ):
        raise ValueError(f"{name} must be a list of numbers from {least:g} to {most:g}, but is {given!r}.")
    return values


def _inverse(values: Any) -> Any:
    """From C to alpha or back, with 0 for infinity."""
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / np.abs(values, dtype=np.float64)


def _is_set(grid: Any) -> bool:
    return not (isinstance(grid, str | Integral) and grid in ("deprecated", _GRID_SIZE))


@registered(*_stored.MODEL, _stored.classes, _stored.multi_class, _stored.logistic_search, command="logistic")
class LogisticRegressionCV(LogisticModel, linear_model.LogisticRegressionCV):
    """`LogisticRegression` at the best of `Cs` and `l1_ratios`, by the folds' mean score.

    A tie goes to the earlier C. The other arguments and attributes are those of `LogisticRegression`, without
    `solver="gd"`. Three defaults are "warn", scikit-learn's word for unset; they give no warning here.

    Parameters
    ----------
    Cs : int or list
        The candidates, or their number, log-spaced from 1e-4 to 1e4.
    alphas : int or list
        The same as 1 / C, with 0 for no penalty. Only one of the two may differ from 10.
    l1_ratios : list
        The candidates for the L1 penalty's share. By default only 0.
    cv : int, splitter, list of splits or None
        The folds. None is five stratified ones.
    scoring : str or function or None
        A scorer or its name. By default accuracy.
    refit : bool
        Whether to fit all rows at the best point. Otherwise the model is the mean of each fold's best.
    use_legacy_attributes : bool
        By default the attributes have scikit-learn's older layout, by class. False gives those below.

    Attributes
    ----------
    C_ : float
        The chosen C.
    alpha_ : float
        Its inverse. It has the older layout only if `use_legacy_attributes` is True.
    l1_ratio_ : float
        The chosen share.
    Cs_ : array
        The candidates for C.
    alphas_ : array
        Their inverses.
    l1_ratios_ : array
        The candidates for the share.
    scores_ : array
        The held-out scores, by [fold, L1 ratio, C].
    n_iter_ : array
        The iterations, laid out as `scores_`.
    coefs_paths_ : array
        The folds' models, by [fold, L1 ratio, C, class, column]. The last column is the intercept, if there is one.
    """

    alphas: Any = _GRID_SIZE  # for pickles from before it was an argument

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LogisticRegression._parameter_constraints,
        "Cs": [Interval(Integral, 1, None, closed="left"), "array-like", DEPRECATED],
        "alphas": [Interval(Integral, 1, None, closed="left"), "array-like"],
        "l1_ratios": ["array-like", StrOptions({_UNSET}), None],
        "penalty": [StrOptions({"deprecated", "l1", "l2", "elasticnet"})],
        "scoring": [StrOptions({*get_scorer_names(), _UNSET}), callable, None],
        "solver": [StrOptions(METHOD_NAMES)],
        "refit": ["boolean"],
        "use_legacy_attributes": ["boolean", StrOptions({_UNSET}), DEPRECATED],
    }

    def __init__(
        self,
        *,
        Cs: Any = _GRID_SIZE,
        alphas: Any = _GRID_SIZE,
        l1_ratios: Any = _UNSET,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool | str = False,
        penalty: str = "deprecated",
        scoring: Any = _UNSET,
        solver: str = "lbfgs",
        tol: float = 1e-4,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float | str = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool | str = _UNSET,
        multi_class: str = "auto",
        warm_start: bool = False,
        max_time: float | None = None,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.fit_intercept = fit_intercept
        self.cv = cv
        self.dual = dual
        self.penalty = penalty
        self.scoring = scoring
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.refit = refit
        self.intercept_scaling = intercept_scaling
        self.random_state = random_state
        self.use_legacy_attributes = use_legacy_attributes
        self.multi_class = multi_class
        self.warm_start = warm_start
        self.max_time = max_time

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every penalty on every fold, then fit at the best. `sample_weight` counts in the scores too."""
        stopping, earlier = Stopping.of(self, searches=True), self._earlier_paths()
        shares = self._read_grid()
        held_out, self.classes_ = classified(self, X, y, sample_weight)
        rows, present = class_weighted(held_out, self.classes_, self.class_weight)
        splits, self._one_against_all = self._splits(held_out, rows, groups), self.multi_class == "ovr"
        scorer, part = Scorer(self._scoring()), 1 / (len(splits.pairs) + 1)
        columns = self._standardised(rows, stopping)
        task, outputs = Task(columns.source, present, columns, stopping), 1 if len(present) == 2 else len(present)
        grid = len(splits.pairs), len(shares), len(self.Cs_)
        paths = np.zeros((*grid, outputs, rows.shape[1] + 1))
        scores, iterations = np.empty(grid), np.empty(grid, np.int32)
        complete = np.empty(len(splits.pairs), bool)  # whether a fold trains on every class
        earlier = earlier if earlier is not None and earlier.shape == paths.shape else None
        with stopping:
            for fold, (train, test) in enumerate(splits.pairs):
                with stopping.part(fold * part, part):
                    complete[fold] = self._fit_fold(
                        task, np.sort(train), shares, paths[: fold + 1], iterations[fold], earlier
                    )
                with splits.scoring(fold):
                    scores[fold] = self._held_out_scores(scorer, held_out.subset(np.sort(test)), paths[fold], columns)
            if not (kept := splits.scored(scores)).all():
                scores, paths, iterations = scores[kept], paths[kept], iterations[kept]
            theta, C, alpha, choices = self._chosen(scores, paths, complete[kept])
            share = float(shares[choices].mean())
            if self.refit:
                with stopping.part(1 - part, part):
                    stopping.record()
                    theta = self._fit_rows(task, Penalty.of(C, share), theta).theta
        self._set_model(theta, columns, float_type(rows))
        paths[..., -1] -= offsets(paths[..., :-1], columns.origin)
        self._describe_search(C, alpha, share, paths if self.fit_intercept else paths[..., :-1], scores, iterations)
        return self

    def _by_alphas(self) -> bool:
        """Whether the grid is given as `alphas`, not as `Cs`."""
        return _is_set(self.alphas) or isinstance(self.Cs, str)

    def _read_grid(self) -> Array:
        """Set `Cs_`, `alphas_` and `l1_ratios_`, and give the L1 penalty's shares."""
        if _is_set(self.Cs) and _is_set(self.alphas):
            raise ValueError("Set Cs or alphas, which are 1 / Cs, but not both.")
        if self._by_alphas():
            is_count = isinstance(self.alphas, Integral)
            self.alphas_ = (
                np.logspace(4, -4, self.alphas) if is_count else _checked_numbers("alphas", self.alphas, 0, 1e300)
            )
            self.Cs_ = _inverse(self.alphas_)
        else:
            is_count = isinstance(self.Cs, Integral)
            self.Cs_ = np.logspace(-4, 4, self.Cs) if is_count else _checked_numbers("Cs", self.Cs, 1e-300, np.inf)
            self.alphas_ = _inverse(self.Cs_)
        unset = self.l1_ratios is None or isinstance(self.l1_ratios, str)
        self.l1_ratios_ = np.array([None]) if unset else _checked_numbers("l1_ratios", self.l1_ratios, 0, 1)
        return np.array([l1_share(self.penalty, ratio) for ratio in self.l1_ratios_])

    def _splits(self, rows: Dataset, weighted: Dataset, groups: Any) -> Splits:
        labels, weights = all_targets(rows)
        pairs = check_cv(self.cv, labels, classifier=True).split(for_splitters(rows), self.classes_[labels], groups)
        return Splits(pairs, len(labels), weights, labels, None if weighted is rows else all_targets(weighted)[1])

    def _fit_fold(
        self, task: Task, train: Array, shares: Array, paths: Array, iterations: Array, earlier: Array | None
    ) -> bool:
        """Fill in the last of these folds' paths, from the strongest penalty down. True if the fold has every class."""
        rows, fold, order = task.rows.subset(train), len(paths) - 1, np.argsort(self.Cs_, kind="stable")
        everywhere, task = task.present, task._replace(rows=rows, present=present_classes(rows, len(task.present)))
        for done, (ratio, step) in enumerate(np.ndindex(iterations.shape)):
            path, c, before = paths[:, ratio], order[step], order[step - 1]
            start = path[fold, before] if step else path[fold - 1, c] if fold else None
            if earlier is not None:
                start = centred(earlier[fold, ratio, c].copy(), task.columns.origin)
            elif step and fold and not shares[ratio]:
                # Add the previous fold's step, as paths are nearly parallel. Under L1 that would lose the zeros.
                start = path[fold, before] + (path[fold - 1, c] - path[fold - 1, before])
            with task.stopping.part(done / iterations.size, 1 / iterations.size):
                path[fold, c], counts = self._fit_rows(
                    task, Penalty.of(float(self.Cs_[c]), float(shares[ratio])), start
                )
            iterations[ratio, c] = counts.max()
        return np.array_equal(task.present, everywhere)

    def _held_out_scores(self, scorer: Scorer, rows: Dataset, path: Array, columns: Standardisation) -> Array:
        """The score of each θ on a fold's path."""
        thetas, origin = path.reshape(-1, *path.shape[2:]), columns.origin
        if self._scoring() in ("accuracy", "neg_log_loss"):
            sums = rows.reduce(lambda chunk: self._metric_sums(chunk, thetas, origin))
            return np.reshape(sums[:-1] / sums[-1], path.shape[:2])
        chunk = in_memory(rows, "This scoring of a fold")
        return np.reshape([self._by_scorer(scorer, chunk, theta, columns) for theta in thetas], path.shape[:2])

    def _metric_sums(self, rows: Chunk, thetas: Array, centre: Array) -> Array:
        """Each θ's weighted sum of correct predictions or of log-likelihoods, then the sum of the weights."""
        with serial_blas():
            table = linear_scores(kernel_matrix(rows.X), centre, thetas.reshape(-1, thetas.shape[2]))
        if not np.isfinite(table).all():
            check_values(rows.X)
            raise ValueError("The scores overflow. Scale X.")
        sums, by_accuracy, weights = [], self._scoring() == "accuracy", 1 if rows.weights is None else rows.weights
        for scores in table.reshape(*thetas.shape[:2], -1):
            terms = self._winners(scores) == rows.labels if by_accuracy else self._log_likelihoods(scores, rows.labels)
            sums.append((terms * weights).sum())
        return np.array([*sums, len(rows.labels) if rows.weights is None else rows.weights.sum()])

    def _log_likelihoods(self, scores: Array, labels: Array) -> Array:
        """Each row's log probability of its class, with the floor of scikit-learn's `log_loss`."""
        logs = self._per_class(scores, log_expit, log_softmax)[labels, np.arange(len(labels))]
        return np.maximum(logs, np.log(np.finfo(np.float64).eps))

    def _by_scorer(self, scorer: Scorer, rows: Chunk, theta: Array, columns: Standardisation) -> float:
        model = LogisticRegression(fit_intercept=self.fit_intercept, multi_class=self.multi_class, n_jobs=self.n_jobs)
        # Named scorers such as "f1" take the label 1 for the positive class.
        model.classes_ = np.arange(len(self.classes_)) if isinstance(self.scoring, str) else self.classes_
        model.n_features_in_, model._one_against_all = rows.X.shape[1], self._one_against_all
        model._set_model(theta.copy(), columns, rows.X.dtype)
        return scorer.held_out(model, rows.X, model.classes_[rows.labels], rows.weights)

    def _chosen(self, scores: Array, paths: Array, complete: Array) -> tuple[Array, float, float, Array]:
        """The mean of the folds' best θ, then C, alpha and the indices of the chosen L1 ratios.

        Without `refit` each fold chooses, and the mean is taken over whichever of C and alpha the grid was given in.
        """
        table = scores.transpose(0, 2, 1).reshape(len(scores), -1)
        table = np.broadcast_to(table.sum(axis=0), table.shape) if self.refit else table
        if np.isnan(table).all(axis=1).any():
            raise ValueError("Every C has a score of NaN in some fold. Check scoring.")
        cs, ratios = np.divmod(np.nanargmax(table, axis=1), scores.shape[1])
        # A fold that lacks a class gives it an intercept so low that the mean would never predict it either.
        theta = paths[np.arange(len(paths)), ratios, cs][complete | ~complete.any()].mean(axis=0)
        grid = self.alphas_ if self._by_alphas() else self.Cs_
        chosen = float(grid[cs[0]] if self.refit else grid[cs].mean())
        C, alpha = (float(_inverse(chosen)), chosen) if self._by_alphas() else (chosen, float(_inverse(chosen)))
        return theta, C, alpha, ratios[:1] if self.refit else ratios

    def _describe_search(
        self, C: float, alpha: float, share: float, paths: Array, scores: Array, iterations: Array
    ) -> None:
        """The arrays' first axes are the folds, the L1 ratios and the Cs. The legacy layout swaps the last two."""
        self.C_: Any = C
        self.alpha_ = self._alpha_attribute(alpha)
        self.l1_ratio_: Any = share
        self.coefs_paths_: Any = paths
        self.scores_: Any = scores
        self.n_iter_ = iterations
        if self.use_legacy_attributes in (False, "deprecated"):
            return
        unset, classes = self.l1_ratios_[0] is None, self.classes_[-paths.shape[3] :]

        def legacy(table: Array) -> Array:
            return table[:, 0] if unset else table.swapaxes(1, 2)

        self.C_, self.l1_ratio_ = (
            np.full(len(classes), C),
            np.full(len(classes), None if unset and self.refit else share),
        )
        self.coefs_paths_ = {name: legacy(paths[:, :, :, k]) for k, name in enumerate(classes)}
        self.scores_, self.n_iter_ = {name: legacy(scores).copy() for name in classes}, legacy(iterations)[None]

    def _alpha_attribute(self, alpha: float) -> Any:
        """`alpha_` belongs to the new layout, so it is an array only if `use_legacy_attributes` is True."""
        legacy = self.use_legacy_attributes and not isinstance(self.use_legacy_attributes, str)
        return np.full(len(self.intercept_), alpha) if legacy else alpha

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "Cs_" in state and "alphas_" not in state:  # an older pickle or model file
            self.alphas_, self.alpha_ = _inverse(self.Cs_), self._alpha_attribute(float(_inverse(self.C_).flat[0]))

    def _earlier_paths(self) -> Array | None:
        """The last fit's paths with their intercepts, where `warm_start` asks for them."""
        if not (self.warm_start and hasattr(self, "coefs_paths_")):
            return None
        paths = self.coefs_paths_
        if isinstance(paths, dict):
            paths = np.stack(list(paths.values()), axis=-2)
            paths = paths[:, None] if paths.ndim == 4 else paths.swapaxes(1, 2)
        return np.pad(paths, [(0, 0)] * 4 + [(0, self.n_features_in_ + 1 - paths.shape[-1])])

    def _scoring(self) -> Any:
        return "accuracy" if self.scoring in (None, _UNSET) else self.scoring

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The score that `scoring` names. A source brings its own y."""
        scorer = Scorer(self._scoring())
        if not is_elsewhere(X):
            return scorer(self, X, y, sample_weight)
        if self._scoring() == "accuracy":
            return super().score(X, y, sample_weight)
        check_is_fitted(self)
        X, y, sample_weight = in_step(X, y, sample_weight)
        labels, weights = zip(*tallies(self, X, y, sample_weight, lambda _, chunk: chunk[1:]), strict=True)
        return scorer(self, X, np.concatenate(labels), None if weights[0] is None else np.concatenate(weights))

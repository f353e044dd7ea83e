"""From a seed to an estimator, its arguments and its data."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import is_classifier

import fastclf
from tests.campaign import tables
from tests.campaign.tables import log_uniform, pick

# Each kind's share of the cases, and its ranges of rows and of columns. Together they reach every route in memory but
# those for sparse X with thousands of both, where the judge would be too slow.
SHAPES = {
    "small": (0.64, (16, 400), (1, 30)),
    "square": (0.06, (30, 200), (30, 128)),
    "wide": (0.15, (16, 80), (130, 400)),
    "very wide": (0.03, (20, 300), (1100, 2200)),
    "tall": (0.11, (500, 3000), (2, 20)),
    "very tall": (0.01, (21_000, 30_000), (2, 8)),
}


def _C(rng):
    return pick(rng, 1.0, log_uniform(rng, 1e-6, 1e8), log_uniform(rng, 1e-6, 1e8))


def _linear(rng):
    return {"fit_intercept": rng.random() < 0.85}


def _balanced(rng):
    return {"class_weight": pick(rng, None, None, None, "balanced")}


def _logistic(rng):
    C, ratio = pick(rng, *[_C(rng)] * 9, np.inf), pick(rng, 0.0, 0.0, 0.0, 1.0, 0.5)
    return {"C": C, "l1_ratio": ratio, "multi_class": pick(rng, *["auto"] * 5, "ovr"), **_linear(rng), **_balanced(rng)}


def _linear_svc(rng):
    penalty, loss = pick(rng, ("l2", "squared_hinge"), ("l1", "squared_hinge"), ("l2", "hinge"))
    return {"C": _C(rng), "penalty": penalty, "loss": loss, **_linear(rng), **_balanced(rng)}


def _least_squares(rng):
    return {"positive": rng.random() < 0.1, **_linear(rng)}


def _lasso(rng):
    return {"alpha": log_uniform(rng, 1e-6, 10), **_least_squares(rng)}


def _kernel(rng, kernels=("rbf", "rbf", "linear", "linear", "poly", "laplacian", "laplacian_l2", "sigmoid")):
    arguments = {"kernel": pick(rng, *kernels), "gamma": pick(rng, "scale", "scale", "auto")}
    return {**arguments, "degree": pick(rng, 2, 3, 5), "coef0": pick(rng, 0.0, 1.0)}


def _svc(rng):
    return {"C": _C(rng), "probability": rng.random() < 0.3, **_kernel(rng), **_balanced(rng)}


def _svc_cv(rng):
    arguments = _kernel(rng, ("rbf", "linear", "laplacian"))
    return {"Cs": [_C(rng), _C(rng)], "gammas": [arguments.pop("gamma")], **arguments}


def _nystroem(rng):
    kernel = _kernel(rng, ("rbf", "rbf", "laplacian", "poly", "linear"))
    return {"C": _C(rng), "n_components": pick(rng, 10, 40), **kernel, **_balanced(rng)}


def _metric(rng):
    others = [(name, 2) for name in ("chebyshev", "cosine", "sqeuclidean", "hamming")]
    metric, p = pick(rng, *[("minkowski", 2)] * 3, ("minkowski", 1), ("minkowski", 3), *others)
    return {"metric": metric, "p": p}


def _neighbours(rng):
    return {"n_neighbors": pick(rng, 1, 3, 5), **_metric(rng)}


def _linear_svr(rng):
    loss = pick(rng, "epsilon_insensitive", "squared_epsilon_insensitive")
    return {"C": _C(rng), "epsilon": pick(rng, 0.0, 0.1), "loss": loss, **_linear(rng)}


def _three(rng):
    return [_C(rng) * factor for factor in (0.1, 1, 10)]


# Each estimator's share of the cases, and its arguments.
ESTIMATORS = {
    "LogisticRegression": (20, _logistic),
    "LinearSVC": (16, _linear_svc),
    "LinearRegression": (5, _least_squares),
    "Ridge": (6, lambda rng: {"alpha": 1 / _C(rng), **_least_squares(rng)}),
    "RidgeClassifier": (2, lambda rng: {"alpha": 1 / _C(rng), **_linear(rng), **_balanced(rng)}),
    "Lasso": (6, _lasso),
    "ElasticNet": (5, lambda rng: {"l1_ratio": pick(rng, 0.05, 0.5, 0.95), **_lasso(rng)}),
    "RidgeCV": (6, lambda rng: {"alphas": [1 / C for C in _three(rng)], **_linear(rng)}),
    "LassoCV": (2, lambda rng: {"alphas": 5, **_linear(rng)}),
    "LogisticRegressionCV": (3, lambda rng: {"Cs": _three(rng), "l1_ratios": [pick(rng, 0.0, 0.0, 1.0)]}),
    "ElasticNetCV": (2, lambda rng: {"alphas": 5, "l1_ratio": pick(rng, 0.05, 0.5), **_linear(rng)}),
    "RidgeClassifierCV": (2, lambda rng: {"alphas": [1 / C for C in _three(rng)], **_linear(rng), **_balanced(rng)}),
    "LinearSVR": (6, _linear_svr),
    "OneClassSVM": (4, lambda rng: {"nu": pick(rng, 0.5, 0.1, 0.01, 0.95), **_kernel(rng)}),
    "SVC": (11, _svc),
    "SVR": (6, lambda rng: {"C": _C(rng), "epsilon": pick(rng, 0.1, 0.1, 0.0), **_kernel(rng)}),
    "SVCCV": (1, _svc_cv),
    "NystroemSVC": (3, _nystroem),
    "NearestNeighbors": (2, _neighbours),
    "KNeighborsClassifier": (2, _neighbours),
    "KNeighborsRegressor": (2, _neighbours),
    "RadiusNeighborsClassifier": (1, _metric),
    "RadiusNeighborsRegressor": (1, _metric),
    "KNeighborsTransformer": (1, _neighbours),
    "KNeighborsClassifierCV": (1, lambda rng: {"n_neighbors": [1, 3], **_metric(rng)}),
    "KNeighborsRegressorCV": (1, lambda rng: {"n_neighbors": [1, 3], **_metric(rng)}),
}


@dataclass
class Case:
    """`typed` holds X's values in their own type, and `X` in float64. `folds` are those of a search."""

    name: str
    arguments: dict
    typed: np.ndarray
    layout: str
    y: np.ndarray
    weights: np.ndarray | None = None
    folds: list | None = None
    quirks: tuple = ()

    def __post_init__(self):
        self.X = self.typed.astype(np.float64)

    def __str__(self):
        data = f"{self.typed.shape} {self.typed.dtype} {self.layout}{'' if self.weights is None else ' weighted'}"
        return f"{self.name}({self.arguments}) on {data}: {', '.join(self.quirks) or 'plain'}"

    def given(self, rows=slice(None)):
        """These rows as the estimator gets them."""
        return tables.LAYOUTS[self.layout](self.typed[rows])

    def fitted(self):
        model = getattr(fastclf, self.name)(**self.arguments, **({} if self.folds is None else {"cv": self.folds}))
        return model.fit(self.given(), self.y, **({} if self.weights is None else {"sample_weight": self.weights}))


def _by_share(rng, table):
    shares = np.array([entry[0] for entry in table.values()])
    return str(rng.choice(list(table), p=shares / shares.sum()))


def drawn(seed, name=None):
    """With its estimator's name, a seed keeps its case when others join the table."""
    rng = np.random.default_rng(seed)
    usual, shape = _by_share(rng, ESTIMATORS), _by_share(rng, SHAPES)
    name = name or usual
    if shape == "very tall" and name.startswith(("SV", "One")):  # the judge holds the whole kernel matrix
        shape = "tall"
    rows, width = (round(log_uniform(rng, *limits)) for limits in SHAPES[shape][1:])
    classifies = is_classifier(getattr(fastclf, name)())
    outputs = pick(rng, 2, 2, 3, 5 if shape == "small" else 3) if classifies else 1
    X, scores, quirks = tables.table(rng, rows, width, outputs)
    y = tables.class_labels(rng, scores) if classifies else tables.targets(rng, scores)[:, 0]
    # Alternate rows of each class, so that both halves have every class, and its first two have weight.
    order = np.argsort(y, kind="stable") if classifies else np.arange(rows)
    weights = None if "Neighbors" in name else tables.row_weights(rng, rows)
    if weights is not None:
        firsts = np.flatnonzero(np.diff(y[order], prepend=-1)) if classifies else np.array([0, 2])
        weights[order[np.append(firsts, firsts + 1)]] += 1
    halves = np.sort(order[::2]), np.sort(order[1::2])
    has_folds = name.endswith("CV") and not (name.startswith("Ridge") and rng.random() < 0.7)
    typed, arguments = tables.typed(rng, X), ESTIMATORS[name][1](rng)
    if name.startswith("Radius"):  # one that takes in a few of the first row's neighbours
        search = fastclf.NearestNeighbors(metric=arguments["metric"], p=arguments["p"]).fit(typed)
        arguments["radius"] = 1.001 * float(search.kneighbors(typed[:1], 8)[0].max()) + 1e-300
    folds = [halves, halves[::-1]] if has_folds else None
    return Case(name, arguments, typed, tables.layout_for(rng, typed), y, weights, folds, tuple(quirks))

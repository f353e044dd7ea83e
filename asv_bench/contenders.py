"""Who races: each library's entry point, with each setting that could be its fastest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name
from typing import Any

OURS = "fastclf"
DISTRIBUTIONS = {
    "sklearn": "scikit-learn",
    "sklearnex": "scikit-learn-intelex",
    "faiss": "faiss-cpu",
    "imblearn": "imbalanced-learn",
    "liblinear": "liblinear-multicore",
}


@dataclass(frozen=True)
class Contender:
    library: str  # as imported
    entry: str  # "module:name"
    settings: Mapping[str, Any] = field(default_factory=dict)
    variant: str = ""  # tells one library's settings apart

    @property
    def name(self) -> str:
        return f"{self.library}:{self.variant}" if self.variant else self.library

    @property
    def is_ours(self) -> bool:
        return self.library == OURS

    def bind(self, arguments: Mapping[str, Any]) -> Callable[..., Any]:
        return partial(resolve_name(self.entry), **arguments, **self.settings)


def svm(estimator: str) -> tuple[Contender, ...]:
    modules = {OURS: "fastclf", "sklearn": "sklearn.svm", "sklearnex": "sklearnex.svm"}
    return tuple(
        Contender(library, f"{module}:{estimator}", {"cache_size": 2000}) for library, module in modules.items()
    )


def kernel(function: str) -> tuple[Contender, ...]:
    # sklearnex has no kernel functions.
    return (
        Contender(OURS, f"fastclf.pairwise:{function}"),
        Contender("sklearn", f"sklearn.metrics.pairwise:{function}"),
    )


def at_tolerances(
    library: str, entry: str, method: str, tolerances: tuple[float, ...], **settings: Any
) -> tuple[Contender, ...]:
    return tuple(Contender(library, entry, {**settings, "tol": tol}, f"{method}-{tol:.0e}") for tol in tolerances)


def logistic(library: str, solver: str, *tolerances: float, **settings: Any) -> tuple[Contender, ...]:
    entry = f"{library}.linear_model:LogisticRegression"
    # The default of 100 iterations would stop lbfgs before its tolerance does.
    return at_tolerances(library, entry, solver, tolerances, solver=solver, max_iter=10_000, **settings)


def _liblinear(intercept_scaling: float) -> tuple[Contender, ...]:
    settings = {"solver": "liblinear", "intercept_scaling": intercept_scaling, "random_state": 0, "max_iter": 10_000}
    entry, tolerances = "sklearn.linear_model:LogisticRegression", (1e-3, 3e-4, 1e-4, 1e-5)
    return at_tolerances("sklearn", entry, f"liblinear-{intercept_scaling}", tolerances, **settings)


OUR_LOGISTIC = Contender(OURS, "fastclf:LogisticRegression")
_LBFGS = logistic("sklearn", "lbfgs", 1e-4, 1e-5, 1e-6)
# sklearnex hands sparse X and the Newton solvers back to scikit-learn.
_INTEL_LBFGS = logistic("sklearnex", "lbfgs", 1e-4, 1e-5, 1e-6)
_NEWTON = (*logistic("sklearn", "newton-cholesky", 1e-4), Contender("glum", "asv_bench.adapters:GlumLogistic"))

BINARY_LOGISTIC = (OUR_LOGISTIC, *_LBFGS, *_INTEL_LBFGS, *_NEWTON)
SPARSE_BINARY_LOGISTIC = (OUR_LOGISTIC, *_LBFGS, *_NEWTON, *logistic("sklearn", "newton-cholesky", 1e-3))
MULTINOMIAL = (
    OUR_LOGISTIC,
    *_LBFGS,
    *_INTEL_LBFGS,
    *logistic("sklearn", "newton-cg", 1e-3, 1e-4, 1e-5),
)
SPARSE_MULTINOMIAL = (OUR_LOGISTIC, *_LBFGS, *logistic("sklearn", "newton-cg", 1e-4, 1e-5, 1e-6))
L1_LOGISTIC = (
    OUR_LOGISTIC,
    # liblinear penalises the intercept, less so the larger its column is.
    *_liblinear(intercept_scaling=10),
    *_liblinear(intercept_scaling=100),
    *at_tolerances("skglm", "asv_bench.adapters:SkglmLogistic", "prox-newton", (1e-6, 1e-7, 1e-8)),
)

RIDGE = (
    Contender(OURS, "fastclf:Ridge"),
    Contender("sklearn", "sklearn.linear_model:Ridge"),
    Contender("sklearnex", "sklearnex.linear_model:Ridge"),
)
LASSO = (
    Contender(OURS, "fastclf:Lasso"),
    *at_tolerances(
        "sklearn", "sklearn.linear_model:Lasso", "gram", (1e-3, 1e-4, 1e-5), precompute=True, max_iter=100_000
    ),
    *at_tolerances("sklearnex", "sklearnex.preview.linear_model:Lasso", "cd", (1e-3, 1e-4, 1e-5), max_iter=100_000),
    *at_tolerances("skglm", "skglm:Lasso", "anderson-cd", (1e-3, 1e-4)),
)
# With more columns than rows, the Gram matrix costs more than it saves.
WIDE_LASSO = (
    *(contender for contender in LASSO if contender.library != "sklearn"),
    *at_tolerances("sklearn", "sklearn.linear_model:Lasso", "cd", (1e-3, 1e-4, 1e-5), max_iter=100_000),
)

_SCIKIT_NEIGHBORS = (
    Contender(OURS, "fastclf:KNeighborsClassifier"),
    Contender("sklearn", "sklearn.neighbors:KNeighborsClassifier", {"n_jobs": -1}),
    Contender("sklearnex", "sklearnex.neighbors:KNeighborsClassifier", {"n_jobs": -1}),
)
NEIGHBORS = (*_SCIKIT_NEIGHBORS, Contender("faiss", "asv_bench.adapters:FaissFlat"))
TREE_NEIGHBORS = (
    *_SCIKIT_NEIGHBORS,
    Contender("scipy", "asv_bench.adapters:ScipyTree", variant="median"),
    Contender("scipy", "asv_bench.adapters:ScipyTree", {"balanced_tree": False, "compact_nodes": False}, "midpoint"),
    *(Contender("pykdtree", "asv_bench.adapters:PykdTree", {"leafsize": size}, f"leaf-{size}") for size in (16, 32)),
)


def one_row(module: str, estimator: str, *conversions: str, **settings: Any) -> tuple[Contender, ...]:
    """`conversions` are skl2onnx's other ways to convert the model. ONNX Runtime takes 0 threads for all."""
    onnx = {"model": f"sklearn.{module}:{estimator}", **settings}
    return (
        Contender(OURS, f"fastclf:{estimator}"),
        *(Contender(library, f"{library}.{module}:{estimator}", settings) for library in ("sklearn", "sklearnex")),
        *(
            Contender(
                "onnxruntime", "asv_bench.adapters:Onnx", {**onnx, "threads": n, "options": options}, name + cores
            )
            for name, options in {"": {}, **{f"{way}-": {"optim": way} for way in conversions}}.items()
            for cores, n in (("one-thread", 1), ("all-threads", 0))
        ),
    )

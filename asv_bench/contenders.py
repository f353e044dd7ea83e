"""Who races: each library's entry point, with each setting that could be its fastest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name
from typing import Any

OURS = "fastclf"
DISTRIBUTIONS = {"sklearn": "scikit-learn", "sklearnex": "scikit-learn-intelex", "faiss": "faiss-cpu"}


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


def _logistic(library: str, solver: str, tol: float) -> Contender:
    # The default of 100 iterations would stop lbfgs before its tolerance does.
    settings = {"solver": solver, "tol": tol, "max_iter": 10_000}
    return Contender(library, f"{library}.linear_model:LogisticRegression", settings, f"{solver}-{tol:.0e}")


BINARY_LOGISTIC = (
    Contender(OURS, "fastclf:LogisticRegression"),
    *(_logistic(library, "lbfgs", tol) for library in ("sklearn", "sklearnex") for tol in (1e-4, 1e-5, 1e-6)),
    # sklearnex hands this solver back to scikit-learn.
    _logistic("sklearn", "newton-cholesky", 1e-4),
    Contender("glum", "asv_bench.adapters:GlumLogistic"),
)

NEIGHBORS = (
    Contender(OURS, "fastclf:KNeighborsClassifier"),
    Contender("sklearn", "sklearn.neighbors:KNeighborsClassifier", {"n_jobs": -1}),
    Contender("sklearnex", "sklearnex.neighbors:KNeighborsClassifier", {"n_jobs": -1}),
    Contender("faiss", "asv_bench.adapters:FaissFlat"),
)

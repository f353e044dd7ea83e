"""All that is private in a dependency, or differs between the supported versions of one."""

import os
import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from sklearn.linear_model._ridge import _check_gcv_mode as check_gcv_mode
from sklearn.neighbors._base import KNeighborsMixin, NeighborsBase, RadiusNeighborsMixin
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads, _openmp_parallelism_enabled
from sklearn.utils._param_validation import Interval, StrOptions, make_constraint, validate_params
from sklearn.utils.validation import _check_sample_weight as check_sample_weight
from sklearn.utils.validation import _num_samples as num_samples

try:
    from sklearn.utils._sparse import _align_api_if_sparse as align_api_if_sparse
except ImportError:  # before scikit-learn 1.9, which lets the user choose sparse arrays
    from scipy.sparse import csr_matrix as align_api_if_sparse

__all__ = [
    "Interval",
    "KNeighborsMixin",
    "NeighborsBase",
    "RadiusNeighborsMixin",
    "StrOptions",
    "align_api_if_sparse",
    "cached_property",
    "check_gcv_mode",
    "check_sample_weight",
    "make_constraint",
    "num_samples",
    "openmp_threads",
    "safe_indexing",
    "validate_params",
]

Value = TypeVar("Value")


def openmp_threads() -> int:
    """The threads that scikit-learn's own loops may use now. `OMP_NUM_THREADS` and `threadpool_limits` set it."""
    if _openmp_parallelism_enabled():
        return _openmp_effective_n_threads(only_physical_cores=False)
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(outermost) if outermost.isdecimal() else sys.maxsize


class cached_property(Generic[Value]):
    """Python 3.12's. That of 3.11 has one lock for all instances, on which a forked child can wait for ever."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value

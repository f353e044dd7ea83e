"""What `n_jobs` means."""

from contextlib import AbstractContextManager
from functools import cache
from numbers import Integral
from typing import Any

from joblib import cpu_count
from sklearn.utils._param_validation import Interval
from threadpoolctl import ThreadpoolController

from kernels_jit.runtime import thread_limit

N_JOBS = [None, Interval(Integral, 1, None, closed="left"), Interval(Integral, None, -1, closed="right")]

_usable_cores = cache(cpu_count)  # it honours CPU affinity and a container's quota
_native_pools = cache(ThreadpoolController)


def threads_for(n_jobs: int | None) -> AbstractContextManager[None]:
    """Limit our kernels to `n_jobs` threads: None or −1 is every usable core, −2 all but one."""
    jobs = -1 if n_jobs is None else int(n_jobs)
    return thread_limit(min(jobs, _usable_cores()) if jobs > 0 else _usable_cores() + 1 + jobs)


def serial_blas() -> Any:
    """A context with BLAS on one thread: idle BLAS threads spin against ours, and their number changes its sums."""
    return _native_pools().limit(limits=1, user_api="blas")

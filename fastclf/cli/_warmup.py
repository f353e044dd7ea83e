"""`fastclf warmup`."""

import argparse
import warnings

from joblib import Parallel, cpu_count, delayed
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from fastclf.cli._warmup_jobs import FAMILIES, FORMATS, MatrixFormat, warm_up
from kernels_jit.runtime import before_compiling, compile_launcher, unsaved_kernels

_MOST_PROCESSES = 8  # each takes some 500 MB


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=FAMILIES, help="these families alone")
    parser.add_argument("--dense", action="store_true", help="leave out the kernels for fits on sparse X")


def run(flags: argparse.Namespace) -> None:
    """Compile every kernel into the cache."""
    forms = [form for form in FORMATS if not (flags.dense and form.is_sparse)]
    jobs = [(family, form) for form in forms for family in dict.fromkeys(flags.only)]
    # Processes, since Numba compiles one function at a time.
    pool = Parallel(min(cpu_count(), _MOST_PROCESSES, len(jobs)), return_as="generator_unordered", batch_size=1)
    with warnings.catch_warnings():
        # joblib takes the compiler's growth for a leak, and replaces the worker between jobs. No work is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        counts = pool(delayed(_compile)(*job) for job in jobs)
        compiled = sum(tqdm(counts, "Compiling", len(jobs), leave=False, disable=None))
    print(f"Compiled {compiled} kernels for this CPU." if compiled else "Everything was compiled already.")


def _compile(family: str, form: MatrixFormat) -> int:
    """Run one job, and return the number of kernels that were not in the cache."""
    misses: list[None] = []

    def count() -> None:
        _check_saved()
        misses.append(None)

    with before_compiling(count), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warm_up(family, form)
        compile_launcher()
    _check_saved()
    return len(misses)


def _check_saved() -> None:
    if unsaved_kernels:
        raise OSError("The compiled code could not be saved. Set NUMBA_CACHE_DIR to a folder that can be written to.")

"""`fastclf warmup`."""

import pytest

from fastclf import cli
from fastclf.cli import _warmup

# In a new process, where no other test has called anything.
UNREACHED = """
import gc, warnings
from fastclf.cli._warmup_jobs import FAMILIES, FORMATS, warm_up
from kernels_jit.runtime.cache import DiskCache
from kernels_jit.runtime import compile_launcher
from numba.core.dispatcher import Dispatcher

warnings.simplefilter("ignore")
compile_launcher()
for family in FAMILIES:
    for form in FORMATS[::2]:
        warm_up(family, form)
entries = [each for each in gc.get_objects() if issubclass(type(each), Dispatcher) and type(each._cache) is DiskCache]
print(len(entries), *(entry._cache._name for entry in entries if not entry.signatures))
"""
READ_LIBSVM = """
import sys
from fastclf.data import from_libsvm
from kernels_jit.runtime import before_compiling

with before_compiling(lambda: print("compiling")):
    print(sum(len(chunk.labels) for chunk in from_libsvm(sys.argv[1]).reader(None, True)))
"""


def test_the_jobs_reach_every_kernel(run_python):
    """A new kernel fails here until a warm-up job calls it."""
    kernels, *unreached = run_python("-c", UNREACHED).split()
    assert int(kernels) > 40
    assert unreached == []


def test_afterwards_a_job_large_enough_for_threads_compiles_nothing(run_python, tmp_path):
    (path := tmp_path / "rows.svm").write_text("1 1:0.25 7:3\n" * 200_000)
    cache = tmp_path / "cache"
    assert run_python("-m", "fastclf", "warmup", "--only", "libsvm", "--dense", NUMBA_CACHE_DIR=cache).startswith(
        "Comp"
    )
    assert run_python("-c", READ_LIBSVM, path, NUMBA_CACHE_DIR=cache) == "200000\n"


def test_code_that_cannot_be_saved_is_an_error(monkeypatch, capsys):
    monkeypatch.setattr(_warmup, "unsaved_kernels", {"one"})
    monkeypatch.setattr(_warmup, "_MOST_PROCESSES", 1)
    assert cli.main(["warmup", "--only", "libsvm"]) != 0
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


def test_an_unknown_family_is_refused(capsys):
    with pytest.raises(SystemExit):
        cli.main(["warmup", "--only", "trees"])
    assert "trees" in capsys.readouterr().err

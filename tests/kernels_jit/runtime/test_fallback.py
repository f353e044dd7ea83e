"""A Numba whose internals have changed still gives the right answers. Each case alters it in a fresh process."""

import json

import pytest
from numba.core.errors import TypingError

from kernels_jit.runtime import jit

KERNELS = """
import json
import numpy as np
from kernels_jit.runtime import claimed, compile_launcher, jit, unsaved_kernels, with_fixed_types
from kernels_jit.runtime.fallback import fallbacks

@jit("block")
def times(x, factor):
    return x * factor

@jit("quick")
def first(values):
    return times(values[0], 2) + times(values[0], 3)

@jit("parallel")
def fill(queue, worker, out):
    for task in claimed(queue):
        out[task] = times(1.0 * task, 2)

ones, out = np.ones(1), np.zeros(3)
assert first(ones) == first(np.broadcast_to(ones, 1)) == with_fixed_types(first, ones)()(ones) == 5
compile_launcher()
fill.run(3, 1e9, out)
assert out.tolist() == [0, 2, 4]
print(json.dumps([sorted(fallbacks), bool(unsaved_kernels), len(first.signatures), len(times.signatures)]))
"""
PRELUDE = """
import inspect, textwrap
import numba
from numba.core import caching, codegen, compiler, compiler_machinery, dispatcher, typed_passes

def rename(owner, method, old, new):
    source = textwrap.dedent(inspect.getsource(getattr(owner, method))).replace(old, new)
    exec(source, vars(inspect.getmodule(owner)), scope := {})
    setattr(owner, method, scope[method])

def copy_pass(name):
    copy = type(name, (getattr(typed_passes, name),), {"_name": "other_" + name})
    setattr(compiler, name, compiler_machinery.register_pass(True, False)(copy))
"""
LEAN = ["lean blocks"]
# The change, and what the script prints: the fallbacks, whether code went unsaved, and two counts of compiles.
CHANGES = {
    "nothing": ("", [[], False, 1, 1]),
    "a class has moved": ("del typed_passes.NativeLowering", [LEAN, False, 1, 1]),
    "the pipeline has other passes": (
        "copy_pass('NativeLowering')",
        [LEAN, False, 1, 1],
    ),
    "a method that we override has another name": (
        "codegen.CPUCodeLibrary._finish = codegen.CPUCodeLibrary._finalize_final_module\n"
        "rename(codegen.CPUCodeLibrary, 'finalize', '_finalize_final_module', '_finish')",
        [LEAN, False, 1, 1],
    ),
    "the cache has other folders": ("del caching.InTreeCacheLocator", [["compile cache"], True, 1, 1]),
    "the dispatcher has other names": (
        "rename(dispatcher.Dispatcher, '__init__', 'self._cache ', 'self._store ')\n"
        "rename(dispatcher.Dispatcher, 'compile', 'self._cache.', 'self._store.')\n"
        "dispatcher.Dispatcher._add = dispatcher.Dispatcher._insert\n"
        "dispatcher.Dispatcher._insert = None\n"
        "rename(dispatcher._DispatcherBase, 'add_overload', '_insert', '_add')\n"
        "dispatcher._DispatcherBase.template = dispatcher._DispatcherBase.get_call_template\n"
        "del dispatcher._DispatcherBase.get_call_template, numba._dispatcher.compute_fingerprint\n"
        "rename(numba.types.Dispatcher, 'get_call_type', 'get_call_template', 'template')",
        [
            [
                "compile cache",
                "shared code for constant arguments",
                "shared code for read-only arrays",
                "type fingerprints",
            ],
            True,
            2,
            2,
        ],
    ),
}


@pytest.mark.parametrize("case", CHANGES)
def test_an_extension_that_does_not_take_hold_leaves_the_stock_behaviour(case, run_python, tmp_path):
    change, expected = CHANGES[case]
    (script := tmp_path / "script.py").write_text(PRELUDE + change + KERNELS)
    assert json.loads(run_python(script, NUMBA_CACHE_DIR="", PYTHONDONTWRITEBYTECODE=1)) == expected


def test_a_kernels_own_error_is_raised_and_is_no_reason_to_fall_back():
    """conftest.py checks after every test that nothing fell back."""
    with pytest.raises(TypingError, match="no_such_attribute"):
        jit("block")(lambda x: x.no_such_attribute).compile("(float64,)")


def test_with_the_compiler_switched_off_fastclf_imports_and_names_the_switch(run_python):
    script = """
import numpy as np, pytest
import fastclf, fastclf.cli
for kind in fastclf.LogisticRegression, fastclf.Ridge, fastclf.Lasso, fastclf.SVC, fastclf.KNeighborsClassifier:
    with pytest.raises(RuntimeError, match="NUMBA_DISABLE_JIT"):
        kind().fit(np.eye(6), np.arange(6) % 2).predict(np.eye(6))
"""
    run_python("-c", script, NUMBA_DISABLE_JIT=1)

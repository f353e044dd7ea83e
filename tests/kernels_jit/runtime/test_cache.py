"""The disk cache, seen from fresh processes that run a small kernel in a copy of the package."""

import json
import py_compile
import shutil
from pathlib import Path

import pytest

import kernels_jit
from kernels_jit.runtime.cache import SHIPPED_FOLDER, shipped_name
from kernels_jit.runtime.cpu import FEATURES, fitting_target

CALLEE = """
from kernels_jit.runtime import jit

@jit("block")
def factor():
    return {}
"""
KERNELS = """

from kernels_jit.callee import factor
from kernels_jit.runtime import claimed, jit

@jit("serial")
def scaled(x):
    return x * factor()

@jit("parallel")
def fill(queue, worker, out):
    for task in claimed(queue):
        out[task] = factor()
"""
SCRIPT = """
import json, os, pathlib, sys
import numpy as np
from kernels_jit.runtime import before_compiling, compile_ahead
from kernels_jit.small import fill, scaled

def filled(cost):
    fill.run(2, cost, out := np.zeros(2))
    return out[0]

def refuse_writes(event, what, folder):
    if event == "open" and str(what[0]).startswith(folder) and what[2] & (os.O_WRONLY | os.O_RDWR):
        raise PermissionError

def compiled(call):
    notices = []
    with before_compiling(lambda: notices.append(1)):
        return call(), len(notices)

print(json.dumps([{}]))
"""


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "kernels_jit"
    shutil.copytree(Path(kernels_jit.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "callee.py").write_text(CALLEE.format(2))
    (copy / "small.py").write_text(KERNELS)
    return copy


@pytest.fixture
def process(package, run_python):
    """A function that evaluates expressions in a new process, and gives [value, compiles] for each."""

    def run(*calls, root=package.parent, **variables):
        script = SCRIPT.format(", ".join(f"compiled(lambda: {call})" for call in calls))
        variables = {"NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": 1, "NUMBA_BOUNDSCHECK": 0, **variables}
        return json.loads(run_python("-c", script, root=root, **variables))

    return run


def entries(package):
    return sorted(package.rglob("*.jit"))


def test_a_second_process_loads_each_signature_without_compiling(process):
    assert process("scaled(3)", "scaled(0.25)") == [[6, 1], [0.5, 1]]
    *results, (misses, _) = process("scaled(0.25)", "scaled(3)", "len(scaled.stats.cache_misses)")
    assert results == [[0.5, 0], [6, 0]]
    assert misses == 0


def test_editing_a_callee_in_another_file_recompiles_and_drops_the_stale_entry(process, package):
    process("scaled(3)")
    (package / "callee.py").write_text(CALLEE.format(5))
    assert process("scaled(3)") == [[15, 1]]
    assert len(entries(package)) == 1


def test_editing_a_source_in_a_subpackage_recompiles(process, package):
    process("scaled(3)")
    with (package / "simd" / "lanes.py").open("a") as source:
        source.write("\n")
    assert process("scaled(3)") == [[6, 1]]


def test_code_imported_before_an_edit_is_not_filed_under_the_new_sources(process):
    edit = f"pathlib.Path('kernels_jit/callee.py').write_text({CALLEE.format(5)!r})"
    assert process(edit, "scaled(3)")[1] == [6, 1]
    assert process("scaled(3)") == [[15, 1]]


@pytest.mark.parametrize("form", ["zip", "bytecode"])
def test_a_package_in_another_form_is_cached_until_it_is_replaced(process, package, tmp_path, form):
    (root := tmp_path / "elsewhere").mkdir()
    variables = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], tmp_path / "home")
    for factor in 2, 5:
        (package / "callee.py").write_text(CALLEE.format(factor))
        if form == "zip":
            variables["PYTHONPATH"] = shutil.make_archive(root / "kernels", "zip", tmp_path, package.name)
        else:
            for source in package.rglob("*.py"):
                py_compile.compile(source, root / source.relative_to(tmp_path).with_suffix(".pyc"))
        assert process("scaled(3)", root=root, **variables) == [[3 * factor, 1]]
    assert process("scaled(3)", root=root, **variables) == [[15, 0]]


def test_corrupt_entries_are_compiled_again_and_repaired(process, package):
    calls = "scaled(3)", "scaled(3.0)", "scaled(np.uint8(3))"
    process(*calls)
    emptied, cut, flipped = entries(package)
    emptied.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-100])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    assert process(*calls) == [[6, 1]] * 3
    assert process(*calls) == [[6, 0]] * 3


def test_kernels_run_where_no_cache_folder_can_be_made(process, package):
    # A file in the folder's place stops the superuser too, whom permissions do not.
    blocker = package / "__pycache__"
    blocker.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], blocker)
    assert process("scaled(3)", **homes) == [[6, 1]]
    assert not entries(package.parent)


def test_a_read_only_folder_is_read_and_new_entries_go_to_the_users(process, package, tmp_path):
    process("scaled(3)")
    # Permissions would not stop the superuser.
    refuse = f"sys.addaudithook(lambda event, what: refuse_writes(event, what, {str(package)!r}))"
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], tmp_path / "home")
    assert process(refuse, "scaled(3)", "scaled(0.5)", **homes)[1:] == [[6, 0], [1, 1]]
    assert process(refuse, "scaled(0.5)", **homes)[1:] == [[1, 0]]
    assert len(entries(package)) == len(entries(tmp_path / "home")) == 1


@pytest.mark.parametrize("terminal", [True, False])
def test_compiling_is_announced_once_and_only_to_a_terminal(package, run_python, terminal):
    script = f"""
import io, sys
from kernels_jit.small import scaled
sys.stderr = io.StringIO()
sys.stderr.isatty = lambda: {terminal}
scaled(3), scaled(0.5)
print(sys.stderr.getvalue().count("compiling"))
"""
    counts = [int(run_python("-c", script, root=package.parent, NUMBA_CACHE_DIR="")) for _ in range(1 + terminal)]
    assert counts == ([1, 0] if terminal else [0])


def test_an_entry_that_can_be_neither_read_nor_replaced_only_costs_a_compile(process, package):
    process("scaled(3)")
    (entry,) = entries(package)
    entry.unlink()
    entry.mkdir()
    assert process("scaled(3)", **dict.fromkeys(["HOME", "XDG_CACHE_HOME"], package / "callee.py")) == [[6, 1]]
    assert list(entry.parent.iterdir()) == [entry]


def test_threads_need_the_launcher_and_no_second_compile_of_the_kernel(process, package):
    assert process("filled(0)") == [[2, 1]]
    assert process("filled(1e9)", "filled(0)", NUMBA_NUM_THREADS=2) == [[2, 1], [2, 0]]
    assert process("filled(1e9)", NUMBA_NUM_THREADS=2) == [[2, 0]]
    assert len(entries(package)) == 2


def test_another_cpu_and_bounds_checks_have_entries_of_their_own(process, package):
    process("scaled(3)", NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert process("scaled(3)", NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="", NUMBA_BOUNDSCHECK=1) == [[6, 1]]
    assert process("scaled(3)", NUMBA_CPU_NAME="", NUMBA_CPU_FEATURES="") == [[6, 1]]
    assert len(entries(package)) == 3


@pytest.fixture
def shipped(process, package):
    """Gives the package an entry for this CPU's target, as a wheel has."""
    if not (target := fitting_target(FEATURES)):
        pytest.skip("no target fits this CPU")
    process("scaled(3)", NUMBA_CPU_NAME=target.cpu, NUMBA_CPU_FEATURES=target.features)
    (entry,) = entries(package)
    (folder := package / SHIPPED_FOLDER / target.name).mkdir(parents=True)
    return entry.rename(folder / shipped_name(entry.name))


def test_a_wheels_entry_is_used_and_what_it_lacks_is_compiled(process, package, shipped):
    assert process("scaled(3)", "scaled(0.5)") == [[6, 0], [1, 1]]
    assert len(entries(package)) == 2


@pytest.mark.parametrize(
    ("change", "compiles"),
    [
        ("numba.__version__ += '.post1'", 1),
        ("sys.implementation.cache_tag += '0'", 1),
        ("numba.config.BOUNDSCHECK = 1", 1),
        ("numpy.__version__ = numpy.__version__.rpartition('.')[0] + '.99'; sys.version += ' patched'", 0),
    ],
)
def test_a_wheels_entry_outlasts_only_patch_releases(package, run_python, shipped, change, compiles):
    script = f"import numba, numpy, sys; {change}\n" + SCRIPT.format("compiled(lambda: scaled(3))")
    variables = {"NUMBA_CACHE_DIR": "", "NUMBA_BOUNDSCHECK": int("BOUNDS" in change)}
    assert json.loads(run_python("-c", script, root=package.parent, **variables)) == [[6, compiles]]


def test_an_entry_for_this_very_cpu_comes_before_a_wheels(process, package, shipped):
    aside = shipped.rename(package.parent / "aside")
    process("scaled(3)")
    aside.rename(shipped)
    watch = "sys.addaudithook(lambda event, what: event == 'open' and 'machine_code' in str(what[0]) and os._exit(1))"
    assert process(watch, "scaled(3)")[1] == [6, 0]


def test_a_damaged_entry_of_a_wheel_only_costs_a_compile(process, shipped):
    shipped.write_bytes(shipped.read_bytes()[:-9])
    assert process("scaled(3)") == [[6, 1]]


AHEAD = "compile_ahead((), lambda: [lambda: (scaled(3), scaled(0.5)), lambda: filled(0)])"


def test_helpers_compile_what_jobs_need_and_end(process, package):
    children = "len(__import__('psutil').Process().children())"
    results = process(AHEAD, "scaled(3)", "scaled(0.5)", "filled(0)", children, NUMBA_NUM_THREADS=2)
    assert results == [[None, 1], [6, 0], [1, 0], [2, 0], [0, 0]]
    assert process(AHEAD, NUMBA_NUM_THREADS=2) == [[None, 0]]


@pytest.mark.parametrize(
    "fault",
    [
        "setattr(sys, 'executable', '/no/such/python')",
        "setattr(sys, 'executable', None)",
        "os.environ.update(PYTHONHOME='/no/such/folder')",  # they die at once
        "os.environ.update(NUMBA_CACHE_DIR=os.getcwd() + '/elsewhere') or setattr(sys.modules['numba'].config, "
        "'reload_config', lambda: None)",  # they save in vain
    ],
)
def test_without_helpers_kernels_compile_in_turn(process, fault):
    assert process(fault, AHEAD, "scaled(3)", NUMBA_NUM_THREADS=2)[2] == [6, 1]

"""Imports go one way, and never in a circle: estimators, solvers, Gram matrices and readers, sources, kernels."""

import ast
import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# A module may import from its own part and from lower layers. Other private modules at the top are shared.
LAYERS = [
    {"kernels_jit"},
    {"shared"},
    {"_sources"},
    {"_readers", "_gram"},
    {"_solvers", "data"},
    {"_estimator", "_predicting"},
    {"linear", "neighbors", "pairwise", "encoding"},
    {"linear_model", "svm"},
    {"plot", "_conversion"},
    {"storage", "_serving", "_inference"},
    {"__init__"},
    {"cli", "accel"},
    {"__main__"},
]
# scikit-learn's conventions, checks, data and metrics. Its models are only base classes: see test_namesakes.py.
SKLEARN_ALLOWED = ("base", "exceptions", "utils")
NAMESAKES = {"linear": ("linear_model", "svm"), "svm": ("svm",), "neighbors": ("neighbors", "metrics")}
SKLEARN_ALLOWED_IN_SEARCHES = (*SKLEARN_ALLOWED, "metrics", "model_selection")
SKLEARN_ALLOWED_IN_CLI = (
    *SKLEARN_ALLOWED_IN_SEARCHES,
    "datasets",
    "impute",
    "pipeline",
    "preprocessing",
    "config_context",
)


def modules(package):
    paths = sorted((ROOT / package).rglob("*.py"))
    assert paths
    return {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in paths}


def imported(path):
    """The full dotted names that a file imports, anywhere in it."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part_of(name):
    package, part, *_ = *name.split("."), "__init__"
    if package == "kernels_jit":
        return package
    if not ((ROOT / package / part).is_dir() or (ROOT / package / f"{part}.py").exists()):
        return "__init__"
    return "shared" if part.startswith("_") and not any(part in layer for layer in LAYERS) else part


def layer_of(part):
    for layer, parts in enumerate(LAYERS):
        if part in parts:
            return layer
    pytest.fail(f"Give fastclf.{part} a place in LAYERS.")


def sklearn_allowed_in(module):
    if part_of(module) in ("cli", "encoding", "storage", "plot", "_serving") or module == "fastclf._pipelines":
        return SKLEARN_ALLOWED_IN_CLI
    allowed = SKLEARN_ALLOWED_IN_SEARCHES if module.endswith(("_cv", "._scoring")) else SKLEARN_ALLOWED
    return *allowed, *NAMESAKES.get(part_of(module), ())


def test_kernels_import_only_numpy_numba_llvmlite_and_the_standard_library():
    allowed = {"kernels_jit", "numpy", "numba", "llvmlite", *sys.stdlib_module_names}
    uses = [(module, name) for module, path in modules("kernels_jit").items() for name in imported(path)]
    assert [(module, name) for module, name in uses if name.split(".")[0] not in allowed] == []


def test_no_module_imports_from_its_own_layer_or_above():
    upward = [
        (module, name)
        for module, path in modules("fastclf").items()
        for name in imported(path)
        if name.split(".")[0] in ("fastclf", "kernels_jit")
        and part_of(name) != part_of(module)
        and layer_of(part_of(name)) >= layer_of(part_of(module))
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    paths = {
        name.removesuffix(".__init__"): path for name, path in (modules("fastclf") | modules("kernels_jit")).items()
    }
    owners = {
        module: {name if name in paths else name.rpartition(".")[0] for name in imported(path)} & set(paths)
        for module, path in paths.items()
    }
    assert set(TopologicalSorter(owners).static_order()) == set(paths)


def test_no_folders_of_solvers_import_each_other_in_a_circle():
    uses = {}
    for module, path in modules("fastclf/_solvers").items():
        others = {name.split(".")[2] for name in imported(path) if name.startswith("fastclf._solvers.")}
        uses.setdefault(folder := module.split(".")[2], set()).update(others - {folder})
    assert set(TopologicalSorter(uses).static_order()) == set(uses)


def test_the_facade_imports_no_solver_of_scikit_learn_and_no_compiler():
    refused = []
    for module, path in modules("fastclf").items():
        # Their job is scikit-learn's own models and transformers.
        if part_of(module) in ("_conversion", "accel") or module in ("fastclf._compat", "fastclf.storage._steps"):
            continue
        allowed = sklearn_allowed_in(module)
        for name in imported(path):
            package, part, *_ = *name.split("."), ""
            if package in ("numba", "llvmlite", "asv_bench", "tests") or (package == "sklearn" and part not in allowed):
                refused.append((module, name))
    assert refused == []


def test_private_names_and_versions_of_dependencies_appear_only_in_compat():
    def is_private(name):
        package, *parts = name.split(".")
        is_foreign = package not in ("fastclf", "kernels_jit", "__future__")
        return is_foreign and any(part.startswith("_") or part in ("fixes", "externals") for part in parts)

    paths = modules("fastclf")
    assert any(map(is_private, imported(paths.pop("fastclf._compat"))))
    assert [(module, name) for module, path in paths.items() for name in imported(path) if is_private(name)] == []
    asks_version = re.compile(r"\b(sklearn|scipy|np|numba|pa|pyarrow)\.__version__|sys\.version_info")
    assert [module for module, path in paths.items() if asks_version.search(path.read_text(encoding="utf-8"))] == []


def test_nothing_uses_the_cached_property_that_holds_a_lock_in_python_3_11():
    for module, path in (modules("fastclf") | modules("kernels_jit")).items():
        assert "functools.cached_property" not in imported(path), module
        assert "functools.cached_property" not in path.read_text(encoding="utf-8"), module


@pytest.mark.parametrize("before", ["pass", "gc.disable()", "gc.freeze()"])
def test_importing_leaves_the_collector_as_it_was(run_python, before):
    state = "print(gc.isenabled(), gc.get_freeze_count() > 1000)"
    first, second = run_python("-c", f"import gc; {before}; {state}; import fastclf; {state}").splitlines()
    assert first == second

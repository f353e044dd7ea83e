"""What the asv suite would get wrong without failing."""

import pytest

import fastclf
from asv_bench.suite import estimators, loops
from asv_bench.suite._timing import warmed
from tests.fastclf.storage.models import PUBLIC


def test_every_estimator_has_a_case():
    assert set(estimators.CASES) == set(PUBLIC)


def test_importing_the_suite_leaves_fastclf_to_the_forks(run_python):
    """Or every benchmark would run on one thread."""
    script = """
import importlib, pkgutil, sys
from asv_bench import suite
for module in pkgutil.iter_modules(suite.__path__, "asv_bench.suite."):
    importlib.import_module(module.name)
print("asv_bench.suite.loops" in sys.modules, "kernels_jit" in sys.modules)
"""
    assert run_python("-c", script).split() == ["True", "False"]


def test_a_commit_without_the_feature_is_skipped(monkeypatch):
    monkeypatch.delattr(fastclf.pairwise, "rbf_kernel")
    with pytest.raises(NotImplementedError, match=r"no fastclf\.pairwise\.rbf_kernel"):
        loops.Loops().setup("stored Gram", "one")


@pytest.mark.parametrize(
    ("arguments", "outcome"), [({"multi_class": "crammer_singer"}, NotImplementedError), ({"C": 0}, ValueError)]
)
def test_an_unsupported_option_is_skipped_and_a_wrong_one_fails(arguments, outcome):
    model = fastclf.LinearSVC(**arguments)
    with pytest.raises(outcome):
        warmed(lambda: lambda: model.fit([[0.0], [1.0]], [0, 1]))


@pytest.mark.parametrize("copies", [0, 1])
def test_peak_memory_counts_x_and_each_copy_of_it(copies):
    X = estimators._rows("Ridge", 1, seed=0)
    fit = estimators.Fit()
    fit.call = lambda: [X.copy() for _ in range(copies)]
    assert fit.track_peak_memory("Ridge", 1) == pytest.approx((1 + copies) * X.nbytes, rel=0.1)

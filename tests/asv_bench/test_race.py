import numpy as np
import pytest
from scipy import sparse

from asv_bench import race, report
from asv_bench.data import Data
from asv_bench.verdict import Verdict


def test_patterns_choose_workloads_and_contenders():
    card = race.select(["logit-w*", "knn-fashion", "gram-rbf"], ["sklearnex", "sklearn:newton*"])
    assert {workload.name: [each.name for each in chosen] for workload, chosen in card} == {
        "logit-white": [
            "sklearnex:lbfgs-1e-04",
            "sklearnex:lbfgs-1e-05",
            "sklearnex:lbfgs-1e-06",
            "sklearn:newton-cholesky-1e-04",
        ],
        "knn-fashion": ["sklearnex"],
    }


@pytest.mark.parametrize(("names", "only"), [(["typo"], ["*"]), (["*"], ["typo"]), (["gram-*"], ["faiss"])])
def test_a_choice_that_matches_nothing_is_refused(names, only):
    with pytest.raises(ValueError, match="no"):
        race.select(names, only)


def test_absent_data_skips_the_workload(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FASTCLF_DATA", str(tmp_path))
    race.main(["svc-a9a", "--only", "fastclf"])
    assert "skipped: a9a.svm.gz not found; set FASTCLF_DATA" in capsys.readouterr().out


def test_data_reaches_a_child_unchanged(tmp_path):
    Data(sparse.csr_matrix(np.eye(3)), X_test=np.ones((2, 3), np.float32)).save(tmp_path)
    X, y, X_test, _ = Data.load(tmp_path)
    assert (X.format, X.indices.dtype, y, X_test.dtype) == ("csr", np.int32, None, np.float32)
    np.testing.assert_array_equal(X.toarray(), np.eye(3))


def test_the_warm_up_sample_holds_every_class_of_a_sorted_file():
    y = np.repeat(np.arange(3), 2000)
    sample = Data(sparse.csr_matrix(y[:, None]), y, np.ones((5, 1))).sample(1000)
    np.testing.assert_array_equal(sample.X.toarray().ravel(), sample.y)
    assert (len(sample.y), set(sample.y), len(sample.X_test)) == (1000, {0, 1, 2}, 5)


def test_the_summary_is_the_geometric_mean_of_the_ratios_that_exist():
    results = [(None, Verdict(ratio=ratio)) for ratio in (2.0, None, 8.0)]
    assert report.summary(results) == "2 of 3 workloads have a ratio: the geometric mean is 4.00, and the least 2.00."

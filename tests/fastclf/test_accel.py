"""Under fastclf.accel, scikit-learn's estimators keep their meaning and run on our solvers."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster, linear_model, manifold, neighbors, svm
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel

from fastclf import accel
from fastclf.accel import _report

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = make_classification(150, 5, n_informative=4, n_redundant=0, n_classes=3, weights=[0.6, 0.3], random_state=0)
X += 1
TARGET, WEIGHTS = X[:, 0] - X[:, 1] + Y + 10, 1.0 + np.arange(150) % 3 * (Y == 1)
TIGHT = {"tol": 1e-10, "max_iter": 100_000}


@pytest.fixture
def calls(tmp_path):
    """It installs, and gives a function that lists each call's reason for falling back, or ""."""
    (log := tmp_path / "calls").touch()
    accel.install()
    with _report.logging_to(str(log)):
        yield lambda: dict(_report.timings(log).keys())
    accel.uninstall()


def answers(model):
    names = ("predict", "decision_function", "predict_proba", "kneighbors", "score_samples")
    return {name: np.asarray(getattr(model, name)(X + 0.1)) for name in names if hasattr(model, name)}


SAME = [
    linear_model.LogisticRegression(class_weight="balanced", **TIGHT),
    linear_model.LogisticRegressionCV(Cs=[0.01, 1], cv=2, **TIGHT),
    linear_model.LinearRegression(),
    linear_model.Ridge(),
    linear_model.RidgeCV(),
    linear_model.RidgeClassifier(class_weight="balanced"),
    linear_model.RidgeClassifierCV(class_weight="balanced"),
    linear_model.Lasso(0.1, **TIGHT),
    linear_model.ElasticNetCV(l1_ratio=[0.3, 1], alphas=5, **TIGHT),
    svm.LinearSVC(C=0.01, intercept_scaling=2, **TIGHT),
    svm.LinearSVR(C=0.01, loss="squared_epsilon_insensitive", **TIGHT),
    svm.SVC(class_weight="balanced", tol=1e-10),
    svm.SVR(tol=1e-10),
    svm.OneClassSVM(tol=1e-10),
    neighbors.KNeighborsClassifier(weights="distance"),
    neighbors.KNeighborsRegressor(p=1),
    neighbors.RadiusNeighborsClassifier(2.0, outlier_label="most_frequent"),
    neighbors.LocalOutlierFactor(novelty=True),
]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("model", SAME, ids=lambda model: type(model).__name__)
def test_the_model_is_scikit_learns(model, dtype, calls):
    given = X.astype(dtype), Y if is_classifier(model) else TARGET, *([] if hasattr(model, "leaf_size") else [WEIGHTS])
    ours = clone(model).fit(*given)
    found, data = answers(ours), pickle.dumps(ours)
    assert calls() and not any(calls().values())
    accel.uninstall()
    theirs = clone(model).fit(*given)
    assert b"fastclf" not in data
    for name, expected in answers(theirs).items():
        for answer in found[name], answers(pickle.loads(data))[name]:
            np.testing.assert_allclose(answer, expected, atol=1e-4 if dtype is np.float64 else 2e-2, strict=True)
    for name in ("coef_", "intercept_", "support_vectors_", "_fit_method"):
        assert np.asarray(getattr(ours, name, 0)).dtype == np.asarray(getattr(theirs, name, 0)).dtype, name
    assert {name for name in vars(theirs) if name[0] != "_"} == {name for name in vars(ours) if name[0] != "_"}


def test_liblinear_penalises_the_intercept(calls):
    model = linear_model.LogisticRegression(solver="liblinear", C=0.01, **TIGHT)
    ours = clone(model).fit(sparse.csr_matrix(X), Y == 0)
    assert calls() == {"LogisticRegression.fit": ""}
    accel.uninstall()
    np.testing.assert_allclose(ours.intercept_, model.fit(X, Y == 0).intercept_, atol=1e-6)


def test_an_svc_with_probabilities_answers_as_its_pickle_does(calls):
    model = svm.SVC(probability=True, random_state=0).fit(X, np.arange(150) % 3)
    found = answers(model)
    assert not any(calls().values())
    assert (found["predict"] != found["predict_proba"].argmax(axis=1)).any()
    accel.uninstall()
    for name, expected in answers(model).items():
        np.testing.assert_allclose(found[name], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "weights", "reason"),
    [
        (svm.LinearSVC(multi_class="crammer_singer"), None, "crammer_singer"),
        (svm.LinearSVC(class_weight="balanced"), None, "liblinear"),
        (svm.SVC(kernel=rbf_kernel), None, "function"),
        (svm.SVC(), WEIGHTS - 2 * (np.arange(150) == 0), "Negative"),
        (neighbors.KNeighborsClassifier(metric="canberra"), None, "plain scan"),
    ],
)
def test_what_we_lack_falls_back(model, weights, reason, calls):
    assert model.fit(X, Y, *([] if weights is None else [weights])).score(X, Y) > 0.6
    assert reason in calls()[f"{type(model).__name__}.fit"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (linear_model.LogisticRegression(dual=True, solver="lbfgs"), "dual"),
        (linear_model.Ridge(solver="lbfgs"), "only when positive"),
        (svm.LinearSVC(loss="hinge", dual=False), "Unsupported set"),
        (svm.SVC(kernel="laplacian"), "'kernel' parameter"),
        (neighbors.KNeighborsClassifier(algorithm="kd_tree", metric="cosine"), "not valid"),
    ],
)
def test_scikit_learns_refusals_stay(model, message, calls):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)


def test_a_tree_is_built_only_when_it_is_needed(calls):
    model = neighbors.NearestNeighbors().fit(X)
    model.kneighbors()
    assert "_tree" not in vars(model)
    assert isinstance(vars(pickle.loads(pickle.dumps(model)))["_tree"], neighbors.KDTree)
    other = neighbors.NearestNeighbors(algorithm="ball_tree").fit(X)
    accel.uninstall()
    assert isinstance(vars(other)["_tree"], neighbors.BallTree)


def test_a_changed_model_gets_a_new_twin(calls):
    model = neighbors.KNeighborsClassifier(1).fit(X, Y)
    assert model.score(X, Y) == 1 > model.set_params(n_neighbors=9).score(X, Y)
    assert model.set_params(n_neighbors=1).fit(X, 2 - Y).score(X, 2 - Y) == 1


@pytest.mark.parametrize(
    "run", [cluster.DBSCAN(1.5).fit_predict, manifold.LocallyLinearEmbedding(eigen_solver="dense").fit_transform]
)
def test_other_estimators_use_our_searches(run, calls):
    found = run(X)
    assert any("neighbors" in call for call in calls()) and not any(calls().values())
    accel.uninstall()
    np.testing.assert_allclose(np.abs(found), np.abs(run(X)), atol=1e-6)


def test_uninstall_leaves_no_trace():
    kinds = [base for model in SAME for base in type(model).__mro__]
    before = [dict(vars(kind)) for kind in kinds]
    for step in accel.install, accel.install, accel.uninstall, accel.uninstall:
        step()
    assert [dict(vars(kind)) for kind in kinds] == before


def test_the_global_generator_moves_as_it_would(calls):
    def next_number():
        np.random.seed(0)  # noqa: NPY002
        svm.SVC().fit(X, Y), svm.LinearSVC().fit(X, Y)
        return np.random.random()  # noqa: NPY002

    found = next_number()
    accel.uninstall()
    assert found == next_number()


SCRIPT = """
import sys
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC, LinearSVC
import beside

X, y = load_iris(return_X_y=True)
if __name__ == "__main__":
    print(sys.argv[1:], cross_val_score(SVC(), X, y, cv=3, n_jobs=2).mean() > 0.9)
    LinearSVC(multi_class="crammer_singer").fit(X, y)
    sys.exit(3)
"""


@pytest.mark.parametrize("program", [["code/job.py"], ["-m", "job"]])
def test_a_program_keeps_its_arguments_and_status_and_its_workers_report(program, tmp_path):
    (folder := tmp_path / "code").mkdir()
    (folder / "job.py").write_text(SCRIPT)
    (folder / "beside.py").touch()
    command = [sys.executable, "-m", "fastclf.accel", "--report", *program, "--report", "-m", "--", "x"]
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(
        command, cwd=folder if "-m" in program else tmp_path, env=variables, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (3, "['--report', '-m', '--', 'x'] True\n"), done.stderr
    rows = [line.split()[:3] for line in done.stderr.splitlines()]
    assert ["SVC.fit", "fastclf", "3"] in rows and ["LinearSVC.fit", "scikit-learn", "1"] in rows


def test_the_notebook_extension(run_python, tmp_path):
    pytest.importorskip("IPython")
    cells = "from sklearn.svm import SVC\nplain = SVC.fit\n%load_ext fastclf.accel\nprint(SVC.fit is plain)"
    cells += "\n%unload_ext fastclf.accel\nprint(SVC.fit is plain)"
    script = f"import IPython; IPython.InteractiveShell.instance().run_cell({cells!r}).raise_error()"
    assert run_python("-c", script, IPYTHONDIR=tmp_path).split()[-2:] == ["False", "True"]

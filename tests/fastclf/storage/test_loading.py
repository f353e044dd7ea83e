"""What `load` refuses, and with which words."""

import pickle

import numpy as np
import pytest

import fastclf as f
from fastclf.storage import format_version
from tests.fastclf.storage import forging
from tests.fastclf.storage.models import X, assert_same, fitted

INCONSISTENT = "valid checksum but inconsistent content: .*"


@pytest.fixture
def saved(tmp_path):
    def data(name):
        f.save(fitted(name), tmp_path / "saved.fclf")
        return (tmp_path / "saved.fclf").read_bytes()

    return data


@pytest.fixture
def load(tmp_path):
    def model(data):
        (tmp_path / "given.fclf").write_bytes(data)
        return f.load(tmp_path / "given.fclf")

    return model


def test_every_shorter_file_is_called_truncated(saved, load):
    data = saved("Ridge")
    for length in range(len(data)):
        with pytest.raises(ValueError, match=r"given\.fclf is truncated"):
            load(data[:length])


def test_a_change_to_any_byte_is_noticed(saved, load):
    data = saved("Ridge")
    for at in range(len(data)):
        with pytest.raises(ValueError, match="is damaged or altered" if at >= 8 else "not a fastclf model file"):
            load(data[:at] + bytes([data[at] ^ 2]) + data[at + 1 :])
    with pytest.raises(ValueError, match="is damaged or altered"):
        load(data + b"\n")


@pytest.mark.parametrize(("data", "hint"), [(b"a,b\n1,2\n", ""), (b"PK", ""), (pickle.dumps(f.Ridge()), "pickle")])
def test_a_foreign_file_is_called_so(data, hint, load):
    with pytest.raises(ValueError, match=f"not a fastclf model file.*{hint}"):
        load(data)


def test_a_newer_file_is_called_so_whatever_follows_its_first_bytes(load, tmp_path):
    with pytest.raises(ValueError, match=r"format version 3, which is newer.*Upgrade"):
        load(forging.preamble(3, 0, 0) + b"anything")
    assert format_version(tmp_path / "given.fclf") == 3


def test_a_declared_length_allocates_nothing(load):
    with pytest.raises(ValueError, match="truncated"):
        load(forging.preamble(1, 10, 2**60) + bytes(100))
    with pytest.raises(ValueError, match=INCONSISTENT):
        load(forging.with_checksum(forging.preamble(1, 2**60, 96) + b'{"model":0,"arrays":[]}'.ljust(32)))


@pytest.mark.parametrize(
    ("dtype", "shape", "block", "words"),
    [
        ("<f8", [2**40, 2**40], b"", "larger than the file"),
        ("<f8", [2**40, 0], b"", "empty rows"),
        ("<f8", [-1], b"", "shape"),
        ("<f8", [1], bytes(100), "do not add up"),
        ("<U0", [2**40], b"", "dtype"),
        ("|O", [1], bytes(8), "dtype"),
        (">f8", [1], bytes(8), "dtype"),
        ("<M8[moons]", [1], bytes(8), "dtype"),
        ("|b1", [1], b"\2", "booleans"),
        ("<U1", [1], b"\xff" * 4, "not characters"),
    ],
)
def test_an_impossible_array_is_refused(dtype, shape, block, words, load):
    with pytest.raises(ValueError, match=INCONSISTENT + words):
        load(forging.sealed({"model": {}, "arrays": [{"dtype": dtype, "shape": shape}]}, [block]))


@pytest.mark.parametrize("header", [b"", b"[]", b"\xff", b"[" * 100_000, b"9" * 100_000], ids=len)
def test_an_impossible_header_is_refused(header, load):
    with pytest.raises(ValueError, match=INCONSISTENT + "header"):
        load(forging.sealed(header))


def first(value):
    """A change to an array's first element."""

    def change(array):
        array.flat[0] = value
        return array

    return change


def csr(rows, width):
    return {"csr": [[rows, width], np.zeros(0), np.zeros(0, int), np.zeros(rows + 1, int)]}


def changed(data, place, change):
    model = parent = forging.unpacked(data)
    *way, key = (int(step) if step.isdigit() else step for step in place.split("/"))
    for step in way:
        parent = parent[step]
    parent[key] = change(parent[key]) if callable(change) else change
    return forging.packed(model)


@pytest.mark.parametrize(
    ("name", "place", "change", "words"),
    [
        ("Ridge", "estimator", "os.system", "estimator 'os.system' is unknown"),
        ("Ridge", "estimator", "SVR", "argument"),
        ("Ridge", "fitted/predict", 1, "attribute 'predict' is unknown"),
        ("SVC", "fitted/_packed", 1, "attribute '_packed' is unknown"),
        ("Ridge", "arguments/__class__", 1, "argument '__class__' is unknown"),
        ("Ridge", "arguments/alpha", {"pickle": "gAQu"}, "no tag"),
        ("Ridge", "arguments/alpha", {"array": 0}, "another value has"),
        ("Ridge", "arguments/alpha", {"range": [0, 10**12, 1]}, "too long"),
        ("Ridge", "arguments/alpha", {"objects": [[2**40], []]}, "objects"),
        ("Ridge", "arguments/n_jobs", 0, "n_jobs"),
        ("RidgeCV", "arguments/cv", {"splitter": ["GridSearchCV", {"dict": [[], []]}]}, "no splitter"),
        ("ridge-random-state", "arguments/random_state/random_state/1", 625, "RandomState"),
        ("Ridge", "fitted", lambda fitted: {"n_features": 3}, "coef_ is missing"),
        ("Ridge", "fitted/n_features", 4, "coef_ has shape"),
        ("Ridge", "fitted/coef", first(np.nan), "coef_ has a value"),
        ("Ridge", "fitted/coef", lambda coef: coef.astype(int), "coef_ is not an array"),
        ("Ridge", "fitted/intercept", np.zeros(2), "intercept_ has shape"),
        ("Ridge", "fitted/first_index", 2, "_first_index"),
        ("Ridge", "fitted/history", np.zeros((2, 2)), "_history has shape"),
        ("Ridge", "fitted", lambda fitted: fitted | {"n_features": 2**40, "coef": csr(1, 2**40)}, "too large"),
        ("LinearSVC", "fitted/classes", lambda classes: classes[:2], "number of rows"),
        ("LinearSVC", "fitted/classes", first("elm"), "twice"),
        ("logistic-frame", "fitted/feature_names/objects/1/0", 1, "not text"),
        ("logistic-sparsified", "fitted/coef/csr/2", first(3), "column index out of range"),
        ("ridge-sparse-marks", "fitted/indicator/tuple/1", "load_npz", "no sparse class"),
        ("SVC", "fitted/n_support", lambda counts: counts + 1, "does not add up"),
        ("SVC", "fitted/n_support", lambda counts: counts + np.array([-20, 20, 0]), "out of range"),
        ("SVC", "fitted/dual", lambda dual: dual[:1], "_dual has shape"),
        ("SVC", "fitted/intercepts", first(np.inf), "_intercepts has a value"),
        ("SVC", "fitted/support_vectors", lambda rows: rows[:-1], "support_vectors_ has shape"),
        ("SVC", "fitted/kernel/tuple/0", "eval", "kernel is none of"),
        ("SVC", "fitted/kernel/tuple/1", -1.0, "gamma"),
        ("SVC", "fitted/kernel/tuple/3", 10**12, "degree"),
        ("SVC", "fitted/prob_a", np.zeros(2), "probA_ has shape"),
        ("SVC", "arguments/decision_function_shape", "x", "decision_function_shape"),
        ("svc-linear", "fitted/normals", lambda normals: normals[:, :2], "_normals has shape"),
        ("svc-precomputed", "fitted/support", first(30), "support_ has a value out of range"),
        ("svc-sparse", "fitted/support_vectors/csr/2", first(-1), "column index out of range"),
        ("NystroemSVC", "fitted/dual_coef", lambda dual: dual[:, 1:], "dual_coef_ has shape"),
        ("NystroemSVC", "fitted/candidates", first(5), "do not rise"),
        ("KNeighborsClassifier", "fitted/labels", first(3), "_labels has a value out of range"),
        ("KNeighborsClassifier", "fitted/labels", first(-1), "_labels has a value out of range"),
        ("KNeighborsClassifier", "fitted/rows", first(1e200), "too large"),
        ("KNeighborsClassifier", "arguments/n_neighbors", 0, "n_neighbors"),
        ("KNeighborsClassifierCV", "fitted/n_neighbors", 2, "not among"),
        ("KNeighborsRegressor", "fitted/targets", lambda targets: targets[1:], "_targets has shape"),
        ("KNeighborsRegressor", "fitted/metric", "precomputed", "square"),
        ("knn-outputs", "fitted/labels", np.ones((2, 30), np.int32), "_labels has a value out of range"),
        ("knn-weighted", "fitted/sample_weight", np.zeros(30), "all zero"),
        ("knn-weighted", "fitted/metric_params/dict/1/0", 0, "power"),
        ("knn-sparse", "fitted/rows/csr/2", np.zeros_like, "indices do not rise"),
        ("knn-sparse", "fitted/rows/csr/3", lambda starts: np.r_[0, 10**6, starts[2:]], "row starts"),
        ("pipeline", "columns", None, "encoding"),
        ("pipeline", "columns/dict/1/7", ["ash", "elm"], "one label for each class"),
        ("pipeline", "fitted", lambda fitted: fitted | {"n_features": 2, "coef": np.ones((3, 2))}, "makes 3 features"),
    ],
)
def test_inconsistent_content_is_refused(name, place, change, words, saved, load):
    data = changed(saved(name), place, change)
    with pytest.raises(ValueError, match=INCONSISTENT + words):
        load(data)


def test_an_argument_that_is_younger_than_the_file_has_its_default(saved, load):
    model = forging.unpacked(saved("Ridge"))
    del model["arguments"]["max_time"]
    assert_same(load(forging.packed(model)), fitted("Ridge"))


@pytest.mark.parametrize("scoring", ["retired", {"scorer": ["get_scorer", True, "predict", {"dict": [[], []]}]}])
def test_a_scorer_that_scikit_learn_lacks_does_not_close_the_file(scoring, saved, load):
    model = load(changed(saved("LogisticRegressionCV"), "arguments/scoring", scoring))
    predicted = model.predict(X)
    assert_same(predicted, fitted("LogisticRegressionCV").predict(X))
    with pytest.raises(ValueError, match="did not hold scoring"):
        model.score(X, predicted)

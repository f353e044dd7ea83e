"""A loaded model is the saved one."""

import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics, model_selection
from sklearn.base import clone, is_classifier

import fastclf as f
from fastclf._registry import ESTIMATORS
from fastclf.linear import _stored
from fastclf.storage import FORMAT_VERSION, format_version
from fastclf.storage._searches import _SPLITTERS
from tests.fastclf.storage import forging
from tests.fastclf.storage.models import (
    NAMES,
    NUMBERS,
    PUBLIC,
    TARGET,
    WORDS,
    X,
    answers,
    assert_same,
    default,
    fitted,
    reloaded,
)


def test_the_registered_estimators_are_the_public_ones():
    assert {name: entry.kind for name, entry in ESTIMATORS.items()} == {name: getattr(f, name) for name in PUBLIC}


@pytest.mark.parametrize("name", NAMES)
def test_every_attribute_and_answer_returns(name, tmp_path):
    """A new fitted attribute fails here until a `@stores` of its estimator names it."""
    model = fitted(name)
    loaded = reloaded(model, tmp_path)
    assert_same(loaded, model, name)
    assert_same(answers(loaded), answers(model))
    first = (tmp_path / "model.fclf").read_bytes()
    f.save(pickle.loads(pickle.dumps(loaded)), str(tmp_path / "again.fclf"))
    assert (tmp_path / "again.fclf").read_bytes() == first
    assert format_version(tmp_path / "again.fclf") == FORMAT_VERSION == 2


def test_an_attribute_that_the_table_lacks_is_named(tmp_path):
    model = default("Ridge")
    model.novel_ = 1
    with pytest.warns(UserWarning, match="does not keep.*novel_") as caught:
        f.save(model, tmp_path / "model.fclf")
    assert caught[0].filename == __file__
    assert not hasattr(f.load(tmp_path / "model.fclf"), "novel_")


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([-3, 0, 7], np.int8),
        np.array([0, 2**63 + 1, 2**64 - 1], np.uint64),
        np.array([0, 1, 2], np.float32),
        np.array(["", "\N{DECIDUOUS TREE}", "a\0b"]),
        np.array(["nan", "None", "\ud800"], object),
        np.array([np.str_("a"), np.str_("b")], object),
        np.array(["2020-01-01", "2021-05-05"], "datetime64[D]"),
        np.array([1, 5], "timedelta64[ms]"),
    ],
    ids=lambda classes: str(classes.dtype),
)
@pytest.mark.parametrize("kind", [f.RidgeClassifier, f.KNeighborsClassifier])
def test_labels_keep_their_type(kind, classes, tmp_path):
    model = kind().fit(X, classes[NUMBERS % len(classes)])
    assert_same(reloaded(model, tmp_path).predict(X), model.predict(X))


def test_arrays_of_the_other_byte_order_are_written_little_endian(tmp_path):
    model = f.RidgeClassifier(np.array([2.0], ">f8")).fit(X, WORDS.astype(">U4"))
    loaded = reloaded(model, tmp_path)
    header, _ = forging.parts((tmp_path / "model.fclf").read_bytes())
    assert {entry["dtype"][0] for entry in header["arrays"]} == {"<"}
    assert loaded.alpha.tolist() == [2.0]
    assert loaded.predict(X).tolist() == model.predict(X).tolist()


def test_arguments_keep_their_types(tmp_path):
    generator = np.random.RandomState(5)
    generator.normal()  # which leaves a second value waiting
    weights = {0: 1, np.int64(1): np.float32(2), 2.0: 0.1, "2": -0.0, None: np.nan, b"\xff": (), 2**64 - 1: [np.inf]}
    model = default("LogisticRegression").set_params(
        C=np.inf, class_weight=weights, random_state=generator, max_iter=np.uint8(9), fit_intercept=np.True_
    )
    loaded = reloaded(model, tmp_path)
    assert_same(loaded.get_params(), model.get_params())
    assert_same(loaded.random_state.normal(size=3), generator.normal(size=3))


def test_other_containers_return_as_plain_ones(tmp_path):
    model = f.RidgeClassifier(pd.Series([2.0]), class_weight=Counter(NUMBERS.tolist())).fit(X, NUMBERS)
    loaded = reloaded(model, tmp_path)
    assert_same([loaded.alpha, loaded.class_weight], [np.array([2.0]), dict(model.class_weight)])


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV", "Lasso", "SVC", "SVR", "NystroemSVC"])
def test_a_warm_start_goes_on_from_the_file(name, tmp_path):
    model = pickle.loads(pickle.dumps(fitted(name))).set_params(warm_start=True)
    loaded, y = reloaded(model, tmp_path), WORDS if is_classifier(model) else TARGET
    assert_same(loaded.fit(X * 1.01, y), model.fit(X * 1.01, y))


def test_a_model_that_was_changed_after_the_fit_stays_so(tmp_path):
    model = default("SVC").set_params(kernel="poly", gamma=3, probability=True)
    assert_same(reloaded(model, tmp_path).decision_function(X), fitted("SVC").decision_function(X))


def test_the_optional_attributes_return(tmp_path):
    model = default("SVC")
    model._first_index, model._history = 1, np.array([[0, 1, 0.5], [2, 3, 0]])
    assert_same(reloaded(model, tmp_path), model)


def test_coefficients_too_sparse_to_declare_are_written_in_full(tmp_path, monkeypatch):
    monkeypatch.setattr(_stored, "_FREE_ELEMENTS", 2)
    model = default("LinearSVC")
    model.coef_ = sparse.csr_matrix((3, 3))
    assert_same(reloaded(model, tmp_path), model)
    assert forging.unpacked((tmp_path / "model.fclf").read_bytes())["fitted"]["coef"].shape == (3, 3)


def test_large_rows_are_not_copied(tmp_path):
    rows = np.random.default_rng(0).normal(size=(20_000, 100))
    model = f.NearestNeighbors().fit(rows)
    reloaded(model, tmp_path)  # a first load compiles, which takes memory too
    tracemalloc.start()
    try:
        f.save(model, tmp_path / "model.fclf")
        saving = tracemalloc.get_traced_memory()[1]
        loaded = f.load(tmp_path / "model.fclf")
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 0.1 * rows.nbytes
    # The index packs a float32 copy.
    assert loading < 1.1 * rows.nbytes + rows.nbytes / 2
    assert np.array_equal(loaded._fit_X, rows)


@pytest.mark.parametrize("name", _SPLITTERS)
def test_the_splitters_of_scikit_learn_return(name, tmp_path):
    needed = {"LeavePGroupsOut": [2], "LeavePOut": [2], "PredefinedSplit": [NUMBERS]}
    model = default("RidgeCV").set_params(cv=getattr(model_selection, name)(*needed.get(name, [])))
    assert_same(reloaded(model, tmp_path).cv, model.cv)


def test_lists_of_folds_and_named_scorers_return(tmp_path):
    model = f.RidgeCV(cv=list(model_selection.KFold(2).split(X))).fit(X, TARGET)
    for name in ("neg_mean_squared_error", "roc_auc", "f1_macro", "matthews_corrcoef", "neg_log_loss"):
        assert_same(reloaded(model.set_params(scoring=metrics.get_scorer(name)), tmp_path), model)


class OwnFolds(model_selection.KFold):
    pass


@pytest.mark.parametrize(
    ("argument", "make"),
    [
        ("cv", lambda: OwnFolds(2)),
        ("cv", lambda: model_selection.KFold(2).split(X)),
        ("scoring", lambda: lambda model, X, y: 1.0),
        ("scoring", lambda: metrics.make_scorer(lambda y, predicted: 1.0)),
    ],
)
def test_a_search_by_the_users_code_is_saved_without_it(argument, make, tmp_path):
    model = f.RidgeCV(**{argument: make()}).fit(X, TARGET)
    with pytest.warns(UserWarning, match=f"cannot hold this {argument}"):
        f.save(model, tmp_path / "model.fclf")
    loaded = reloaded(f.load(tmp_path / "model.fclf"), tmp_path)
    assert_same([loaded.predict(X), loaded.alpha_], [model.predict(X), model.alpha_])
    assert "not in the model file" in repr(loaded)
    with pytest.raises(ValueError, match=rf"set_params\({argument}="):
        clone(loaded).fit(X, TARGET)
    assert_same(loaded.set_params(**{argument: make()}).fit(X, TARGET).coef_, model.coef_)

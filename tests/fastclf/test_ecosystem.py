"""The tools that are built on scikit-learn take our models."""

import numpy as np
import pytest
from sklearn import neighbors
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastclf as f
from tests.fastclf.storage import models

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:scikit-learn's SVC predicts")

X, Y = make_classification(200, 6, n_informative=4, n_classes=3, weights=[0.6, 0.3], random_state=0)
X = X.astype(np.float32)
EXPORTED = {
    "softmax": (f.LogisticRegression(), Y),
    "sigmoid": (f.LogisticRegression(), Y % 2),
    "one against all": (f.LogisticRegression(multi_class="ovr"), Y),
    "linear svc": (f.LinearSVC(), Y),
    "ridge": (f.Ridge(), X[:, 0] + Y),
    "svc": (f.SVC(), Y % 2),
    "svc probabilities": (f.SVC(probability=True), Y),
    "svr": (f.SVR(), X[:, 0] + Y),
    "knn": (f.KNeighborsClassifier(), Y),
    "knn regressor": (f.KNeighborsRegressor(), X[:, 0] + Y),
    "pipeline": (make_pipeline(StandardScaler(), f.LogisticRegression()), Y),
}


def assert_onnx_agrees(model, converted):
    runtime, skl2onnx = pytest.importorskip("onnxruntime"), pytest.importorskip("skl2onnx")
    graph = skl2onnx.to_onnx(converted, X[:1])
    session = runtime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    labels, *rest = session.run(None, {"X": X + 0.1})
    if hasattr(model, "predict_proba"):
        shares = [[row[label] for label in model.classes_] for row in rest[0]]
        np.testing.assert_allclose(
            shares, model.predict_proba(X + 0.1), atol=5e-3 if isinstance(model, f.SVC) else 1e-5
        )
    if not getattr(model, "probability", False):
        np.testing.assert_allclose(labels.ravel(), model.predict(X + 0.1), atol=1e-4)


@pytest.mark.parametrize("name", EXPORTED)
def test_onnx_runtime_gives_our_answers(name):
    model, y = EXPORTED[name]
    assert_onnx_agrees(model.fit(X, y), f.to_sklearn(model))


@pytest.mark.parametrize("name", EXPORTED)
def test_a_direct_export_raises(name):
    skl2onnx, (model, y) = pytest.importorskip("skl2onnx"), EXPORTED[name]
    with pytest.raises(skl2onnx.common.exceptions.MissingShapeCalculator, match="fastclf"):
        skl2onnx.to_onnx(model.fit(X, y), X[:1])


class Registered(f.LogisticRegression):
    """So that the registration outlives no other test."""


@pytest.mark.parametrize(("arguments", "y"), [({}, Y), ({}, Y % 2), ({"multi_class": "ovr"}, Y)])
def test_the_linear_converter_registered_by_hand_is_right(arguments, y):
    skl2onnx = pytest.importorskip("skl2onnx")
    from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes as shapes
    from skl2onnx.operator_converters.linear_classifier import convert_sklearn_linear_classifier as converter

    options = {"zipmap": [True, False, "columns"], "nocl": [True, False], "raw_scores": [True, False]}
    skl2onnx.update_registered_converter(Registered, "FastclfRegistered", shapes, converter, options=options)
    model = Registered(**arguments).fit(X, y)
    assert_onnx_agrees(model, model)


@pytest.mark.parametrize("name", models.PUBLIC)
def test_skops_needs_to_trust_only_the_estimator(name):
    skops, model = pytest.importorskip("skops.io"), models.fitted(name)
    trusted = skops.get_untrusted_types(data=(data := skops.dumps(model)))
    assert trusted == [f"{type(model).__module__}.{name}"]
    models.assert_same(models.answers(skops.loads(data, trusted=trusted)), models.answers(model))


@pytest.mark.parametrize("converted", [False, True])
def test_mlflow_saves_and_serves(converted, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    mlflow, model = pytest.importorskip("mlflow"), f.SVC().fit(X, Y)
    saved, trust = (f.to_sklearn(model), {}) if converted else (model, {"skops_trusted_types": ["fastclf.svm.SVC"]})
    mlflow.sklearn.save_model(saved, "model", serialization_format="skops", pip_requirements=["fastclf"], **trust)
    np.testing.assert_array_equal(mlflow.pyfunc.load_model("model").predict(X), model.predict(X))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_shap_explains_a_linear_model_exactly():
    shap, model = pytest.importorskip("shap"), f.LogisticRegression().fit(X, Y % 2)
    found = shap.Explainer(model, X[:50])(X[:5])
    np.testing.assert_allclose(found.values, model.coef_ * (X[:5] - X[:50].mean(axis=0)), atol=1e-5)


@pytest.mark.parametrize(
    ("sampler", "argument", "search"),
    [
        ("under_sampling.OneSidedSelection", "n_neighbors", "KNeighborsClassifier"),
        ("under_sampling.CondensedNearestNeighbour", "n_neighbors", "KNeighborsClassifier"),
        ("over_sampling.SMOTE", "k_neighbors", "NearestNeighbors"),
    ],
)
def test_imbalanced_learn_samples_the_same_rows(sampler, argument, search):
    module, name = sampler.split(".")
    kind = getattr(pytest.importorskip(f"imblearn.{module}"), name)
    ours, theirs = (
        kind(**{argument: getattr(library, search)(n_neighbors=1 + 2 * (name == "SMOTE"))}, random_state=0)
        for library in (f, neighbors)
    )
    np.testing.assert_array_equal(ours.fit_resample(X, Y)[0], theirs.fit_resample(X, Y)[0])

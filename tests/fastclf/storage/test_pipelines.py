"""A pipeline comes back from its file as scikit-learn's own, and a forged one is refused."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures

import fastclf
from fastclf.storage import _container
from tests.fastclf.pipelines import FRONTS, filled, fitted, split, table

NEW = table(1, 50, spread=2)[0]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "pipeline.fclf"


@pytest.mark.parametrize(("front", "model"), [(each, "logistic") for each in FRONTS] + [("usual", "theirs")])
def test_it_answers_names_and_refits_as_before(front, model, path):
    pipeline = fitted(front, model)
    fastclf.save(pipeline, path)
    loaded, expected = fastclf.load(path), pipeline.predict_proba(NEW)
    assert list(loaded.named_steps) == list(pipeline.named_steps) and type(loaded[-1]) is fastclf.LogisticRegression
    np.testing.assert_allclose(loaded.predict_proba(NEW), expected, rtol=1e-12)
    np.testing.assert_allclose(fastclf.Predictor(loaded).predict_proba(NEW), expected, rtol=1e-6)
    assert loaded[:-1].get_feature_names_out().tolist() == pipeline[:-1].get_feature_names_out().tolist()
    assert type(loaded[:-1].transform(NEW)) is type(pipeline[:-1].transform(NEW))
    other = table(2)
    np.testing.assert_allclose(
        clone(loaded).fit(*other).predict_proba(NEW), clone(pipeline).fit(*other).predict_proba(NEW), atol=1e-2
    )
    written = path.read_bytes()
    fastclf.save(loaded, path)
    assert path.read_bytes() == written


@pytest.mark.parametrize(
    ("front", "error", "cause"),
    [
        (split(filled(PolynomialFeatures()), "drop"), TypeError, "the step PolynomialFeatures"),
        (split("drop", OneHotEncoder(feature_name_combiner=lambda a, b: f"{a}{b}")), ValueError, "holds a function"),
    ],
)
def test_a_step_that_is_code_is_refused(front, error, cause, path):
    with pytest.raises(error, match=cause):
        fastclf.save(make_pipeline(front, fastclf.SVC()).fit(*table()), path)
    assert not path.exists()


def nodes(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from nodes(child)


def opens_whole_or_is_refused(document, arrays, path):
    with path.open("wb") as file:
        _container.write(file, document, arrays)
    try:
        return fastclf.load(path)
    except ValueError as error:
        assert "inconsistent content" in str(error)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("front", ["markers", "components", "rare grouped", "our encoder"])
def test_no_changed_value_gets_another_error(front, path):
    fastclf.save(fitted(front), path)
    (document, arrays), refused = _container.read(path), 0
    for number, (parent, key) in enumerate(list(nodes(document["pipeline"]))):
        before, parent[key] = parent[key], [None, "x", -1, [], 2**40, True][number % 6]
        refused += opens_whole_or_is_refused(document, arrays, path) is None
        parent[key] = before
    assert refused > number / 2


@pytest.mark.parametrize("front", ["usual", "components", "texts filled"])
def test_every_shape_is_checked(front, path):
    fastclf.save(fitted(front), path)
    document, arrays = _container.read(path)
    for k, array in enumerate(arrays):
        if array.ndim and len(array) > 1 and {"array": k} != document["fitted"]["history"]:
            assert opens_whole_or_is_refused(document, [*arrays[:k], array[1:], *arrays[k + 1 :]], path) is None, array


def test_a_pipeline_at_the_end_joins_the_outer_one(path):
    pipeline = make_pipeline(split(filled(), "drop"), make_pipeline(filled(), fastclf.SVC())).fit(*table())
    fastclf.save(pipeline, path)
    assert list(fastclf.load(path).named_steps) == ["columntransformer", "pipeline-pipeline", "pipeline-svc"]
    np.testing.assert_array_equal(fastclf.load(path).decision_function(NEW), pipeline.decision_function(NEW))

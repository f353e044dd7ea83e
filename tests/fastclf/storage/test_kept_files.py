"""Files of each format open in every release. If a test here fails, mend the loader: the files stay as they are."""

import json

import numpy as np
import pytest
from sklearn.base import clone

import fastclf as f
from fastclf._registry import ESTIMATORS
from fastclf.storage import format_version
from fastclf.storage._transformers import TRANSFORMERS
from tests.fastclf.storage import forging
from tests.fastclf.storage.models import PUBLIC, WORDS, X, assert_same, queries_for, reloaded
from tests.fastclf.storage.recording import FOLDER, frame_of, plain

FILES = sorted(FOLDER.parent.glob("format_*/*.fclf"))


def assert_close(found, recorded):
    """Floats may round differently on another CPU."""
    assert type(found) is type(recorded)
    if isinstance(recorded, list):
        for pair in zip(found, recorded, strict=True):
            assert_close(*pair)
    else:
        assert found == (pytest.approx(recorded, rel=1e-10, abs=1e-10) if isinstance(recorded, float) else recorded)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_kept_file_gives_its_recorded_answers(path):
    model, record = f.load(path), json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    assert path.parent.name == f"format_{format_version(path)}"
    queries = frame_of(record["table"]) if "table" in record else queries_for(model, np.array(record["queries"]))
    for method, recorded in record["answers"].items():
        assert_close(plain(getattr(model, method)(queries)), recorded)


@pytest.mark.parametrize(
    "name", ["LogisticRegression", "LogisticRegressionCV", "logistic-cv-new", "logistic-cv-ratios"]
)
def test_a_file_from_before_alpha_is_whole(name, tmp_path):
    model = f.load(FOLDER.parent / "format_1" / f"{name}.fclf")
    assert "alpha" not in repr(model)
    assert_same(reloaded(model, tmp_path), model)
    assert vars(clone(model).fit(X, WORDS)).keys() == vars(model).keys()
    if name != "LogisticRegression":
        np.testing.assert_allclose([*model.alphas_ * model.Cs_, *np.ravel(model.alpha_ * model.C_)], 1)


def test_every_estimator_and_stored_name_is_in_a_kept_file():
    documents = [forging.unpacked(path.read_bytes()) for path in FILES]
    assert {document["estimator"] for document in documents} == set(PUBLIC)
    assert any("columns" in document for document in documents)
    kept = {name for document in documents for name in document["fitted"]}
    assert kept == {name for entry in ESTIMATORS.values() for group in entry.stored for name in group.attributes}
    text = repr(documents)
    assert all(
        repr(name) in text for name in (*TRANSFORMERS, "ColumnTransformer", "cycles", "is_clock", "size", "grouped")
    )

"""docs/reference has every public name, and the docstrings name every argument and fitted attribute."""

import importlib
import inspect
import re
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

import fastclf

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
INDEX = (FOLDER / "index.md").read_text(encoding="utf-8")
MODULES = ["fastclf", "fastclf.accel", "fastclf.data", "fastclf.pairwise", "fastclf.plot", "fastclf.storage"]
ESTIMATORS = [name for name in fastclf.__all__ if hasattr(getattr(fastclf, name), "fit")]


def public_paths():
    """Each public name once, by its shortest path."""
    paths = {}
    for module in MODULES:
        for name in importlib.import_module(module).__all__:
            paths.setdefault(name, f"{module}.{name}")
    return {name: path for name, path in paths.items() if path not in MODULES}


def described(name):
    """The names in an estimator's docstring, and in those of the estimators that it defers to."""
    text = inspect.getdoc(getattr(fastclf, name))
    names = {*re.findall(r"(?m)^(\w+) : ", text), *re.findall(r"`(\w+)`", text)}
    return names.union(*map(described, re.findall(r"those\s+of\s+`(\w+)`", text)))


def test_each_public_name_has_one_entry():
    pages = [path.read_text(encoding="utf-8") for path in FOLDER.glob("*.md")]
    assert sorted(re.findall(r"(?m)^::: (\S+)", "\n".join(pages))) == sorted(public_paths().values())


def test_the_index_lists_each_public_name():
    assert set(public_paths()) <= set(re.findall(r"`(\w+)`", INDEX.split("\n## ")[1]))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_docstring_names_each_argument_and_attribute(name):
    model = getattr(fastclf, name)().fit(*load_iris(return_X_y=True))
    attributes = {attribute for attribute in vars(model) if re.fullmatch(r"[a-zA-Z]\w*_", attribute)}
    assert {*model.get_params(), *attributes} - described(name) == {"n_features_in_"}  # which the index describes

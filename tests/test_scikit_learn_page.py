"""docs/scikit-learn.md names each way in which our interface differs from that of the installed scikit-learn."""

import inspect
import math
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn import linear_model, neighbors, svm
from sklearn.datasets import load_iris
from sklearn.metrics import pairwise

import fastclf

PAGE = (Path(__file__).parents[1] / "docs" / "scikit-learn.md").read_text(encoding="utf-8")
ESTIMATORS = {
    name: (getattr(fastclf, name), getattr(module, name))
    for module in (linear_model, neighbors, svm)
    for name in fastclf.__all__
    if hasattr(module, name)
}
FUNCTIONS = {name: (getattr(fastclf.pairwise, name), getattr(pairwise, name)) for name in fastclf.pairwise.__all__}
MISSING, CHANGED, ADDED = "Not supported", "Other defaults", "Additions"


def release(version):
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def rows(heading):
    """Whom each row of a section's table concerns, and the rest of the row."""
    return re.findall(r"(?m)^\| (.*?) \| (.*)", PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0])


OLDER = [row for row in rows("Older releases") if release(sklearn.__version__) < release(row[1].split("|")[-2])]


def listed(heading, owner):
    """The words in code in those rows that concern `owner`: of a section, and on the installed release."""
    family = "neighbours" if "Neighbors" in owner else owner
    words = set()
    for where, what in rows(heading) + OLDER:
        if {"all", owner, family} & set(re.findall(r"\w+", where)):
            words.update(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", what))))
    return words


def arguments(function):
    return inspect.signature(function).parameters


def keyword_catchers(function):
    return {name for name, argument in arguments(function).items() if argument.kind is argument.VAR_KEYWORD}


def positional(function):
    return [name for name, argument in arguments(function).items() if argument.kind is argument.POSITIONAL_OR_KEYWORD]


def methods(estimator):
    return {name for name in dir(estimator) if not name.startswith("_") and callable(getattr(estimator, name, None))}


def check_names(owner, ours, theirs):
    assert set(theirs) - set(ours) - listed(MISSING, owner) == set()
    assert set(ours) - set(theirs) - listed(ADDED, owner) == set()


def check_signature(owner, ours, theirs):
    assert positional(ours)[: len(positional(theirs))] == positional(theirs)
    own, other = arguments(ours), arguments(theirs)
    changed = {name for name in own if name in other and own[name].default != other[name].default}
    assert changed - listed(CHANGED, owner) == set()
    if catchers := keyword_catchers(ours):
        assert set(own) - set(other) - catchers - listed(ADDED, owner) == set()
    else:
        # pairwise_distances takes `p` by name, where scikit-learn catches it.
        check_names(owner, set(own) - ({"p"} if owner == "pairwise_distances" else set()), other)


@pytest.mark.parametrize("name", [*ESTIMATORS, *FUNCTIONS])
def test_arguments_and_defaults(name):
    check_signature(name, *(ESTIMATORS | FUNCTIONS)[name])


@pytest.mark.parametrize("name", ESTIMATORS)
def test_methods(name):
    ours, theirs = ESTIMATORS[name]
    check_names(name, methods(ours), methods(theirs))
    for method in methods(ours) & methods(theirs):
        if not method.endswith("_request"):  # made from the other methods' signatures
            check_signature(name, getattr(ours, method), getattr(theirs, method))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_fitted_attributes(name):
    X, y = load_iris(return_X_y=True)
    found = []
    for estimator in ESTIMATORS[name]:
        with warnings.catch_warnings(action="ignore"):  # scikit-learn's, of convergence and deprecation
            model = estimator(**({"Cs": 2} if name == "LogisticRegressionCV" else {})).fit(X, y)
            found.append({each for each in dir(model) if re.fullmatch(r"[a-zA-Z]\w*_", each) and hasattr(model, each)})
    check_names(name, *found)


@pytest.mark.parametrize(
    ("owner", "metrics", "use"),
    [
        (
            "NearestNeighbors",
            set().union(*neighbors.VALID_METRICS.values()),
            lambda metric: fastclf.NearestNeighbors(
                metric=metric, metric_params={"func": math.dist} if metric == "pyfunc" else None
            ).fit(np.eye(2) if metric == "precomputed" else np.eye(3)[:, :2]),
        ),
        (
            "pairwise_distances",
            set(pairwise._VALID_METRICS),
            lambda metric: fastclf.pairwise.pairwise_distances(np.eye(3), metric=metric),
        ),
    ],
    ids=["neighbours", "pairwise"],
)
def test_a_metric_is_refused_only_if_the_page_says_so(owner, metrics, use):
    refused = set()
    for metric in metrics:
        try:
            use(metric)
        except ValueError:
            refused.add(metric)
    assert ("hamming" in refused) == (owner == "pairwise_distances")
    assert refused - listed(MISSING, owner) == set()

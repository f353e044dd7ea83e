"""`fastclf train`: what it learns, which model it takes, and what it refuses."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastclf
from fastclf._sources import disk, memory
from fastclf.cli import _models
from fastclf.encoding import _parsed_file
from fastclf.encoding._holdout import Holdout

TRAIN = "train shop.csv --target label -o m.fclf"


def test_it_learns_what_scikit_learn_does_without_the_held_out_rows(run, shop, small_blocks):
    held = Holdout(0.25, 7).among(0, len(shop))
    shop.loc[held.argmax(), ["city", "price"]] = "Held", 1e6
    shop.to_csv("shop.csv", index=False)
    result = run(f"{TRAIN} --holdout 0.25 --seed 7 --json").json
    model, kept = fastclf.load("m.fclf"), shop[~held]
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit_transform(kept[["price"]])
    X = np.hstack([numbers, OneHotEncoder(sparse_output=False).fit_transform(kept[["city"]].fillna(""))])
    assert_allclose(model["columns"].transform(kept), X, atol=1e-12)
    assert_allclose(model["model"].coef_, fastclf.LogisticRegression().fit(X, kept["label"]).coef_, atol=1e-3)
    assert (result["rows"], result["holdout"]["rows"]) == (45, 15)
    assert result["holdout"]["accuracy"] == model.score(shop[held], shop["label"][held])


def test_python_predicts_as_the_command_does(run, shop):
    run(TRAIN)
    expected, model = run("predict m.fclf shop.csv").rows, fastclf.load("m.fclf")
    for frame in (shop[["price", "city"]], shop.convert_dtypes(), pl.read_csv("shop.csv"), shop.to_numpy()):
        assert model.predict(frame).tolist() == expected


def test_rows_on_the_disk_give_the_same_model(run, shop, monkeypatch, request):
    run(TRAIN)
    whole = fastclf.load("m.fclf")
    request.getfixturevalue("small_blocks")
    monkeypatch.setattr(disk, "SPILL_AFTER", 0)
    monkeypatch.setattr(_parsed_file, "CHUNK_BYTES", 200)
    monkeypatch.setattr(memory, "available_memory", lambda: 100)
    run(TRAIN)
    assert_allclose(fastclf.load("m.fclf").predict_proba(shop), whole.predict_proba(shop), atol=1e-4)
    assert "error: SVC needs all rows in memory" in run(f"{TRAIN} --model svc", 1).err


def test_many_categories_stay_sparse(run, write):
    write("word,y\n" + "".join(f"w{k % 300},{k % 2}\n" for k in range(600)))
    assert run("train t.csv --target y -o m.fclf --json").json["features"] == 300
    assert sparse.issparse(fastclf.load("m.fclf")["columns"].transform([["w1"]]))
    assert run("evaluate m.fclf t.csv --json").json["accuracy"] == 1


@pytest.mark.parametrize(
    ("values", "flags", "model"),
    [
        ("u v", "", "LogisticRegression"),
        ("3 4 5", "", "LogisticRegression"),
        ("3 4 5", "--task regression", "Ridge"),
        ("3 4 5", "--model ridge", "Ridge"),
        ("0 1", "--model ridge", "RidgeClassifier"),
        ("0.5 1", "", "Ridge"),
        ("0.5 1", "--task classification", "LogisticRegression"),
        (" ".join(map(str, range(21))), "", "Ridge"),
    ],
)
def test_the_task_is_chosen_and_printed(run, write, values, flags, model):
    write("x,y\n" + "".join(f"{k},{value}\n" for k, value in enumerate(values.split() * 2)))
    task = "regression" if model == "Ridge" else "classification"
    assert run(f"train t.csv --target y -o m.fclf {flags}").out.startswith(f"Task: {task} (")
    assert type(fastclf.load("m.fclf")["model"]).__name__ == model


def test_a_classifier_takes_fractions_only_on_request(refusal, write):
    write("x,y\n1,0.5\n2,1.5\n")
    assert "has fractions, but --model svc is a classifier" in refusal("train t.csv --target y --model svc -o m.fclf")


def test_every_supervised_estimator_has_a_name():
    offered = {kind for tasks in _models.MODELS.values() for kinds in tasks.values() for kind in kinds.values()}
    scored = {kind for name in fastclf.__all__ if hasattr(kind := getattr(fastclf, name), "score")}
    # A radius may leave a row without an answer.
    assert scored - offered == {fastclf.RadiusNeighborsClassifier, fastclf.RadiusNeighborsRegressor}


def test_arguments_and_tuning(run, shop):
    result = run(f"{TRAIN} --set C=inf --set class-weight=balanced --set max_iter=1 --json")
    assert {"C": "inf", "class_weight": "balanced"}.items() <= result.json["arguments"].items()
    assert "warning: LogisticRegression stopped before" in result.err
    assert run(f"{TRAIN} --tune --set Cs=0.001,10 --json").json["tuned"]["C"] == 10
    assert "Tuned: C=10" in run("info m.fclf").out
    assert run(f"{TRAIN} --tune --set alphas=1000,0.1 --json").json["tuned"] == {"C": 10, "alpha": 0.1}


@pytest.mark.parametrize(
    ("labels", "typed"),
    [("+1 -1", [1, -1]), ("007 1.0", [7, 1]), ("TRUE FALSE", [True, False]), ("0.50 1.5", ["0.50", "1.5"])],
)
def test_labels_keep_their_spelling(run, write, labels, typed):
    write("x,y\n" + "".join(f"{k},{label}\n" for k, label in enumerate(labels.split())))
    run("train t.csv --target y -o m.fclf --task classification")
    assert run("predict m.fclf t.csv").rows == labels.split()
    assert repr(fastclf.load("m.fclf").predict([[0], [1]]).tolist()) == repr(typed)
    assert run("evaluate m.fclf t.csv --json").json["accuracy"] == 1


def test_rows_without_a_target_and_columns_without_a_value(run, write):
    write("x,none,y\n1,,EU\n2,,NA\n3,?,US\n4,,\n")
    done = run("train t.csv --target y -o m.fclf --json")
    assert (done.json["labels"], done.json["features"]) == (["EU", "US"], 1)
    assert "line 3, column 'y' is 'NA'" in done.err
    assert "2 in all. If such a word is a class, pass --text y." in done.err
    assert "left out: 'none'" in done.err
    assert run("train t.csv --target y -o m.fclf --text y --json").json["labels"] == ["EU", "NA", "US"]


def test_libsvm_keeps_its_base_width_and_sparsity(run, write):
    write("+1 0:5 3:1\n-1 1:4\n" * 3, "rows")
    write("+1 3:1 9:1\n-1 1:2\n", "rows.t")
    run("train rows -o m.fclf")
    done = run("predict m.fclf rows.t")
    assert (done.rows, "'9:1' is outside" in done.err) == (["+1", "-1"], True)
    scaled = fastclf.load("m.fclf")["columns"].transform(sparse.csr_array([[5.0, 2, 3, 1]]))
    assert_array_equal(scaled.toarray(), [[1, 0.5, 3, 1]])


def test_parquet_gives_the_model_of_csv(run, shop):
    shop.astype({"city": "category"}).set_index(np.arange(60) ** 2).to_parquet("shop.pq")
    run(TRAIN)
    run("train shop.pq --target label -o p.fclf")
    assert Path("p.fclf").read_bytes() == Path("m.fclf").read_bytes()
    assert run("predict m.fclf shop.pq") == run("predict m.fclf shop.csv")
    pd.DataFrame({"list": [["a"], ["b"]], "y": [0, 1]}).to_parquet("t.parquet")
    assert "column 'list' has the type list" in run("train t.parquet --target y -o m.fclf", 1).err


@pytest.mark.parametrize(
    ("flags", "message", "status"),
    [
        ("--target lable", "no column named 'lable' (in --target). Its columns are 'city'", 1),
        ("--drop city --drop 1", "no column left", 1),
        ("--set c=1", "LogisticRegression has no argument 'c'", 1),
        ("--set C=-1", "'C' parameter of LogisticRegression must be", 1),
        ("--model svr", "holds text, but regression needs numbers", 1),
        ("--model svc --task regression", "not for regression", 1),
        ("--model svr --tune", "has no --tune", 1),
        ("--holdout 0.000001", "none to score", 1),
        ("--encoding utf-9", "encoding must be", 1),
        ("--format libsvm", "--target does not apply", 1),
        ("-o ./shop.csv", "is an input too", 1),
        ("-o no/m.fclf --target lable", "Cannot write no/m.fclf", 1),
        ("-o .", "is a folder", 1),
        ("--holdout 20", "between 0 and 1", 2),
        ("--set C", "NAME=VALUE", 2),
        ("--model forest", "invalid choice", 2),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(refusal, shop, flags, message, status):
    assert message in refusal(f"{TRAIN} {flags}", status)
    assert os.listdir() == ["shop.csv"]


@pytest.mark.parametrize(
    ("name", "flags", "test", "key", "least"),
    [
        ("penguins.csv", "--target species", None, "accuracy", 0.97),
        ("bank-additional.csv", "--target y", None, "accuracy", 0.9),
        ("winequality-white.csv", "--target quality --model ridge", None, "r2", 0.22),
        ("adult_train.csv.gz", "--target -1", "adult_test.csv.gz", "accuracy", 0.85),
        ("a9a.svm.gz", "", "a9a.t.svm.gz", "accuracy", 0.845),
    ],
)
def test_public_files_work_as_they_are(run, data_file, name, flags, test, key, least):
    result = run(f"train '{data_file(name)}' {flags} -o m.fclf --json {'' if test else '--holdout 0.2'}").json
    scores = run(f"evaluate m.fclf '{data_file(test)}' --json").json if test else result["holdout"]
    assert scores[key] >= least

"""`fastclf predict`, `evaluate` and `info`."""

import csv
import io
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import fastclf
from fastclf.cli import main
from fastclf.cli._tables import text_cell


@pytest.fixture
def model(run, shop):
    run("train shop.csv --target label -o m.fclf")
    return fastclf.load("m.fclf")


def test_a_row_for_each_row_in_order(run, shop, model, small_blocks):
    new = shop.assign(id=range(60))[["id", "price", "city"]][::-1]
    new.loc[10, "city"], new.loc[11, ["price", "city"]] = "Paris", None
    new.rename(columns=str.upper).to_csv("new.csv", index=False)
    done = run("predict m.fclf new.csv --probabilities -o out.csv")
    written = pd.read_csv("out.csv")
    assert list(written) == ["prediction", "probability_no", "probability_yes"]
    assert written["prediction"].tolist() == model.predict(new).tolist()
    assert_allclose(written.iloc[:, 1:], model.predict_proba(new))
    assert (done.out, "'city' has categories unseen in training, in 1 row: 'Paris'" in done.err) == ("", True)


def test_a_failure_leaves_the_old_output(refusal, model, write, small_blocks):
    write("old", "out.csv")
    write("city,price\n" + "Oslo,1\n" * 200 + "Oslo,cheap\n")
    assert "line 202, column 'price' is 'cheap'" in refusal("predict m.fclf t.csv -o out.csv")
    assert (Path("out.csv").read_text(), len(os.listdir())) == ("old", 4)


def test_refusals(refusal, model, write):
    write("city,cost\nOslo,1\n")
    Path("link.csv").symlink_to("shop.csv")
    for line, message in {
        "predict m.fclf t.csv": "no column named 'price'",
        "predict m.fclf shop.csv -o link.csv": "is an input too",
        "predict m.fclf shop.csv -o m.fclf": "is an input too",
        "predict m.fclf shop.csv -o out.xlsx": "plain CSV",
        "predict m.fclf gone.csv": "gone.csv: No such file",
        "predict shop.csv m.fclf": "shop.csv",
        "evaluate m.fclf shop.csv --target city": "no column left for 'city'",
    }.items():
        assert message in refusal(line)


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\rx", " =1", "-", '=a,"b"'])
def test_a_formula_stays_text(text):
    assert next(csv.reader(io.StringIO(text_cell(text), newline=""))) == ["'" + text]


def test_numbers_stay_numbers_and_no_delimiter_starts_a_formula():
    assert [text_cell(text) for text in ("-1", "+1", "-2.5e-3", "a-b", "a;=1")] == [
        "-1",
        "+1",
        "-2.5e-3",
        "a-b",
        '"a;=1"',
    ]


def test_hostile_labels(run, write, capsys, monkeypatch):
    write("x\x1b[2J,y\n0,=cmd()\n1,\x1b[31mred\n")
    shown = [run("train t.csv --target y -o m.fclf"), run("evaluate m.fclf t.csv"), run("info m.fclf")]
    assert all("\\x1b[31mred" in done.out and "\x1b" not in done.out for done in shown)
    header, *rows = csv.reader(io.StringIO(run("predict m.fclf t.csv --probabilities").out))
    assert (header[2], [row[0] for row in rows]) == ("probability_=cmd()", ["'=cmd()", "\x1b[31mred"])
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert run("predict m.fclf t.csv").rows == ["'=cmd()", "\\x1b[31mred"]


@pytest.mark.parametrize(("stop", "status"), [(BrokenPipeError, 141), (KeyboardInterrupt, 130)])
def test_a_closed_pipe_and_ctrl_c_end_quietly(run, model, monkeypatch, stop, status):
    class Stopped(io.StringIO):
        def write(self, text):
            raise stop

    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Stopped())
        assert run("predict m.fclf shop.csv", status).err == ""


def test_progress_shows_on_a_terminal_and_is_not_saved(shop, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(["train", "shop.csv", "--target", "label", "-o", "m.fclf", "--json"]) == 0
    out, err = capsys.readouterr()
    assert ("Reading shop.csv" in err, "LogisticRegression: " in err, out.count("\n")) == (True, True, 1)
    assert not fastclf.load("m.fclf")["model"].verbose


def test_class_scores_are_scikit_learns(run, shop, model, small_blocks):
    shop.loc[:4, "label"] = "maybe"
    shop.assign(label=shop["label"].replace({"yes": "Yes."}).mask(shop.index == 59)).to_csv("t.csv")
    done = run("evaluate m.fclf t.csv --json")
    result, true, predicted = done.json, shop["label"][:59], model.predict(shop[:59])
    report = metrics.classification_report(true, predicted, output_dict=True, zero_division=0)
    ours = result["classes"] | {"macro avg": result["macro_average"], "weighted avg": result["weighted_average"]}
    for name, row in ours.items():
        assert list(row.values()) == pytest.approx(list(report[name].values()))
    assert result["accuracy"] == pytest.approx(report["accuracy"])
    assert result["confusion_matrix"] == metrics.confusion_matrix(true, predicted, labels=result["labels"]).tolist()
    assert result["unknown_labels"] == {"maybe": None, "Yes.": "yes"}
    assert all(part in done.err for part in ("'Yes.' as 'yes'", "errors: 'maybe'", "left out: 1 in all"))


def test_no_known_label_is_an_error_and_not_a_score(refusal, model, write):
    write("city,price,label\nOslo,1,ja\n")
    assert "the file has 'ja', and the model 'no', 'yes'" in refusal("evaluate m.fclf t.csv")


def test_regression_errors_are_scikit_learns(run, shop, write, small_blocks):
    run("train shop.csv --target price -o m.fclf")
    rows = shop.dropna(subset="price")
    true, predicted = rows["price"], fastclf.load("m.fclf").predict(rows)
    scorers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    expected = {"task": "regression", "rows": 59} | {key: scorer(true, predicted) for key, scorer in scorers.items()}
    assert run("evaluate m.fclf shop.csv --json").json == pytest.approx(expected)
    write("city,label,price\n" + "Oslo,no,0.1\n" * 3)
    assert run("evaluate m.fclf t.csv --json").json["r2"] is None
    assert "no --probabilities" in run("predict m.fclf t.csv --probabilities", 1).err


def test_estimators_saved_from_python(run, refusal, write):
    X = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [1.0, 0, 1, 0]})
    write("b,a,y\n1,0,-1\n0,3,1\n")
    fastclf.save(fastclf.LogisticRegression().fit(X, [-1, -1, 1, 1]), "named.fclf")
    assert run("predict named.fclf t.csv").rows == ["-1", "1"]
    assert run("evaluate named.fclf t.csv --target y --json").json["accuracy"] == 1
    assert "Pass --target" in refusal("evaluate named.fclf t.csv")
    assert "Number columns: a, b" in run("info named.fclf").out
    fastclf.save(fastclf.Ridge(0).fit(X.to_numpy(), -X.to_numpy()), "plain.fclf")
    assert "--drop" in refusal("predict plain.fclf t.csv")
    written = pd.read_csv(io.StringIO(run("predict plain.fclf t.csv --drop y").out))
    assert_allclose(written[["prediction_0", "prediction_1"]], [[-1, 0], [0, -3]], atol=1e-9)
    assert "several targets" in refusal("evaluate plain.fclf t.csv --target y")
    assert run("info plain.fclf --json").json["columns"] is None
    write("1 1:2\n1 0:3\n", "t.svm")
    assert_allclose(np.loadtxt(run("predict plain.fclf t.svm").rows, delimiter=","), [[0, -2], [-3, 0]], atol=1e-9)
    write("a,b\n1,\n")
    assert "line 2, column 'b' is missing" in refusal("predict named.fclf t.csv")

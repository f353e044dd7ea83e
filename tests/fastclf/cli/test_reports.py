"""What the commands add to a prediction or a score: kept columns, Parquet, ranking, tuning and coefficients."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline

import fastclf
from fastclf.cli import _new_rows, _ranking
from fastclf.cli._models import MODELS
from tests.fastclf.pipelines import fitted, table


@pytest.fixture
def people(run):
    X, y = table()
    frame = X.assign(y=y, rich=(y == "high").astype(int), id=[f"{k:04}" for k in range(200)])
    frame.drop(columns=["rich", "id"]).to_csv("three.csv", index=False)
    frame.drop(columns=["y", "id"]).rename(columns={"rich": "y"}).to_csv("two.csv", index=False)
    return frame


def test_kept_columns_stay_as_they_are_in_csv_and_parquet(run, refusal, people, monkeypatch):
    monkeypatch.setattr(_new_rows, "_MOST_ROWS", 64)
    run("train two.csv --target y -o m.fclf")
    people.assign(note="=1+1", prediction=0).to_csv("new.csv", index=False), people.to_parquet("new.parquet")
    lines = run("predict m.fclf new.csv --keep id --keep note --keep plan --keep age").out
    found, model = pd.read_csv(io.StringIO(lines), dtype={"id": str}), fastclf.load("m.fclf")
    expected = people[["id"]].assign(
        note="'=1+1", plan=people["plan"], age=people["age"], prediction=model.predict(people)
    )
    pd.testing.assert_frame_equal(found, expected)
    run("predict m.fclf new.parquet --keep id --keep age --probabilities -o out.parquet")
    expected = expected[["id", "age", "prediction"]]
    expected[["probability_0", "probability_1"]] = model.predict_proba(people)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)
    assert "no column named 'ids' (in --keep)" in refusal("predict m.fclf new.csv --keep ids")
    assert "two columns" in refusal("predict m.fclf new.csv --keep prediction")


def test_a_failed_prediction_leaves_no_parquet(run, refusal, shop, small_blocks, tmp_path):
    run("train shop.csv --target label -o m.fclf")
    pd.concat([shop] * 50 + [shop.assign(price="x")]).to_csv("bad.csv", index=False)
    assert "not a number" in refusal("predict m.fclf bad.csv -o out.parquet")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.csv", "m.fclf", "shop.csv"]


@pytest.mark.parametrize("file", ["two.csv", "three.csv"])
def test_auc_and_log_loss_are_scikit_learns(run, people, file, monkeypatch):
    monkeypatch.setattr(_new_rows, "_MOST_ROWS", 64)
    run(f"train {file} --target y -o m.fclf")
    y, probabilities = pd.read_csv(file)["y"], fastclf.load("m.fclf").predict_proba(people)
    auc = roc_auc_score(y, probabilities[:, 1] if file == "two.csv" else probabilities, multi_class="ovr")
    result = run(f"evaluate m.fclf {file} --json").json
    assert (result["roc_auc"], result["log_loss"]) == pytest.approx((auc, log_loss(y, probabilities)))
    assert f"ROC AUC: {auc:.4f}" in run(f"evaluate m.fclf {file}").out
    monkeypatch.setattr(_ranking, "_MOST_SCORES", 150)
    assert 0 < abs(run(f"evaluate m.fclf {file} --json").json["roc_auc"] - auc) < 0.1


def test_a_model_without_probabilities_is_ranked_by_its_decisions(run, people):
    run("train two.csv --target y --model svc -o m.fclf")
    auc = roc_auc_score(people["rich"], fastclf.load("m.fclf").decision_function(people))
    result = run("evaluate m.fclf two.csv --json").json
    assert (result["roc_auc"], result["log_loss"]) == (pytest.approx(auc), None)
    people[people["rich"] == 1].assign(y=1).to_csv("one.csv", index=False)
    assert run("evaluate m.fclf one.csv --json").json["roc_auc"] is None


TUNABLE = [(name, task) for name, tasks in MODELS.items() for task, kinds in tasks.items() if True in kinds]


@pytest.mark.parametrize(("name", "task"), TUNABLE)
def test_every_tuned_model_has_its_score_and_its_plot(run, people, name, task):
    from matplotlib.figure import Figure

    said = run(f"train two.csv --target y --model {name} --task {task} --tune -o m.fclf").out
    model, score = fastclf.load("m.fclf"), run("info m.fclf --json").json["cross_validated"]
    assert f"Cross-validated {score['metric']}: {score['score']:.6g}" in said
    if hasattr(model[-1], "best_score_"):
        assert abs(score["score"]) == pytest.approx(abs(model[-1].best_score_))
    assert fastclf.plot.validation(model, ax=Figure().add_subplot()).has_data()


def test_a_choice_at_the_grids_edge_is_warned_of(run, people):
    line = "train three.csv --target age --tune -o m.fclf --set alphas="
    assert "best alpha, 0.002, is the largest that was tried. --set alphas=" in run(line + "0.001,0.002").err
    assert "is the smallest" in run(line + "1e5,1e6").err and not run(line + "0.001,5,1e6").err


def test_info_names_the_largest_coefficients(run, people):
    run("train three.csv --target y -o m.fclf")
    model, largest = fastclf.load("m.fclf"), run("info m.fclf --json").json["largest_coefficients"]
    coef = pd.DataFrame(model[-1].coef_, model.classes_, model[0].get_feature_names_out())
    assert [coef.loc[each["output"], each["feature"]] for each in largest] == sorted(coef.to_numpy().flat, key=abs)[
        :-11:-1
    ]
    assert f"{largest[0]['coefficient']:+.4g}  age (for {largest[0]['output']})" in run("info m.fclf").out


def test_a_pipeline_from_python_serves_the_commands_unless_it_has_other_steps(run, refusal, people):
    model = make_pipeline(fastclf.ColumnEncoder(), fastclf.SVC()).fit(*table())
    fastclf.save(model, "m.fclf")
    assert run("predict m.fclf three.csv").rows == model.predict(people).tolist()
    fastclf.save(fitted(), "m.fclf")
    assert "Use it from Python" in refusal("predict m.fclf three.csv") and "Labels: high" in run("info m.fclf").out


def test_outliers_are_predicted_but_not_scored(run, refusal, write):
    X = pd.DataFrame({"x": np.arange(10.0)})
    write("x,y\n4,0\n99,1\n")
    fastclf.save(fastclf.RadiusNeighborsClassifier(outlier_label=-1).fit(X, np.arange(10) // 7), "r.fclf")
    fastclf.save(fastclf.OneClassSVM(nu=0.1).fit(X), "o.fclf")
    assert run("predict r.fclf t.csv").rows == ["0", "-1"] and run("predict o.fclf t.csv").rows[1] == "-1"
    assert "outlier_label" in refusal("evaluate r.fclf t.csv --target y")
    assert "no target" in refusal("evaluate o.fclf t.csv --target y")


def test_c_and_its_inverse_get_one_warning(run, people):
    assert len(run("train two.csv --target y --tune -o m.fclf --set Cs=1e-5,1e-4").err.splitlines()) == 1

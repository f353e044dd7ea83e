"""Tables as people have them."""

import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastclf

TRAIN = "train {} --target y -o m.fclf"


def predicted(run, file):
    return np.array(run(f"predict m.fclf {file}").rows, float)


def columns(run, line):
    return {column["name"]: column for column in run(f"{line} --json").json["columns"]}


@pytest.mark.parametrize("trained", ["days.csv", "days.parquet"])
def test_a_date_means_the_same_in_any_spelling_or_type(run, trained):
    days = pd.date_range("2024-01-01", periods=70)
    frame = pd.DataFrame({"day": days, "y": 10.0 * np.cos(2 * np.pi * days.dayofweek / 7) + np.arange(70) / 7})
    frame.to_csv("days.csv", index=False), frame.to_parquet("days.parquet")
    run(TRAIN.format(trained) + " --model linear")
    model = fastclf.load("m.fclf")
    spelt = [
        frame.assign(day=days.strftime(each))
        for each in ("%Y/%m/%d", "%d.%m.%Y", "%b %d, %Y", "%Y-%m-%dT00:00Z", "%Y-%m-%d %I:%M %p")
    ]
    for table in frame, frame.assign(day=days.date), pl.read_csv("days.csv", try_parse_dates=True), *spelt:
        np.testing.assert_allclose(model.predict(table), frame["y"], atol=1e-6)
    for file in "days.csv", "days.parquet":
        np.testing.assert_allclose(predicted(run, file), frame["y"], atol=1e-6)


def test_dates_in_doubt_need_their_format(run, write):
    write("day,y\n" + "".join(f"0{1 + k % 9}/03/2024,{k}.5\n" for k in range(18)))
    assert "--date-format %d/%m/%Y" in run(TRAIN.format("t.csv")).err
    assert columns(run, TRAIN.format("t.csv") + " --date-format %d/%m/%Y")["day"]["cycles"] == ["week"]
    write("day\n2024-03-02\n02/03/2024\n")
    assert len(set(predicted(run, "t.csv"))) == 1


def test_a_loaded_model_takes_records_and_warns_as_the_command_does(run, write):
    write("plan,y\n" + "free,20.5\npro,80.5\n" * 5)
    run(TRAIN.format("t.csv") + " --model linear")
    model = fastclf.load("m.fclf")
    for X in {"plan": "pro"}, [{"plan": "pro"}], pa.table({"plan": ["pro"]}):
        assert model.predict(X) == pytest.approx([80.5]) and fastclf.Predictor(model).predict(X) == pytest.approx(
            [80.5]
        )
    with pytest.warns(UserWarning, match="unseen in training, in 1 row: 'Pro'"):
        model.predict(pd.DataFrame({"plan": ["Pro"]}))


def test_a_declared_type_holds(run):
    pd.DataFrame({"code": pd.Categorical(["001", "002", "003"] * 4), "y": [1.5, 9.5, 2.5] * 4}).to_parquet("t.parquet")
    assert columns(run, TRAIN.format("t.parquet"))["code"]["categories"] == ["001", "002", "003"]
    pd.DataFrame({"code": pd.Categorical([1, 2, 3]), "y": pd.Categorical([0, 1, 0])}).to_parquet("t.parquet")
    assert columns(run, TRAIN.format("t.parquet"))["code"]["categories"] == ["1", "2", "3"]


def test_none_is_a_category_of_a_column_that_is_asked_for_as_text(run, write):
    write("pain,x,y\n" + "None,1,0.5\n,1,5.5\nNA,1,7.5\nmild,1,9.5\n" * 3)
    run(TRAIN.format("t.csv") + " --text pain --model linear")
    assert predicted(run, "t.csv")[:4] == pytest.approx([0.5, 5.5, 7.5, 9.5])


@pytest.mark.parametrize("text", ["  {0}   {1}.25  {2}\n", "{0} {1}.25  {2} \n", " {0} \t {1}.25 {2}\r\n"])
def test_columns_are_split_at_runs_of_blanks(run, refusal, write, text):
    write("".join(text.format(k % 2, k * 7, k * k) for k in range(30)), "t.data")
    assert ("'0.25 0'" if "\t" in text else "--delimiter ' '") in refusal(
        "train t.data --target 0 -o m.fclf --no-header"
    )
    result = run("train t.data --target 0 -o m.fclf --json --delimiter ' '").json
    assert result["labels"] == ["0", "1"] and result["features"] == 2


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
def test_the_row_names_of_r_are_skipped(run, write, delimiter):
    write(
        ('"len" "y"\n' + "".join(f'"{k}" {k}.5 "{"AB"[k > 5]}"\n' for k in range(1, 12))).replace(" ", delimiter),
        "t.txt",
    )
    flag = " --delimiter ' '" * (delimiter == " ")
    assert not flag or flag in run(TRAIN.format("t.txt"), 1).err
    assert list(columns(run, TRAIN.format("t.txt") + flag)) == ["len", "y"]
    assert run("evaluate m.fclf t.txt --json").json["accuracy"] > 0.9


def test_a_decimal_comma_between_commas_is_no_row_name(refusal, write):
    write("x,y\n2,125,a\n3,5,b\n")
    assert "3 cells, not 2" in refusal(TRAIN.format("t.csv"))


@pytest.mark.parametrize("cells", ["950 20.500 1.200", "2 20.500", "950 1.234", "950 " * 1500 + "20.500"], ids=len)
def test_a_point_that_may_mark_thousands_is_refused_between_tabs(refusal, write, cells):
    write("y\tx\n" + "".join(f"{k % 2}\t{cell}\n" for k, cell in enumerate(cells.split())), "t.tsv")
    assert "--decimal" in refusal(TRAIN.format("t.tsv"))


def test_three_decimals_beside_small_whole_numbers_are_decimals(run, write):
    write("x\ty\n1\t1.125\n2\t2\n3\t2.875\n", "t.tsv")
    run(TRAIN.format("t.tsv") + " --model linear")
    assert predicted(run, "t.tsv") == pytest.approx([1.125, 2, 2.875])


@pytest.mark.parametrize("first", ["1.5 0.5 1", "1.5   ?   1"])
def test_numbers_between_blanks_are_no_class(refusal, write, first):
    write(f'{first}\t"car 1"\n2.5 0.5 1\t"car 2"\n', "t.data")
    assert "--delimiter ' '" in refusal("train t.data --target 0 --no-header -o m.fclf")


def test_a_class_for_each_row_and_unquoted_row_names_are_reported(run, write):
    write("x\ty\n" + "".join(f"{k}\t{k}.5\tnote {k}\n" for k in range(30)), "t.tsv")
    said = run(TRAIN.format("t.tsv")).err
    assert "one heading too few" in said and "another text in nearly every row" in said


def test_a_date_format_holds_for_dates_that_look_like_numbers(run, write):
    write("day,x,y\n" + "".join(f"202401{k:02},{k},{k}.5\n" for k in range(1, 20)))
    found = columns(run, TRAIN.format("t.csv") + " --date-format %Y%m%d")
    assert (found["day"]["role"], found["x"]["role"]) == ("time", "number")
    write("day,y\n" + "01/02/2024,0\n01/31/2024,1\n" * 3)
    assert "'01/31/2024' is no date" in run(TRAIN.format("t.csv") + " --date-format %d/%m/%Y").err


def test_a_model_remembers_how_its_file_was_read(run, write):
    write("größe;y\n" + "".join(f"{k},5;{2 * k + 1},0\n" for k in range(9)), encoding="cp1252")
    run(TRAIN.format("t.csv") + " --model linear --encoding cp1252")
    for text in "größe;z\n2,125;1\n", "größe\n2,125\n", "größe,z\n2.125,1\n":
        write(text, encoding="cp1252")
        assert predicted(run, "t.csv") == pytest.approx([4.25])


def test_identifiers_are_left_out_and_rare_texts_grouped(run):
    numbers = np.arange(6000)
    frame = pd.DataFrame({"id": [f"u{k}" for k in numbers], "mail": [f"{k}@x.org" for k in numbers], "y": numbers % 2})
    frame.assign(town=[f"t{k if k % 3 else k % 4}" for k in numbers]).to_csv("t.csv", index=False)
    said = run(TRAIN.format("t.csv")).err
    assert "'id' is left out" in said and "--text mail" in said and "'town' keeps its 4 commonest" in said


def test_all_faults_are_named_in_one_run(run, write):
    write("a,b,c,y\n1,2,2024-01-01,0\n$2,3,2024-01-02,1\n3,2020_01,2024-01-03,0\n4,5,2024-01-04,1\n")
    first, second = run(TRAIN.format("t.csv"), 1).err.splitlines()
    assert "line 3, column 'a'" in first and "line 4, column 'b' is '2020_01', not a number" in second
    assert len(run("train t.csv --target z --text p --drop q -o m.fclf", 1).err.splitlines()) == 3
    write("a,b,c,y\n1,2,2024-01-01,0\n2,3,2024-01-02,1\n", "good.csv")
    run(TRAIN.format("good.csv"))
    assert len(run("predict m.fclf t.csv", 1).err.splitlines()) == 2


@pytest.mark.parametrize(
    "bands", ["< 100,100-500,500-1000,> 1000", "<1 year,1 year,2 years,10+ years", "0,1-5,6-10,>10", "0,1,2,3+"]
)
def test_bands_are_categories(run, write, bands):
    write("size,y\n" + "".join(f"{band},{k % 2}\n" for k, band in enumerate(bands.split(",") * 3)))
    assert len(columns(run, TRAIN.format("t.csv"))["size"]["categories"]) == 4


@pytest.mark.parametrize("kind", [pa.list_(pa.float64()), pa.large_list(pa.float32()), pa.list_(pa.float64(), 3)])
def test_a_list_column_is_as_many_features(run, kind):
    vectors = np.random.default_rng(0).normal(size=(20, 3)).astype(np.float32)
    pq.write_table(pa.table({"e": pa.array(vectors.tolist(), kind), "y": vectors @ [1.0, 2, 3]}), "t.parquet")
    run(TRAIN.format("t.parquet") + " --model linear")
    np.testing.assert_allclose(predicted(run, "t.parquet"), vectors @ [1.0, 2, 3], atol=1e-9)
    source = fastclf.data.from_parquet("t.parquet", "y")
    model = fastclf.LinearRegression().fit(source)
    assert model.coef_ == pytest.approx([1, 2, 3]) and model.score(source) == pytest.approx(1)
    assert model.feature_names_in_.tolist() == ["e[0]", "e[1]", "e[2]"]


def test_labels_need_not_fit_the_consoles_encoding(run, write):
    write("x,y\n" + "0,猫\n1,łoś\n" * 3)
    lines = [TRAIN.format("t.csv").split(), ["evaluate", "m.fclf", "t.csv"], ["predict", "m.fclf", "t.csv"]]
    script = f"from fastclf.cli import main; exit(sum(map(main, {lines})))"
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert not done.returncode and done.stdout.decode().splitlines()[-2:] == ["猫", "łoś"]


def zstandard(frame, name):
    with pa.output_stream(name) as file:
        file.write(frame.to_csv(index=False).encode())


def json_lines(frame, name):
    frame.to_json(name, orient="records", lines=True)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.jsonl", json_lines),
        ("t.json", json_lines),
        ("t.jsonl.gz", json_lines),
        ("t.jsonl.xz", json_lines),
        ("t.feather", pd.DataFrame.to_feather),
        ("t.bin", pd.DataFrame.to_feather),
        ("t.csv.zst", zstandard),
    ],
)
def test_other_formats_give_the_same_model(run, shop, name, save):
    save(shop, name)
    for file in name, "shop.csv":
        run(f"train {file} --target label -o {file}.fclf")
    assert run(f"predict {name}.fclf {name} --probabilities") == run("predict shop.csv.fclf shop.csv --probabilities")


def test_a_format_that_is_not_read_is_named(refusal, shop):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.write("shop.csv")
    Path("t.json").write_text(json.dumps([{"x": 1, "y": 2}], indent=1))
    Path("delta/_delta_log").mkdir(parents=True)
    shop.to_parquet("delta/part-0.parquet")
    for file, cause in (
        ("t.zip", "zip archive"),
        ("t.json", "JSON array"),
        ("delta", "Delta"),
        ("delta/*.parquet", "Delta"),
    ):
        assert cause in refusal(TRAIN.format(file))


def test_several_files_are_one_table(run, shop):
    shop[:25].to_csv("a.csv", index=False), shop[25:][shop.columns[::-1]].to_csv("b.csv", index=False)
    run("train a.csv b.csv --target label -o parts.fclf")
    run("train shop.csv --target label -o m.fclf")
    parts, whole = (
        pd.read_csv(io.StringIO(run(f"predict {each} --probabilities").out))
        for each in ("parts.fclf [ab].csv", "m.fclf shop.csv")
    )
    pd.testing.assert_frame_equal(parts, whole)

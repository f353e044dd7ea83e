"""Files as people save them give the clean file's result, or name the cause."""

import unicodedata
from pathlib import Path

import pytest

TRAIN = "train t.csv --target label -o t.fclf"
SAVED = {
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs, mark and CRLF": lambda text: "\ufeff" + text.replace(",", "\t").replace("\n", "\r\n"),
    "blank rows": lambda text: text.replace("\n", "\n\n,,\n  \n", 5) + ",,\n\n",
    "title": lambda text: "Sales,,\n,,\n" + text,
    "spaces and case": lambda text: text.replace(",", " , ").replace("label", "LABEL"),
    "other missing cells": lambda text: text.replace(",,", ",N/A,").replace("\n,", "\n?,"),
    "other Unicode": lambda text: unicodedata.normalize("NFD", text).replace(" ", "\xa0", 3),
    "pandas' index": lambda text: "".join(f"{k or ''},{line}\n" for k, line in enumerate(text.splitlines())),
}


@pytest.mark.parametrize("form", SAVED)
def test_however_it_was_saved(run, shop, write, form):
    write(SAVED[form](Path("shop.csv").read_text("utf-8")))
    run("train shop.csv --target label -o m.fclf")
    run(TRAIN)
    assert run("predict t.fclf t.csv --probabilities").out == run("predict m.fclf shop.csv --probabilities").out


@pytest.mark.parametrize(
    ("text", "message", "flags"),
    [
        (
            "x,label\n1,é\n2,u\n",
            "line 2 is not UTF-8 text. If this is a CSV file, pass --encoding,",
            "--encoding cp1252",
        ),
        ("x;label\n1,234;u\n2,345;v\n", "Pass --decimal ',', or", "--decimal ,"),
        ("x label\n1 u\n2 v\n", "pass --delimiter ' '.", "--delimiter ' '"),
        ("0,1\n5,0\n", "Pass --header or --no-header, or --skip-rows if", "--no-header"),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(run, refusal, write, text, message, flags):
    write(text, encoding="cp1252")
    assert message in refusal(f"{TRAIN} --target 1")
    assert run(f"{TRAIN} --target 1 {flags} --json").json["rows"] == 2


@pytest.mark.parametrize(("cell", "row"), [("oops", 0), ("oops", 199), ("$5", 150), ('"1,200"', 199), ("true", 99)])
def test_a_stray_cell_among_numbers_is_named(refusal, write, small_blocks, cell, row):
    write("x,label\n" + "".join(f"{cell if k == row else k % 3},{k % 2}\n" for k in range(200)))
    message = refusal(TRAIN)
    assert all(part in message for part in (f"line {row + 2}", "column 'x'", repr(cell.strip('"'))))
    assert message.endswith("pass --text x for categories, or --drop x.")


@pytest.mark.parametrize("form", ["${}", "{} €", "{}%", "{} kg", "{} 000", "({})"])
def test_numbers_with_signs_become_categories_only_on_request(run, refusal, write, form):
    write("x,z,label\n" + "".join(f"{form.format(k % 5 + 1)},{k},{k % 2}\n" for k in range(20)))
    assert "line 2, column 'x'" in refusal(TRAIN)
    if "$" in form:
        assert run(f"{TRAIN} --text x --json").json["features"] == 6
        assert run(f"{TRAIN} --drop x --json").json["features"] == 1


def test_a_late_first_fraction_between_semicolons(run, refusal, write):
    start = "x;label\n" + "0;u\n" * 1100
    write(start + "1.200;v\n")
    assert "line 1102, column 'x' is '1.200', whose '.' may mark decimals or thousands" in refusal(TRAIN)
    write(start + "2,5;v\n")
    assert run(f"{TRAIN} --json").json["rows"] == 1101


def test_a_cell_that_looks_like_an_option_is_shown_as_it_is(refusal, write):
    write("x,label\n1,u\n2,v\n3,u\nsee header=True,v\n")
    assert "line 5, column 'x' is 'see header=True'" in refusal(TRAIN)


def test_lines_of_delimiters_are_reported_and_shift_no_line_number(run, write):
    write(start := 'x,label\n,\n1,u\n"",""\n2,v\n3,u\n')
    assert "line 2 has only delimiters. Such lines are no rows, and 2 were skipped" in run(TRAIN).err
    write(start + "oops,v\n")
    assert "line 7, column 'x' is 'oops'" in run(TRAIN, 1).err


def test_a_late_first_value_decides_a_columns_kind(run, write, small_blocks):
    write("x,word,label\n" + "".join(f",,{k % 2}\n" for k in range(150)) + "2,1st,1\n")
    columns = run(f"{TRAIN} --json").json["columns"]
    assert [(column["role"], column["categories"]) for column in columns[:2]] == [
        ("number", None),
        ("text", ["", "1st"]),
    ]


def test_words_that_are_nearly_the_same_are_reported(run, write):
    write("x,label\nmale,no\nMALE,No.\n")
    warnings = run(TRAIN).err
    assert "both 'MALE' and 'male'" in warnings
    assert "both 'no' and 'No.'" in warnings


def test_without_a_header_no_row_is_lost(run, refusal, write):
    write("red,big,yes\nblue,small,no\nred,small,yes\nblue,big,no\n")
    assert run("train t.csv --target 2 -o t.fclf --json").json["rows"] == 4
    write("blue,big\nred,small\n")
    assert run("predict t.fclf t.csv").rows == ["no", "yes"]
    write("?,7,no\n1,7,no\n9,7,yes\n")
    assert run("train t.csv --target -1 --drop 1 -o t.fclf --json").json["rows"] == 3
    for text in ("9,7,no\n", "9,7\n", "9\n"):
        write(text)
        assert run("predict t.fclf t.csv").rows == ["yes"]
    write("9,7,7,7\n")
    assert "has 4 columns to match by position, but the model takes 1" in refusal("predict t.fclf t.csv")


def test_dropping_a_column_again_shifts_no_other(run, write):
    write("7,1,0\n7,2,0\n7,8,1\n7,9,1\n")
    run("train t.csv --target 2 --drop 0 -o t.fclf")
    assert run("predict t.fclf t.csv --drop 0").rows == ["0", "0", "1", "1"]
    assert run("evaluate t.fclf t.csv --drop 0 --json").json["accuracy"] == 1


def test_a_folder_is_one_table(run, shop):
    for label, rows in shop.groupby("label"):
        Path("parts", f"label={label}").mkdir(parents=True)
        rows[["price", "city"] if label == "no" else ["city", "price"]].to_csv(f"parts/label={label}/0.csv.gz")
    result = run("train parts --target label -o m.fclf --json").json
    assert (result["rows"], result["features"], result["labels"]) == (60, 5, ["no", "yes"])

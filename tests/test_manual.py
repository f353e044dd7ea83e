"""The examples in the README and the manual run, and the README leads to every page."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastclf.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
# `demo` and `warmup` take long, and have tests of their own.
COMMAND = re.compile(r"^fastclf ((?:train|predict|evaluate|info) .*)", re.MULTILINE)
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
README_LINKS = re.findall(r"\]\((docs/[^)#]+)#?([^)]*)\)", PAGES["README.md"])


def examples(page):
    return [(kind, code) for kind, code in EXAMPLE.findall(PAGES[page]) if kind == "python" or COMMAND.search(code)]


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """The working folder, with the files that the commands take for the reader's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    random = np.random.default_rng(0)
    penguins = pd.DataFrame({"island": random.choice(["Dream", "Biscoe"], 90), "mass": random.integers(3000, 6000, 90)})
    penguins["species"] = np.where(penguins["mass"] > 4500, "Gentoo", "Adelie")
    penguins.loc[3, "mass"] = None
    penguins[:60].to_csv("penguins.csv", index=False)
    penguins[60:].to_csv("test.csv", index=False)
    penguins[60:].drop(columns="species").to_csv("new.csv", index=False)
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


# test_textbook.py runs the textbook's examples, and checks what it says about them.
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) and page != "docs/textbook.md"])
@pytest.mark.usefixtures("readers_folder")
def test_a_pages_examples_run_in_order_and_print(page, capsys):
    for kind, code in examples(page):
        if kind == "python":
            exec(code, {})
        else:
            for command in COMMAND.findall(code):
                assert main(shlex.split(command, comments=True)) == 0, command
        assert capsys.readouterr().out, code


@pytest.mark.parametrize("page", PAGES)
def test_no_example_stands_where_it_would_not_be_run(page):
    assert not re.findall(r"(?m)^(?: +fastclf \w+ | +```(?:python|sh)|```(?:py|bash|shell|console)$).*", PAGES[page])


def test_the_readme_lists_every_page():
    assert {page for page in PAGES if page.count("/") == 1} <= {path for path, _ in README_LINKS}


@pytest.mark.parametrize(("path", "anchor"), sorted(set(README_LINKS)))
def test_a_link_in_the_readme_leads_somewhere(path, anchor):
    """MkDocs checks the links of the other pages."""
    assert (ROOT / path).is_file()
    if anchor:
        headings = re.findall(r"(?m)^#+ (.*)", PAGES[path])
        assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

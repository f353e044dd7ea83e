"""`fastclf demo`."""

import re

import pytest

from fastclf import cli

NOTICE = "Compiling for this CPU."


@pytest.fixture(scope="module")
def cold_and_warm(run_python, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    return [run_python("-m", "fastclf", "demo", NUMBA_CACHE_DIR=cache) for _ in range(2)]


def accuracies(output):
    return {name: float(value) for name, value in re.findall(r"^(.+): accuracy ([\d.]+)$", output, re.MULTILINE)}


def test_it_reports_on_three_classifiers(cold_and_warm):
    cold, warm = cold_and_warm
    assert list(accuracies(cold)) == ["LogisticRegression()", "SVC(kernel='linear')", "KNeighborsClassifier()"]
    assert accuracies(cold)["SVC(kernel='linear')"] >= 0.97
    assert min(accuracies(cold).values()) >= 0.95
    assert accuracies(warm) == accuracies(cold)
    assert len(re.findall(r"precision +recall +f1-score", cold)) == 3
    assert len(re.findall(r"^(fit|predict) .* ms$", cold, re.MULTILINE)) == 6


def test_it_says_first_and_once_that_it_compiles_and_only_when_it_does(cold_and_warm):
    cold, warm = cold_and_warm
    assert cold.startswith(NOTICE)
    assert cold.count(NOTICE) == 1
    assert NOTICE not in warm


@pytest.mark.parametrize("arguments", [[], ["dance"], ["demo", "--fast"]])
def test_a_wrong_command_gets_the_usage(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main(arguments)
    assert "usage: fastclf" in capsys.readouterr().err


def test_ctrl_c_ends_it_with_the_shells_status(monkeypatch):
    def interrupted():
        raise KeyboardInterrupt

    monkeypatch.setattr(cli, "run_demo", interrupted)
    assert cli.main(["demo"]) == 130

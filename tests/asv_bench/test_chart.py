"""The README's chart shows what the race wrote."""

import json

import pytest
from numpy.testing import assert_allclose

from asv_bench import chart

RACE = {
    "machine": "Some CPU, 2 cores",
    "workloads": [
        {"name": "won", "ratio": 8.0, "target": 5, "rival": "sklearn:lbfgs"},
        {"name": "skipped", "ratio": None, "target": 5, "rival": None},
        {"name": "lost", "ratio": 0.5, "target": 1.5, "rival": "faiss"},
    ],
}


def test_bars_end_at_their_ratios_and_a_loss_is_in_view():
    (axes,) = chart.chart(RACE).axes
    won, lost = axes.patches
    assert_allclose([bar.get_x() + bar.get_width() for bar in (won, lost)], [8, 0.5])
    assert won.get_facecolor() != lost.get_facecolor()
    assert axes.get_xlim()[0] < 0.5
    assert [text.get_text() for text in axes.texts] == ["8.0 × sklearn", "0.5 × faiss"]
    assert axes.get_xlabel() == "Geometric mean 2.0. Some CPU, 2 cores"


def test_the_command_writes_a_picture(tmp_path):
    (race := tmp_path / "race.json").write_text(json.dumps(RACE))
    chart.main([str(race), str(picture := tmp_path / "race.png")])
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_race_without_ratios_is_refused(tmp_path, capsys):
    (race := tmp_path / "race.json").write_text(json.dumps({**RACE, "workloads": RACE["workloads"][1:2]}))
    with pytest.raises(SystemExit):
        chart.main([str(race), str(tmp_path / "race.png")])
    assert "No workload" in capsys.readouterr().err

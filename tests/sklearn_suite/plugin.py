"""A pytest plugin that installs fastclf.accel, and writes a line for each test: its outcome, and what ran where."""

import json
import os
from pathlib import Path

import pytest

from fastclf import accel
from fastclf.accel import _report

RESULTS = "FASTCLF_SUITE_RESULTS"


def pytest_configure():
    accel.install()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    results = Path(os.environ[RESULTS])
    log, item.reports = results.with_suffix(f".{os.getpid()}"), []
    log.write_text("")
    with _report.logging_to(str(log)):
        finished = yield
    failures = [report for report in item.reports if report.failed]
    line = {
        "name": f"{item.path.name}::{item.name}",
        "outcome": "failed" if failures else "skipped" if any(report.skipped for report in item.reports) else "passed",
        "error": failures[0].longreprtext[-600:] if failures else "",
        "calls": [[*call, len(seconds)] for call, seconds in _report.timings(log).items()],
    }
    log.unlink()
    with results.open("a", encoding="utf-8") as file:
        file.write(json.dumps(line) + "\n")
    return finished


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    item.reports.append(report := (yield))
    return report

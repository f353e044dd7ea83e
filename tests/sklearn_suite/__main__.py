"""Run the installed scikit-learn's tests under fastclf.accel. It fails on a failure that known_failures.txt lacks."""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

import sklearn

from tests.sklearn_suite.plugin import RESULTS

PACKAGES = "svm", "neighbors", "linear_model", "manifold", "cluster", "feature_selection"
MODULES = [*PACKAGES, "tests/test_calibration.py", "tests/test_multiclass.py"]
HERE = Path(__file__).parent


def run(paths, results, options):
    """From scikit-learn's own folder, where its conftest.py is, and without our pytest settings."""
    results.write_text("")
    command = [sys.executable, "-P", "-m", "pytest", "-q", "--tb=short", "--no-summary", "--disable-warnings", "-nauto"]
    command += ["-c", os.devnull, "--rootdir=.", "-pno:cacheprovider", f"-p{__package__}.plugin", *options, *paths]
    variables = {RESULTS: str(results), "PYTHONPATH": str(HERE.parents[1]), "OMP_WAIT_POLICY": "passive"}
    subprocess.run(command, cwd=Path(sklearn.__file__).parent, env=os.environ | variables, check=False)


def known_reasons():
    """A line has a reason, and the indented lines after it have patterns of the tests that fail for it."""
    reasons, reason = {}, ""
    for line in (HERE / "known_failures.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith(" "):
            reasons[line.strip()] = reason
        elif line:
            reason = line
    return reasons


def share(part, whole):
    return f"{part:,} of {whole:,} ({part / max(whole, 1):.1%})"


def summarise(tests):
    """Returns the number of failures that have no known reason."""
    ran = [test for test in tests if test["outcome"] != "skipped"]
    for title, some in ("all tests", ran), ("those that call what accel replaces", [t for t in ran if t["calls"]]):
        print(f"Passed, of {title}: {share(sum(test['outcome'] == 'passed' for test in some), len(some))}")
    fits = Counter()
    for call, reason, count in (each for test in tests for each in test["calls"]):
        fits[reason] += count * call.endswith(".fit")
    print(f"Fits on our solvers: {share(fits[''], fits.total())}. The others fell back:")
    for reason, count in fits.most_common():
        if reason and count:
            print(f"{count:7}  {reason}")
    reasons, failures = known_reasons(), Counter()
    for test in (test for test in ran if test["outcome"] == "failed"):
        function = test["name"].partition("[")[0]
        failures[next((why for name, why in reasons.items() if fnmatchcase(function, name)), None)] += 1
        if not any(fnmatchcase(function, name) for name in reasons):
            print(f"Not listed: {test['name']}\n{test['error']}\n")
    print("Failures:")
    for reason, count in failures.most_common():
        print(f"{count:7}  {reason or 'not listed'}")
    return failures[None]


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to pytest.")
    parser.add_argument("--only", nargs="+", default=MODULES, metavar="PATH", help="within scikit-learn's folder")
    parser.add_argument("--results", type=Path, help="a file in which to keep a line of JSON for each test")
    flags, options = parser.parse_known_args()
    with TemporaryDirectory() as folder:
        run(flags.only, results := (flags.results or Path(folder, "results.json")).resolve(), options)
        tests = [json.loads(line) for line in results.read_text(encoding="utf-8").splitlines()]
    sys.exit(bool(summarise(tests)) or not tests)


if __name__ == "__main__":
    main()

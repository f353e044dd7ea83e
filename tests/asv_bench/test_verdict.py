import json

import pytest

from asv_bench import quality, report
from asv_bench.contenders import Contender
from asv_bench.verdict import Outcome, judge
from asv_bench.workloads import WORKLOADS


def finished(library, error, *times):
    return Outcome(Contender(library, ""), "finished", times, error)


def test_ratio_is_against_the_fastest_peer_of_equal_quality():
    ours = finished("fastclf", 0.101, 9.0, 0.5)
    sloppy = finished("sloppy", 0.103, 0.1)
    equal = finished("equal", 0.102, 4.0, 3.0)
    best = finished("best", 0.100, 8.0)
    stuck = Outcome(Contender("stuck", ""), "over limit")
    verdict = judge([ours, sloppy, equal, best, stuck], quality.error_rate())
    assert verdict.counted == [ours, equal, best]
    assert (verdict.rival, verdict.ratio) == (equal, 6)


@pytest.mark.parametrize(
    ("outcomes", "reason"),
    [
        ([finished("fastclf", 0.11, 1), finished("peer", 0.1, 2)], "our quality is outside the slack"),
        ([finished("fastclf", 0.1, 1), finished("peer", 0.11, 2)], "no peer of equal quality"),
        ([Outcome(Contender("fastclf", ""), "failed"), finished("peer", 0.1, 2)], "fastclf: failed"),
        ([finished("peer", 0.1, 2)], "fastclf was not run"),
    ],
)
def test_no_ratio(outcomes, reason):
    verdict = judge(outcomes, quality.error_rate())
    assert (verdict.ratio, verdict.reason) == (None, reason)


def test_relative_slack_scales_with_the_best():
    objective = quality.logistic_objective(C=1)
    assert objective.admits(1000.09, best=1000)
    assert not objective.admits(0.01009, best=0.01)


def test_reports_show_a_near_miss_and_a_missing_peer():
    workload = WORKLOADS["svc-a9a"]
    missing = Outcome(Contender("sklearnex", ""), "missing")
    outcomes = [finished("fastclf", 0.15, 1.0), finished("sklearn", 0.15, 5.999), missing]
    verdict = judge(outcomes, workload.quality)
    row = report.markdown([(workload, verdict)]).splitlines()[-1]
    assert row == "| svc-a9a | 1 s | sklearn | 6 s | 5.99 | 6 | no | sklearnex (missing) |"
    assert "ratio 5.99 against sklearn; target 6" in report.details(workload, verdict)
    saved = json.loads(json.dumps(report.record(workload, verdict)))
    assert [each["counts"] for each in saved["contenders"]] == [True, True, False]

"""A regression fails the comparison only if it lasts."""

import re

import pytest

from asv_bench.compare import ROUNDS, lasting_status

SEARCH, RIDGE = "loops.Loops.time_call('tree search', 'one')", "estimators.Fit.time_call('Ridge', 1)"


def table(worse=(), better=()):
    """As `asv continuous` prints it."""
    head = "| Change   | Before [1b64e1d0] <main>   | After [0a799340]   |   Ratio | Benchmark (Parameter)   |\n"
    rows = [f"| +        | 10.1±0.2ms | 20.3±0.4ms |    2.01 | {name:50} |\n" for name in worse]
    return head + "".join(rows + [f"| -        | 10.1±0.2ms | 5.05±0.1ms |     0.5 | {name:50} |\n" for name in better])


def outcome(*replies):
    """The status, and the patterns of each attempt."""
    asked = []

    def attempt(rounds, patterns):
        asked.append(patterns)
        return replies[len(asked) - 1]

    return lasting_status(attempt, ["chosen"]), asked


def test_a_lasting_regression_fails():
    status, asked = outcome(*[(1, table([SEARCH]))] * len(ROUNDS))
    assert (status, len(asked)) == (1, len(ROUNDS))


def test_a_slow_spell_passes():
    status, asked = outcome((1, table([SEARCH])), (0, table()))
    assert (status, len(asked)) == (0, 2)


def test_only_what_looked_worse_is_run_again():
    _, (first, second) = outcome((1, table([RIDGE], better=[SEARCH])), (0, table()))
    names = [SEARCH, RIDGE, RIDGE.replace("1", "10")]
    assert first == ["chosen"]
    assert [name for name in names if any(re.search(pattern, name) for pattern in second)] == [RIDGE]


@pytest.mark.parametrize("reply", [(2, table([SEARCH])), (1, "Unknown commit nothing\n"), (0, table(better=[RIDGE]))])
def test_any_other_outcome_is_final(reply):
    assert outcome(reply) == (reply[0], [["chosen"]])

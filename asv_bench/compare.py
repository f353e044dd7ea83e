"""Compare two commits with `asv continuous`. Exits with 1 on a regression, and with 2 if a benchmark breaks."""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from .history import CONFIG, asv, describe_machine

# asv's statistics take one process's samples as independent, but a busy spell slows them all. So what looks worse is
# run again, in more processes and with the commits in turn.
ROUNDS = (1, 3, 5)
_WORSE = re.compile(r"^\| \+ .*\| (\S.*?) *\|$", re.MULTILINE)  # a row of asv's table, which ends with the name


def lasting_status(attempt: Callable[[int, list[str]], tuple[int, str]], patterns: list[str]) -> int:
    """The last attempt's status. `attempt(rounds, patterns)` gives asv's status and output."""
    for rounds in ROUNDS:
        status, output = attempt(rounds, patterns)
        patterns = [f"^{re.escape(name)}$" for name in _WORSE.findall(output)]
        if status != 1 or not patterns:
            break
    return status


def _continuous(command: list[str], rounds: int, patterns: list[str]) -> tuple[int, str]:
    options = [f"--attribute=rounds={rounds}", *(f"--bench={pattern}" for pattern in patterns)]
    lines = []
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, encoding="utf-8") as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    return process.returncode, "".join(lines)


def _config_in(folder: Path) -> Path:
    """A copy of the configuration that keeps its results in `folder`, and so out of the history."""
    config = json.loads(CONFIG.read_text())
    config |= {key: str((CONFIG.parent / config[key]).resolve()) for key in ("repo", "benchmark_dir", "env_dir")}
    (path := folder / CONFIG.name).write_text(json.dumps(config | {"results_dir": "results"}))
    return path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base")
    parser.add_argument("head")
    parser.add_argument("-b", "--bench", action="append", default=[], metavar="REGEX", help="run only what matches")
    parser.add_argument("--factor", type=float, default=1.25, help="the ratio that is a regression (%(default)s)")
    given = parser.parse_args()
    describe_machine()
    with TemporaryDirectory() as folder:
        options = f"--factor={given.factor}", "--no-stats", "--interleave-rounds", "--show-stderr"
        command = asv("continuous", given.base, given.head, *options, config=_config_in(Path(folder)))
        return lasting_status(partial(_continuous, command), given.bench)


if __name__ == "__main__":
    sys.exit(main())

"""Race fastclf against its peers: each contender's time and quality, and our ratio."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

from . import environments, report
from .contenders import OURS, Contender
from .datasets import MissingData
from .drop_in import DROP_IN
from .jobs import JOBS
from .launch import launch
from .tables import TABLES
from .verdict import Verdict, judge
from .workloads import AWKWARD, WORKLOADS, Workload

_KNOWN = WORKLOADS | AWKWARD | JOBS | DROP_IN | TABLES


def race(workload: Workload, contenders: Sequence[Contender], peers_python: str) -> Verdict:
    try:
        data = workload.load()
    except MissingData as error:
        return Verdict(reason=f"skipped: {error}")
    outcomes = []
    with TemporaryDirectory(prefix="fastclf-race-") as folder:
        data.save(Path(folder))
        for contender in contenders:
            python = sys.executable if contender.is_ours else peers_python
            outcomes.append(launch(workload, contender, data, Path(folder), python))
    return judge(outcomes, workload.quality)


def select(names: Sequence[str], only: Sequence[str]) -> list[tuple[Workload, list[Contender]]]:
    """The workloads that match `names`, each with its contenders that match `only`."""

    def matches(contender: Contender, pattern: str) -> bool:
        return fnmatchcase(contender.name, pattern) or contender.library == pattern

    for pattern in names:
        if not any(fnmatchcase(name, pattern) for name in _KNOWN):
            raise ValueError(f"no workload matches {pattern!r}; choose from {', '.join(_KNOWN)}")
    known = [contender for workload in _KNOWN.values() for contender in workload.contenders]
    for pattern in only:
        if not any(matches(contender, pattern) for contender in known):
            choices = ", ".join(sorted({contender.name for contender in known}))
            raise ValueError(f"no contender matches {pattern!r}; choose from {choices}")

    card = []
    for name, workload in _KNOWN.items():
        chosen = [each for each in workload.contenders if any(matches(each, pattern) for pattern in only)]
        if chosen and any(fnmatchcase(name, pattern) for pattern in names):
            card.append((workload, chosen))
    if not card:
        raise ValueError("none of these contenders runs any of these workloads")
    return card


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(argv)
    try:
        card = select(options.names, options.only)
    except ValueError as error:
        parser.error(str(error))
    peers = sorted({each.library for _, chosen in card for each in chosen if not each.is_ours})
    peers_python = options.peers_python or (_install_peers() if peers else sys.executable)

    machine = environments.machine()
    versions = {"ours": environments.versions(sys.executable, [OURS, "numba", "numpy", "sklearn"])}
    if peers:
        versions["peers"] = environments.versions(peers_python, [*peers, "numpy", "scipy"])
    print(f"machine: {machine}")
    for side, installed in versions.items():
        print(f"{side}: {', '.join(f'{name} {version}' for name, version in installed.items())}")

    results = []
    for workload, chosen in card:
        print(report.heading(workload), flush=True)
        verdict = race(workload, chosen, peers_python)
        print(report.details(workload, verdict), flush=True)
        results.append((workload, verdict))
        # After each workload, so that an interrupted race keeps what it has.
        if options.json:
            records = [report.record(*result) for result in results]
            document = {"machine": machine, "versions": versions, "workloads": records}
            options.json.write_text(json.dumps(document, indent=2) + "\n")
    print(f"\n{report.markdown(results)}\n\n{report.summary(results)}")


def _install_peers() -> str:
    try:
        return environments.peers_python()
    except subprocess.CalledProcessError:
        sys.exit("The peers could not be installed. Pass --peers-python to use an environment of your own.")


def _interpreter(path: str) -> str:
    found = shutil.which(path)
    if found is None:
        raise argparse.ArgumentTypeError(f"{path} is not an executable")
    # Not resolved: following the link would leave the virtual environment.
    return os.path.abspath(found)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m asv_bench.race",
        description=__doc__,
        epilog=f"FASTCLF_DATA names the folder of public data. Workloads: {', '.join(_KNOWN)}.",
    )
    parser.add_argument(
        "names", nargs="*", default=list(WORKLOADS), help="workloads or globs (default: the tuned ones)"
    )
    parser.add_argument(
        "--peers-python",
        type=_interpreter,
        metavar="PATH",
        help="an interpreter that has the peers (default: .venv-peers, built on first use)",
    )
    parser.add_argument(
        "--only", nargs="+", default=["*"], metavar="CONTENDER", help="libraries, contenders or glob patterns"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every run's time here")
    return parser


if __name__ == "__main__":
    main()

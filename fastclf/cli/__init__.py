"""The `fastclf` command."""

import argparse
from collections.abc import Sequence

from fastclf.cli._demo import run_demo

_INTERRUPTED = 130  # the shell's status for Ctrl-C


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="fastclf", description="Fast, exact classifiers.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    demo = commands.add_parser("demo", help="train three classifiers on handwritten digits, and report on each")
    demo.set_defaults(run=run_demo)
    try:
        parser.parse_args(arguments).run()
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0

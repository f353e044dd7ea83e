"""The `fastclf` command."""

from collections.abc import Sequence

from fastclf.cli import _evaluate, _info, _predict, _train, _warmup
from fastclf.cli._console import CommandParser, guarded
from fastclf.cli._demo import run_demo


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = CommandParser(prog="fastclf", description="Fast, exact classifiers.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    # A command's name, its help, what runs on its parsed flags, and what declares those.
    for name, summary, run, add_flags in (
        ("train", "fit a model to a file, and save it", _train.run, _train.add_flags),
        ("predict", "write a model's prediction for each row of a file", _predict.run, _predict.add_flags),
        ("evaluate", "score a model on a file that has the target", _evaluate.run, _evaluate.add_flags),
        ("info", "describe a model file", _info.run, _info.add_flags),
        ("warmup", "compile every kernel now, as for a container image", _warmup.run, _warmup.add_flags),
        ("demo", "train three classifiers on handwritten digits, and report on each", lambda _: run_demo(), None),
    ):
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        command.set_defaults(run=run)
        if add_flags:
            add_flags(command)
    flags = parser.parse_args(arguments)
    return guarded(lambda: flags.run(flags))

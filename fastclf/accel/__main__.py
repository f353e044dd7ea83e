"""python -m fastclf.accel [--report] script.py ARGS, or -m module ARGS"""

import argparse
import runpy
import sys
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

from fastclf.accel import install
from fastclf.accel._report import reporting


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m fastclf.accel", description="Run unedited scikit-learn code on fastclf's solvers."
    )
    parser.add_argument("--report", action="store_true", help="list what ran where on standard error, at the end")
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    parser.add_argument("program", nargs=argparse.PARSER, help="a script or a module, then its own arguments")
    flags = parser.parse_args()
    sys.argv, program = flags.program, flags.program[0]
    if not (find_spec(program.partition(".")[0]) if flags.is_module else Path(program).exists()):
        parser.error(f"there is no {'module' if flags.is_module else 'file'} {program!r}")
    install()
    with reporting() if flags.report else nullcontext():
        if flags.is_module:
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        else:
            sys.path[: not sys.flags.safe_path] = [str(Path(program).resolve().parent)]  # as `python script.py` has it
            runpy.run_path(program, run_name="__main__")


if __name__ == "__main__":
    main()

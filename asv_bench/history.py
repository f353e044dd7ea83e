"""Build commits, run the asv suite on them, and publish all results so far as graphs in .asv/html.

The arguments go to `asv run`. Without any, it runs the head of main.
"""

import subprocess
import sys
from pathlib import Path

CONFIG = Path(__file__).with_name("asv.conf.json")


def asv(*arguments: str, config: Path = CONFIG) -> list[str]:
    return [sys.executable, "-m", "asv", *arguments, "--config", str(config)]


def describe_machine() -> None:
    subprocess.run(asv("machine", "--yes"), check=True, stdout=subprocess.DEVNULL)


def main(arguments: list[str]) -> int:
    describe_machine()
    ran = subprocess.call(asv("run", "--show-stderr", *arguments))
    # One broken benchmark should not keep the others' results off the graphs.
    published = subprocess.call(asv("publish"))
    return ran or published


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

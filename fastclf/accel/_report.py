"""What ran where, and for how long. Each call is a line in one file, to which joblib's workers append too."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

log_path: str | None = None


def record(call: str, seconds: float, reason: str = "") -> None:
    """A reason is that for which scikit-learn ran the call."""
    if log_path:
        with suppress(OSError), open(log_path, "a", encoding="utf-8") as log:  # a worker may be on another machine
            log.write(json.dumps([call, reason, seconds]) + "\n")


def timings(path: Path) -> dict[tuple[str, str], list[float]]:
    """The seconds of each call, by its name and reason."""
    found = defaultdict(list)
    with path.open(encoding="utf-8") as log:
        for call, reason, seconds in map(json.loads, log):
            found[call, reason].append(seconds)
    return found


def _table(found: dict[tuple[str, str], list[float]]) -> str:
    if not found:
        return "fastclf.accel: nothing was called that fastclf offers."
    width = max(len(call) for call, _ in found)
    lines = [f"{'fastclf.accel':{width}}  {'ran on':12}  {'calls':>6}  {'seconds':>8}  why it fell back"]
    for (call, reason), seconds in sorted(found.items()):
        place = "scikit-learn" if reason else "fastclf"
        lines.append(f"{call:{width}}  {place:12}  {len(seconds):6}  {sum(seconds):8.3f}  {reason}".rstrip())
    return "\n".join(lines)


@contextmanager
def logging_to(path: str | None) -> Iterator[None]:
    global log_path
    before, log_path = log_path, path
    try:
        yield
    finally:
        log_path = before


@contextmanager
def reporting() -> Iterator[None]:
    """Print the table on leaving, also after an error or an exit."""
    with TemporaryDirectory() as folder, logging_to(str(path := Path(folder, "calls"))):
        path.touch()
        try:
            yield
        finally:
            print(_table(timings(path)), file=sys.stderr)

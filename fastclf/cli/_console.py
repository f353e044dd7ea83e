"""What the commands show: results, progress, and errors and warnings of one line each."""

import argparse
import io
import json
import math
import os
import re
import shlex
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from tqdm import tqdm

from fastclf._readers.cells import NotANumber
from fastclf._readers.times import NotATime
from fastclf._sources.errors import Option, Phrased, SeveralErrors

_FAILED, _MISUSED, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141  # the last two as a shell reports those signals
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_LISTED = 10


class CommandParser(argparse.ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(allow_abbrev=False, **keywords)  # an abbreviation would break with the next flag

    def error(self, message: str) -> NoReturn:
        _say("error", f"{message}. For usage: {self.prog} --help")
        raise SystemExit(_MISUSED)


def guarded(run: Callable[[], None]) -> int:
    """Run a command, and give its exit status."""
    said: set[str] = set()

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say("warning", message.worded(_flag) if isinstance(message, Phrased) else str(message))

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label need not fit the console's encoding
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show_warning
            run()
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return _PIPE_CLOSED
    except Exception as error:
        if isinstance(error.__cause__, KeyboardInterrupt):  # as compiled code wraps it
            return _INTERRUPTED
        for each in error.errors if isinstance(error, SeveralErrors) else [error]:
            _say("error", _worded(each))
        try:
            sys.stdout.flush()
        except OSError:
            _drop_output()
        return _FAILED
    return 0


def _drop_output() -> None:
    """Or Python would complain as it flushes on its way out."""
    with suppress(OSError, ValueError), open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


def _flag(option: Option) -> str:
    name, value = option.name.replace("_", "-"), option.value
    if value is None or isinstance(value, bool):
        return f"--no-{name}" if value is False else f"--{name}"
    is_sign = name in ("decimal", "delimiter")  # in quotes, or it would pass for the sentence's own
    return f"--{name} {repr(value) if is_sign else shlex.quote(str(value))}"


def _worded(error: Exception) -> str:
    if isinstance(error, NotANumber | NotATime):
        error = error.error()
    if isinstance(error, Phrased):
        return error.worded(_flag)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, ValueError | OSError | ImportError | MemoryError):
        return str(error) or "Out of memory."
    return f"{type(error).__name__}: {error}"


def _say(level: str, message: str) -> None:
    line = printable(re.sub(r"\s*\n\s*", " ", message.strip()))
    tqdm.write(f"fastclf: {level}: {line}", sys.stderr)  # above any bar


def warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=2)


def printable(text: str) -> str:
    """With escapes for the characters that would steer a terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def listed(items: Sequence[str]) -> str:
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + f" and {more:,} more" * (more > 0)


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object, for scripts")


def show(result: dict[str, Any], lines: Callable[[dict[str, Any]], Iterable[str]], as_json: bool) -> None:
    """Print a result, as JSON or as the lines that a function makes of it."""
    if as_json:
        print(json.dumps(_plain(result), allow_nan=False).replace("\x7f", "\\u007f"))
    else:
        print("\n".join(map(printable, lines(result))))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, str | int | float) else repr(value)


@contextmanager
def progress(doing: str, path: Path, wanted: bool = True) -> Iterator[Callable[[float], None]]:
    """A function to call with the share that is done. A bar shows on a terminal only."""
    title, shown = printable(f"{doing} {path.name}"), wanted and sys.stderr.isatty()
    style = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(desc=title, total=1, bar_format=style, miniters=0, leave=False, disable=not shown) as bar:
        yield lambda done: bar.update(min(done, 1) - bar.n)

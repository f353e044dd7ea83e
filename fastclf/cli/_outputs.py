"""Where the commands write."""

import errno
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from fastclf._readers.folders import Files
from fastclf.storage._atomic import replacing


def checked_output(given: str, *inputs: str) -> Path:
    """Refuse an input, and what cannot be written, before any long work."""
    path = Path(given).expanduser()
    if path.is_dir() or given.endswith(("/", os.sep)):
        raise ValueError(f"The output {given} is a folder. Give a file's name.")
    if path.exists():
        if any(path.samefile(file) for source in inputs for file in Files.of(source).paths()):
            raise ValueError(f"The output {given} is an input too. Give another name.")
        if not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES), given)
    if not is_stream(path):
        try:
            tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
        except OSError as error:
            raise OSError(error.errno, f"Cannot write {given}: {error.strerror}") from None
    return path


def is_stream(path: Path) -> bool:
    """A pipe or a device, which cannot be replaced."""
    return path.exists() and not path.is_file()


def binary_output(path: Path) -> AbstractContextManager[BinaryIO]:
    """A file appears whole or not at all."""
    return path.open("wb") if is_stream(path) else replacing(path)


@contextmanager
def text_output(path: Path | None) -> Iterator[TextIO]:
    """Standard output for None."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")  # it is data, as a file is, and escapes would change it
        yield sys.stdout
    else:
        with binary_output(path) as file:
            text = io.TextIOWrapper(file, "utf-8", newline="", write_through=True)
            try:
                yield text
            finally:
                text.detach()

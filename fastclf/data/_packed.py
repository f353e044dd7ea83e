"""The bytes of a text file that may be compressed."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import IO

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # imported on demand: some builds of Python lack one


class Damaged(Exception):
    """The decompressor's complaint."""


@contextmanager
def unpacked(file: IO[bytes], suffix: str) -> Iterator[IO[bytes]]:
    """The file's contents. Whoever reads them to their end then calls `check_end`."""
    codec = import_module(_CODECS[suffix]) if suffix in _CODECS else None
    try:
        with codec.open(file) if codec else nullcontext(file) as stream:
            yield stream
    except (EOFError, OSError, zlib.error, getattr(codec, "LZMAError", EOFError)) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the file's
            raise
        raise Damaged(error) from error


def check_end(file: IO[bytes], suffix: str) -> None:
    """bz2 and lzma take a later stream that starts badly for the end of the file."""
    if suffix in _CODECS and file.read(1):
        raise Damaged("Unreadable data follows a stream")

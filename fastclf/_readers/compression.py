"""The bytes of a text file that may be compressed."""

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import IO, Any

from fastclf._readers.arrow import optional

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}  # imported on demand: some builds of Python lack one
_READ_BYTES = 64 << 10


class Damaged(Exception):
    """The decompressor's complaint."""


class _Streams(io.RawIOBase):
    """Compressed streams end to end, with any zeros between them.

    `bz2.open` and `lzma.open` take padding, or a later stream that starts badly, for the end of the file.
    """

    def __init__(self, file: IO[bytes], decompressor: Callable[[], Any]) -> None:
        self._file, self._new, self._stream = file, decompressor, decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            data = b""
            if self._stream.eof:
                data = self._stream.unused_data
                while not (data := data.lstrip(b"\0")):
                    if not (data := self._file.read(_READ_BYTES)):
                        return 0
                self._stream = self._new()
            elif self._stream.needs_input and not (data := self._file.read(_READ_BYTES)):
                raise EOFError("Compressed file ended before the end-of-stream marker was reached")
            if text := self._stream.decompress(data, len(buffer)):
                buffer[: len(text)] = text
                return len(text)


def _reader(file: IO[bytes], codec: Any) -> IO[bytes]:
    if codec.__name__ == "gzip":  # which skips padding, and refuses what else follows a stream
        return codec.open(file)
    decompressor = codec.BZ2Decompressor if codec.__name__ == "bz2" else codec.LZMADecompressor
    return io.BufferedReader(_Streams(file, decompressor), _READ_BYTES)


@contextmanager
def unpacked(file: IO[bytes], suffix: str) -> Iterator[IO[bytes]]:
    """The file's contents, which cannot seek."""
    if suffix == ".zst":
        file = io.BufferedReader(optional("pyarrow").CompressedInputStream(file, "zstd"), _READ_BYTES)
    codec = import_module(_CODECS[suffix]) if suffix in _CODECS else None
    try:
        with _reader(file, codec) if codec else nullcontext(file) as stream:
            yield stream
    except (EOFError, OSError, zlib.error, getattr(codec, "LZMAError", EOFError)) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the file's
            raise
        raise Damaged(error) from error

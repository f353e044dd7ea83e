"""A CSV file's text: in blocks of whole rows for Arrow, and as records with line numbers for headers and messages."""

import csv
import io
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from fastclf._readers.compression import Damaged, unpacked
from fastclf._sources.errors import Option, Place, TableError

_LONGEST_QUOTE = 1 << 20  # a quote that stays open for longer is a stray one
_BLANKS, _EDGES = re.compile(r'("[^"]*+")|[ \t]++'), re.compile(r"(?m)^ | $")
# The first bytes of files that are no text.
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a workbook. Unpack it, or save its table as CSV",
    b"\xd0\xcf\x11\xe0": "a workbook. Save its table as CSV",
    b"PAR1": "a Parquet file. Read it as one",
    b"ARROW1": "a Feather file. Read it as one",
    b"ORC": "an ORC file. Save its table as Parquet",
    b"<stata_dta>": "a Stata file. Save its table as Parquet or CSV",
    b"\x80\x05": "a pickle. Save its table as Parquet or CSV",
    b"SQLite format": "an SQLite database. Export its table as CSV",
    b"\x93NUMPY": "a .npy file. Read it with from_npy",
    b"\x1f\x8b": "compressed by gzip. Give it a name that ends in .gz",
    b"\x28\xb5\x2f\xfd": "compressed by Zstandard. Give it a name that ends in .zst",
}


def squeezed(text: str) -> str:
    """With one space for each run of blanks outside quotes, and none at a line's ends."""
    return _EDGES.sub("", _BLANKS.sub(lambda match: match[1] or " ", text))


class CsvBlock(NamedTuple):
    data: bytes  # UTF-8, whose lines end in a line feed
    line: int  # its first, counting from 1
    bytes_read: int  # of the file on the disk, up to the block's end


class Record(NamedTuple):
    line: int
    cells: list[str]


class CsvText(NamedTuple):
    path: Path
    encoding: str
    is_aligned: bool = False  # whether runs of blanks part the cells

    @contextmanager
    def opened(self, line: int) -> Iterator[tuple[IO[str], IO[bytes]]]:
        """The text from `line` on, and the file under it. Undecodable bytes become surrogates."""
        try:
            with (
                self.path.open("rb") as file,
                unpacked(file, self.path.suffix.lower()) as contents,
                io.TextIOWrapper(contents, self.encoding, "surrogateescape") as stream,
            ):
                start = contents.peek(8)[:8]  # type: ignore[attr-defined]
                if start.decode(self.encoding, "ignore").startswith("\ufeff"):
                    stream.read(1)
                next(islice(stream, line - 1, line - 1), None)
                yield stream, file
        except (Damaged, UnicodeError) as error:
            raise ValueError(f"{self.path} is truncated or damaged: {error}") from error

    def blocks(self, size: int, line: int, delimiter: str = "") -> Generator[CsvBlock, None, None]:
        """About `size` characters at a time from `line` on, without the empty rows that end the file."""
        with self.opened(line) as (stream, file):
            blank = ""
            while text := stream.read(size):
                text = "".join([blank, text, *_rest_of_row(text, stream)])
                filled = len(text.rstrip(" \t\n" + delimiter))
                end = filled and (text.find("\n", filled) + 1 or len(text))
                data, blank = self._utf8(squeezed(text[:end]) if self.is_aligned else text[:end], line), text[end:]
                if data:
                    yield CsvBlock(data, line, file.tell())
                    line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # bytes.count is slower

    def records(self, lines: Iterable[str], line: int, delimiter: str) -> Iterator[Record]:
        """Cells without the spaces around them. A blank line has one, which is empty."""
        lines = map(squeezed, lines) if self.is_aligned else lines
        rows, first = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " "), line
        try:
            for cells in rows:
                yield Record(line, list(map(str.strip, cells)) or [""])
                line = first + rows.line_num
        except csv.Error as error:
            place = Place.of(self.path, line)
            raise TableError(place, f" has an unclosed quote or a very long cell: {error}.") from None

    def _utf8(self, text: str, line: int) -> bytes:
        try:
            if (bad := text.find("\0")) < 0:  # UTF-16 and archives have zero bytes
                return text.encode()
        except UnicodeEncodeError as error:
            bad = error.start
        start = text[:16].encode("utf-8", "surrogateescape") if line == 1 else b""
        if kind := next((kind for magic, kind in _OTHER_FORMATS.items() if start.startswith(magic)), None):
            raise ValueError(f"{self.path} is {kind}.")
        place = Place.of(self.path, line + text.count("\n", 0, bad))
        advice = "If this is a CSV file, pass ", Option("encoding"), ", such as 'latin-1', 'cp1252' or 'utf-16'."
        raise TableError(place, f" is not {self.encoding} text. ", *advice)


def _rest_of_row(text: str, stream: IO[str]) -> Iterator[str]:
    """Up to a line's end that is outside quotes."""
    quotes, room = text.count('"') if '"' in text else 0, _LONGEST_QUOTE
    while room > 0 and (line := stream.readline()):
        yield line
        quotes, room = quotes + line.count('"'), room - len(line)
        if quotes % 2 == 0:
            return

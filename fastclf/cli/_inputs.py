"""A data file on the command line: its flags, its format, and its columns by name or position."""

import argparse
import re
from contextlib import suppress
from pathlib import Path
from typing import cast

from fastclf._readers.columns import ColumnKey, Header
from fastclf._readers.compression import Damaged, unpacked
from fastclf._readers.folders import Files
from fastclf._readers.raw import ColumnTable
from fastclf._readers.streams import FILE_READERS, from_loaded_files
from fastclf.data import from_csv, from_parquet

_FORMATS = {
    "csv": (".csv", ".tsv"),
    "parquet": (".parquet",),
    "feather": (".feather", ".arrow"),
    "jsonl": (".jsonl", ".ndjson"),
    "libsvm": (".svm", ".libsvm"),
}
_SUFFIXES = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes}
_CSV_FLAGS = ("delimiter", "decimal", "header", "skip_rows", "encoding")
_LIBSVM_LINE = re.compile(rb"(?m)^[ \t]*([-+.\deE]+[ \t]+)?(qid:\d+[ \t]+)?(\d+:[-+.\deE]+[ \t]*)++(#.*)?\r?$")
_SNIFFED_BYTES = 1 << 16


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading FILE", "What is not given is found from the file, but for the encoding.")
    group.add_argument("--format", choices=_FORMATS)
    group.add_argument("--delimiter", type=_delimiter, metavar="CHAR", help="between cells; \\t for a tab")
    group.add_argument("--decimal", choices=(".", ","), metavar="CHAR", help="the decimal sign: . or ,")
    group.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether the first line has names")
    group.add_argument("--skip-rows", type=count, metavar="N", help="the lines above the table")
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")


def add_file(parser: argparse.ArgumentParser) -> None:
    kinds = "CSV, Parquet, Feather, JSON Lines or LIBSVM text: files, folders or patterns"
    parser.add_argument("files", nargs="+", metavar="FILE", help=kinds)


def count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"must be a whole number from 0 on, not {text!r}")
    return int(text)


def _delimiter(text: str) -> str:
    return "\t" if text == "\\t" else text


def format_of(flags: argparse.Namespace) -> str:
    """It also refuses the flags that this format has no use for."""
    files = None if "-" in flags.files else Files.of(flags.files)
    if files is None or not all(path.is_file() or path.is_dir() for path in files.named):
        given = " ".join(flags.files)
        raise ValueError(f"{given} is a pipe or a device, which can be read only once. Save it to a file.")
    path = files.root
    found = flags.format or _sniffed(next(iter(files.paths()), path))
    by_columns = ("target", "text", "drop", "keep", "date_format")
    unused = {"csv": (), "libsvm": (*_CSV_FLAGS, *by_columns)}.get(found, _CSV_FLAGS)
    for name in unused:
        if getattr(flags, name, None) not in (None, []):
            raise ValueError(f"--{name.replace('_', '-')} does not apply to {path}, whose format is {found}.")
    return found


def _sniffed(path: Path) -> str:
    if path.is_dir():
        raise ValueError(f"{path} has no files.")
    if known := [_SUFFIXES[suffix] for suffix in map(str.lower, path.suffixes[-2:]) if suffix in _SUFFIXES]:
        return known[-1]
    start = b""
    with suppress(Damaged), path.open("rb") as file, unpacked(file, path.suffix.lower()) as contents:
        start = contents.read(_SNIFFED_BYTES)
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith(b"ARROW1"):
        return "feather"
    if re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', start):
        return "jsonl"
    if re.match(rb"(\xef\xbb\xbf)?\s*\[\s*[{[]", start):
        raise ValueError(f"{path} is a JSON array. Save it as JSON Lines, with one object on each line.")
    whole = start if len(start) < _SNIFFED_BYTES else start.rpartition(b" ")[0]
    return "libsvm" if _LIBSVM_LINE.search(whole.removeprefix(b"\xef\xbb\xbf")) else "csv"


def table_of(flags: argparse.Namespace, form: str) -> ColumnTable:
    """For any format but LIBSVM's."""
    if form == "csv":
        given = {name: getattr(flags, name) for name in _CSV_FLAGS if getattr(flags, name) is not None}
        return cast(ColumnTable, from_csv(flags.files, **given))
    return cast(
        ColumnTable, from_loaded_files(flags.files, form) if form in FILE_READERS else from_parquet(flags.files)
    )


def key_of(header: Header, given: str) -> ColumnKey:
    """A name wins over a position."""
    return int(given) if re.fullmatch(r"-?\d+", given) and not header.matches(given) else given

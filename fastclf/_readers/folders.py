"""The files of a table in a folder, a list or a pattern, and the columns that `key=value` folders give."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

from fastclf._sources.table import PathLike, existing

Paths = PathLike | Iterable[PathLike]

_NULL = "__HIVE_DEFAULT_PARTITION__"
_TYPES = (
    (r"[+-]?\d{1,18}", int),
    (r"[+-]?(\d{1,18}(\.\d*)?|\.\d+)(e[+-]?\d+)?", float),
    (r"true|false", lambda text: text.lower() == "true"),
)
# These formats keep deleted and replaced rows in their files, and say elsewhere which ones count.
_LOGS = {
    "_delta_log": "a Delta Lake table",
    "metadata/*.metadata.json*": "an Apache Iceberg table",
    ".hoodie": "an Apache Hudi table",
    "snapshot/snapshot-[0-9]*": "an Apache Paimon table",
    "_spark_metadata": "the output of a Spark stream",
}


class Numeral(str):
    """One of a key's values where two, such as 1.1 and 1.10, spell one number: text as a label, else that number."""

    number: Any


def as_number(value: Any) -> Any:
    return value.number if isinstance(value, Numeral) else value


class Files(NamedTuple):
    """The files and folders that a user has named. Folders below `root` may give columns."""

    root: Path
    named: tuple[Path, ...]

    @classmethod
    def of(cls, paths: Paths) -> Self:
        given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        if len(given) == 1 and Path(given[0]).expanduser().exists():
            return cls(path := existing(given[0]), (path,))
        named = [path for each in given for path in _matches(each)]
        if not named:
            raise ValueError("There are no files to read.")
        for folder in {path.parent for path in named}:
            _refuse_inside_logged(folder)
        root = Path(os.path.commonpath([path.parent for path in named]))
        while "=" in root.name:  # so that the columns do not depend on how many partitions match
            root = root.parent
        return cls(root, tuple(named))

    def paths(self) -> list[Path]:
        return [file for path in self.named for file in files_in(path)]


def _matches(pattern: PathLike) -> Iterable[Path]:
    """A name that exists is no pattern."""
    path = Path(pattern).expanduser()
    found = [] if path.exists() else [Path(each).absolute() for each in glob.glob(str(path), recursive=True)]
    found = sorted((each for each in found if each.name[0] != "_"), key=lambda each: list(map(_natural, each.parts)))
    return dict.fromkeys(file for each in found for file in files_in(each)) if found else [existing(path)]


def files_in(path: Path) -> Iterator[Path]:
    """In natural order, without the marks and checksums that writers leave beside the data."""
    if path.is_dir():
        _refuse_inside_logged(path)
    return _files_under(path)


def _refuse_inside_logged(path: Path) -> None:
    """The folder may be a table, one of its partitions, or Iceberg's data."""
    _refuse_logged(path)
    for folder in takewhile(lambda folder: "=" in folder.name or folder.name == "data", [path, *path.parents]):
        _refuse_logged(folder.parent)


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    _refuse_logged(path)
    for entry in sorted(path.iterdir(), key=lambda entry: _natural(entry.name)):
        if not entry.name.startswith(("_", ".")):
            yield from _files_under(entry)


def _natural(name: str) -> tuple[list[Any], str]:
    """Digits count as numbers, so part.2 comes before part.10, as in Dask."""
    return [int(run) if k % 2 else run for k, run in enumerate(re.split(r"([0-9]+)", name))], name


def _refuse_logged(folder: Path) -> None:
    for pattern, table in _LOGS.items():
        if log := next(folder.glob(pattern), None):
            raise ValueError(
                f"{folder} is {table}: it has {log.relative_to(folder)}. Its files may hold rows that were deleted or "
                "never committed. Read it with that format's own library, and save the rows as plain Parquet."
            )


def partition_values(root: Path, files: list[Path]) -> list[dict[str, Any]]:
    """What the folders below `root` say of each file. A key has one type in all files; None is missing."""
    found: list[dict[str, Any]] = []
    for file in files:
        pairs = [folder.split("=", 1) for folder in file.relative_to(root).parts[:-1] if "=" in folder]
        found.append({unquote(key): None if text in ("", _NULL) else unquote(text) for key, text in pairs})
    for key in {key for values in found for key in values}:
        having = [values for values in found if values.get(key) is not None]
        texts = {values[key] for values in having}
        for pattern, convert in _TYPES:
            if all(re.fullmatch(pattern, text, re.IGNORECASE) for text in texts):
                distinct = len(set(map(convert, texts))) == len(texts)
                for values in having:
                    numeral = Numeral(values[key])
                    numeral.number = convert(numeral)
                    values[key] = numeral.number if distinct else numeral
                break
    return found

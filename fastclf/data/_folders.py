"""The files of a table in a folder, and the columns that `key=value` folders give."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

_NULL = "__HIVE_DEFAULT_PARTITION__"
_TYPES = (
    (r"[+-]?\d{1,18}", int),
    (r"[+-]?(\d{1,18}(\.\d*)?|\.\d+)(e[+-]?\d+)?", float),
    (r"true|false", lambda text: text.lower() == "true"),
)


def files_in(path: Path) -> Iterator[Path]:
    """In sorted order, without the marks and checksums that writers leave beside the data."""
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        if not entry.name.startswith(("_", ".")):
            yield from files_in(entry)


def partition_values(root: Path, files: list[Path]) -> list[dict[str, Any]]:
    """What the folders below `root` say of each file. A key has one type in all files; None is missing."""
    found: list[dict[str, Any]] = []
    for file in files:
        pairs = [folder.split("=", 1) for folder in file.relative_to(root).parts[:-1] if "=" in folder]
        found.append({unquote(key): None if text in ("", _NULL) else unquote(text) for key, text in pairs})
    for key in {key for values in found for key in values}:
        having = [values for values in found if values.get(key) is not None]
        for pattern, convert in _TYPES:
            if all(re.fullmatch(pattern, values[key], re.IGNORECASE) for values in having):
                for values in having:
                    values[key] = convert(values[key])
                break
    return found

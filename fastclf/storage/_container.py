"""A model file's bytes: a preamble, a JSON header, arrays and a checksum. It knows nothing of models."""

import hashlib
import json
import math
import os
import re
import stat
import struct
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from itertools import takewhile
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fastclf._typing import Array

FilePath = str | os.PathLike[str]

FORMAT_VERSION = 2
"""The format that `save` writes, and the newest that `load` reads."""

MAGIC = b"\x89FCLF\r\n\x1a"  # a transfer in text mode changes it

# The magic, the version, the header's and the file's lengths; then a CRC-32 of those, which tells a damaged version
# from a newer one, and a damaged length from a short file. Every later format must start the same way.
_FIELDS, _CRC = struct.Struct("<8sIQQ"), struct.Struct("<I")
_PREAMBLE = _FIELDS.size + _CRC.size
_DIGEST = hashlib.sha256().digest_size
_ALIGNMENT = 64
_MOST_AXES, _MOST_EMPTY_ROWS = 8, 1 << 16
# No long double, whose bytes depend on the CPU.
_DTYPES = re.compile(
    r"\|(b1|[iu]1|S[1-9]\d{0,7})|<([iu][248]|f[248]|U[1-9]\d{0,7}|[Mm]8(\[([1-9]\d{0,8})?[A-Za-z]+\])?)"
)


class _Preamble(NamedTuple):
    raw: bytes
    version: int
    header_bytes: int
    file_bytes: int


def inconsistent(path: FilePath, cause: Exception) -> ValueError:
    return ValueError(f"{os.fspath(path)} has a valid checksum but inconsistent content: {cause}")


def is_storable(dtype: np.dtype) -> bool:
    return dtype.kind in "biufSUMm" and bool(_DTYPES.fullmatch(dtype.newbyteorder("<").str))


def checked_shape(shape: Any) -> tuple[int, ...]:
    if not (type(shape) is list and len(shape) <= _MOST_AXES and all(type(n) is int and n >= 0 for n in shape)):
        raise ValueError("an array's shape is not a short list of lengths.")
    # Empty rows take no room in the file, but a loop over them takes time.
    if 0 in shape and math.prod(takewhile(bool, shape)) > _MOST_EMPTY_ROWS:
        raise ValueError("an array has too many empty rows.")
    return tuple(shape)


def _aligned(offset: int) -> int:
    return offset + -offset % _ALIGNMENT


def write(file: BinaryIO, document: Any, arrays: list[Array]) -> None:
    table = [{"dtype": array.dtype.newbyteorder("<").str, "shape": array.shape} for array in arrays]
    header = json.dumps({"model": document, "arrays": table}, allow_nan=False, separators=(",", ":")).encode("ascii")
    size = _aligned(_PREAMBLE + len(header)) + sum(_aligned(array.nbytes) for array in arrays) + _DIGEST
    fields, digest = _FIELDS.pack(MAGIC, FORMAT_VERSION, len(header), size), hashlib.sha256()

    def put(data: Any) -> None:
        for piece in (data, bytes(-len(data) % _ALIGNMENT)):
            digest.update(piece)
            file.write(piece)

    put(fields + _CRC.pack(zlib.crc32(fields)) + header)
    for array in arrays:
        put(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8))
    file.write(digest.digest())


@contextmanager
def _opened(path: FilePath) -> Iterator[tuple[BufferedReader, _Preamble]]:
    name = os.fspath(path)
    mode = os.stat(name).st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):  # a pipe has no size to hold the declared one against
        raise ValueError(f"{name} is not a fastclf model file: it is not a regular file.")
    with open(name, "rb") as file:
        raw = file.read(_PREAMBLE)
        if not MAGIC.startswith(raw[: len(MAGIC)]):
            hint = " It looks like a pickle, which fastclf.load never opens." if raw[0] == 0x80 else ""
            raise ValueError(f"{name} is not a fastclf model file.{hint}")
        if len(raw) < _PREAMBLE:
            raise ValueError(f"{name} is truncated: it has only {len(raw)} bytes.")
        if raw[_FIELDS.size :] != _CRC.pack(zlib.crc32(raw[: _FIELDS.size])):
            raise ValueError(f"{name} is damaged or altered: the checksum of its first bytes does not match.")
        yield file, _Preamble(raw, *_FIELDS.unpack_from(raw)[1:])


def format_version(path: FilePath) -> int:
    """A model file's format, which may be newer than `FORMAT_VERSION`. It reads only the first bytes."""
    with _opened(path) as (_, preamble):
        return preamble.version


def read(path: FilePath) -> tuple[Any, list[Array]]:
    """The document and its arrays, which are views of one copy of the file."""
    name = os.fspath(path)
    with _opened(name) as (file, (raw, version, header_bytes, declared)):
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{name} has format version {version}, which is newer than this fastclf reads "
                f"({FORMAT_VERSION}). Upgrade fastclf."
            )
        size = os.fstat(file.fileno()).st_size
        if size == declared:
            content = np.empty(size, np.uint8)
            content.data[:_PREAMBLE] = raw
            size = _PREAMBLE + file.readinto(content.data[_PREAMBLE:])
    if size < declared:
        raise ValueError(f"{name} is truncated: it has {size} of its {declared} bytes.")
    if size > declared:
        raise ValueError(f"{name} is damaged or altered: it has {size} bytes, but was written with {declared}.")
    if hashlib.sha256(content.data[:-_DIGEST]).digest() != content[-_DIGEST:].tobytes():
        raise ValueError(f"{name} is damaged or altered: its checksum does not match.")
    try:
        if version < 1:
            raise ValueError("there is no format version 0.")
        return _parsed(content[:-_DIGEST], _PREAMBLE + header_bytes)
    except ValueError as error:
        raise inconsistent(name, error) from error


def _parsed(content: Array, header_end: int) -> tuple[Any, list[Array]]:
    try:
        header = json.loads(content[_PREAMBLE:header_end].tobytes().decode("utf-8"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its header is not JSON ({error}).") from error
    if not (type(header) is dict and header.keys() == {"model", "arrays"} and type(header["arrays"]) is list):
        raise ValueError("its header is not a model and a list of arrays.")
    arrays, offset = [], _aligned(header_end)
    for entry in header["arrays"]:
        arrays.append(_array(entry, content[offset:]))
        offset += _aligned(arrays[-1].nbytes)
    if offset != len(content):
        raise ValueError("its header and arrays do not add up to its length.")
    return header["model"], arrays


def _array(entry: Any, rest: Array) -> Array:
    if not (type(entry) is dict and entry.keys() == {"dtype", "shape"}):
        raise ValueError("an array is not described by a dtype and a shape.")
    dtype, shape = _dtype(entry["dtype"]), checked_shape(entry["shape"])
    size = math.prod(shape) * dtype.itemsize
    if size > len(rest):
        raise ValueError("an array is larger than the file.")
    data = rest[:size]
    # NumPy trusts both.
    if dtype.kind == "b" and data.max(initial=0) > 1:
        raise ValueError("an array of booleans holds other values.")
    if dtype.kind == "U" and data.view("<u4").max(initial=0) > sys.maxunicode:
        raise ValueError("an array of text holds codes that are not characters.")
    # By name, so that the byte order reads as native: Numba takes no other.
    return data.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False).view(dtype.str[1:])


def _dtype(name: Any) -> np.dtype:
    try:
        if type(name) is str and _DTYPES.fullmatch(name):
            return np.dtype(name)
    except TypeError:  # an unknown unit of time
        pass
    raise ValueError("an array has a dtype that model files do not use.")

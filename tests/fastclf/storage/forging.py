"""Model files taken apart and sealed again, from the manual's description alone."""

import hashlib
import json
import math
import struct
import zlib

import numpy as np

MAGIC = b"\x89FCLF\r\n\x1a"


def _padded(data):
    return data + bytes(-len(data) % 64)


def preamble(version, header_bytes, file_bytes):
    fields = MAGIC + struct.pack("<IQQ", version, header_bytes, file_bytes)
    return fields + struct.pack("<I", zlib.crc32(fields))


def with_checksum(body):
    return body + hashlib.sha256(body).digest()


def sealed(header, blocks=(), version=1):
    """A file with valid checksums around any header."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    rest = _padded(bytes(32) + text)[32:] + b"".join(map(_padded, blocks))
    return with_checksum(preamble(version, len(text), len(rest) + 64) + rest)


def parts(data):
    """The header, and each array's bytes."""
    (length,) = struct.unpack_from("<Q", data, 12)
    header, rest, blocks = json.loads(data[32 : 32 + length]), data[len(_padded(data[: 32 + length])) :], []
    for entry in header["arrays"]:
        blocks.append(rest[: math.prod(entry["shape"]) * np.dtype(entry["dtype"]).itemsize])
        rest = rest[len(_padded(blocks[-1])) :]
    return header, blocks


def unpacked(data):
    """The model's JSON, with NumPy's arrays and scalars where it refers to them."""
    header, blocks = parts(data)

    def inline(node):
        if isinstance(node, list):
            return list(map(inline, node))
        if not isinstance(node, dict):
            return node
        if (number := node.get("array", node.get("scalar"))) is None:
            return {key: inline(each) for key, each in node.items()}
        entry = header["arrays"][number]
        array = np.frombuffer(blocks[number], entry["dtype"]).reshape(entry["shape"]).copy()
        return array if "array" in node else array[()]

    return inline(header["model"])


def packed(model):
    """The inverse of `unpacked`."""
    table, blocks = [], []

    def refer(node):
        if isinstance(node, list):
            return list(map(refer, node))
        if isinstance(node, dict):
            return {key: refer(each) for key, each in node.items()}
        if not isinstance(node, np.ndarray | np.generic):
            return node
        table.append({"dtype": node.dtype.str, "shape": node.shape})
        blocks.append(node.tobytes())
        return {"array" if isinstance(node, np.ndarray) else "scalar": len(table) - 1}

    return sealed({"model": refer(model), "arrays": table}, blocks)

"""Lines of `label qid:query index:value ... # comment` to the arrays of a CSR matrix.

A block of text ends in a line feed, which stops every scan. Its pieces are parsed side by side, each into a part of
the scratch space that its length alone decides, and are then joined in order.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit
from kernels_jit.text.decimals import byte_at, read_decimal, read_whole

PIECE_BYTES = 64 << 10
BAD_LABEL, BAD_ENTRY, LOW_INDEX, HIGH_INDEX = range(1, 5)

_BYTE_COST = 50
_ROW_BYTES, _ENTRY_BYTES = len("1\n"), len("1:1 ")  # the least that each takes
_SPACE, _TAB, _RETURN, _FEED, _HASH, _COLON, _Q, _I, _D = b" \t\r\n#:qid"


class Rules(NamedTuple):
    labelled: bool  # else a line may lack its label
    lowest: int  # index
    highest: int  # index, below 2³¹
    largest: float  # a number beyond it is deferred


class LibsvmRows(NamedTuple):
    """Labels and values may be deferred, and indices are as the text has them."""

    labels: Array
    offsets: Array  # of each row's line in the text
    sizes: Array  # each row's count of entries
    indices: Array
    values: Array


@jit("inline")
def _is_blank(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB) | (byte == _RETURN)


@jit("inline")
def _ends_row(byte: int) -> bool:
    return (byte == _FEED) | (byte == _HASH)


@jit("inline")
def _is_token(text: Array, start: int, end: int) -> bool:
    return end > start and (_is_blank(byte_at(text, end)) or _ends_row(byte_at(text, end)))


@jit("inline")
def _skip_blanks(text: Array, at: int) -> int:
    while _is_blank(byte_at(text, at)):
        at += 1
    return at


@jit("inline")
def _skip_query(text: Array, at: int) -> int:
    if text[at] == _Q and text[at + 1] == _I and text[at + 2] == _D and text[at + 3] == _COLON:
        _, end = read_whole(text, at + 4, 0)
        if _is_token(text, at + 4, end):
            return _skip_blanks(text, end)
    return at


@jit("inline")
def _read_entries(text: Array, at: int, rules: Rules, out: LibsvmRows, entry: int) -> tuple[int, int, int]:
    """Store a row's entries from `entry` on. Gives the next free entry, a fault or 0, and where it stopped."""
    while not _ends_row(byte_at(text, at)):
        index, colon = read_whole(text, at, rules.highest + 1)
        if colon == at or byte_at(text, colon) != _COLON:
            return entry, BAD_ENTRY, at
        value, end = read_decimal(text, colon + 1, rules.largest)
        if not _is_token(text, colon + 1, end):
            return entry, BAD_ENTRY, at
        if not rules.lowest <= index <= rules.highest:
            return entry, LOW_INDEX if index < rules.lowest else HIGH_INDEX, at
        out.indices[uint64(entry)], out.values[uint64(entry)] = index, value
        entry += 1
        at = _skip_blanks(text, end)
    return entry, 0, at


@jit("block")
def _parse_piece(text: Array, at: int, stop: int, rules: Rules, out: LibsvmRows) -> tuple[int, int, int, int]:
    """Gives the ends of its whole rows and of their entries in `out`, a fault or 0, and the fault's offset."""
    row, entry = at // _ROW_BYTES, at // _ENTRY_BYTES
    while at < stop:
        first = at = _skip_blanks(text, at)
        if not _ends_row(byte_at(text, at)):
            label, end = read_decimal(text, at, rules.largest)
            if _is_token(text, at, end):
                at = _skip_blanks(text, end)
            elif rules.labelled:
                return row, entry, BAD_LABEL, at
            else:
                label = 0.0
            filled, fault, at = _read_entries(text, _skip_query(text, at), rules, out, entry)
            if fault:
                return row, entry, fault, at
            out.labels[row], out.offsets[row], out.sizes[row] = label, first, filled - entry
            row, entry = row + 1, filled
        while byte_at(text, at) != _FEED:
            at += 1
        at += 1
    return row, entry, 0, at


@jit("parallel")
def _parse(queue: Array, worker: int, text: Array, cuts: Array, rules: Rules, out: LibsvmRows, ends: Array) -> None:
    for piece in claimed(queue):
        row, entry, fault, at = _parse_piece(text, cuts[piece], cuts[piece + 1], rules, out)
        ends[piece, 0], ends[piece, 1], ends[piece, 2], ends[piece, 3] = row, entry, fault, at


def _room_for(size: int) -> LibsvmRows:
    rows, entries = size // _ROW_BYTES, size // _ENTRY_BYTES
    by_row = np.empty(rows), np.empty(rows, np.int32), np.empty(rows, np.int32)
    return LibsvmRows(*by_row, np.empty(entries, np.int32), np.empty(entries))


class Parser:
    """It keeps its scratch space from block to block, since fresh pages cost as much as the parsing."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self._size, self._room = rules, 0, _room_for(0)

    def parse(self, text: bytes) -> tuple[LibsvmRows, int, int]:
        """The rows before the first fault, that fault or 0, and the offset of its token."""
        if not text.endswith(b"\n") or len(text) >= 2**31:
            raise ValueError("A block must end in a line feed, and be shorter than 2 GiB.")
        if len(text) > self._size:
            self._size = len(text) + len(text) // 8
            self._room = _room_for(self._size)
        cuts = [0]
        while cuts[-1] < len(text):
            cuts.append(text.index(b"\n", min(cuts[-1] + PIECE_BYTES, len(text)) - 1) + 1)
        ends = np.empty((len(cuts) - 1, 4), np.int64)
        arguments = np.frombuffer(text, np.uint8), np.array(cuts), self._rules, self._room, ends
        _parse.run(len(ends), _BYTE_COST * len(text), *arguments)
        parts = []
        for cut, (row, entry, fault, at) in zip(cuts, ends.tolist(), strict=False):  # noqa: B007
            spans = 3 * [slice(cut // _ROW_BYTES, row)] + 2 * [slice(cut // _ENTRY_BYTES, entry)]
            parts.append([array[span] for array, span in zip(self._room, spans, strict=True)])
            if fault:
                break
        return LibsvmRows(*map(np.concatenate, zip(*parts, strict=True))), fault, at

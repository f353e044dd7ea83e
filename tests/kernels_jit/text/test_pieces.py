"""A block's rows and first fault depend on neither its pieces nor the threads."""

import pytest
from numpy.testing import assert_array_equal

from kernels_jit.runtime.threads import thread_limit
from kernels_jit.text import libsvm
from kernels_jit.text.libsvm import BAD_ENTRY, Parser, Rules

RULES = Rules(False, 1, 9, 1e150)


@pytest.mark.parametrize("line", [b"1\n", b"2:3\n", b"1 2:3 4:5\n\n7\n1:1 2:2\n"])
def test_the_shortest_lines_fit_their_share_of_the_scratch_space(monkeypatch, line):
    text = line * 30_000
    monkeypatch.setattr(libsvm, "PIECE_BYTES", len(text))
    with thread_limit(1):
        whole = Parser(RULES).parse(text)[0]
    monkeypatch.setattr(libsvm, "PIECE_BYTES", 1001)
    for found, expected in zip(Parser(RULES).parse(text)[0], whole, strict=True):
        assert_array_equal(found, expected)
    assert len(whole.values) == text.count(b":")


def test_the_first_fault_ends_the_rows():
    rows, fault, at = Parser(RULES).parse((b"1 2:3\n" * 30_000 + b"1 2:3 x\n") * 3)
    assert (len(rows.labels), len(rows.values), fault, at) == (30_000, 30_000, BAD_ENTRY, 180_006)


def test_a_block_without_its_last_line_feed_is_refused():
    with pytest.raises(ValueError, match="line feed"):
        Parser(RULES).parse(b"1 2:3")

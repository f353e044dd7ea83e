"""Every number is the float that Python makes of its text, to the last bit."""

from decimal import Decimal, localcontext

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kernels_jit.text.decimals import deferred
from kernels_jit.text.libsvm import BAD_LABEL, Parser, Rules

RULES = Rules(True, 1, 9, float(np.finfo(float).max))


def check(tokens):
    """Gives the share that was left to Python."""
    text = "".join(f"{token}\n" for token in tokens).encode()
    rows, fault, _ = Parser(RULES).parse(text)
    assert not fault
    left = deferred(rows.labels)
    for place, at in left:
        rows.labels[place] = float(text[at : text.index(b"\n", at)])
    expected = np.array([float(token) for token in tokens])
    assert [tokens[wrong] for wrong in np.flatnonzero(rows.labels.view(np.int64) != expected.view(np.int64))] == []
    return len(left) / len(tokens)


def test_the_usual_formats_are_exact_and_seldom_deferred():
    random = np.random.default_rng(0)
    values = random.normal(size=4000) * 10.0 ** random.integers(-8, 8, 4000)
    values = [*values.tolist(), *values.astype(np.float32).tolist(), *(np.arange(-500, 500) / 8).tolist()]
    for style in "%r", "%g", "%.16g", "%.18e", "%+f", "%.25f":
        assert check([style % value for value in values]) < 0.01


def test_every_power_of_ten():
    random = np.random.default_rng(1)
    sizes = [(power, length) for power in range(-345, 312) for length in range(1, 23)]
    check([f"{int.from_bytes(random.bytes(10)) % 10**length}e{power}" for power, length in sizes])


def test_ties_and_their_neighbours():
    random, tokens = np.random.default_rng(2), []
    twos = np.r_[random.integers(-1074, 1023, 1000), random.integers(48, 66, 1000)]  # the latter's ties are short
    with localcontext(prec=1200):
        for value in np.ldexp(1 + random.random(len(twos)), twos):
            tie = (Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2
            tokens += [str(tie), str(tie.next_plus()), str(tie.next_minus())]
            tokens += [f"{tie:.{digits}e}" for digits in range(15, 21)]
    check(tokens)


def test_edges():
    zeros = "0" * 400
    check(["0", "-0", "-0.0e5", "+.5", "5.", "1E+2", "1e23", "9007199254740993", "18446744073709551615", "4.9e-324"])
    check(["2.2250738585072011e-308", "1.7976931348623157e308", "1e309", "0.99999999999999999999", "0e999"])
    check([f"0.{zeros}1e401", f"1{zeros}e-400", f"{zeros}7", f"1e{zeros}1", "1e-" + "9" * 30, "1e" + "9" * 30])


@given(st.lists(st.text("0123456789+-.eE", min_size=1, max_size=7), min_size=10))
def test_a_token_is_a_number_if_python_says_so(tokens):
    for token in tokens:
        try:
            float(token)
        except ValueError:
            assert Parser(RULES).parse(f"{token}\n".encode())[1:] == (BAD_LABEL, 0)
        else:
            check([token])

"""Decimal text to the nearest float64, after Clinger (1990) and Lemire (2021).

What these cannot settle, such as a tie or a subnormal number, is deferred: the result is a NaN whose low bits hold
the text's offset, so that it can be moved about with the other numbers until Python reads it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float64, int64, types, uint64
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import intrinsic

from kernels_jit.rows import Array
from kernels_jit.runtime import jit

_ZERO, _PLUS, _MINUS, _POINT, _LOWER_E, _UPPER_E = b"0+-.eE"
_QUIET_NAN = 0x7FF8 << 48
_FULL = np.uint64(10**18)  # digits below this have room for one more
_ALL_ONES = np.uint64(2**64 - 1)
_FAR_POWER = 10**12  # more than any text has digits, so no run of zeros brings such a power back into range
_LEAST_POWER, _GREATEST_POWER = -307, 289  # up to 19 digits times such a power of ten is a normal float
_EXACT_TENS = np.array([float(10**power) for power in range(23)])


def _binary_form(power: int) -> tuple[int, int, int]:
    """The high and low words of the 128-bit m, and the e, for which m·2ᵉ ≤ 10^power < (m + 1)·2ᵉ."""
    scale = 1200  # more than 128 bits are left of the least power
    whole = 10**power << scale if power >= 0 else (1 << scale) // 10**-power
    excess = whole.bit_length() - 128
    return *divmod(whole >> excess, 2**64), excess - scale


_forms = [_binary_form(power) for power in range(_LEAST_POWER, _GREATEST_POWER + 1)]
_HIGH_WORDS = np.array([form[0] for form in _forms], np.uint64)
_LOW_WORDS = np.array([form[1] for form in _forms], np.uint64)
_TWOS = np.array([form[2] for form in _forms], np.int64)


@intrinsic
def _high_word(_: Any, left: Any, right: Any) -> Any:
    """The upper half of the 128-bit product."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(word, wide) for word in args))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), emit


@intrinsic
def _from_bits(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.DoubleType())

    return types.float64(types.int64), emit


@jit("inline")
def byte_at(text: Array, at: int) -> int:
    return int64(text[uint64(at)])


@jit("inline")
def digit_at(text: Array, at: int) -> int:
    """Above 9 if it is no digit."""
    return (byte_at(text, at) - _ZERO) & 0xFF


@jit("block")
def _nearest(digits: Any, power: int) -> float:
    """The float nearest to digits·10^power, or NaN if that is in doubt. `digits` is positive."""
    if not _LEAST_POWER <= power <= _GREATEST_POWER:
        return np.nan
    entry, shift = power - _LEAST_POWER, leading_zeros(digits)
    digits <<= shift
    carried = _high_word(digits, _LOW_WORDS[entry])
    low = digits * _HIGH_WORDS[entry] + carried
    high = _high_word(digits, _HIGH_WORDS[entry]) + uint64(low < carried)
    spare = 10 + int64(high >> uint64(63))  # bits of `high` below the float's 53
    half = 1 << (spare - 1)
    rest = int64(high) & (2 * half - 1)
    # The table and the product were both cut short, so the truth is less than 2 above (high, low).
    if (rest == half and low == uint64(0)) or (rest == half - 1 and low == _ALL_ONES):
        return np.nan
    mantissa = int64(high >> uint64(spare)) + int64(rest >= half)
    twos = _TWOS[entry] + 128 + spare - int64(shift)
    # The mantissa's leading bit adds 1 to the biased exponent, or 2 if rounding has carried.
    return _from_bits(((twos + 1074) << 52) + mantissa)


@jit("inline")
def _magnitude(digits: Any, power: int, cut: bool) -> float:
    """Like `_nearest`. If `cut`, more digits followed."""
    if digits == uint64(0) or (power == 0 and not cut):
        return float64(digits)
    if digits <= uint64(2**53) and -22 <= power <= 22:  # both factors are exact, so there is one rounding
        return float64(digits) / _EXACT_TENS[-power] if power < 0 else float64(digits) * _EXACT_TENS[power]
    value = _nearest(digits, power)
    return np.nan if cut and value != _nearest(digits + uint64(1), power) else value


@jit("inline")
def _read_sign(text: Array, at: int) -> tuple[int, int]:
    byte = byte_at(text, at)
    return 1 - 2 * int64(byte == _MINUS), at + int64((byte == _MINUS) | (byte == _PLUS))


@jit("inline")
def _read_digits(text: Array, at: int, digits: Any) -> tuple[Any, int, int]:
    """Append a run of digits. Gives them, the end of those that fitted, and the end of the run."""
    while digit_at(text, at) <= 9 and digits < _FULL:
        digits = digits * uint64(10) + uint64(digit_at(text, at))
        at += 1
    fitted = at
    while digit_at(text, at) <= 9:
        at += 1
    return digits, fitted, at


@jit("inline")
def read_whole(text: Array, at: int, cap: int) -> tuple[int, int]:
    """The lesser of `cap` and the digits here, and their end."""
    whole = 0
    while digit_at(text, at) <= 9:
        whole = min(whole * 10 + digit_at(text, at), cap)
        at += 1
    return whole, at


@jit("inline")
def read_decimal(text: Array, start: int, largest: float) -> tuple[float, int]:
    """The number here and its end, which is `start` if there is none. One beyond ±largest is deferred.

    The text must end in a byte that no number holds.
    """
    sign, first = _read_sign(text, start)
    digits, fitted, at = _read_digits(text, first, uint64(0))
    power, cut, count = at - fitted, at > fitted, at - first
    if byte_at(text, at) == _POINT:
        first = at + 1
        digits, fitted, at = _read_digits(text, first, digits)
        power, cut, count = power - (fitted - first), cut or at > fitted, count + at - first
    if count == 0:
        return 0.0, start
    if byte_at(text, at) == _LOWER_E or byte_at(text, at) == _UPPER_E:
        direction, first = _read_sign(text, at + 1)
        stated, at = read_whole(text, first, _FAR_POWER)
        if at == first:
            return 0.0, start
        power += direction * stated
    value = _magnitude(digits, power, cut)
    return sign * value if value <= largest else _from_bits(_QUIET_NAN | start), at


def deferred(numbers: Array) -> list[tuple[int, int]]:
    """The place of each deferred number, and the offset of its text."""
    places = np.flatnonzero(np.isnan(numbers))
    return list(zip(places.tolist(), (numbers[places].view(np.int64) ^ _QUIET_NAN).tolist(), strict=True))

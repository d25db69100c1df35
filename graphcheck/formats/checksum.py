"""The checksum of a checkpoint's index: CRC-32C, which the standard library lacks.

It is the remainder of a polynomial over GF(2). Folding one big integer in half, again and again, is
many times quicker in Python than a loop over the bytes.
"""

from __future__ import annotations

from functools import cache

_POLYNOMIAL = 0x11EDC6F41
_ONES = 0xFFFFFFFF
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def masked_crc32c(data: bytes) -> int:
    message = int.from_bytes(data.translate(_MIRRORED), "big") << 32 ^ _ONES << 8 * len(data)
    crc = int.from_bytes(_remainder(message).to_bytes(4, "big").translate(_MIRRORED), "little")
    crc ^= _ONES
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & _ONES


def _remainder(value: int) -> int:
    while value.bit_length() > 128:
        split = 1 << (value.bit_length() - 34).bit_length() - 1
        value = _product(value >> split, _power_of_x(split)) ^ value & (1 << split) - 1
    while value >> 32:
        value ^= _POLYNOMIAL << value.bit_length() - 33
    return value


def _product(value: int, small: int) -> int:
    total = 0
    for bit in range(small.bit_length()):
        if small >> bit & 1:
            total ^= value << bit
    return total


@cache
def _power_of_x(exponent: int) -> int:
    """The remainder of x to a power of two."""
    if exponent <= 64:
        return _remainder(1 << exponent)
    half = _power_of_x(exponent // 2)
    return _remainder(_product(half, half))

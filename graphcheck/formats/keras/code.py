"""A Lambda's stored code object, from any Python. `marshal` reads only its own, and may crash."""

from __future__ import annotations

import binascii
import struct
from dataclasses import dataclass
from typing import Any

from graphcheck.formats.wire import DamagedError

_SINGLETONS = {"N": None, "F": False, "T": True, ".": ...}
_NUMBERS = {"i": "<i", "I": "<q", "g": "<d"}
_DEEPEST = 30
_STARTS_OF_3_11 = (135, 149, 151)  # MAKE_CELL, COPY_FREE_VARS, RESUME
_CACHES_OF_3_11 = {25: 4, 106: 4, 107: 2, 116: 5, 171: 4}  # 3.12 has other counts for these
_ONLY_3_11 = {111, 112, 160, 166}
_ONLY_3_12 = {26, 27, 121, 173}
_NEW_IN_3_9 = {48, 49, 74, 117, 118, 121, 162, 164, 165}
_GONE_IN_3_9 = {53, 81, 88, 149, 150, 151, 152, 153, 158}


@dataclass(frozen=True)
class Code:
    pythons: tuple[str, ...]  # those that run it, oldest first
    instructions: bytes
    constants: tuple[Any, ...]
    names: tuple[str, ...]
    variables: tuple[str, ...]  # arguments first; from 3.11, cells and free variables last
    cells: tuple[str, ...]  # before 3.11
    free: tuple[str, ...]
    argument_count: int
    has_plain_arguments: bool  # no *args, **kwargs or keyword-only ones


def read_code(stored: str) -> Code:
    """`stored` is the text in a Keras configuration. Raises `DamagedError` if it is no code."""
    try:  # Keras began to use base64 in 2.1
        data = stored.encode("latin-1") if "\0" in stored else binascii.a2b_base64(stored)
    except ValueError:
        raise DamagedError from None
    for count in (4, 5, 6):  # how many numbers come before the instructions
        try:
            code = _Unmarshaller(data, count).value()
        except (DamagedError, struct.error, IndexError, ValueError, TypeError):
            continue
        if isinstance(code, Code):
            return code
    raise DamagedError


class _Unmarshaller:
    def __init__(self, data: bytes, count: int) -> None:
        self._data, self._position, self._count = data, 0, count
        self._shared: list[Any] = []

    def value(self, depth: int = 0) -> Any:
        first = self._take(1)[0]
        kind, place = chr(first & 0x7F), len(self._shared)
        is_shared = first & 0x80 or (self._count == 4 and kind == "t")
        if is_shared:
            self._shared.append(None)
        if depth > _DEEPEST:
            raise DamagedError
        value = self._of_kind(kind, depth + 1)
        if is_shared:
            self._shared[place] = value
        return value

    def _of_kind(self, kind: str, depth: int) -> Any:
        if kind in _SINGLETONS:
            return _SINGLETONS[kind]
        if kind in _NUMBERS:
            return self._number(_NUMBERS[kind])
        if kind in "rR":
            return self._shared[self._number("<I")]
        if kind == "y":
            return complex(self._number("<d"), self._number("<d"))
        if kind == "l":
            size = self._number("<i")
            digits = [self._number("<H") << 15 * place for place in range(min(abs(size), 64))]
            return sum(digits) * (-1 if size < 0 else 1)
        if kind == "c":
            return self._code(depth)
        if kind == ":":
            return slice(*(self.value(depth) for _ in range(3)))
        size = self._number("<B" if kind in "zZ)" else "<I")
        if kind in "()>":
            items = tuple(self.value(depth) for _ in range(size))
            return frozenset(items) if kind == ">" else items
        if kind not in "stuaAzZ":
            raise DamagedError
        if self._count == 4 and kind != "u":
            return self._take(size).decode("latin-1")  # Python 2 has one type for both
        return self._take(size) if kind == "s" else self._take(size).decode()

    def _code(self, depth: int) -> Code:
        numbers = [self._number("<i") for _ in range(self._count)]
        if self._data[self._position] & 0x7F not in b"sr":
            raise DamagedError
        instructions, constants, names, variables, kinds = (self.value(depth) for _ in range(5))
        if isinstance(instructions, str):
            instructions = instructions.encode("latin-1")
        is_recent = isinstance(kinds, bytes)
        cells, *_ = (self.value(depth) for _ in range(3))
        self._number("<i")
        lines = self.value(depth)
        if not isinstance(instructions, bytes) or len(instructions) < 2:
            raise DamagedError
        if is_recent:
            self.value(depth)
            pythons, cells = _recent_pythons(instructions), ()
            free = tuple(name for name, kind in zip(variables, kinds, strict=True) if kind & 0x80)
        else:
            pythons, free = _early_pythons(self._count, instructions, lines), kinds
        keyword_only = 0 if self._count == 4 else numbers[2 if is_recent else -4]
        is_plain = not keyword_only and not numbers[-1] & 0x0C
        words = [tuple(map(str, each)) for each in (names, variables, cells, free)]
        names, variables, cells, free = words
        return Code(
            pythons, instructions, tuple(constants), names, variables, cells, free,
            numbers[0], is_plain,
        )  # fmt: skip

    def _number(self, form: str) -> Any:
        return struct.unpack(form, self._take(struct.calcsize(form)))[0]

    def _take(self, size: int) -> bytes:
        self._position += size
        if self._position > len(self._data):
            raise DamagedError
        return self._data[self._position - size : self._position]


def _early_pythons(count: int, instructions: bytes, lines: bytes) -> tuple[str, ...]:
    if count == 4:
        return ("2.7",)
    ops = set(instructions[::2])
    if count == 5:
        if instructions.endswith(b"S"):  # RETURN_VALUE, which has an argument from 3.6
            return ("3.5",)
        return ("3.7",) if ops & {160, 161} else ("3.6", "3.7")
    if sum(lines[::2]) == len(instructions):  # from 3.10 the table of lines covers the last one
        return ("3.10",)
    pairs = list(zip(instructions[::2], instructions[1::2], strict=True))
    if ops & _GONE_IN_3_9 or any(op == 107 and arg > 5 for op, arg in pairs):
        return ("3.8",)
    return ("3.9",) if ops & _NEW_IN_3_9 else ("3.8", "3.9")


def _recent_pythons(instructions: bytes) -> tuple[str, ...]:
    ops = instructions[::2]
    if 151 not in ops or ops[0] not in (*_STARTS_OF_3_11, 75):
        return ("3.13",) if 149 in ops else ("3.14",)
    for place, op in enumerate(ops):
        if op in _CACHES_OF_3_11:
            rest = ops[place + 1 :]
            caches = len(rest) - len(rest.lstrip(b"\0"))
            return ("3.11",) if caches == _CACHES_OF_3_11[op] else ("3.12",)
        if op in _ONLY_3_11 | _ONLY_3_12:
            return ("3.11",) if op in _ONLY_3_11 else ("3.12",)
    return ("3.11", "3.12")

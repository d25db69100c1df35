"""Templates: an error's wording, written once and found however it was wrapped or quoted.

    "Input {n} of node {node} was passed ... <incompatible|not compatible>"

Only letters and digits must match, in any case, and a line may break anywhere. `{slot}` captures
a value of a kind in `_SLOTS` (add a digit for a second one), `...` skips a little text, and
`<a|b>` is a choice, perhaps empty. Every repeat is bounded, so a search is linear in the text.
"""

from __future__ import annotations

import re
import string
import sys
from collections.abc import Iterable
from functools import cache

_NAME = r"[\w^.][\w./>:@^\n\ufffd\u0300-\u036f-]{0,500}"
_SLOTS = {
    "op": r"[A-Za-z_][\w>\n]{0,120}",
    "attr": r"[A-Za-z_][\w\n]{0,120}",
    "word": r"\w[\w()\n]{0,60}",
    "node": _NAME,
    "name": _NAME,
    "path": r"[^\s'\"][^ '\";]{0,500}",
    "n": r"-?\d[\d\n]{0,19}",
}
# What must come before the value, and the value.
_EXACT_SLOTS = {
    "shape": (r"[\s:='\".\]]{0,5}", r"[\[(](?:[\d?, \n-]|None){0,80}[\])]"),
    "exception": (
        r"(?:[\n)}]{0,3}[:}]\s{0,2}|'\s)",
        r"(?-i:(?:[\w\n]{1,40}\.){0,5}(?:[A-Z_][\w\n]{0,50}E\n?r\n?r\n?o\n?r|(?<=\.)[Ee]rror"
        r"|(?:[A-Z]\w{0,50})?Exception|StopIteration))(?=\n?:)",
    ),
}
_GAP = r"[\W_]{0,8}"
_GAP_AFTER_VALUE = r"\W{0,8}"
_GAP_BEFORE_VALUE = r"[\s:=,;*!\ufffd]{0,4}(?:[\[({]{0,2}(?:[ub]?['\"`]){0,2})\n?"
_TOKEN = re.compile(r"\{(\w+)\}|<([^<>]*)>|(\.\.\.)|([A-Za-z0-9_]+)")
_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_NOT_LETTERS = bytes(set(range(256)) - set(string.ascii_letters.encode()))
_ANCHOR_LETTERS = 24
_WORD = 8  # bytes


@cache
def compiled(template: str) -> re.Pattern[str]:
    tokens = _TOKEN.findall(template)
    parts = []
    for position, (slot, choice, skip, word) in enumerate(tokens):
        after_slot = position and tokens[position - 1][0]
        gap = _GAP_AFTER_VALUE if after_slot else _GAP if position else ""
        if slot:
            ends = position + 1 == len(tokens) or bool(tokens[position + 1][2])
            parts.append(_slot(slot, open_ended=ends))
        elif skip:
            parts.append(r"[\s\S]{0,400}?")
        elif word:
            parts.append(gap + _letters(word))
        else:
            options = (_GAP.join(map(_letters, option.split())) for option in choice.split("|"))
            parts.append(f"(?:{'|'.join(option and gap + option for option in options)})")
    return re.compile("".join(parts), re.IGNORECASE)


def letters_of(text: str) -> bytes:
    """What is left of text however it is wrapped, quoted or numbered."""
    return text.encode("ascii", "ignore").translate(_LOWER, _NOT_LETTERS)


def anchor_of(template: str) -> bytes:
    """Letters that every match holds."""
    literals = re.split(r"\{\w+\}|<[^<>]*>|\.\.\.", template)
    return max(map(letters_of, literals), key=len)[:_ANCHOR_LETTERS]


def anchors_in(text: str, anchors: Iterable[bytes]) -> set[bytes]:
    """Those of `anchors` that `text` holds."""
    rows = (
        text.encode("ascii", "ignore").translate(_LOWER, _NOT_LETTERS.replace(b"\n", b"")).split()
    )
    letters = b"".join(rows)
    # A long log mostly repeats a few lines with new numbers. Wraps spread an anchor over three.
    triples = set(zip(rows, [*rows[1:], b""], [*rows[2:], b"", b""], strict=False))
    if len(triples) * 3 < len(rows):
        letters = b" ".join(map(b"".join, triples))
    # Each search reads the whole text, so most anchors are first ruled out by a look-up.
    words = set(memoryview(letters[: len(letters) // _WORD * _WORD]).cast("Q"))
    likely = (a for a in anchors if not (parts := _words_of(a)) or not words.isdisjoint(parts))
    return {anchor for anchor in likely if anchor in letters}


@cache
def _words_of(anchor: bytes) -> tuple[int, ...]:
    """Wherever `anchor` lies in a text, one of these is an aligned word of it. None if short."""
    if len(anchor) < 2 * _WORD - 1:
        return ()
    return tuple(int.from_bytes(anchor[at : at + _WORD], sys.byteorder) for at in range(_WORD))


def _letters(word: str) -> str:
    # A wrap leaves a line end or, once collapsed, a space. Markdown takes "_" for emphasis.
    return r"\s?".join(r"[\W_]{0,2}" if letter == "_" else letter for letter in word)


def _slot(name: str, open_ended: bool) -> str:
    kind = name.rstrip(string.digits)
    if kind in _EXACT_SLOTS:
        lead, value = _EXACT_SLOTS[kind]
        return f"{lead}(?P<{name}>{value})"
    value = _SLOTS[kind]
    if not open_ended:
        return rf"{_GAP_BEFORE_VALUE}(?P<{name}>{value}?)"
    # With no words after it, only a closing quote shows that a value goes on past a line's end.
    on_one_line = value.replace(r"\n", "").replace("[^ ", r"[^\s")
    return rf"{_GAP_BEFORE_VALUE}(?P<{name}>(?<=['\"\n]){value}(?=['\"](?!\w))|{on_one_line})"

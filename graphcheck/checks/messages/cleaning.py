"""Undoing what consoles, JSON, HTML and Markdown did to a log on its way here."""

from __future__ import annotations

import html
import re
from collections import Counter

_COLOUR = re.compile(
    r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\033|\^\[|[←␛]|\ufffd(?=\[[\d?mK])|#033)"
    r"\[[0-9;?]{0,30}[A-Za-z]"
    r"|\x1b\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)"
    r"|\[\d{1,2}(?:;\d{1,3}){0,6}m"  # pasted without the escape character
)
_LOOK_ALIKES = {
    **dict.fromkeys("\0\ufeff\u200b\u200e\u200f\u00ad", ""),
    **dict.fromkeys("\u00a0\u2009\u202f\u3000│┃", " "),
    **dict.fromkeys("\u2018\u2019\u201a", "'"),
    **dict.fromkeys("\u201c\u201d\u201e", '"'),
    **dict.fromkeys("\r\x85\u2028\u2029", "\n"),
    "…": "...",
}
# An unreadable character is a curly quote if two stand around plain text, and a no-break space
# if they alone part several words.
_LOST_QUOTES = re.compile(r"(?<![\w\ufffd])([ub]?)\ufffd([!-~][ -~]{0,300})\ufffd(?![\w\ufffd])")
_LOST_SPACES = re.compile(r"(?m)^\ufffd*[!-~]+(?:\ufffd+[!-~]+){2,}\ufffd*$")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[nrt\\\"'/])")
_ESCAPED = {"n": "\n", "r": "\n", "t": " "}
_SURELY_ESCAPED = re.compile(r"""\\(?:[n"'/]|u00|t ?\[\[)""")
# In an escaped string, these backslashes would be doubled.
_WINDOWS_PATH = re.compile(
    r"(?<![\w\\])(?:[A-Z]:\\(?!\\|n[ \\])|[a-z]:\\(?![\\n]))"
    r'|File "[^"\\\n]{0,200}\\[^\\/u"]'
)
_MARKDOWN_ESCAPE = re.compile(
    r"(?<![\\:])\\([\[\]<>*])|(?<=[A-Za-z0-9])\\(_)(?![\w.]{0,60}(?:\\[A-Za-z]|\.py))"
)
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|nbsp|#\d{1,5}|#x[0-9a-fA-F]{1,4});")
_TAG = re.compile(r"</?(?:span|b|i|em|strong|code|pre|font)(?: [^<>\n]{0,200})?>")
_PREFIX = re.compile(  # of a quoting mail, Docker Compose, and CI or Kubernetes
    r"\n(?:(?:> ?)+|[\w.-]{1,60} {1,30}\| |\d{4}-\d\d-\d\dT[\d:.]{8,20}Z (?:std(?:err|out) [FP] )?)"
)
_DOCKER_JSON = re.compile(r'^\{"log": ?"(.*?)(?:\\r)?(?:\\n)?", ?"stream":.*', re.MULTILINE)
_STARTS_A_LINE = re.compile(
    r'\s*(?:File "|Traceback |\[\[|Caused by|During handling|\d{4}-\d\d-\d\d[ T]|[IWEF]\d{4} )'
    r"|[\w.]+(?:Error|Exception)\b"
)
_CONSOLE_WIDTHS = range(30, 400)


def cleaned(text: str) -> str:
    """`text` without colours, hard wraps and escapes."""
    text = text.replace("\0", "").replace("\r\r\n", "\n").replace("\r\n", "\n")
    if "[" in text:
        text = _COLOUR.sub("", text)
    for odd, plain in _LOOK_ALIKES.items():
        if odd in text:
            text = text.replace(odd, plain)
    if "\ufffd" in text:
        text = _LOST_SPACES.sub(lambda line: line[0].replace("\ufffd", " "), text)
        text = _LOST_QUOTES.sub(r"\1'\2'", text)
    text = _PREFIX.sub("\n", f"\n{text}")[1:]
    if '"stream"' in text:
        text = _DOCKER_JSON.sub(lambda record: _ESCAPE.sub(_character, record[1]), text)
    text = _unwrapped(text)
    for _ in range(3):  # a repr inside JSON inside JSON
        if not _SURELY_ESCAPED.search(text):
            break
        text = "\n".join(map(_unescaped, text.split("\n")))
    if "\\" in text:
        text = _MARKDOWN_ESCAPE.sub(lambda match: match[1] or match[2], text)
    if "</" in text or "<br" in text:
        text = _TAG.sub("", re.sub(r"<br ?/?>", "\n", text))
    if "&" in text:
        text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
    # Syslog writes line ends and tabs as octal numbers.
    return text.replace("#012", "\n").replace("#011", " ")


def compacted(text: str) -> str:
    """`text` with one space between words, one line end between lines, and no empty line."""
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


def _unescaped(line: str) -> str:
    if "\\" not in line or not _SURELY_ESCAPED.search(line) or _WINDOWS_PATH.search(line):
        return line
    return _ESCAPE.sub(_character, line)


def _character(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)


def _unwrapped(text: str) -> str:
    """Join the lines that a console broke at its last column.

    Templates match across any break that this misses; what it gains is whole names and paths.
    """
    lines = text.split("\n")
    lengths = Counter(map(len, map(str.rstrip, lines)))  # some consoles pad lines with spaces
    width = max((length for length, count in lengths.items() if count > 1), default=0)
    if width not in _CONSOLE_WIDTHS:
        return text
    longer = sum(count for length, count in lengths.items() if length > width)
    nearly = sum(lengths[width - less] for less in range(2, 7))  # many, if wrapped between words
    endings = {line[width - 20 : width] for line in lines if len(line.rstrip()) == width}
    # One ending means that a long line merely repeats.
    if longer * 5 > lengths[width] or nearly > lengths[width] or len(endings) < 2:
        return text
    return "".join(
        line[:width]
        if len(line) >= width >= len(line.rstrip()) >= width - 1
        and not _STARTS_A_LINE.match(following)
        else line + "\n"
        for line, following in zip(lines, [*lines[1:], ""], strict=True)
    )

"""Finding the user's own code in the stack traces of Python, Java, C#, Go and Node."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from graphcheck.results.explanation import Location

# Innermost frame last.
_PYTHON = re.compile(
    r"""File ["']{0,2}(?P<file>[^"]{1,300}?)["']{0,2},\s?line\s?(?P<line>\d{1,9})"""
    r"(?:,\s?in ?(?P<function>[\w<>.]{0,100}))?"
    r"|File (?P<file2>[^\s\"]{1,300}):(?P<line2>\d{1,9})\b"
    r"|(?P<file3>Cell In ?\[\d{1,9}\]), line (?P<line3>\d{1,9})"
    r"|(?<![^\n])(?P<file4><ipython-input-[\w-]{1,40}>|[^\s\"]{1,300}\.pyc?) in [^\n]{1,400}\n"
    r"(?:\d[^\n]{0,400}\n){0,9}-{0,4}> ?(?P<line4>\d{1,9})"
)
# Innermost frame first.
_OTHER = re.compile(
    r"\bat (?P<function>[\w.$<>/]{1,300})"
    r"\((?P<file>\w{1,100}\.(?:java|kt|scala)):(?P<line>\d{1,9})\)"
    r"|\bat (?P<function2>[\w.<>`+]{1,300}) ?\([^()\n]{0,400}\) (?:\[0x\w{1,9}\] )?in "
    r"(?P<file2>[^\n]{1,300}?\.(?:cs|fs|vb)):(?:line )?(?P<line2>\d{1,9})"
    r"|\bat (?:(?P<function3>[\w.<> ]{1,100}) \()?"
    r"(?P<file3>[^\s()]{1,300}\.[cm]?[jt]s):(?P<line3>\d{1,9}):\d"
    r"|(?<!\S)(?P<file4>\S{1,300}\.(?:go|cs)):(?P<line4>\d{1,9})\b"
)
_LIBRARY_FILE = re.compile(
    r"(?:site|dist)-packages|node_modules|/pkg/mod/|/go/src/runtime/|^(?:node:|internal/)"
    r"|(?:^|/)(?:tensorflow(?:_core|_estimator)?|(?:tf_)?keras)/(?:python|contrib|src|go|engine)/"
    r"|/lib(?:64)?/python[\d.]*/|/(?:python[\d.]*|(?:ana|mini)conda\d?|envs/[^/]+)/lib/"
    r"|google/protobuf/|/pydev/|/debugpy/|^<(?:frozen|embedded|decorator|__array)|__autograph_gen"
    r"|^h5py/|\.egg/",
    re.IGNORECASE,
)
_LIBRARY_FUNCTION = re.compile(
    r"(?:org\.tensorflow\.(?!demo|examples)|java[x.]|jdk\.|sun\.|android\.|com\.android\.|scala\."
    r"|org\.bytedeco|ai\.djl|Tensor[Ff]low\.|System\.|Microsoft\.|raise_from$)"
)
_NOT_CODE = re.compile(r"File |Node:|\[\[|\S*(?:Error|Exception)\b|Traceback|Caused by|During h|$")
_STACK_ENDS = re.compile(r"Traceback|\bNode: |\[\[|\w(?:Error|Exception)(?::| \(see)|originally c")
_LONGEST_GAP = 1500  # between the frames of one stack, where notebooks print source lines


def last_python_frame(text: str) -> int | None:
    """Where the last frame ends, if `text` ends with a traceback."""
    ends = [frame.end() for frame in _PYTHON.finditer(text, max(0, len(text) - 2 * _LONGEST_GAP))]
    return ends[-1] if ends and len(text) - ends[-1] <= _LONGEST_GAP else None


def last_python_stack(text: str) -> Location | None:
    """The innermost frame of the user's in the traceback that `text` ends with."""
    return next(_own(list(_PYTHON.finditer(text))[::-1], text), None)


def first_python_stack(text: str) -> Location | None:
    """The innermost frame of the user's in the traceback that `text` starts with."""
    frames: list[re.Match[str]] = []
    for frame in _PYTHON.finditer(text):
        gap = text[frames[-1].end() if frames else 0 : frame.start()]
        # The first line after a frame is its source, which may hold anything.
        if len(gap) > _LONGEST_GAP or _STACK_ENDS.search(gap.replace(_code(gap) or "\0", "")):
            break
        frames.append(frame)
    return next(_own(frames[::-1], text), None)


def first_other_stack(text: str) -> Location | None:
    """The same for the languages that print the stack after the error."""
    return next(_own(list(_OTHER.finditer(text)), ""), None)


def is_library(file: str) -> bool:
    return bool(_LIBRARY_FILE.search(file.replace("\\", "/")))


def _own(frames: list[re.Match[str]], source: str) -> Iterator[Location]:
    for frame in frames:
        parts = {key.rstrip("234"): value for key, value in frame.groupdict().items() if value}
        file, function = parts["file"].replace("\n", ""), parts.get("function")
        if is_library(file) or _LIBRARY_FUNCTION.match(function or ""):
            continue
        location = Location(file, int(parts["line"]), "called", function)
        if source and frame["file"]:
            location = replace(location, code=_code(source[frame.end() : frame.end() + 400]))
        yield location


def _code(after_frame: str) -> str | None:
    line = after_frame.lstrip("\n *").partition("\n")[0].partition(' File "')[0]
    return None if _NOT_CODE.match(line) else line

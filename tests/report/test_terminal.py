import io

import pytest

from graphcheck.report import terminal
from graphcheck.report.terminal import FAILED, Span


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "environment", "coloured"),
    [
        (Terminal, {}, True),
        (Terminal, {"NO_COLOR": "1"}, False),
        (Terminal, {"TERM": "dumb"}, False),
        (io.StringIO, {}, False),
        (io.StringIO, {"FORCE_COLOR": "1"}, True),
    ],
)
def test_colour_only_where_it_is_wanted(monkeypatch, stream, environment, coloured):
    for name in ("NO_COLOR", "FORCE_COLOR", "TERM"):
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    command = "graphcheck " + "word " * 60 + "end"
    terminal.write([[Span("fix: ", "good"), command]], output := stream())
    assert ("\x1b[" in output.getvalue()) == coloured
    assert command in output.getvalue()


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [("ascii", "x 1.0 - 1.4 \\xe9\\u624b\n"), ("cp1252", "x 1.0 – 1.4 é\\u624b\n")],
)
def test_a_console_gets_what_it_can_show(encoding, expected):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, newline="\n")
    terminal.write([[FAILED, " 1.0 – 1.4 é手"]], stream)
    assert stream.buffer.getvalue().decode(encoding) == expected


def test_documents_are_utf_8_on_any_console():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    terminal.write_document("手", stream)
    assert stream.buffer.getvalue() == "手".encode()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("short/name", "short/name"),
        ("Post/map/while/deep/Filter/Where", "Post/…/deep/Filter/Where"),
        ("a" * 20 + "b" * 20, "a" * 12 + "…" + "b" * 11),
    ],
)
def test_long_names_keep_both_ends(name, expected):
    assert terminal.shortened(name, 24) == expected


def test_each_colour_ends_with_its_span(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("FORCE_COLOR", "1")
    output = io.StringIO()
    terminal.write([[Span("bad", "error"), " \x1b[2J", Span("x", "code")]], output)
    assert output.getvalue() == "\x1b[1;31mbad\x1b[0m \\x1b[2Jx\n"

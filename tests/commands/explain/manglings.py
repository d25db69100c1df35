"""What happens to a log between the program and graphcheck. Each takes text and gives bytes."""

import gzip
import html
import json
import re
import textwrap


def by_line(change):
    return lambda log: "\n".join(map(change, log.split("\n"))).encode()


def hard_wrap(width):
    def wrap(line):
        return "\n".join(line[start : start + width] for start in range(0, len(line), width))

    return by_line(wrap)


def markdown(log):
    """As a page shows a log that was pasted outside a code block."""
    log = re.sub(r"\[([^\[\]]*)\]\([^()]*\)", r"\1", log)
    log = re.sub(r"<[A-Za-z][\w-]*>", "", log)
    return by_line(str.strip)(re.sub(r"\b__(\w+?)__\b", r"\1", log))


def curly(log):
    return re.sub(r"'([^'\n]*)'", "‘\\1’", log)


MANGLINGS = {
    "wrapped at 80": hard_wrap(80),
    "wrapped at 47": hard_wrap(47),
    "wrapped and padded": lambda log: by_line(lambda line: line.ljust(102))(
        hard_wrap(100)(log).decode()
    ),
    "wrapped between words": by_line(lambda line: textwrap.fill(line, 72, break_long_words=False)),
    "collapsed": lambda log: " ".join(log.split()).encode(),
    "markdown": markdown,
    "html": lambda log: f"<pre>{html.escape(log)}</pre>".encode(),
    "json": lambda log: json.dumps({"error": log}).encode(),
    "json in json": lambda log: json.dumps({"body": json.dumps({"error": log})}).encode(),
    "json lines": by_line(lambda line: json.dumps({"log": line + "\n", "stream": "stderr"})),
    "repr": lambda log: repr(log).encode(),
    "coloured": lambda log: re.sub(r"\w+Error|'\w+'", "\x1b[1;31m\\g<0>\x1b[0m", log).encode(),
    "curly quotes": lambda log: curly(log).encode(),
    "curly quotes in cp1252": lambda log: curly(log).encode("cp1252", "replace"),
    "no-break spaces in cp1252": lambda log: re.sub(
        r"(?m)^(\S* +){3,}.*", lambda line: line[0].replace(" ", "\xa0"), log
    ).encode("cp1252", "replace"),
    "quoted in a mail": by_line(lambda line: f"> {line}"),
    "prefixed": by_line(lambda line: f"worker_1  | {line}"),
    "crlf": lambda log: log.replace("\n", "\r\n").encode(),
    "utf-16": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be without a mark": lambda log: log.encode("utf-16-be"),
    "utf-32": lambda log: log.encode("utf-32"),
    "shift-jis": lambda log: f"モデルを表示します\n{log}".encode("shift-jis", "replace"),
    "rotated while open": lambda log: bytes(1001) + log.encode(),
    "gzip": lambda log: gzip.compress(log.encode()),
}

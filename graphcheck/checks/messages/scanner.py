"""One pass over a log of any size, in constant memory, for the errors that it holds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice

from graphcheck.checks.messages import templates
from graphcheck.checks.messages.causes import (  # noqa: F401 (each registers its wordings)
    batches,
    callbacks,
    checkpoints,
    environment,
    execution,
    files,
    freezing,
    keras,
    keras_arguments,
    keras_code,
    keras_contents,
    onnx,
    opencv,
    ops,
    registry,
    saved_models,
    shapes,
    tflite,
    wiring,
)
from graphcheck.checks.messages.cleaning import cleaned, compacted
from graphcheck.checks.messages.noise import noise_in
from graphcheck.checks.messages.sighting import CONTEXT, Sighting
from graphcheck.checks.messages.wording import WORDINGS, Advice, Reader, Wording

# A log may repeat an error a million times. These bound the work, and keep its first and last.
_READ_AT_EACH_END = 16
_CLUES_OF_A_TEMPLATE = 64
_EDGE = CONTEXT // 2
WINDOW = 2**20  # characters that are examined at once
_LAST_ERROR = re.compile(
    r"(?<!\S)(?:[\w$]{1,40}\.){0,8}(?:[A-Z]\w{0,60})?(?:Error|Exception)"
    r"(?: \(see above for traceback\))?: [^\n]{1,300}"
)


@dataclass(frozen=True)
class Clue:
    advice: Advice
    evidence: str
    reader: Reader
    only_logged: bool


@dataclass
class Scan:
    clues: list[Clue] = field(default_factory=list)  # in the log's order
    noise: Counter[str] = field(default_factory=Counter)
    unexplained: str | None = None
    blank: bool = True


def scan(blocks: Iterable[str]) -> Scan:
    result = Scan()
    taken: Counter[str] = Counter()
    for window, overlap, is_last in _windows(blocks):
        text = cleaned(window)
        result.noise.update(noise_in(text))
        result.noise.subtract(noise_in(cleaned(window[:overlap])))
        result.blank = result.blank and not text.strip()
        anchors = templates.anchors_in(text, _by_anchor())
        if not anchors and not is_last:
            continue
        text = compacted(text)
        # What lies at a cut edge is whole in the next or the previous window.
        start = len(compacted(cleaned(window[:_EDGE]))) if overlap else 0
        end = len(text) - (0 if is_last else len(compacted(cleaned(window[-_EDGE:]))))
        wordings = [wording for anchor in sorted(anchors) for wording in _by_anchor()[anchor]]
        found = sorted(_read(text, start, end, wordings), key=lambda f: (f[0].start, -f[0].end))
        for seen, advice, wording in _outermost(found):
            if taken[wording.template] < _CLUES_OF_A_TEMPLATE or is_last:
                taken[wording.template] += 1
                result.clues.append(_clue(seen, advice, wording.read))
        if is_last:
            result.unexplained = _unexplained(text, found)
    return result


Found = tuple[Sighting, Advice, Wording]


@cache
def _by_anchor() -> dict[bytes, list[Wording]]:
    table: dict[bytes, list[Wording]] = {}
    for wording in WORDINGS:
        table.setdefault(templates.anchor_of(wording.template), []).append(wording)
    return table


def _windows(blocks: Iterable[str]) -> Iterator[tuple[str, int, bool]]:
    """Overlapping stretches of the log, each with the length it repeats and whether it is last."""
    window, overlap = "", 0
    for block in blocks:
        if len(window) >= WINDOW:
            yield window, overlap, False
            window = window[-2 * CONTEXT :]
            overlap = len(window)
        window += block
    yield window, overlap, True


def _read(text: str, start: int, end: int, wordings: list[Wording]) -> Iterator[Found]:
    for wording in wordings:
        matches = templates.compiled(wording.template).finditer(text, start)
        sightings = [Sighting(match) for match in matches if match.start() < end]
        first = _first_harmful(sightings)
        last = [seen for seen in _first_harmful(sightings[::-1]) if seen not in first]
        for seen in first + last:
            advice = wording.read(seen)
            if advice is None or (advice.framework == "TensorFlow" and seen.in_other_library):
                continue
            if environment.is_about_hub_cache(seen, advice):
                advice = environment.HUB_CACHE
            if not seen.from_optimizer:
                yield seen, advice, wording
            elif advice.cause in ("unknown-op", "unknown-attr", "ignored-attr"):
                yield seen, replace(advice, warning=True), wording


def _first_harmful(sightings: list[Sighting]) -> list[Sighting]:
    return list(islice((seen for seen in sightings if not seen.harmless), _READ_AT_EACH_END))


def _outermost(found: list[Found]) -> Iterator[Found]:
    """Leave out what is only the detail of another error, as a shape error in a stale shape."""
    covered = 0
    for seen, advice, wording in found:
        if seen.start >= covered:
            yield seen, advice, wording
            if not advice.vague and not advice.warning:
                covered = max(seen.start + len(seen.line[:600]), seen.end + advice.covers)


def _clue(seen: Sighting, advice: Advice, reader: Reader) -> Clue:
    node = advice.node or seen.node
    location = advice.location or seen.definition_of(node) or seen.caller()
    advice = replace(advice, node=node, op=advice.op or seen.op, location=location)
    evidence = seen.line if len(seen.line) <= 240 else seen.line[:237] + "..."
    return Clue(advice, evidence, reader, seen.only_logged)


def _unexplained(text: str, found: list[Found]) -> str | None:
    """The last exception, unless a recognised error is part of its report."""
    errors = list(_LAST_ERROR.finditer(text, max(0, len(text) - CONTEXT)))
    if not errors:
        return None
    last = errors[-1]
    for seen, advice, _ in found:
        chained = re.search("During handling|direct cause|Caused by", text[seen.end : last.start()])
        if not advice.warning and (chained or seen.end + advice.covers >= last.start()):
            return None
    return last[0]

"""A Dockerfile: the TensorFlow that its last stage ends up with."""

from __future__ import annotations

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from graphcheck.errors import TargetError
from graphcheck.targets.pins import images, installs, markers
from graphcheck.targets.pins.pin import Pin, Wanted, apart, expanded, refused
from graphcheck.textfiles import read_text

# What is copied from another stage brings its TensorFlow along only if it is software.
_SOFTWARE = re.compile(
    r"-packages|env\b|conda|\.local|wheels|tensorflow_model_server|libtensorflow"
    r"|^/(usr(/local)?(/lib(/python[\d.]*)?)?|install|opt|app|deps)?/?$"
)


@dataclass
class _BuildStage:
    pins: list[Pin] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    copied: dict[str, str] = field(default_factory=dict)  # sources, by their names in the image
    environment: dict[str, str] = field(default_factory=lambda: dict(markers.LINUX))
    unread: tuple[str, ...] = ()


def read(
    wanted: Wanted,
    path: Path,
    *,
    context: Path | None = None,
    arguments: Mapping[str, str] | None = None,
    target: str | None = None,
    text: str | None = None,
) -> list[Pin]:
    """The keywords are those of a build in Compose."""
    folders = [context] if context else [path.parent, path.absolute().parent.parent]
    stages: dict[str, _BuildStage] = {}
    stage = outermost = _BuildStage()
    for word, rest in _instructions(read_text(path, TargetError) if text is None else text):
        rest = expanded(rest, (outermost if word == "FROM" else stage).variables)
        flags = dict(re.findall(r"--([\w-]+)=(\S+)", re.split(r"(?:^|\s)(?!--)\S", rest)[0]))
        rest = re.sub(r"^(--\S+\s+)+", "", rest)
        if word == "FROM":
            if target and target.lower() in stages:
                break
            image, *alias = _words(rest)
            stage = stages[str(len(set(map(id, stages.values()))))] = _start(wanted, image, stages)
            stages |= {name.lower(): stage for name in alias[1:]}
        elif word == "ARG":
            for name, equals, value in (item.partition("=") for item in _words(rest)):
                given = {**({name: value} if equals else outermost.variables), **(arguments or {})}
                stage.variables |= {name: given[name]} if name in given else {}
        elif word == "ENV":
            items = _words(rest)
            items = items if "=" in items[0] else [f"{items[0]}={' '.join(items[1:])}"]
            stage.variables |= dict(item.partition("=")[::2] for item in items)
        elif word in ("COPY", "ADD") and "from" in flags:
            if not stage.pins and any(map(_SOFTWARE.search, _words(rest)[:-1])):
                stage.pins = _start(wanted, flags["from"], stages).pins
        elif word in ("COPY", "ADD"):
            *sources, destination = _words(rest)
            stage.copied |= {posixpath.basename(source): source for source in sources}
            if len(sources) == 1 and posixpath.splitext(destination)[1]:
                stage.copied[posixpath.basename(destination)] = sources[0]
        elif word == "RUN":
            _run(wanted, shlex.join(_words(rest)) if _is_json(rest) else rest, stage, folders)
    if stage.unread:
        doubt = f"{path} installs from {stage.unread[0]}, which was not found beside it."
        if not stage.pins:
            return [refused("tensorflow", doubt, "Name that file with -t instead.")]
        return [pin._replace(note=f"{doubt} It may replace TensorFlow.") for pin in stage.pins]
    return stage.pins


def _start(wanted: Wanted, image: str, stages: Mapping[str, _BuildStage]) -> _BuildStage:
    if parent := stages.get(image.lower()):
        return replace(parent, variables=dict(parent.variables), copied=dict(parent.copied))
    pin = images.pin_of(image)
    stage = _BuildStage([pin] if pin and wanted.fullmatch(pin.name) else [])
    if python := re.search(r"(?:^|/)python:(.*)", image):
        stage.environment |= markers.python_of(python[1])
    return stage


def _run(wanted: Wanted, script: str, stage: _BuildStage, folders: list[Path]) -> None:
    def find(name: str) -> Path | None:
        parts = [part for part in name.split("/") if part not in ("", ".", "..")]
        source = stage.copied.get(posixpath.basename(name))
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        tried = [source] if source and len(parts) < 2 else []
        tried += [*endings[:-1], *filter(None, [source]), *endings[-1:]]
        tried += [f"{folder}/{end}" for folder in stage.copied.values() for end in endings[-1:]]
        files = (folder / file.lstrip("/") for folder in folders for file in tried)
        return next(filter(Path.is_file, files), None)

    for install in installs.in_script(wanted, script, find):
        stage.unread += tuple(install.unread)
        pins = [
            pin._replace(marker="")
            for pin in install.pins
            if markers.holds(pin.marker, stage.environment)
        ]
        if install.is_conditional:  # every branch counts
            stage.pins = apart([stage.pins, [] if install.removes else pins])
        elif install.removes:
            stage.pins = [] if pins else stage.pins
        elif pins and (install.upgrades or not _are_met(pins, stage.pins)):
            stage.pins = pins


def _are_met(asked: list[Pin], installed: list[Pin]) -> bool:
    """pip leaves alone a release that satisfies it."""
    from packaging.specifiers import SpecifierSet

    if not installed or not any(pin.constraint for pin in asked):
        return bool(installed)
    release = re.fullmatch(r"==([\d.]+?)(\.\*)?", installed[0].constraint)
    with suppress(ValueError):
        return bool(release and all(release[1] in SpecifierSet(p.constraint) for p in asked))
    return False


def _instructions(text: str) -> Iterator[tuple[str, str]]:
    escape = "`" if re.match(r"(?i)(#.*\n)*?#\s*escape\s*=\s*`", text) else "\\"
    text = re.sub(r"(?m)^[ \t]*(#.*)?\n", "", text + "\n")
    lines = iter(re.sub(rf"{re.escape(escape)}[ \t]*\n", "", text).splitlines())
    for line in lines:
        word, *rest = line.split(None, 1) or [""]
        if rest and (heredoc := re.search(r"(?<!<)<<-?[\"']?([A-Za-z_]\w*)", line)):
            while (body := next(lines, heredoc[1])).strip() != heredoc[1]:
                rest += [body] if word.upper() == "RUN" else []
        if rest:
            yield word.upper(), "\n".join(rest).strip()


def _is_json(text: str) -> bool:
    return bool(re.match(r'\[\s*"', text))


def _words(text: str) -> list[str]:
    try:
        return json.loads(text) if _is_json(text) else shlex.split(text)
    except ValueError:
        return text.split()

"""Release numbers: ordering them and printing sets of them.

A release's name is its family and its version, as in "keras:3.4.1". TensorFlow's go by their
version alone. Every function here takes names.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby

RELEASE_PATTERN = re.compile(r"(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4})[\w.+-]*)?", re.ASCII)

TENSORFLOW, KERAS, ONNX, TFLITE = "tensorflow", "keras", "onnx", "tflite"
# As people write them, in the order listed.
FAMILIES = {TENSORFLOW: "TensorFlow", KERAS: "Keras", ONNX: "ONNX opset", TFLITE: "TFLite"}
RUNTIMES = {ONNX: "ONNX Runtime", TFLITE: "LiteRT"}  # of the families that a graph is converted to


def name_of(family: str, version: str) -> str:
    return version if family == TENSORFLOW else f"{family}:{version}"


def split_name(name: str) -> tuple[str, str]:
    """The family and the version."""
    family, _, version = name.partition(":")
    return (family, version) if family in FAMILIES else (TENSORFLOW, name)


def runtime_of(spec: str) -> str | None:
    """The family of 'onnx', 'ONNX:13' or 'tflite'. None for any other name after -t."""
    family = spec.lower().partition(":")[0]
    return family if family in RUNTIMES else None


def title_of(name: str) -> str:
    """For people: 'TensorFlow 1.4.1', 'Keras 3.4.1'."""
    family, version = split_name(name)
    return f"{FAMILIES[family]} {version}".rstrip()


@lru_cache(maxsize=256)
def version_key(version: str) -> tuple[int, int, int]:
    match = RELEASE_PATTERN.match(split_name(version)[1])
    if match is None:
        return (0, 0, 0)
    return int(match[1]), int(match[2]), int(match[3] or 0)


def name_key(name: str) -> tuple[int, tuple[int, int, int], str]:
    """Orders by family, then oldest first."""
    family, version = split_name(name)
    numbers = (int(version), 0, 0) if version.isdecimal() else version_key(name)  # an opset
    return list(FAMILIES).index(family), numbers, name


@lru_cache(maxsize=256)
def line_of(version: str) -> str:
    """The minor line of a release: 1.4 for 1.4.1, keras:3.4 for keras:3.4.1."""
    if split_name(version)[0] == ONNX:
        return version
    return name_of(split_name(version)[0], "{}.{}".format(*version_key(version)[:2]))


def spans(versions: Iterable[str], among: Sequence[str]) -> str:
    """Neighbours in `among` joined into ranges, such as '1.5 - 1.15, 2.3, Keras 3.0 - 3.4'."""
    chosen = set(versions)
    texts = []

    def run_of(name: str) -> tuple[bool, int]:
        # Keras 2.4 to 2.15 are listed as TensorFlow's, so a range must not seem to hold them.
        return name in chosen, version_key(name)[0] if name.startswith(KERAS) else 0

    for family, names in groupby(among, lambda name: split_name(name)[0]):
        parts = []
        for (is_chosen, _), run in groupby(names, run_of):
            first, *rest = (split_name(line_of(name))[1] for name in run)
            if is_chosen:
                parts.append(f"{first} \N{EN DASH} {rest[-1]}" if rest else first)
        if parts:
            texts.append(short_title(name_of(family, ", ".join(parts))))
    return ", ".join(texts) or "none"


def releases_text(versions: Iterable[str], catalog: Sequence[str]) -> str:
    """One release by its full number, several as ranges. TensorFlow's are first, and untitled."""
    distinct = sorted(set(versions), key=name_key)
    ranged = {*distinct} & {*catalog} if len(distinct) > 1 else set()
    texts = []
    for family in FAMILIES:
        own = [name for name in distinct if split_name(name)[0] == family]
        if in_ranges := ranged.intersection(own):
            texts.append(spans(in_ranges, catalog))
        texts += [short_title(name) for name in own if name not in ranged]
    return ", ".join(texts) or "none"


def short_title(name: str) -> str:
    """The title, but for the word TensorFlow, which goes without saying in a list of releases."""
    return name if split_name(name)[0] == TENSORFLOW else title_of(name)


def titled(releases: str) -> str:
    """A list of releases with the word TensorFlow put back."""
    return title_of(releases) if releases[:1].isdigit() else releases

"""From any name for a checkpoint to its files. Here names matter: TensorFlow goes by them."""

from __future__ import annotations

import os
import re
from pathlib import Path

from graphcheck.errors import InputError
from graphcheck.formats.checkpoint_index import V1_SHARD
from graphcheck.formats.table import is_table
from graphcheck.formats.wire import Source
from graphcheck.schema import CheckpointState
from graphcheck.text import listing

STATE_FILE = "checkpoint"
_MEMBER = r"(?s)(.+?)(\.index|\.meta|\.data-[\d?]{5}-of-\d{5}|-[\d?]{5}-of-\d{5})"
_STEP = r"(?s)(.*?)(?:-(\d+))?"


def with_ending(prefix: Path, ending: str) -> Path:
    return Path(f"{prefix}{ending}")


def prefix_of(member: Path) -> Path:
    match = re.fullmatch(_MEMBER, member.name)
    return member.with_name(match[1]) if match and match[1] != "." else member


def is_data_shard(path: Path) -> bool:
    """Shards are bare weights, so only their name can tell."""
    return ".data-" in path.name and bool(re.search(r".\.data-[\d?]{5}-of-\d{5}$", path.name))


def weights_file(prefix: Path) -> Path | None:
    """The V2 index, or one file of the V1 checkpoint, that goes with `prefix`."""
    if os.path.lexists(index := with_ending(prefix, ".index")):
        return index
    if prefix.is_file():
        return prefix
    for name in names_in(prefix.parent):
        if (match := re.fullmatch(V1_SHARD, name)) and match[1] == prefix.name:
            return prefix.with_name(name)
    return None


def exists(prefix: Path) -> bool:
    return weights_file(prefix) is not None or with_ending(prefix, ".meta").is_file()


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def is_table_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_table(Source(file))


def run_and_step(prefix: Path) -> tuple[str, int]:
    """('model.ckpt', 1000) for model.ckpt-1000."""
    match = re.fullmatch(_STEP, prefix.name)
    assert match is not None
    return match[1], int(match[2] or -1)


def same_run(prefix: Path, ending: str) -> list[Path]:
    """The files with this ending that were saved at other steps of the run, latest last."""
    run = run_and_step(prefix)[0]
    found = [
        prefix.with_name(name)
        for name in names_in(prefix.parent)
        if name.endswith(ending) and run_and_step(prefix_of(prefix.with_name(name)))[0] == run
    ]
    return sorted(found, key=lambda path: run_and_step(prefix_of(path)))


def prefix_from_state(state: CheckpointState, file: Path) -> tuple[Path, list[str]]:
    """The checkpoint that a `checkpoint` file calls the latest, and notes on how it was found."""
    recorded = state.model_checkpoint_path or "".join(state.all_model_checkpoint_paths[-1:])
    parts = [part for part in re.split(r"[/\\]", recorded) if part not in ("", ".")]
    if parts and "\0" not in recorded:
        as_written = prefix_of(file.parent / recorded)
        # The folder may be a copy, so what lies in it outranks what an absolute path leads to.
        nearby = [
            prefix_of(file.parent.joinpath(*parts[start:]))
            for start in reversed(range(len(parts)))
            if not any(part == ".." or part.endswith(":") for part in parts[start:])
        ]
        is_relative = not os.path.isabs(recorded)
        for prefix in [as_written, *nearby] if is_relative else [*nearby, as_written]:
            if exists(prefix):
                if os.path.abspath(prefix) == os.path.abspath(as_written):
                    return prefix, []
                return prefix, [f"{file} names {recorded}; {prefix} was read in its place."]
    indexes = [name for name in names_in(file.parent) if name.endswith(".index")]
    present = [str(prefix_of(file.with_name(name))) for name in indexes]
    raise InputError(
        f"{file} names the checkpoint {recorded!r}, which is missing.",
        f"Pass one that is there: {listing(present)}."
        if present
        else "Copy its .index, .data and .meta files into that folder.",
    )

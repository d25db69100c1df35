"""The wording of what can be wrong with a file."""

from __future__ import annotations

from graphcheck import limits
from graphcheck.errors import InputError, LimitError
from graphcheck.text import count_of, size_text

FETCH_AGAIN = "Download or copy it again."
WHAT_IS_READ = (
    "graphcheck reads a GraphDef, a MetaGraph, a checkpoint, a SavedModel or a Keras file."
)
_SEE_LIMITS = "Real models stay well below this; check where the file came from."


def unreadable(name: str, error: OSError) -> InputError:
    denied = isinstance(error, PermissionError)
    return InputError(
        f"{error.filename or name} is unreadable: {error.strerror or error}.",
        "Check its permissions." if denied else "Check the path and the disk that it is on.",
    )


def truncated(name: str, noun: str, size: int) -> InputError:
    return InputError(
        f"{name} is a truncated {noun}: it is cut short after {count_of(size, 'byte')}.",
        FETCH_AGAIN,
    )


def damaged(name: str, noun: str, how: str) -> InputError:
    return InputError(f"{name} is a corrupt {noun}: {how}.", FETCH_AGAIN)


def saved_without_weights(name: str) -> InputError:
    return InputError(
        f"{name} holds graphcheck's own mark for weights that were not read"
        " (graphcheck_skipped_bytes), which no real model has.",
        "Use the file that it was made from.",
    )


def too_big(name: str) -> LimitError:
    return LimitError(
        f"{name} is larger than 2 GiB, the limit of a protobuf message, so no TensorFlow reads it.",
        "Keep the weights in a checkpoint or a SavedModel instead of freezing them.",
    )


def too_much_text(name: str) -> LimitError:
    return LimitError(
        f"{name} is text of more than {size_text(limits.TEXT_BYTES)}, which is the limit.",
        "Save the graph in binary form (as_text=False).",
    )


def too_deep(name: str) -> LimitError:
    return LimitError(
        f"{name} is nested more than {limits.NESTING_DEPTH} levels deep, which is the limit.",
        _SEE_LIMITS,
    )


def too_many_nodes(name: str) -> LimitError:
    return LimitError(
        f"{name} has more than {limits.NODES:,} nodes, which is the limit.", _SEE_LIMITS
    )


def too_many_fields(name: str) -> LimitError:
    return LimitError(f"{name} is past the limit on the number of protobuf fields.", _SEE_LIMITS)


def index_too_big(name: str) -> LimitError:
    return LimitError(
        f"{name} is a checkpoint index of more than {size_text(limits.INDEX_BYTES)} unpacked,"
        " which is the limit.",
        _SEE_LIMITS,
    )


def expands_too_far(name: str) -> LimitError:
    return LimitError(
        f"{name} is a gzip file that expands more than {limits.GZIP_EXPANSION} times,"
        " which is the limit.",
        "If you trust it, unpack it with gunzip and pass the result.",
    )

"""Progress and verbose output: log records for a program, lines on stderr for the command line."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[str, bool], None]  # the message, and whether it is only a detail

_listeners: list[Listener] = []


def step(message: str) -> None:
    """Announce a step that takes long enough to wait for."""
    _tell(message, is_detail=False)


def detail(message: str) -> None:
    """Pass on text that only `-v` shows, such as TensorFlow's own log."""
    _tell(message, is_detail=True)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def _tell(message: str, is_detail: bool) -> None:
    if _listeners:
        _listeners[-1](message, is_detail)
        return
    import logging  # late: the command line never needs it, and the import is not free

    logging.getLogger("graphcheck").log(logging.DEBUG if is_detail else logging.INFO, "%s", message)

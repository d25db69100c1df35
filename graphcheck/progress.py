"""Progress and verbose output, as log records that the command line sends to stderr."""

from __future__ import annotations

LOGGER_NAME = "graphcheck"


def step(message: str) -> None:
    """Announce a step that takes long enough to wait for."""
    import logging  # late: plain `inspect` has no such step, and the import is not free

    logging.getLogger(LOGGER_NAME).info("%s", message)


def detail(message: str) -> None:
    """Pass on text that only `-v` shows, such as TensorFlow's own log."""
    import logging

    logging.getLogger(LOGGER_NAME).debug("%s", message)

"""The workers of one command."""

from __future__ import annotations

from contextlib import AbstractContextManager, ExitStack, nullcontext

from graphcheck.runtime.client import Worker, open_worker
from graphcheck.runtime.interpreter import Interpreter


class Workers(ExitStack):
    """One worker an interpreter, kept to the end of the block."""

    def __init__(self) -> None:
        super().__init__()
        self._workers: dict[Interpreter, Worker] = {}

    @property
    def running(self) -> list[Worker]:
        return list(self._workers.values())

    def of(self, interpreter: Interpreter) -> Worker:
        if interpreter not in self._workers:
            self.adopt(self.enter_context(open_worker(interpreter)))
        return self._workers[interpreter]

    def adopt(self, worker: Worker) -> None:
        """Use a worker that someone else opened and will close."""
        self._workers.setdefault(worker.interpreter, worker)

    def briefly(self, interpreter: Interpreter) -> AbstractContextManager[Worker]:
        """The running worker, or else one for this block only: many would fill the memory."""
        worker = self._workers.get(interpreter)
        return nullcontext(worker) if worker else open_worker(interpreter)

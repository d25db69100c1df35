"""Inspecting many models on all cores, so that no model's failure hides another's result."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from graphcheck.commands.gate.attr_values import attr_values
from graphcheck.commands.gate.completeness import problems_with_absent_files, refuse_unfetched_files
from graphcheck.commands.gate.selection import Choice
from graphcheck.commands.inspect.command import inspect_model
from graphcheck.commands.inspect.keras import inspect_keras
from graphcheck.commands.inspect.options import Options
from graphcheck.errors import GraphcheckError, WorkerError
from graphcheck.formats.loader import load_model
from graphcheck.formats.scratch import scratch
from graphcheck.results.gate import ModelResult
from graphcheck.targets.keras.resolve import resolve_keras_targets
from graphcheck.targets.resolve import family_of, resolve_targets
from graphcheck.targets.target import Target
from graphcheck.versions import KERAS

if TYPE_CHECKING:
    from concurrent.futures import ProcessPoolExecutor

_KERAS_ENDINGS = (".keras", ".h5", ".hdf5")
_POOL_START_SECONDS = 0.3  # about what a new process needs to import graphcheck
_MOST_PROCESSES = 61 if os.name == "nt" else 2**16  # Windows refuses a larger pool


Checked = ModelResult | None  # None: a folder search turned up a file with no graph in it


class _Inspector:
    """Resolves each list of targets once."""

    def __init__(self) -> None:
        self._targets: dict[tuple[bool, tuple[str, ...]], list[Target]] = {}

    def targets(self, job: Choice, is_keras: bool) -> list[Target]:
        specs = job.settings.targets or ()
        if not is_keras:  # Keras' releases are for the Keras files among the models
            specs = tuple(spec for spec in specs if family_of(spec) != KERAS) or specs
        if (is_keras, specs) not in self._targets:
            resolve = resolve_keras_targets if is_keras else resolve_targets
            self._targets[is_keras, specs] = resolve(specs)
        return self._targets[is_keras, specs]

    def check(self, job: Choice, neighbourhoods: bool) -> Checked:
        settings = job.settings
        options = Options(
            outputs=settings.outputs or (),
            device=settings.device or "cpu",
            allow_ops=settings.allow_ops or (),
            signature=settings.signature,
            neighbourhoods=neighbourhoods,
        )
        try:
            model = load_model(job.path, tags=settings.tags)
            refuse_unfetched_files(model)
            if model.keras and model.keras.has_architecture:
                whole = options._replace(outputs=(), signature=None)
                inspection = inspect_keras(model, self.targets(job, is_keras=True), whole)
            elif model.graph is None and job.found_in_folder:
                return None
            else:
                inspection = inspect_model(model, self.targets(job, is_keras=False), options)
            problems = problems_with_absent_files(model, inspection)
            values = attr_values(model.graph, problems)
        except GraphcheckError as error:
            return ModelResult(job.path, error=error)
        except Exception as error:
            message = f"graphcheck failed on {job.path}: {type(error).__name__}: {error}"
            hint = "This is a bug. `graphcheck inspect -v` on that model shows where."
            return ModelResult(job.path, error=GraphcheckError(message, hint))
        return ModelResult(job.path, inspection, problems, files=model.members, attr_values=values)


_WORKER_CHECKER = _Inspector()


def check_all(jobs: Sequence[Choice], neighbourhoods: bool, processes: int | None) -> list[Checked]:
    """A result for each job, in order. By default processes start only if the work repays them."""
    checker = _Inspector()
    for job in jobs:  # a wrong target is one error, and a capture happens once
        names_keras = KERAS in map(family_of, job.settings.targets or ())
        checker.targets(job, is_keras=names_keras or job.path.endswith(_KERAS_ENDINGS))
    archived: dict[Choice, Checked] = {}
    for _, members in groupby((job for job in jobs if job.archive), lambda job: job.archive):
        with scratch() as place:  # here, so that it is unpacked once and removed whatever happens
            archived |= {job: place.named(checker.check(job, neighbourhoods)) for job in members}
    plain = [job for job in jobs if not job.archive]
    results = iter(_check_files(checker, plain, neighbourhoods, processes))
    return [archived[job] if job.archive else next(results) for job in jobs]


def _check_files(
    checker: _Inspector, jobs: Sequence[Choice], neighbourhoods: bool, processes: int | None
) -> list[Checked]:
    results: list[Checked] = []
    deadline = time.monotonic() + (0 if processes else _POOL_START_SECONDS)
    processes = processes or _cores()
    for done, job in enumerate(jobs):
        if processes > 1 and len(jobs) - done > 1 and time.monotonic() >= deadline:
            return results + _in_processes(jobs[done:], neighbourhoods, processes)
        results.append(checker.check(job, neighbourhoods))
    return results


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _in_processes(jobs: Sequence[Choice], neighbourhoods: bool, processes: int) -> list[Checked]:
    results: list[Checked] = []
    while len(results) < len(jobs):
        results += _until_a_crash(jobs[len(results) :], neighbourhoods, processes)
        if len(results) < len(jobs):
            # Any job under way may be to blame, so the next one runs alone. That one at least
            # is settled, and so the loop ends.
            job = jobs[len(results)]
            results += _until_a_crash([job], neighbourhoods, 1) or [_crashed(job)]
    return results


def _until_a_crash(jobs: Sequence[Choice], neighbourhoods: bool, processes: int) -> list[Checked]:
    from concurrent.futures.process import BrokenProcessPool

    processes = min(processes, len(jobs), _MOST_PROCESSES)
    chunk = max(1, min(16, len(jobs) // (processes * 8)))
    results: list[Checked] = []
    check = partial(_check_in_worker, neighbourhoods=neighbourhoods)
    pool = _pool(processes)
    try:
        results.extend(pool.map(check, jobs, chunksize=chunk))
    except BrokenProcessPool:
        pass  # the caller sees which results are missing
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _pool(processes: int) -> ProcessPoolExecutor:
    import gc
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Windows has no fork, and it is unsafe beside the threads of an imported TensorFlow.
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(processes, context, _start_worker, gc.get_threshold())


def _start_worker(*collector_thresholds: int) -> None:
    import gc
    import multiprocessing
    import signal
    import threading

    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        if parent is not None:
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback
    gc.set_threshold(*collector_thresholds)  # a spawned process inherits none
    threading.Thread(target=end_with_parent, daemon=True).start()


def _check_in_worker(job: Choice, neighbourhoods: bool) -> Checked:
    return _WORKER_CHECKER.check(job, neighbourhoods)


def _crashed(job: Choice) -> ModelResult:
    error = WorkerError(
        f"The process that was reading {job.path} died.",
        "It may have run out of memory. Try `graphcheck inspect` on that model alone.",
    )
    return ModelResult(job.path, error=error)

import json
import os
from contextlib import ExitStack
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

from graphcheck.runtime.client import Worker, keep_workers
from graphcheck.runtime.interpreter import Interpreter
from graphcheck.targets.cache import installed_releases
from graphcheck.targets.live import local_interpreter
from tests.support.paths import SHARED


def interpreter_or_skip(release):
    if release == "local":
        interpreter, cure = local_interpreter(), "pip install tensorflow"
    else:
        python = installed_releases().get(release)
        interpreter, cure = python and Interpreter(python), f"graphcheck targets install {release}"
    if interpreter is None:
        stop = pytest.fail if os.environ.get("GRAPHCHECK_REQUIRE_RELEASES") else pytest.skip
        stop(f"needs real TensorFlow {release}: run `{cure}`")
    return interpreter


@pytest.fixture(scope="session", autouse=True)
def _reuse_workers():
    with keep_workers():
        yield


@pytest.fixture(scope="session")
def real():
    """`real("1.4.0")` is a worker in that release, shared by all tests."""
    workers = {}
    with ExitStack() as stack:

        def worker_for(release):
            if release not in workers:
                workers[release] = Worker(interpreter_or_skip(release))
                stack.callback(workers[release].close)
            return workers[release]

        yield worker_for


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real models and logs in ../shared")
    return SHARED


@dataclass
class Ran:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture(scope="session")
def cli():
    from graphcheck.cli.main import group

    apart = {"mix_stderr": False} if hasattr(CliRunner(), "mix_stderr") else {}  # click 8.1

    def run(*arguments, stdin=None):
        words = [str(argument) for argument in arguments]
        result = CliRunner(**apart).invoke(group, words, input=stdin, catch_exceptions=False)
        return Ran(result.exit_code, result.stdout, result.stderr)

    return run

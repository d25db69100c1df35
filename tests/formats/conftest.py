import shutil
import subprocess
from pathlib import Path

import pytest

from tests.conftest import interpreter_or_skip


@pytest.fixture(scope="session")
def in_tensorflow():
    """Runs a script of this folder in real TensorFlow 1.15, which has both checkpoint formats."""
    python = interpreter_or_skip("1.15.5").python

    def run(script, *arguments):
        command = [python, Path(__file__).with_name(script), *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def written(in_tensorflow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    in_tensorflow("write_checkpoints.py", folder)
    return folder


@pytest.fixture
def run_folder(written, tmp_path):
    """A copy of a V2 checkpoint's folder. Its `checkpoint` file still names the original."""
    return shutil.copytree(written / "v2", tmp_path / "run")

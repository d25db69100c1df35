import json
import os
import shutil
import venv
from pathlib import Path

import pytest

from graphcheck.errors import GraphcheckError, TargetError
from graphcheck.targets import catalog, live
from graphcheck.targets.resolve import resolve_targets
from graphcheck.targets.stored import read_target, write_target
from tests.conftest import interpreter_or_skip
from tests.support.paths import FIXTURES

STORED_V1 = Path(__file__).with_name("captured-format-1.json")


def versions(*specs):
    return [target.version for target in resolve_targets(specs)]


@pytest.mark.parametrize(
    ("specs", "expected"),
    [
        (["1.4"], ["1.4.1"]),
        (["2.1", "2.10", "2.1.4"], ["2.1.4", "2.10.1"]),
        ([">=2.10,<2.13"], ["2.10.1", "2.11.0", "2.12.1"]),
        ([">1.14.0,<=2.0"], ["1.15.5", "2.0.4"]),
        (["==2.15.0"], ["2.15.1"]),
        (["~=2.4.0"], ["2.4.4"]),
        (["1.*"], list(catalog.versions()[:16])),
        (["all"], list(catalog.versions())),
    ],
)
def test_releases_and_ranges(specs, expected):
    assert versions(*specs) == expected


def test_another_patch_says_so():
    [target] = resolve_targets(["1.4.0"])
    assert "1.4.1" in target.notes[0]
    assert not resolve_targets(["1.4.1"])[0].notes


@pytest.mark.parametrize("spec", ["0.12", "9.9", ">=9", ">>1", "latest", "", "/", __file__])
def test_what_is_no_target(spec):
    with pytest.raises(GraphcheckError) as raised:
        resolve_targets([spec])
    assert raised.value.hint


@pytest.fixture
def old_tensorflow(tmp_path, monkeypatch):
    """The Python of 1.4.0, with an empty cache."""
    python = interpreter_or_skip("1.4.0").python
    monkeypatch.setenv("GRAPHCHECK_CACHE_DIR", str(tmp_path / "cache"))
    return python


def test_the_active_environment_is_captured_once(old_tensorflow, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("VIRTUAL_ENV", str(old_tensorflow.parent.parent))
    arguments = ("inspect", FIXTURES / "detector" / "frozen.pb", "--format", "json")
    first, second = cli(*arguments), cli(*arguments)
    assert first.json == second.json
    assert first.json["targets"][0]["version"] == "1.4.0"
    assert ("Capturing" in first.stderr, second.stderr) == (True, "")

    assert versions(str(old_tensorflow), str(old_tensorflow.parent.parent)) == ["1.4.0"]
    [cached] = (tmp_path / "cache" / "targets").iterdir()
    cached.write_text(cached.read_text().replace("CgVXaGVyZ", "AAAAAAAAA"))
    repaired = cli(*arguments)
    assert (repaired.json, "Capturing" in repaired.stderr) == (first.json, True)


def test_a_cache_that_cannot_be_written_is_no_error(old_tensorflow, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert versions(str(old_tensorflow)) == ["1.4.0"]


def test_a_changed_install_is_captured_anew(tmp_path):
    venv.create(tmp_path, symlinks=True)
    package = next(tmp_path.glob("lib/*/site-packages")) / "tensorflow"
    package.mkdir()
    (package / "__init__.py").touch()
    interpreter = live.Interpreter(tmp_path / "bin" / "python")
    before = live._cache_file(interpreter)
    os.utime(package / "__init__.py", (1, 1))
    assert before != live._cache_file(interpreter)


def test_a_captured_file_is_a_target(old_tensorflow, tmp_path, cli):
    path = tmp_path / "production.json"
    assert cli("targets", "capture", old_tensorflow, "-o", path).exit_code == 0
    result = cli("inspect", FIXTURES / "detector" / "frozen.pb", "-t", path, "--format", "json")
    assert (result.exit_code, result.json["targets"][0]["version"]) == (1, "1.4.0")

    other = shutil.copy(FIXTURES / "detector" / "frozen.pb", tmp_path)
    assert cli("targets", "capture", old_tensorflow, "-o", other).exit_code == 2


def test_format_1_still_opens():
    target = read_target(STORED_V1)
    assert (target.version, target.does("ignores_unknown_attr")) == ("1.4.1", False)
    assert [arg.name for arg in target.op_def("Where").input_arg] == ["input"]
    assert target.op("Where").kernels[0].device == "CPU"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer graphcheck"),
        ({"ops": {}}, "damaged"),
        ({"probes": 1}, "damaged"),
    ],
)
def test_a_bad_captured_file(tmp_path, change, message):
    path = tmp_path / "target.json"
    write_target(catalog.release("1.4"), path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(TargetError, match=message):
        resolve_targets([str(path)])

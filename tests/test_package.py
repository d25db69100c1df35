"""graphcheck as a user gets it: installed outside the checkout, with no TensorFlow."""

import json
import os
import subprocess
import sys
import venv

import pytest

import graphcheck
from tests.support.paths import FIXTURES, ROOT

DETECTOR = FIXTURES / "detector" / "frozen.pb"


def run(*command, **settings):
    return subprocess.run(command, capture_output=True, text=True, check=False, **settings)


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_it_works_when_installed(tmp_path, source):
    if source == "wheel":
        built = run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
        assert built.returncode == 0, built.stderr
        [requirement] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    venv.create(tmp_path / "env", with_pip=True)
    installed = run(tmp_path / "env/bin/pip", "install", "--no-compile", requirement)
    assert installed.returncode == 0, installed.stderr

    inherited = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH")
    environment = {key: value for key, value in os.environ.items() if key not in inherited}
    environment["GRAPHCHECK_CACHE_DIR"] = str(tmp_path / "cache")

    def command(*arguments):
        program = tmp_path / "env/bin/graphcheck"
        result = run(program, *arguments, "--format", "json", cwd=tmp_path, env=environment)
        return result.returncode, json.loads(result.stdout)

    status, report = command("inspect", DETECTOR, "-t", "1.4")
    assert status == 1
    assert ("Where", "T") in [(f["op"], f["attr"]) for f in report["targets"][0]["findings"]]
    status, report = command("inspect", DETECTOR)
    assert (status, "No TensorFlow is installed" in report["targets"][0]["notes"][0]) == (0, True)
    status, report = command("reexport", DETECTOR, "-t", "1.4")
    assert (status, report["verification"]["status"]) == (0, "skipped")
    status, report = command("reexport", DETECTOR.with_name("model.ckpt"))
    assert (status, "No TensorFlow" in report["error"]["message"]) == (2, True)


def test_version_and_help(cli):
    version = run(sys.executable, "-m", "graphcheck", "--version")
    assert version.stdout == f"graphcheck {graphcheck.__version__}\n"
    for command in ([], ["inspect"], ["reexport"], ["compare"], ["gate"], ["explain"], ["targets"]):
        assert "Examples:" in cli(*command, "--help").stdout


@pytest.mark.parametrize("arguments", [["absent.pb"], ["--no-such-flag"], [DETECTOR, "-t", "9.9"]])
def test_a_failure_is_one_json_document_too(cli, arguments):
    result = cli("inspect", *arguments, "--format", "json")
    assert (result.exit_code, result.json["schema_version"]) == (2, 1)
    assert result.json["error"]["message"]


def test_inspect_imports_nothing_heavy():
    script = (
        f"import sys, graphcheck; graphcheck.inspect({str(DETECTOR)!r}, 'all'); "
        "print(sorted({'tensorflow', 'numpy', 'jinja2'} & set(sys.modules)))"
    )
    assert run(sys.executable, "-c", script).stdout == "[]\n"

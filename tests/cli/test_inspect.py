import shlex
import subprocess
import sys

import pytest
from click.shell_completion import ShellComplete

from graphcheck.cli.group import group
from tests.support.graphs import GOOD, NEEDS_1_5, text_identity, text_input, text_where
from tests.support.json_schema import validate
from tests.support.paths import FIXTURES

DETECTOR = FIXTURES / "detector/frozen.pb"


def test_a_finding_is_told_once_for_all_the_releases_that_share_it(project, cli):
    project({"a.pb": NEEDS_1_5})
    ran = cli("inspect", "a.pb", "-t", "all")
    assert ran.exit_code == 1
    assert ran.stdout.count("unknown-attr") == 1
    assert "✗ TensorFlow 1.0 – 1.4 cannot run this graph (predicted)\n" in ran.stdout
    assert "        on 1.0 – 1.4\n" in ran.stdout
    assert "\nruns as it is    1.5 – " in ran.stdout
    assert "\nafter re-export  1.0 – " in ran.stdout


def test_the_fix_is_one_line_that_a_shell_splits_rightly(project, cli):
    name = "it's a $(long) name; " * 4 + ".pb"
    project({name: NEEDS_1_5})
    last = cli("inspect", name, "-t", "1.4").stdout.splitlines()[-1]
    assert shlex.split(last)[:4] == ["fix:", "graphcheck", "reexport", name]


def test_long_lists_are_cut_unless_verbose(project, cli):
    project({"a.pb": text_input() + "".join(text_where(f"w{n:02}") for n in range(20))})
    brief = cli("inspect", "a.pb", "-t", "1.4").stdout
    assert "(20 nodes)" in brief
    assert "w19" not in brief
    assert cli("inspect", "a.pb", "-t", "1.4", "-v").stdout.count("w19") == 2


def test_shows_signatures_tags_and_ops(cli):
    shown = cli("inspect", FIXTURES / "keras3/saved_model", "-t", "2.22", "--ops").stdout
    for expected in (
        "  tags serve\n",
        "  signature serving_default\n",
        " parameters",
        "  Conv2D\n",
    ):
        assert expected in shown


def test_options_reach_the_inspection(project, cli):
    project({"a.pb": NEEDS_1_5 + text_identity("pinned", device="/gpu:0")})
    assert cli("inspect", "a.pb", "-t", "1.4", "--fail-on", "never").exit_code == 0
    assert cli("inspect", "a.pb", "-t", "2.4").exit_code == 1
    assert cli("inspect", "a.pb", "-t", "2.4", "--device", "gpu").exit_code == 0
    assert cli("inspect", "-", "-t", "1.4", stdin=GOOD).exit_code == 0


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        ("detector/frozen.pb", "inspect"),
        ("classifier", "inspect"),
        ("keras3/saved_model", "inspect"),
        ("absent.pb", "failure"),
    ],
)
def test_json_fits_the_schema(cli, model, kind):
    validate(cli("inspect", FIXTURES / model, "-t", "all", "--format", "json").json, kind)


def test_a_piped_report_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "graphcheck", "inspect", DETECTOR]
    ran = subprocess.run([*command, "-t", "all"], capture_output=True, encoding="utf-8")
    assert ran.returncode == 1
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"jinja2", "numpy", "tensorflow", "multiprocessing", "xml"}
    assert "graphcheck.results.gate" not in imported


@pytest.mark.parametrize(
    ("words", "typed", "offered"),
    [
        ([], "ga", ["gate"]),
        (["gate", "-t"], "1.15", ["1.15"]),
        (["gate", "-t"], "tf", ["tflite"]),
        (["inspect", "--format"], "j", ["json", "junit"]),
        (["inspect", "--report"], "s", ["sarif="]),
    ],
)
def test_shell_completion(words, typed, offered):
    completer = ShellComplete(group, {}, "graphcheck", "_GRAPHCHECK_COMPLETE")
    assert [item.value for item in completer.get_completions(words, typed)] == offered

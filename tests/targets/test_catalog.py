import pytest

from graphcheck.schema import OpDef
from graphcheck.targets import catalog
from graphcheck.targets.capture import capture
from graphcheck.targets.facts import releases_where, releases_with, releases_with_attr
from graphcheck.targets.kernels import read_kernels
from tests.conftest import interpreter_or_skip


def test_it_has_every_line():
    lines = [f"1.{minor}" for minor in range(16)] + [f"2.{minor}" for minor in range(23)]
    assert [target.spec for target in catalog.releases()][: len(lines)] == lines


def test_it_is_small():
    assert sum(path.stat().st_size for path in catalog.DATA.iterdir()) < 3_000_000


def test_every_release_has_every_probe_and_no_prose():
    for target in catalog.releases():
        assert target.probes.keys() == catalog.releases()[-1].probes.keys()
        definition = target.op_def("Conv2D")
        assert isinstance(definition, OpDef)
        assert not definition.summary + definition.description + definition.attr[0].description
        assert bool(target.op("GRUBlockCell", contrib=True))


@pytest.mark.parametrize("release", ["1.15.5", "2.4.4"])
def test_it_equals_a_fresh_capture(release):
    fresh, shipped = capture(interpreter_or_skip(release)), catalog.release(release)
    assert {name: tuple(record) for name, record in fresh.records.items()} == dict(shipped.records)
    assert fresh.probes == shipped.probes


def test_known_boundaries():
    assert releases_with_attr("Where", "T")[0] == "1.5.1"
    assert releases_with("NonMaxSuppressionV3")[0] == "1.9.0"
    assert releases_where(lambda release: release.does("ignores_unknown_attr"))[0] == "2.5.3"
    assert catalog.release("1.15").op("GatherTree") is None
    assert catalog.release("1.15").op("GatherTree", contrib=True).contrib


def test_merging_kernels_accepts_no_new_combination():
    def kernel(source, index):
        pairs = (("T", source), ("I", index))
        constraints = " ".join(
            f'constraint {{ name: "{name}" allowed_values {{ list {{ type: {dtype} }} }} }}'
            for name, dtype in pairs
        )
        return f"""I OpKernel ('op: "Op" device_type: "CPU" {constraints}')\n"""

    log = kernel(1, 3) + kernel(1, 9) + kernel(2, 3)
    assert read_kernels(log.encode(), "log") == {"Op": "CPU;;I=3,9;T=1 CPU;;I=3;T=2"}


def test_list(cli):
    releases = cli("targets", "list", "--format", "json").json["releases"]
    assert (releases[4]["version"], releases[4]["ops"]) == ("1.4.1", 793)
    assert "1.4.1" in cli("targets", "list").stdout


def test_op(cli):
    history = cli("targets", "op", "Where", "--format", "json").json["history"]
    assert history[1]["releases"][0] == "1.5.1"
    assert "attr T added" in history[1]["changes"]
    assert "1.0 – 1.4" in cli("targets", "op", "Where").stdout
    wrong = cli("targets", "op", "Wher")
    assert wrong.exit_code == 2
    assert "'Where'" in wrong.stderr


def test_diff(cli):
    difference = cli("targets", "diff", "1.4", "1.5", "--format", "json").json
    assert "attr T added" in difference["changed"]["Where"]
    assert "Snapshot" in difference["added"]
    assert "ignores_unknown_attr: no → yes" in cli("targets", "diff", "2.4", "2.5").stdout

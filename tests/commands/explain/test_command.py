import gzip

import pytest
from google.protobuf import text_format

from graphcheck.commands.explain.command import explain
from graphcheck.errors import UsageError
from graphcheck.schema import GraphDef
from tests.commands.explain.samples import WHERE_ATTR

TWO_FAULTS = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "mask" op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } } }
node { name: "kept" op: "Where" input: "mask" attr { key: "T" value { type: DT_BOOL } } }
node { name: "act" op: "LeakyRelu" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
"""


@pytest.mark.parametrize("arguments", [(), ("-",)])
def test_standard_input_and_the_report_ends_with_the_command(cli, arguments):
    ran = cli("explain", *arguments, stdin=WHERE_ATTR)
    assert ran.exit_code == 0
    assert "CPU features (1)" in ran.stdout
    assert ran.stdout.splitlines()[-1].strip() == "graphcheck reexport MODEL -t 1.4"


def test_json(cli):
    document = cli("explain", "--format", "json", stdin=WHERE_ATTR).json
    (found,) = document["diagnoses"]
    assert document["schema_version"] == 1
    assert (found["cause"], found["op"], found["attr"]) == ("unknown-attr", "Where", "T")
    assert found["fix"].endswith(found["command"])


@pytest.mark.parametrize(("log", "says"), [("KeyError: 'shelf'", "'shelf'"), ("\n", "2>&1")])
def test_not_recognised_exits_1(cli, log, says):
    ran = cli("explain", stdin=log)
    assert ran.exit_code == 1
    assert ran.stdout.startswith("not recognised")
    assert says in ran.stdout
    assert cli("explain", "--format", "json", stdin=log).json["diagnoses"] == []


def test_what_is_no_log_exits_2(cli, tmp_path):
    (tmp_path / "model.pb").write_bytes(
        text_format.Parse(TWO_FAULTS, GraphDef()).SerializeToString()
    )
    (tmp_path / "log.gz").write_bytes(b"\x1f\x8b\x08" + b"\xff" * 50)
    for arguments, says in [
        ([tmp_path / "absent.log"], "Cannot read"),
        ([tmp_path], "Cannot read"),
        ([tmp_path / "model.pb"], "graphcheck inspect"),
        ([tmp_path / "log.gz"], "gzip"),
        (["--encoding", "zip"], "no text encoding"),
    ]:
        ran = cli("explain", *arguments, stdin="")
        assert (ran.exit_code, says in ran.stderr) == (2, True), ran.stderr


def test_a_code_page_costs_only_the_names_unless_it_is_given(cli):
    log = WHERE_ATTR.replace("shop", "магазин").encode("cp1251")
    unread = cli("explain", "--format", "json", stdin=log).json
    assert "--encoding" in unread["notes"][0]
    assert [found["cause"] for found in unread["diagnoses"]] == ["unknown-attr"]
    given = cli("explain", "--format", "json", "--encoding", "cp1251", stdin=log).json
    assert given["diagnoses"][0]["location"]["file"] == "/srv/магазин/count.py"
    assert not any("--encoding" in note for note in given["notes"])
    wrong = cli("explain", "--format", "json", "--encoding", "ascii", stdin=log).json
    assert "could not be read as ascii" in wrong["notes"][0]


def test_an_unreadable_letter_in_a_name_does_not_hide_the_error():
    log = "NotFoundError: Key entrée/kernel not found in checkpoint".encode("cp1252")
    assert "'entr\ufffde/kernel'" in explain(text=log).diagnoses[0].message


def test_a_name_may_have_its_accents_apart():
    log = "NotFoundError: Key entre\u0301e/kernel not found in checkpoint"
    assert "'entre\u0301e/kernel'" in explain(text=log).diagnoses[0].message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_gzip_in_several_members_or_cut_off(cli, tmp_path, encoding):
    expected = explain(text=WHERE_ATTR)
    data = WHERE_ATTR.encode(encoding)
    members = b"".join(map(gzip.compress, (b"", data[:301], data[301:]))) + bytes(9)
    assert explain(text=members) == expected
    steps = "".join(f"step {number}\n" for number in range(500))
    (tmp_path / "cut.gz").write_bytes(gzip.compress((WHERE_ATTR + steps).encode(encoding))[:-99])
    cut = explain(tmp_path / "cut.gz")
    assert cut.diagnoses == expected.diagnoses
    assert "cut off" in cut.notes[0]
    assert cli("explain", stdin=members).exit_code == 0


def test_text_from_the_log_cannot_drive_the_terminal(cli):
    ran = cli(
        "explain", stdin="UnknownError: OSError: \x1bc\x07\u202e[bold]x\n [[{{node PyFunc}}]]"
    )
    assert "[bold]x" in ran.stdout
    assert not set(ran.stdout) & set("\x1b\x07\u202e")


def test_a_model_adds_the_errors_that_come_next(cli, tmp_path):
    model = tmp_path / "my model.pbtxt"
    model.write_text(TWO_FAULTS)
    document = cli("explain", "--model", model, "--format", "json", stdin=WHERE_ATTR).json
    assert document["next_on"] == "1.4.1"
    assert [(found["rule"], found["op"]) for found in document["next"]] == [
        ("unknown-op", "LeakyRelu")
    ]
    assert document["diagnoses"][0]["command"] == f"graphcheck reexport '{model}' -t 1.4"
    assert "LeakyRelu" in cli("explain", "--model", model, stdin=WHERE_ATTR).stdout


def test_a_model_without_the_fault_is_questioned(tmp_path):
    model = tmp_path / "other.pbtxt"
    model.write_text(TWO_FAULTS.strip().splitlines()[0])
    assert any("right model" in note for note in explain(text=WHERE_ATTR, model=model).notes)


def test_a_wrong_file_is_identified(cli, tmp_path):
    model = tmp_path / "model.pb"
    model.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n")
    ran = cli(
        "explain", "--model", model, "-t", "1.15", "--format", "json", stdin="Invalid GraphDef"
    )
    assert ran.exit_code == 0
    assert "Git LFS" in ran.json["notes"][0]


def test_the_function_takes_a_path_or_text_and_never_guesses_which(tmp_path):
    path = tmp_path / "error.log"
    path.write_text(WHERE_ATTR)
    assert explain(path) == explain(str(path)) == explain(text=WHERE_ATTR.encode())
    for arguments in [{}, {"log": WHERE_ATTR}, {"log": b"x"}, {"log": path, "text": "x"}]:
        with pytest.raises(UsageError):
            explain(**arguments)

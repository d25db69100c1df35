import gzip
import io
import sys
from random import Random

import google.protobuf
import pytest
from google.protobuf import text_format

from graphcheck.errors import InputError
from graphcheck.formats import binary
from graphcheck.formats.loader import load_model
from graphcheck.formats.wire import length_delimited, varint
from graphcheck.schema import IS_PURE_PYTHON, GraphDef
from tests.formats.samples import meta_graph, random_message, saved_model, small_graph
from tools.fuzz_formats import tensors_in

GRAPH = small_graph()
TEXT = text_format.MessageToString(GRAPH)


@pytest.fixture
def load(tmp_path):
    def load_bytes(data, name="model.bin", **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return load_model(tmp_path / name, **options)

    return load_bytes


@pytest.fixture
def always_scan(monkeypatch):
    monkeypatch.setattr(binary, "SCAN_FROM_BYTES", 1)
    monkeypatch.setattr(binary, "_PIECE_BYTES", 1000)


@pytest.mark.parametrize("name", ["model.pb", "model.pbtxt", "model.h5", "model.index", "x.meta"])
@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("message", "format"),
    [(GRAPH, "graphdef"), (meta_graph(), "metagraph"), (saved_model(), "saved-model")],
    ids=["graph", "meta", "saved"],
)
def test_content_decides_the_format(load, name, as_text, message, format):
    data = text_format.MessageToString(message) if as_text else message.SerializeToString()
    model = load(data, name)
    assert model.format == ("graphdef-text" if as_text and format == "graphdef" else format)
    assert model.graph == GRAPH


SPELLINGS = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": ("# comment\n" + TEXT).replace("\n", "\r"),
    "tabs": TEXT.replace("  ", "\t"),
    "one line": text_format.MessageToString(GRAPH, as_one_line=True),
    "angle brackets": text_format.MessageToString(GRAPH, pointy_brackets=True),
    "colons": TEXT.replace(" {", ": {"),
    "single quotes": TEXT.replace('"', "'"),
    "long licence": "# a {licence's text\n" * 20_000 + TEXT,
    "end-of-file mark": TEXT + "\x1a",
    "versions first": "versions { producer: 24 }\n" + TEXT.partition("versions")[0],
    "gzip": gzip.compress(TEXT.encode()),
    **{
        encoding: TEXT.replace("\n", "\r\n").encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_is_read_however_it_is_spelled(load, spelling):
    model = load(SPELLINGS[spelling])
    assert (model.graph, model.format, model.notes) == (GRAPH, "graphdef-text", [])


def test_bytes_that_are_not_utf8_stay_as_they_are(load):
    model = load(b'node { name: "a" op: "NoOp" attr { key: "s" value { s: "caf\xe9e" } } } # \xe9')
    assert model.graph.node[0].attr["s"].s == b"caf\xe9e"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(monkeypatch, pack):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pack(GRAPH.SerializeToString()))))
    model = load_model("-")
    assert (model.path, model.graph, model.folder, model.members) == ("-", GRAPH, None, ())
    assert model.size_bytes == GRAPH.ByteSize()


def test_a_graph_may_spell_a_magic_number(load):
    graph = GraphDef()
    graph.node.add(name="TFL3", op="NoOp")
    assert graph.SerializeToString()[4:8] == b"TFL3"
    assert load(graph.SerializeToString()).graph == graph


def test_unknown_binary_fields_are_kept_and_noted(load):
    data = length_delimited(1, GRAPH.node[0].SerializeToString() + length_delimited(99, b"new"))
    model = load(data)
    assert model.graph.SerializeToString() == data
    assert "NodeDef field 99" in model.notes[0]


@pytest.mark.skipif(IS_PURE_PYTHON, reason="that parser refuses the file")
def test_a_bad_string_in_debug_info_does_not_stop_the_search_for_unknown_fields(load):
    debug_info = length_delimited(5, length_delimited(2, length_delimited(1, b"\xff")))
    model = load(GRAPH.SerializeToString() + debug_info + length_delimited(99, b""))
    assert "GraphDef field 99" in model.notes[0]


def test_unknown_text_fields_are_all_named(load):
    text = TEXT.replace('op: "Add"', 'op: "Add" future { a: 1 b { c: "}" } } size: 3')
    skips_lists = not google.protobuf.__version__.startswith("3.")
    model = load(text + ("novel: [1, 2]" if skips_lists else "novel: 1"))
    assert model.graph == GRAPH
    assert model.dropped_fields == ("NodeDef.future", "NodeDef.size", "GraphDef.novel")
    assert "NodeDef.future" in model.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ('op: "Const"', 'op: "Const"\n  op: "Add"', 14),
        ('op: "Const"', 'op: "Const" \x00', 13),
        ("type: DT_FLOAT", "type: DT_NOVEL", 7),
        ("  }\n}\nnode", "  }\nnode", 10),
        ('key: "dtype"', 'key: "dtype" future: 1 input: "x"', 5),
    ],
)
def test_a_syntax_error_names_its_line(load, old, new, line):
    with pytest.raises(InputError, match=f"syntax error at line {line},"):
        load(TEXT.replace(old, new, 1))


@pytest.mark.parametrize("seed", range(25))
def test_only_big_tensors_are_stepped_over(load, always_scan, seed):
    message = random_message(Random(seed))
    data = message.SerializeToString()
    whole = load(data, weights=True)
    assert (whole.saved_model or whole.meta or whole.graph) == message
    assert not whole.weights_skipped

    any_big = False
    for tensor in tensors_in(message):
        sizes = {
            "tensor_content": len(tensor.tensor_content),
            "float_val": 4 * len(tensor.float_val),
            "double_val": 8 * len(tensor.double_val),
            "int64_val": sum(len(varint(value % 2**64)) for value in tensor.int64_val),
        }
        field = max(sizes, key=sizes.get)
        if sizes[field] >= 4096:
            any_big, tensor.graphcheck_skipped_bytes, tensor.tensor_content = (
                True,
                sizes[field],
                b"",
            )
            if field != "tensor_content":
                del getattr(tensor, field)[1:]
    light = load(data)
    assert (light.saved_model or light.meta or light.graph) == message
    assert light.weights_skipped == any_big


def test_small_files_keep_their_weights(load):
    graph = small_graph(bytes(40_000))
    model = load(graph.SerializeToString())
    assert (model.graph, model.weights_skipped) == (graph, False)


@pytest.mark.parametrize("weights", [False, True])
@pytest.mark.parametrize("padding", [0, 5_000_000])
@pytest.mark.parametrize("tag", [b"\xb8\xa3\x09", b"\xb8\xa3\x89\x00"])
def test_the_marker_cannot_be_smuggled_in(load, weights, padding, tag):
    value = length_delimited(8, tag + b"\x05")
    attr = length_delimited(5, length_delimited(1, b"value") + length_delimited(2, value))
    data = small_graph(bytes(padding)).SerializeToString() + length_delimited(1, attr)
    with pytest.raises(InputError, match="graphcheck_skipped_bytes"):
        load(data, weights=weights)


@pytest.mark.parametrize("separator", ["\n", " "])
def test_the_marker_cannot_be_smuggled_in_text(load, separator):
    with pytest.raises(InputError, match="graphcheck_skipped_bytes"):
        load(TEXT.replace("tensor {", "tensor {" + separator + "graphcheck_skipped_bytes: 9"))


def test_weights_that_look_like_the_marker_are_weights(load):
    graph = small_graph(b"\xb8\xa3\x09\x05")
    assert load(graph.SerializeToString()).graph == graph

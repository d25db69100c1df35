"""Nodes that share a proto are the same graph as nodes that have their own."""

import pytest

from graphcheck.ir.read import read_graph
from graphcheck.ir.tensors import const_values
from graphcheck.ir.twins import per_proto
from graphcheck.ir.write import to_proto
from graphcheck.schema import NodeDef
from graphcheck.targets.facts import newest_definition
from tests.support.graphs import INT32, const, graph, node, op, placeholder, unary_function
from tests.support.protos import linked


def shared(proto):
    return read_graph(proto, newest_definition, share_protos=True)


def lookalikes():
    long = "scope/" * 40  # its length takes two bytes
    body = op("a1", "Neg", "a"), op("a2", "Neg", "a1:y:0")
    return graph(
        placeholder(),
        *(op("n1", "Neg", "x"), op(long, "Neg", "n1"), op("n2", "Neg", long, "^x")),
        op("other_op", "Abs", "x"),
        op("other_attr", "Neg", "x", T=INT32),
        node("other_device", "Neg", "x", device="/cpu:0", T=placeholder().attr["dtype"]),
        *(const("one", 1.0), const("one_again", 1.0), const("two", 2.0)),
        op("early", "Neg", "late"),
        op("late", "Neg", "x"),
        functions=[unary_function("f", *body, result="a2:y:0")],
    )


def test_only_names_and_inputs_may_differ():
    groups = {}
    for each in shared(lookalikes()).all_nodes():
        groups.setdefault(id(each.proto), []).append(each.name[:9])
    assert [group for group in groups.values() if len(group) > 1] == [
        ["n1", "scope/sco", "n2", "early", "late", "a1", "a2"],
        ["one", "one_again"],
    ]


def test_the_order_of_attrs_makes_no_difference():
    attrs = [(f"_attr{n}", n) for n in range(20)]
    nodes = node("a", "NoOp", **dict(attrs)), node("b", "NoOp", **dict(reversed(attrs)))
    first, second = shared(graph(*nodes)).all_nodes()
    assert first.proto is second.proto


@pytest.mark.parametrize("edited", ["n1", "n2"])
def test_an_edit_of_one_twin_is_written_as_without_sharing(edited):
    results = []
    for each in (shared(lookalikes()), linked(lookalikes())):
        each.main.by_name[edited].set_attrs(device="/gpu:0")
        each.functions["f"].by_name["a2"].set_attrs(T=INT32)
        results.append(to_proto(each))
    assert results[0] == results[1]
    assert [each.name for each in results[0].node if each.device == "/gpu:0"] == [edited]


def test_a_shared_proto_is_looked_into_once():
    looks = []
    values = per_proto(lambda proto: looks.append(proto) or const_values(proto))
    constants = shared(lookalikes()).main.having({"Const"})
    assert [values(each.proto) for each in constants] == [[1.0], [1.0], [2.0]]
    assert len(looks) == 2


def test_a_freed_proto_is_never_taken_for_the_next():
    op_of = per_proto(lambda proto: proto.op)
    ops = [f"Op{n}" for n in range(25_000)]  # more than are remembered
    assert [op_of(NodeDef(op=name)) for name in ops] == ops

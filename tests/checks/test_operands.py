"""Shapes that a file records are a short cut, and give the verdicts that inference gives."""

import pytest

from graphcheck.ir.build import shape_attr
from tests.support.graphs import INT32, const, graph, op, placeholder
from tests.support.judging import errors_for


def with_records(proto, shapes):
    for each in proto.node:
        if each.name in shapes:
            each.attr["_output_shapes"].list.shape.append(shape_attr(shapes[each.name]).shape)
    return proto


@pytest.mark.parametrize("rank", [5, 6])
@pytest.mark.parametrize("recorded", ["", "x", "x neg", "neg", "x neg wider"])
@pytest.mark.parametrize("others_say_unknown", [False, True])
def test_a_rank_is_found_wherever_the_records_end(rank, recorded, others_say_unknown):
    true = {"x": [2] * (rank - 1), "neg": [2] * (rank - 1), "wider": [1, *[2] * (rank - 1)]}
    proto = graph(
        placeholder("x", true["x"]),
        op("neg", "Neg", "x"),
        const("axis", 0, INT32),
        op("wider", "ExpandDims", "neg", "axis"),
        op("out", "ArgMax", "wider", "axis"),
    )
    shapes = dict.fromkeys(true) if others_say_unknown else {}
    shapes |= {name: true[name] for name in recorded.split()}
    errors = errors_for(with_records(proto, shapes), "1.4")
    assert [(each.rule, each.op) for each in errors] == [("kernel-limit", "ArgMax")] * (rank > 5)


@pytest.mark.parametrize("depth", [2, 4])
@pytest.mark.parametrize("record", [None, [None] * 4, [None, 8, 8, 4]])
def test_groups_are_found_where_a_record_lacks_the_depth(depth, record):
    proto = graph(
        placeholder("x", [None, 8, 8, 4]),
        op("neg", "Neg", "x"),
        const("kernel", 1.0, shape=[1, 1, depth, 4]),
        op("out", "Conv2D", "neg", "kernel", strides=[1, 1, 1, 1], padding="SAME"),
    )
    errors = errors_for(with_records(proto, {"neg": record}), "1.4")
    assert {(each.rule, each.op) for each in errors} == (
        {("kernel-limit", "Conv2D")} if depth < 4 else set()
    )

"""A loop of Enter and Exit as a While with tensor lists, which is what the converters know best."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphcheck.ir import traits, walk
from graphcheck.ir.build import shape_proto, types_attr
from graphcheck.ir.graph import Node, Scope, Value
from graphcheck.ir.tensors import shape_of
from graphcheck.passes.editing import Beside, add_function
from graphcheck.passes.lower.known_lists import counts_up
from graphcheck.passes.lower.lists import ListEditor, item_sizes
from graphcheck.passes.lower.loop_parts import Copier, Loop, outer_loops, replace_loops
from graphcheck.passes.work import Work
from graphcheck.results.inspection import Shape
from graphcheck.schema import AttrValue
from graphcheck.schema.dtypes import INT32, VARIANT

_WRITES = traits.ops("TensorArray", "WriteV3", "ScatterV3")


def raise_loops(work: Work) -> None:
    facts = work.facts
    loops = [loop for loop in outer_loops(work.graph.main) if loop.node.op == "LoopCond"]
    for loop in loops:  # tf2onnx expects the lists that are filled before those that are read
        loop.variables.sort(key=lambda v: walk.origin(v.start).op != "TensorListReserve")
    shapes = [[facts.shape(v.inside[0]) for v in loop.variables] for loop in loops]
    replace_loops([(loop, _raised(loop, own)) for loop, own in zip(loops, shapes, strict=True)])
    work.prune()
    work.record("raise-loops", "Loops of Enter and Exit became While.", (x.node for x in loops))


def _raised(loop: Loop, shapes: Sequence[Shape | None]) -> list[Value]:
    """As in TensorFlow's own, the first two variables are a counter and its limit: none."""
    beside = Beside(loop.node)
    starts = [beside.const("counter", 0, INT32), beside.const("limit", -1, INT32)]
    starts += [walk.origin(variable.start, traits.COPIES) for variable in loop.variables]
    types = [start.dtype or 0 for start in starts]

    def computed(scope: Scope, values: Sequence[Value]) -> list[Value]:
        copies = Copier(loop, values).paste(scope, "", scope.arguments[2:])
        return [copies[value] for value in values]

    def step(body: Scope) -> list[Value]:
        counter, limit = body.arguments[:2]
        one = Beside(counter.node).const("one", 1, INT32)
        counted = body.add("counted", "AddV2", [counter, one], T=INT32).out
        return [counted, limit, *computed(body, [v.update for v in loop.variables])]

    graph = loop.node.scope.graph
    name = f"loop_{len(graph.functions)}"
    cond = add_function(graph, f"{name}_cond", types, lambda s: computed(s, [loop.goes_on]))
    body = add_function(graph, f"{name}_body", types, step)
    pairs = zip([(), (), *shapes], types, strict=True)
    sizes = [shape_proto(() if dtype == VARIANT else shape) for shape, dtype in pairs]
    declared = AttrValue(list=AttrValue.ListValue(shape=sizes))
    node = beside.add(
        "While", "While", *starts, T=types_attr(types), cond=cond, body=body, output_shapes=declared
    ).node
    return [node.output(position) for position in range(2, len(starts))]


def arrays_to_lists(work: Work) -> None:
    """The flow of a TensorArray, which orders its reads and writes, becomes the list itself."""

    def onward(flow: Value) -> list[Value]:
        users = [n for n in flow.consumers if n.op in traits.CARRIERS | _WRITES]
        return [v for n in users for v in (n.outputs if n.op in traits.SWITCHES else [n.out])]

    for array in work.graph.main.having({"TensorArrayV3"}):
        flows = walk.closure([array.output(1)], onward)
        users = list(dict.fromkeys(node for flow in flows for node in flow.consumers))
        if not array.attr("dynamic_size").b and all(_has_list_form(work, n, array) for n in users):
            _to_list(array, users)
            work.record("tensor-lists", "TensorArrays became tensor lists.", [array])
    work.prune()


def _has_list_form(work: Work, node: Node, array: Node) -> bool:
    indices = node.input(1)
    if node.op == "TensorArrayScatterV3":
        return node.input(3) is array.output(1) and counts_up(work.facts, indices)
    if node.op == "TensorArrayGatherV3":
        limit = walk.origin(indices.node.input(1))
        is_whole = limit.op == "TensorArraySizeV3" or limit is walk.origin(array.input())
        return indices.op == "Range" and counts_up(work.facts, indices) and is_whole
    return node.op in traits.CARRIERS | traits.ops("TensorArray", "WriteV3", "ReadV3", "SizeV3")


def _to_list(array: Node, users: Sequence[Node]) -> None:
    sizes = item_sizes(shape_of(array.attr("element_shape").shape))
    typed: dict[str, Any] = {"element_dtype": array.attr("dtype")}
    beside = Beside(array)
    operands = beside.const("sizes", sizes, INT32), array.input()
    items = beside.add("list", "TensorListReserve", *operands, shape_type=INT32, **typed)
    array.output(1).replace_uses(items)
    for node in users:
        editor, flow = ListEditor(node), node.inputs[-1]
        if node.op in traits.CARRIERS:
            node.set_attrs(T=VARIANT)
            node.forget_outputs()
        elif node.op == "TensorArrayWriteV3":
            editor.replace("TensorListSetItem", flow, *node.inputs[1:3], **typed)
        elif node.op == "TensorArraySizeV3":
            editor.replace("Identity", array.input(), T=INT32)
        else:
            shape = editor.const("sizes", sizes, INT32, node.input(1).node)
            if node.op == "TensorArrayScatterV3":
                editor.replace(
                    "TensorListFromTensor", node.input(2), shape, shape_type=INT32, **typed
                )
            elif node.op == "TensorArrayReadV3":
                editor.replace("TensorListGetItem", flow, node.input(1), shape, **typed)
            else:
                editor.replace("TensorListStack", flow, shape, **typed)

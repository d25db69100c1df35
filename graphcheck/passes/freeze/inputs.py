"""Cutting a graph: tensors become placeholders or constants, and what made them can go."""

from __future__ import annotations

from collections.abc import Mapping

from graphcheck.errors import UsageError
from graphcheck.ir import traits, walk
from graphcheck.ir.build import const_node, make_node, shape_attr, type_attr
from graphcheck.ir.graph import Value
from graphcheck.ir.read import find_values
from graphcheck.ir.tensors import placeholder_shape, shape_of
from graphcheck.passes.freeze import pipelines
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.freeze.values import typed_array, value_text
from graphcheck.passes.work import Work
from graphcheck.results.inspection import Shape
from graphcheck.schema import NodeDef, TensorProto, dtypes


def cut_inputs(work: Freezing) -> None:
    """At the signature's inputs, --inputs, --set and input pipelines, unless that is done."""
    if work.cut_from or work.fixed:
        return
    graph, ends = work.graph, work.ends
    settings = find_values(graph, ends.values)
    wanted = [v for v in find_values(graph, ends.declared) if v.op not in traits.PLACEHOLDERS]
    wanted += [v for v in find_values(graph, ends.requested) if v.op != "Placeholder"]
    wanted = [value for value in dict.fromkeys(wanted) if value.name not in ends.values]
    piped = pipelines.supplied(work, {*wanted, *settings})
    stand_ins = {value: _placeholder(work, value) for value in wanted + piped}
    for value in settings:
        from graphcheck.ir.arrays import to_tensor

        dtype = dtype_of(value)
        array = typed_array(value.name, ends.values[value.name], dtype, shape_for(work, value))
        work.record("set", f"{value.node.name} was fixed to {value_text(array)}.", [value.node])
        stand_ins |= fix(work, value, to_tensor(array, dtype))
    new = cut(work, stand_ins)
    work.cut_from = {new[value].name: value.name for value in wanted + piped}
    message = "The graph was cut, with placeholders in place of the tensors."
    work.record("inputs", message, (value.name for value in wanted))
    message = "What the input pipeline supplied became placeholders."
    work.record("input-pipeline", message, (value.name for value in piped))
    pipelines.free_batch_size(work)
    pipelines.warn_of_preprocessing(work, [value.name for value in piped])
    needed = walk.needed(work.outputs)
    for value in [*find_values(graph, ends.requested), *settings]:
        if new.get(value, value).node not in needed:
            work.warn(f"The outputs do not depend on {value.name}.")


def fix(work: Freezing, value: Value, tensor: TensorProto) -> dict[Value, NodeDef]:
    """Note a fixed value. Returns its stand-in, unless it is a variable's, which freezing sets."""
    work.fixed[value.name] = tensor
    work.kept = [other for other in work.kept if other is not value]
    return {} if value.op in traits.VARIABLES else {value: const_node("", tensor)}


def cut(work: Freezing, stand_ins: Mapping[Value, NodeDef]) -> dict[Value, Value]:
    """Put each stand-in in place of its value, under that name if nothing else needs the node."""
    if not stand_ins:
        return {}
    read = {value for node in walk.needed(work.outputs, stand_ins) for value in node.inputs}
    still_read = {value.node for value in read.union(work.outputs) if value not in stand_ins}
    new = {}
    for value, proto in stand_ins.items():
        node = value.node
        # In a loop or a branch, a constant's control input is what places it there.
        controls = node.controls if node.op == proto.op == "Const" else ()
        if value.index == 0 and node not in still_read:
            node.set_proto(proto)
            node.set_inputs((), controls)
        else:
            node = work.graph.main.adopt(f"{node.name}_{value.index}", proto, (), controls)
            value.replace_uses(node.out)
        new[value] = node.out
    work.outputs = [new.get(value, value) for value in work.outputs]
    work.kept = [new.get(value, value) for value in work.kept]
    return new


def dtype_of(value: Value) -> int | None:
    """Of a variable, that of its contents."""
    return value.node.attr("dtype").type if value.op in traits.VARIABLES else value.dtype


def shape_for(work: Work, value: Value) -> Shape | None:
    """As inferred, else as the file has it. What a pipeline declares comes first."""
    node = value.node
    if node.op in traits.PLACEHOLDERS:  # before 1.2, a partial shape is only in `_output_shapes`
        shape = placeholder_shape(node.proto, work.graph.producer)
    else:
        shape = None if node.op in traits.PIPELINE_READS else work.facts.shape(value)
    for key in ("output_shapes", "_output_shapes") if shape is None else ():
        if value.index < len(shapes := node.attr(key).list.shape):
            return shape_of(shapes[value.index])
    return work.facts.shape(value) if node.op in traits.PIPELINE_READS else shape


def _placeholder(work: Freezing, value: Value) -> NodeDef:
    declared = work.ends.specs.get(value.name)
    dtype = value.dtype or dtypes.BY_NAME.get((declared and declared.dtype) or "")
    if dtype is None or dtype in (dtypes.RESOURCE, dtypes.VARIANT):
        what = "of unknown type" if dtype is None else f"a {dtypes.name(dtype)}"
        message = f"{value.name} is {what}, so it cannot be an input."
        raise UsageError(message, "Cut the graph later.")
    shape = shape_for(work, value)
    if shape is None and declared:
        shape = declared.shape
    return make_node("", "Placeholder", dtype=type_attr(dtype), shape=shape_attr(shape))

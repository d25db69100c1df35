"""A source model as TensorFlow itself restores it. No freezing code takes part."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphcheck.formats.model import Checkpoint, Model
from graphcheck.formats.signatures import assets_of, init_ops
from graphcheck.graph import traverse
from graphcheck.graph.arrays import as_bytes, dtype_of, to_tensor
from graphcheck.graph.build import const_node, make_node, shape_attr, type_attr, types_attr
from graphcheck.graph.refs import is_control, node_of, split_ref, tensor_name
from graphcheck.graph.tensors import const_values
from graphcheck.schema import GraphDef, MetaGraphDef, NodeDef, VariableDef, dtypes
from graphcheck.verify.session import Program

_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
_RESTORES = ("Restore", "RestoreSlice", "RestoreV2")
_AVERAGE = "/ExponentialMovingAverage"  # as ExponentialMovingAverage.average_name has it
_OURS = "graphcheck_reference"


@dataclass(frozen=True)
class Source:
    """A model as it was loaded, with weights, and how an export chose to read it."""

    model: Model
    fixed: Mapping[str, Any] = field(default_factory=dict)  # by tensor: flags, rates, --set
    init: Sequence[str] = ()  # the source's table initializers; a SavedModel's are found here
    ema: bool = False
    # Stands in for `model.graph`, variables and saver still in it: for what no feed can express.
    graph: GraphDef | None = None


def programs_for(
    source: Source, fed: Mapping[str, int], fetches: Sequence[str]
) -> Iterator[Program]:
    """Ways to run `source` with the tensors in `fed` (name to dtype) fed, most faithful first."""
    model = source.model
    if model.format == "saved-model" and source.graph is None and not source.ema:
        yield saved_model_program(model, source.fixed, lenient=True)
    yield _pruned_program(source, fed, fetches)


def saved_model_program(model: Model, fixed: Mapping[str, Any], lenient: bool) -> Program:
    assert model.meta and model.graph and model.folder
    saver = model.meta.saver_def
    restorable = model.checkpoint and saver.restore_op_name
    prefix = str(model.folder.absolute() / "variables" / "variables")
    return Program(
        model.graph,
        folder=model.folder,
        tags=tuple(model.meta.meta_info_def.tags),
        restore=(saver.restore_op_name,) if restorable else (),
        restore_feeds={tensor_name(saver.filename_tensor_name): as_bytes(prefix)},
        constants={tensor_name(name): value for name, value in fixed.items()},
        lenient=lenient,
    )


def _pruned_program(source: Source, fed: Mapping[str, int], fetches: Sequence[str]) -> Program:
    model = source.model
    whole = source.graph or model.graph
    assert whole is not None
    nodes = traverse.nodes_by_name(whole.node)
    fixed = {tensor_name(name): value for name, value in source.fixed.items()}
    init = list(source.init)
    if model.format == "saved-model" and model.meta:
        init = init or init_ops(model.meta)
        fixed = {**_asset_paths(model), **fixed}
    fixed = {name: value for name, value in fixed.items() if node_of(name) in nodes}
    overridden = {
        node_of(n): fixed.pop(n) for n in list(fixed) if nodes[node_of(n)].op in _VARIABLES
    }

    needed = traverse.reachable(nodes, [*fetches, *init], fed=[*fed, *fixed])
    graph = GraphDef(version=whole.version, versions=whole.versions)
    graph.node.extend(node for node in whole.node if node.name in needed)
    renamed = _cut(graph, nodes, fed, fixed)
    restore, feeds = _add_restore(graph, nodes, needed, source, overridden)

    called = traverse.called_functions(traverse.functions_by_name(whole), graph.node)
    graph.library.function.extend(f for f in whole.library.function if f.signature.name in called)
    for node in traverse.all_nodes(graph):
        node.device = ""
        for stale in ("_output_shapes", "_class"):
            if stale in node.attr:
                del node.attr[stale]
    return Program(
        graph, restore=restore, restore_feeds=feeds, init=tuple(init), renamed=renamed, lenient=True
    )


def _cut(
    graph: GraphDef, nodes: Mapping[str, NodeDef], fed: Mapping[str, int], fixed: Mapping[str, Any]
) -> dict[str, str]:
    """Give fed and fixed tensors stand-ins, so that what made them need not even import."""
    renamed = {}
    for number, name in enumerate([*fed, *(name for name in fixed if name not in fed)]):
        original = nodes[node_of(name)]
        stand_in = f"{_OURS}/cut_{number}"
        if name not in fed:
            value = to_tensor(fixed[name], _declared_dtype(original, fixed[name]))
            # In a loop, a constant's control input is what places it in the frame.
            anchors = original.input if original.op == "Const" else ()
            present = traverse.nodes_by_name(graph.node) if anchors else {}
            graph.node.append(const_node(stand_in, value, (a for a in anchors if a[1:] in present)))
        elif original.op == "Placeholder":
            if all(node.name != original.name for node in graph.node):
                graph.node.append(original)
            continue
        else:
            attrs = {"dtype": type_attr(fed[name]), "shape": shape_attr(None)}
            graph.node.append(make_node(stand_in, "Placeholder", **attrs))
        renamed[name] = f"{stand_in}:0"
    for node in graph.node if renamed else ():
        for position, ref in enumerate(node.input):
            if not is_control(ref) and tensor_name(ref) in renamed:
                node.input[position] = renamed[tensor_name(ref)]
    return renamed


def _declared_dtype(node: NodeDef, value: Any) -> int:
    for key in ("dtype", "DstT"):
        if key in node.attr:
            return int(node.attr[key].type)
    array = np.asarray(value)
    if "T" in node.attr and array.dtype.kind != "b":
        return int(node.attr["T"].type)
    return dtype_of(array)


def _add_restore(
    graph: GraphDef,
    nodes: Mapping[str, NodeDef],
    needed: set[str],
    source: Source,
    overridden: Mapping[str, Any],
) -> tuple[tuple[str, ...], dict[str, Any]]:
    """Add the ops that restore what `needed` holds. Returns those to run, and their feeds."""
    checkpoint, meta = source.model.checkpoint, source.model.meta
    variables = [node for node in graph.node if node.op in _VARIABLES]
    own: list[str] = []
    added: list[str] = []
    feeds = {}
    if checkpoint is not None:
        prefix = as_bytes(str(checkpoint.prefix.absolute()))
        own = _own_restores(nodes, needed, meta, checkpoint)
        for name in sorted(traverse.reachable(nodes, own) - needed):
            graph.node.append(nodes[name])
            if nodes[name].op in _RESTORES:
                feeds[tensor_name(nodes[name].input[0])] = prefix
        if own and not feeds and meta:  # TensorFlow 2 restores inside a function
            feeds[tensor_name(meta.saver_def.filename_tensor_name)] = prefix
        restored = {node_of(ref) for name in own for ref in nodes[name].input}
        stored = _stored_as(nodes, meta, checkpoint)
        averages = [key for key in checkpoint.tensors if key.endswith(_AVERAGE)]
        for variable in variables:
            key, part = stored.get(variable.name, (variable.name, ""))
            average = _average_key(key, checkpoint, averages) if source.ema else None
            if average or (variable.name not in restored and key in checkpoint.tensors):
                value = _add_read(graph, variable, prefix, average or key, part)
                added.append(_add_assign(graph, variable, value))
    for variable in variables:
        if variable.name in overridden:
            tensor = to_tensor(overridden[variable.name], variable.attr["dtype"].type)
            graph.node.append(const_node(f"{_OURS}/{variable.name}/set", tensor))
            added.append(_add_assign(graph, variable, graph.node[-1].name))
    groups = {f"{_OURS}/{label}": ops for label, ops in (("own", own), ("added", added)) if ops}
    graph.node.extend(make_node(n, "NoOp", (f"^{op}" for op in ops)) for n, ops in groups.items())
    return tuple(groups), feeds if own else {}


def _saver_steps(nodes: Mapping[str, NodeDef], meta: MetaGraphDef | None) -> list[NodeDef]:
    """The assignments that the model's saver runs."""
    root = node_of(meta.saver_def.restore_op_name) if meta else ""
    roots = [root] if root in nodes else [n for n in nodes if n.endswith("/restore_all")][-1:]
    steps, seen = [], set()
    while roots:
        name = roots.pop()
        if name in nodes and name not in seen:
            seen.add(name)
            if nodes[name].op == "NoOp":
                roots += map(node_of, nodes[name].input)
            else:
                steps.append(nodes[name])
    return steps


def _own_restores(
    nodes: Mapping[str, NodeDef],
    needed: Collection[str],
    meta: MetaGraphDef | None,
    checkpoint: Checkpoint,
) -> list[str]:
    """The saver's own assignments to needed state, but for those that ask for an absent key."""
    usable: dict[str, bool] = {}
    own = []
    for step in _saver_steps(nodes, meta):
        if not any(node_of(ref) in needed for ref in traverse.data_inputs(step)):
            continue
        read = _read_behind(nodes, step)
        if read and read[0].name not in usable:
            keys = _strings(nodes, read[0], 1)
            usable[read[0].name] = all(key in checkpoint.tensors for key in keys)
        if not read or usable[read[0].name]:
            own.append(step.name)
    return own


def _stored_as(
    nodes: Mapping[str, NodeDef], meta: MetaGraphDef | None, checkpoint: Checkpoint
) -> dict[str, tuple[str, str]]:
    """Each variable's key and slice: as its saver has them, else as tf.train.Saver would."""
    stored = {}
    if meta and "variables" in meta.collection_def:
        for value in meta.collection_def["variables"].bytes_list.value:
            variable = VariableDef.FromString(value)
            part = variable.save_slice_info_def
            if part.full_name:
                extents = zip(part.var_offset, part.var_shape, strict=False)
                spec = ":".join(f"{offset},{size}" for offset, size in extents)
                shape = " ".join(map(str, part.full_shape))
                stored[node_of(variable.variable_name)] = (part.full_name, f"{shape} {spec}")
    columns: dict[str, list[list[str]]] = defaultdict(list)
    for step in _saver_steps(nodes, meta):
        if read := _read_behind(nodes, step):
            op, position = read
            keys, parts = columns[op.name] = columns[op.name] or [
                _strings(nodes, op, 1),
                _strings(nodes, op, 2),
            ]
            if position < len(keys) and keys[position] in checkpoint.tensors:
                part_text = parts[position] if position < len(parts) else ""
                stored[node_of(step.input[0])] = (keys[position], part_text)
    return stored


def _read_behind(nodes: Mapping[str, NodeDef], step: NodeDef) -> tuple[NodeDef, int] | None:
    ref = step.input[1] if len(step.input) > 1 else ""
    for _ in range(8):  # savers put a few Identity or Reshape nodes in between
        name, position = split_ref(ref)
        node = nodes.get(name)
        if node is None or not node.input:
            break
        if node.op in _RESTORES:
            return node, position
        ref = node.input[0]
    return None


def _strings(nodes: Mapping[str, NodeDef], node: NodeDef, position: int) -> list[str]:
    refs = traverse.data_inputs(node)
    const = nodes.get(node_of(refs[position])) if position < len(refs) else None
    values = const_values(const, most=len(nodes)) if const else None
    return [value.decode(errors="replace") for value in values or () if isinstance(value, bytes)]


def _average_key(key: str, checkpoint: Checkpoint, averages: Sequence[str]) -> str | None:
    if key + _AVERAGE in checkpoint.tensors:
        return key + _AVERAGE
    # Averages made inside a variable scope carry that scope before the variable's full name.
    scoped = [
        name
        for name in averages
        if name.endswith(f"/{key}{_AVERAGE}")
        and name.removesuffix(_AVERAGE) not in checkpoint.tensors
    ]
    return min(scoped, key=len, default=None)


def _add_read(graph: GraphDef, variable: NodeDef, prefix: Any, key: str, part: str) -> str:
    name = f"{_OURS}/{variable.name}/read"
    arguments = {f"{name}/prefix": prefix, f"{name}/key": [key], f"{name}/slice": [part]}
    graph.node.extend(const_node(n, to_tensor(v, dtypes.STRING)) for n, v in arguments.items())
    types = types_attr([variable.attr["dtype"].type])
    graph.node.append(make_node(name, "RestoreV2", arguments, dtypes=types))
    return name


def _add_assign(graph: GraphDef, variable: NodeDef, value: str) -> str:
    dtype, inputs = variable.attr["dtype"], [variable.name, value]
    if variable.op == "VarHandleOp":
        graph.node.append(make_node(f"{value}/assign", "AssignVariableOp", inputs, dtype=dtype))
    else:
        attrs = {"T": dtype, "validate_shape": False, "use_locking": True}
        graph.node.append(make_node(f"{value}/assign", "Assign", inputs, **attrs))
    return f"{value}/assign"


def _asset_paths(model: Model) -> dict[str, Any]:
    assert model.meta and model.folder
    folder = model.folder.absolute() / "assets"
    return {tensor: str(folder / name) for tensor, name in assets_of(model.meta).items()}

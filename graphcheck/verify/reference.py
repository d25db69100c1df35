"""A source model as TensorFlow itself restores it. No freezing code takes part."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphcheck.formats.model import Model
from graphcheck.formats.plain_paths import plain_folder
from graphcheck.formats.signatures import assets_of, init_ops
from graphcheck.ir import traits, walk
from graphcheck.ir.arrays import as_bytes
from graphcheck.ir.build import shape_attr
from graphcheck.ir.graph import Graph, Node, Value
from graphcheck.ir.read import find_value, find_values, read_graph, tensor_name
from graphcheck.ir.write import to_proto
from graphcheck.schema import GraphDef
from graphcheck.targets.facts import newest_definition
from graphcheck.verify.restoring import OUR_SCOPE, add_const, add_restore, behind, strings_of
from graphcheck.verify.session import Program


@dataclass(frozen=True)
class Reference:
    """A model as it was loaded, with weights, and how an export chose to read it."""

    model: Model
    fixed: Mapping[str, Any] = field(default_factory=dict)  # by tensor: flags, rates, --set
    init: Sequence[str] = ()  # the source's table initializers; a SavedModel's are found here
    ema: bool = False
    # Stands in for `model.graph`, variables and saver still in it: for what no feed can express.
    graph: GraphDef | None = None


def programs_for(
    source: Reference, fed: Mapping[str, int], fetches: Sequence[str]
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
    prefix = str(plain_folder(model.folder) / "variables" / "variables")
    return Program(
        model.graph,
        folder=model.folder,
        tags=tuple(model.meta.meta_info_def.tags),
        restore=(saver.restore_op_name,) if restorable else (),
        restore_feeds={tensor_name(saver.filename_tensor_name): as_bytes(prefix)},
        constants={tensor_name(name): value for name, value in fixed.items()},
        lenient=lenient,
    )


def variables_among(source: Reference, tensors: Iterable[str]) -> frozenset[str]:
    """Those that a feed must assign, as they are variables in the source."""
    graph = source.graph or source.model.graph
    assert graph is not None
    if not (wanted := set(tensors)):
        return frozenset()
    return frozenset(wanted & {f"{n.name}:0" for n in graph.node if n.op in traits.VARIABLES})


def _pruned_program(source: Reference, fed: Mapping[str, int], fetches: Sequence[str]) -> Program:
    model = source.model
    whole = source.graph or model.graph
    assert whole is not None
    graph = read_graph(whole, newest_definition)
    named, init = dict(source.fixed), list(source.init)
    if model.format == "saved-model" and model.meta:
        init = init or init_ops(model.meta)
        named = {**_asset_paths(model), **named}
    init_nodes = [value.node for value in find_values(graph, init)]
    fixed = _moved_vocabularies(model, init_nodes)
    fixed.update({value: x for name, x in named.items() if (value := find_value(graph, name))})
    overridden = {v.node: fixed.pop(v) for v in list(fixed) if v.op in traits.VARIABLES}
    feedable = {value: dtype for name, dtype in fed.items() if (value := find_value(graph, name))}

    cut = {*feedable, *fixed}
    wanted = [value.node for value in find_values(graph, fetches) if value not in cut]
    needed = behind([*wanted, *init_nodes], cut)
    stand_ins = _stand_ins(graph, needed, feedable, fixed)
    restore, feeds = add_restore(graph, needed, model, source.ema, overridden)
    kept = behind([*needed, *(value.node for value in stand_ins.values()), *restore])
    graph.main.keep(kept)
    graph.functions = {scope.name: scope for scope in walk.called(graph, graph.main.nodes)}

    proto = to_proto(graph)
    for nodes in (proto.node, *(function.node_def for function in proto.library.function)):
        for node in nodes:
            node.device = ""
            for stale in ("_output_shapes", "_class"):
                if stale in node.attr:
                    del node.attr[stale]
    return Program(
        proto,
        restore=tuple(node.name for node in restore),
        restore_feeds=feeds,
        init=tuple(init),
        renamed={old.name: new.name for old, new in stand_ins.items() if old is not new},
        lenient=True,
    )


def _stand_ins(
    graph: Graph, needed: set[Node], fed: Mapping[Value, int], fixed: Mapping[Value, Any]
) -> dict[Value, Value]:
    """Give fed and fixed tensors stand-ins, so that what made them need not even import."""
    found = {}
    for value in dict.fromkeys([*fed, *fixed]):
        name = f"{OUR_SCOPE}/cut"
        if value not in fed:
            node = add_const(graph, name, fixed[value], value.dtype)
            # In a loop, a constant's control input is what places it in the frame.
            anchors = value.node.controls if value.op == "Const" else ()
            node.wait_for(*(anchor for anchor in anchors if anchor in needed))
        elif value.op == "Placeholder":
            node = value.node
        else:
            node = graph.main.add(name, "Placeholder", dtype=fed[value], shape=shape_attr(None))
        found[value] = node.out
        for user, position in value.uses:
            if user in needed:
                user.set_input(position, node.out)
    return found


def _moved_vocabularies(model: Model, init: Sequence[Node]) -> dict[Value, Any]:
    """Vocabulary files that lie beside the model, whatever path they had in training."""
    moved = {}
    for node in behind(init):
        if model.folder and node.op.startswith("InitializeTableFromTextFile"):
            for path in strings_of(node.input(1)):
                name = path.replace("\\", "/").rpartition("/")[2]
                places = (model.folder / path, model.folder / name, model.folder / "assets" / name)
                if found := next(filter(os.path.isfile, places), None):
                    moved[node.input(1)] = str(found.absolute())
    return moved


def _asset_paths(model: Model) -> dict[str, Any]:
    assert model.meta and model.folder
    folder = model.folder.absolute() / "assets"
    return {tensor: str(folder / name) for tensor, name in assets_of(model.meta).items()}

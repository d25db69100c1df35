"""Handing an export and its source to verification, unless running them would touch the host."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from graphcheck.export.frozen import Frozen
from graphcheck.export.guard import forbid, forbid_outside_assets
from graphcheck.export.result import ExportRefusedError
from graphcheck.formats.signatures import init_ops
from graphcheck.graph import traverse
from graphcheck.graph.refs import node_of
from graphcheck.rules.host_access import host_access_findings
from graphcheck.runtime.client import Worker
from graphcheck.schema import GraphDef, dtypes
from graphcheck.targets.target import Target
from graphcheck.verify.options import VerifyOptions
from graphcheck.verify.proof import Result, verify_export
from graphcheck.verify.reference import Source, programs_for
from graphcheck.verify.session import Program
from graphcheck.verify.verification import Verification


def prove(
    frozen: Frozen,
    program: Program,
    targets: Sequence[Target],
    options: VerifyOptions,
    workers: Sequence[Worker],
) -> Verification:
    """`program` loads what was written."""
    plan = frozen.plan
    source = source_of(frozen)
    compared = [port.name for port in frozen.outputs if port.state_of is None]
    result = Result(
        frozen.graph,
        [port.spec for port in frozen.inputs],
        list(dict.fromkeys(compared)),
        frozen.init,
        source_names={} if plan.converted else plan.cut_from,
        aliases={port.source: port.name for port in frozen.inputs},
        program=program,
    )
    if not plan.reading.allow_host_access:
        _forbid_host_access(frozen, source, result)
    if not (options.feed or options.input_shapes):  # the graph may rely on its training batch
        options = replace(options, input_shapes=plan.batch_shapes)
    return insist_on(verify_export(source, result, targets, options, workers))


def insist_on(verification: Verification) -> Verification:
    if verification.status == "failed":
        raise ExportRefusedError(
            f"Verification failed, so nothing was written. {verification.reason}",
            "If that is only rounding, loosen --rtol or --atol. Otherwise write it with "
            "--no-verify, and `graphcheck compare` finds the first node that differs.",
            {"verification": verification.to_json()},
        )
    return verification


def source_of(frozen: Frozen) -> Source:
    plan, model = frozen.plan, frozen.plan.model
    assert model.graph is not None
    graph = plan.converted and _with_saver(plan.converted, frozen)
    names = {node.name for node in (graph or model.graph).node}
    fixed = {t: v for t, v in plan.fixed.items() if not graph or node_of(t) in plan.overrides}
    if model.format == "saved-model":
        return Source(model, fixed, (), plan.reading.ema, graph)
    paths = {tensor: os.fsencode(path) for tensor, path in frozen.assets.used.items()}
    init = frozen.source_init if names.issuperset(frozen.source_init) else init_ops(model.meta)
    return Source(model, {**fixed, **paths}, init, plan.reading.ema, graph)


def _with_saver(converted: GraphDef, frozen: Frozen) -> GraphDef:
    """`converted` with the source's own restore ops."""
    model = frozen.plan.model
    assert model.graph is not None
    graph = GraphDef()
    graph.CopyFrom(converted)
    present = {node.name for node in graph.node}
    restore_op = model.meta.saver_def.restore_op_name if model.meta else ""
    saver = traverse.reachable(traverse.nodes_by_name(model.graph.node), [restore_op]) - present
    graph.node.extend(node for node in model.graph.node if node.name in saver)
    functions = traverse.functions_by_name(graph)
    library = model.graph.library.function
    graph.library.function.extend(f for f in library if f.signature.name not in functions)
    return graph


def _forbid_host_access(frozen: Frozen, source: Source, result: Result) -> None:
    model = source.model
    forbid_outside_assets(model)
    findings = host_access_findings(result.graph, [*result.outputs, *result.init], model.folder)
    fetches = [result.in_source(name) for name in result.outputs]
    fed = {
        result.in_source(spec.name): dtypes.BY_NAME.get(spec.dtype or "", dtypes.FLOAT32)
        for spec in result.inputs
        if spec.name not in {port.name for port in frozen.inputs if port.optional}
    }
    for program in programs_for(source, fed, fetches):
        run = [program.renamed.get(name, name) for name in fetches]
        run += [*program.restore, *program.init, *(init_ops(model.meta) if program.folder else ())]
        findings += host_access_findings(program.graph, run, model.folder, model.meta)
    forbid(findings)

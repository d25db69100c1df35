"""Handing an export and its source to verification, unless running them would touch the host."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from graphcheck.commands.reexport.frozen import Frozen
from graphcheck.commands.reexport.job import Job
from graphcheck.formats.signatures import init_ops
from graphcheck.ir import traits, walk
from graphcheck.ir.read import find_values
from graphcheck.ir.write import to_proto
from graphcheck.passes.freeze.freezing import Freezing
from graphcheck.passes.work import Work
from graphcheck.results.export import unverified
from graphcheck.results.verification import Verification
from graphcheck.schema import GraphDef

if TYPE_CHECKING:
    from graphcheck.verify.proof import Result
    from graphcheck.verify.reference import Reference
    from graphcheck.verify.session import Program

LOOK_INTO_IT = "To look into it, write it with --no-verify and run `graphcheck compare`."


def prove(job: Job, frozen: Frozen, program: Program) -> Verification:
    """`program` says how to load what was written. A result that differs is refused."""
    from graphcheck.verify.proof import Prover

    result, source = result_of(job, frozen, program), source_of(frozen.work)
    verification = Prover(source, result, job.options.checks, job.pool, job.targets).in_releases()
    if verification.status == "failed":
        raise unverified(verification, LOOK_INTO_IT)
    return verification


def absent_ops(work: Work) -> list[str]:
    """Those that are taken on trust, and that some target lacks."""
    ops = {node.op for node in work.graph.all_nodes()} if work.allow_ops else set()
    return sorted(op for op in ops & {*work.allow_ops} if not all(t.op(op) for t in work.targets))


def result_of(job: Job, frozen: Frozen, program: Program | None = None) -> Result:
    """Refuses a graph that it is not safe to run."""
    from graphcheck.commands.reexport.guard import forbid_outside_assets, forbid_running
    from graphcheck.verify.proof import Result

    work = frozen.work
    result = Result(
        frozen.proto,
        [port.spec for port in frozen.inputs],
        list(dict.fromkeys(port.name for port in frozen.outputs if port.state_of is None)),
        frozen.init,
        source_names={} if work.converted else work.cut_from,
        next_state={port.name: port.state_of for port in frozen.outputs if port.state_of},
        aliases={port.source: port.name for port in frozen.inputs},
        program=program,
        drawn=_drawn(frozen),
    )
    if not work.reading.allow_host_access:
        forbid_outside_assets(job.model)
        forbid_running(job.model, frozen.proto, [*(p.name for p in frozen.outputs), *frozen.init])
    return result


def _drawn(frozen: Frozen) -> list[str]:
    """The outputs that are random, and then any state that they may have changed."""
    drawn = frozen.work.drawn
    ports = enumerate(frozen.outputs) if drawn else ()
    return [port.name for position, port in ports if position in drawn or port.state_of]


def source_of(work: Freezing) -> Reference:
    from graphcheck.ir.arrays import to_array
    from graphcheck.verify.reference import Reference

    model, ema, converted = work.model, work.reading.ema, work.converted
    graph = _with_saver(work) if converted else None
    fixed = {tensor: to_array(value) for tensor, value in work.fixed.items()}
    if converted:  # which holds the others as constants
        variables = (v.name for v in find_values(converted, fixed) if v.op in traits.VARIABLES)
        fixed = {tensor: fixed[tensor] for tensor in variables}
    if model.format == "saved-model":
        return Reference(model, fixed, (), ema, graph)
    paths = {tensor: os.fsencode(path) for tensor, path in work.assets.used.items()}
    has_init = all(name in (converted or work.source).main.by_name for name in work.source_init)
    init = work.source_init if has_init else init_ops(model.meta)
    return Reference(model, {**fixed, **paths}, init, ema, graph)


def _with_saver(work: Freezing) -> GraphDef:
    """The converted graph, with the source's own restore ops."""
    assert work.converted and work.model.graph
    graph, meta = to_proto(work.converted), work.model.meta
    saver = walk.needed(find_values(work.source, [meta.saver_def.restore_op_name] if meta else []))
    present, functions = work.converted.main.by_name, work.converted.functions
    graph.node.extend(
        n.proto for n in work.source.main.nodes if n in saver and n.name not in present
    )
    library = work.model.graph.library.function
    graph.library.function.extend(f for f in library if f.signature.name not in functions)
    return graph

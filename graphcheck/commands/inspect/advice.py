"""The command that an inspection recommends, and the surroundings of what it found."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from graphcheck.commands.inspect.options import Options
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import USUAL_SIGNATURES, signatures_of
from graphcheck.ir.graph import Graph, Node
from graphcheck.results.inspection import SESSION, Neighbourhood, Signature, Verdict
from graphcheck.targets import catalog
from graphcheck.targets.target import SERVING, Target
from graphcheck.text import shell_command
from graphcheck.versions import line_of, name_of, version_key

_MOST_LISTED_RELEASES = 2
_MOST_NEIGHBOURS = 6


def signature_to_export(signatures: Sequence[Signature]) -> str | None:
    """The default one, else the likeliest to serve."""

    def rank(key: str) -> tuple[bool, bool, bool]:
        return key not in USUAL_SIGNATURES, not re.search("predict|serv|infer", key), "train" in key

    return min((signature.key for signature in signatures), key=rank, default=None)


def reexport_command(
    model: Model, options: Options, verdicts: Mapping[Target, Verdict], has_code: bool = False
) -> str:
    """One export for all the targets."""
    targets = list(verdicts)
    path = "MODEL" if model.path == "-" else re.sub(r"^-", "./-", model.path)
    words = ["graphcheck", "reexport", path]
    for spec in specs_of(targets, catalog.versions()):
        words += ["-t", spec]
    if options.outputs:
        words += ["--outputs", ",".join(options.outputs)]
    signatures = list(signatures_of(model).values())
    is_open = len(signatures) > 1 and not options.outputs
    signature = options.signature or (signature_to_export(signatures) if is_open else None)
    if signature and (options.signature or signature not in USUAL_SIGNATURES):
        words += ["--signature", signature]
    oldest = line_of(min((target.version for target in targets), key=version_key))
    source = Path(path).absolute().resolve()
    stem = source.name if source.is_dir() else source.name.partition(".")[0]
    name = f"{stem.lstrip('-') or 'model'}.tf{oldest}"
    words += ["--allow-code"] * has_code
    is_served = any(t.carrier == SERVING or t.cannot_load(model.format) for t in targets)
    if is_served or any(f.loader == SESSION for v in verdicts.values() for f in v.findings):
        return shell_command(*words, "--to", "saved-model", "-o", name)
    return shell_command(*words, "-o", f"{name}.pb")


def with_loading_note(
    model: Model, options: Options, target: Target, verdict: Verdict, has_code: bool = False
) -> Verdict:
    """The verdict is on the model's contents, which says nothing of the kind of file."""
    reason = target.cannot_load(model.format)
    if reason is None:
        return verdict
    command = reexport_command(model, options, {target: verdict}, has_code)
    note = f"{reason}, so it cannot load {model.path} as it is. Convert it: `{command}`"
    return replace(verdict, notes=(*verdict.notes, note))


def specs_of(targets: Sequence[Target], among: Sequence[str]) -> list[str]:
    """Their names after -t, with each long run of neighbours in `among` as a range."""
    listed = {t.name: t for t in targets if t.origin == "catalog" and t.name in among}
    specs = []
    for family, names in groupby(among, lambda name: listed[name].family if name in listed else ""):
        run = [listed[name] for name in names if family]
        if family and len(run) > _MOST_LISTED_RELEASES:
            specs.append(name_of(family, f">={line_of(run[0].version)},<={run[-1].version}"))
        else:
            specs += [target.spec for target in run]
    return specs + [target.spec for target in targets if target not in listed.values()]


def neighbourhoods(graph: Graph, verdicts: Iterable[Verdict]) -> dict[str, Neighbourhood]:
    wanted = {finding.nodes[0] for v in verdicts for finding in v.findings if finding.nodes}
    return {
        node.label: Neighbourhood(
            (node.name, node.op), _pairs(node.producers), _pairs([*node.consumers, *node.followers])
        )
        for node in graph.all_nodes()
        if node.label in wanted
    }


def _pairs(nodes: Iterable[Node]) -> tuple[tuple[str, str], ...]:
    real = (node for node in dict.fromkeys(nodes) if node.scope.by_name.get(node.name) is node)
    return tuple((node.name, node.op) for node in real)[:_MOST_NEIGHBOURS]

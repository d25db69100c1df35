"""Part of kernel-limit: constants that leave out their zeros, or their repeated last value.

Every kernel fills those in. The Python importer of old releases does not, where it reads one.
"""

from __future__ import annotations

from graphcheck.checks.objection import Objection
from graphcheck.checks.subject import Subject
from graphcheck.ir import traits, walk
from graphcheck.ir.graph import Node
from graphcheck.ir.tensors import Storage
from graphcheck.schema import dtypes
from graphcheck.targets.target import Target

_MOST_READ = 1024
# The inputs, as ops name them, whose values decide the shapes of their outputs.
_READ_FOR_SHAPES = traits.ops(
    """axis begin block_shape concat_dim crop_size crops delta depth dim dimension dims end
    input_sizes k limit multiples num num_segments paddings perm reduction_indices shape size
    size_splits split_dim start strides"""
)
_EVALUATED_FOR_SHAPES = traits.ops("Pack ConcatV2 Cast")
_FIX = "Write the values out."


def is_short(stored: Storage) -> bool:
    """Whether it is short, and of the kind that shape inference may read."""
    count = stored.elements
    if not 0 < count <= (_MOST_READ if stored.dtype in (dtypes.INT32, dtypes.INT64) else 1):
        return False
    # One value is a fill, which every importer reads.
    return 1 != stored.listed < count and not (stored.skipped_bytes or stored.content_bytes)


def reads_short_constants(target: Target) -> bool:
    return False not in (target.does("empty_const"), target.does("short_const"))


def short_constant_objections(subject: Subject, target: Target) -> list[Objection]:
    if reads_short_constants(target):
        return []
    return subject.remembered(_objections, lambda: _objections(subject))


def _objections(subject: Subject) -> list[Objection]:
    short = [
        node
        for nodes, stored in subject.constants
        if stored.dtype in (dtypes.INT32, dtypes.INT64) and is_short(stored)
        for node in nodes
        if not node.scope.name
    ]
    read = [node for node in short if _is_read_for_a_shape(node)]
    others = sorted({*short} - {*read}, key=lambda node: node.name)
    message = "An integer Const leaves out some of its values. Python's importer fails on that"
    found = [
        Objection("error", "import", f"{message}, as a shape depends on them.", _FIX, read),
        Objection("warning", "import", f"{message} if a shape depends on them.", _FIX, others),
    ]
    return [each._replace(op="Const", attr="value", has_pass=True) for each in found if each.nodes]


def _is_read_for_a_shape(constant: Node) -> bool:
    for source in walk.downstream([constant], lambda node: node.op in _EVALUATED_FOR_SHAPES):
        for node, position in source.out.uses:
            args = node.definition.input_arg if node.definition else ()
            # Only ConcatV2 has such an input behind a list.
            at = position - len(node.inputs) if node.op == "ConcatV2" else position
            if -1 <= at < len(args) and args[at].name in _READ_FOR_SHAPES:
                return True
    return False

"""What a node asks of its kernel: True, False, or None where the graph does not show."""

from __future__ import annotations

from collections.abc import Callable

from graphcheck.checks.operands import Asked, Operand, attr
from graphcheck.ir.traits import ADDS, ops
from graphcheck.schema import dtypes

Demand = Callable[[Asked], bool | None]

_NEVER_NEGATIVE = ops("Relu Abs Where ArgMax ArgMin")


def always(node: Asked) -> bool:
    return True


def maybe(node: Asked) -> bool | None:
    return None


def has_dtype(name: str, dtype: str) -> Demand:
    return lambda node: attr(node, name).type == dtypes.BY_NAME[dtype]


def is_channels_first(node: Asked) -> bool:
    return attr(node, "data_format").s.startswith(b"NC")


def is_dilated(node: Asked) -> bool:
    return any(rate != 1 for rate in attr(node, "dilations").list.i)


def is_padded(node: Asked) -> bool:
    return attr(node, "padding").s == b"EXPLICIT"


def is_grouped(node: Asked) -> bool:
    image, kernel = node.inputs[0], node.inputs[1]
    if (kernel.rank or 0) < 4 or image.rank != kernel.rank:
        return False
    depth, each = image.size(1 if is_channels_first(node) else -1), kernel.size(-2)
    return bool(depth and each and depth > each and depth % each == 0)


def rank_is(operand: Operand, holds: Callable[[int], bool]) -> bool | None:
    return None if (rank := operand.rank) is None else holds(rank)


def broadcasts(node: Asked) -> bool:
    """Whether two stacks of matrices are known to differ in their leading sizes."""
    return has_unlike_shapes(node, slice(-2))


def gathers_one_per_batch(node: Asked) -> bool | None:
    batch_dims = attr(node, "batch_dims").i
    return batch_dims > 0 and rank_is(node.inputs[1], lambda rank: rank == batch_dims)


def adds_bias_off_rank(node: Asked) -> bool | None:
    return is_channels_first(node) and rank_is(node.inputs[0], lambda rank: rank != 4)


def may_fuse_groups(node: Asked) -> bool | None:
    return is_grouped(node) and None


def is_grouped_transpose(node: Asked) -> bool:
    sizes, kernel = node.inputs[0].values or (), node.inputs[1].shape or ()
    if len(kernel) < 4 or len(sizes) != len(kernel) or not kernel[-2]:
        return False
    return bool(sizes[1 if is_channels_first(node) else -1] > kernel[-2])


def strides_unevenly(node: Asked) -> bool:
    strides = attr(node, "strides").list.i
    return len({*(strides[2:] if is_channels_first(node) else strides[1:-1])}) > 1


def is_above_rank_five(node: Asked) -> bool:
    """An unknown rank is taken for an ordinary one, or most graphs would be rewritten."""
    return (node.inputs[0].rank or 0) > 5


def has_negative(position: int) -> Demand:
    """For an operand that is all but always a constant."""
    return lambda node: min(node.inputs[position].values or [0]) < 0


def may_be_negative(node: Asked) -> bool | None:
    return _is_negative(node.inputs[0])


def has_negative_ids(node: Asked) -> bool | None:
    return _is_negative(node.inputs[1])


def _is_negative(operand: Operand) -> bool | None:
    if operand.origin in _NEVER_NEGATIVE:
        return False
    return None if operand.values is None else min(operand.values, default=0) < 0


def skips_segments(position: int) -> Demand:
    def asks(node: Asked) -> bool | None:
        ids = node.inputs[position].values
        return None if ids is None else len({*ids}) <= max(ids, default=-1)

    return asks


def pads_by_known_int64(node: Asked) -> bool | None:
    """TensorFlow may fold into a constant what is none here."""
    is_wide = attr(node, "Tpaddings").type == dtypes.INT64
    return is_wide and (node.inputs[1].values is not None or None)


def reduces_nothing(node: Asked) -> bool | None:
    shape, axes = node.inputs[0].shape, node.inputs[1].values
    if axes is None or (axes and shape is None):
        return None
    sizes = {shape[axis] for axis in axes if shape}
    return sizes <= {1, None} and (None not in sizes or None)


def updates_by_broadcast(node: Asked) -> bool | None:
    whole, update = node.inputs[0].rank, node.inputs[4].rank
    if whole is None or update is None:
        return None
    added, removed = (attr(node, f"{kind}_axis_mask").i.bit_count() for kind in ("new", "shrink"))
    return update != whole + added - removed or None


def quantizes_as_today(node: Asked) -> bool:
    """Only the releases with today's arithmetic write these attrs, at whatever value."""
    return any(name in node.attrs for name in ("round_mode", "narrow_range", "axis"))


def has_channel_ranges(node: Asked) -> bool:
    return attr(node, "axis").i >= 0 and attr(node, "range_given").b


def has_empty_range(node: Asked) -> bool | None:
    low, high = node.inputs[1].values, node.inputs[2].values
    return None if low is None or high is None else (0, 0) in zip(low, high, strict=False)


def trains_with_a_mean(node: Asked) -> bool | None:
    if not attr(node, "is_training").b:
        return False
    shape = node.inputs[3].shape
    return None if shape is None else 0 not in shape


def has_unlike_shapes(node: Asked, axes: slice = slice(None)) -> bool:
    first, second = node.inputs[0].shape, node.inputs[1].shape
    if first is None or second is None:
        return False
    sizes = zip(first[axes], second[axes], strict=False)
    return len(first) != len(second) or any(a != b and None not in (a, b) for a, b in sizes)


def may_be_empty(node: Asked) -> bool | None:
    """Strings that were joined are taken to hold something."""
    return node.inputs[0].origin not in ADDS and None


def leaves_reals_in_place(node: Asked) -> bool | None:
    """Whether a transposition of real numbers moves nothing, as that of a vector never does."""
    if dtypes.name(attr(node, "T").type).startswith("complex"):
        return False
    return rank_is(node.inputs[0], lambda rank: rank < 2) or None


def has_many_channels(node: Asked) -> bool:
    return ((node.inputs[0].shape or (1,))[-1] or 1) > 1

"""A release that a model has to run on. For TensorFlow, also what that build knows and does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple

from graphcheck.runtime.interpreter import Interpreter
from graphcheck.schema import OpDef
from graphcheck.versions import TENSORFLOW, name_of, title_of

BY_PROCESSOR = "by processor"  # the result of a probe that depends on oneDNN
# What a release can come in, from that which loads the most kinds of file to the fewest.
CARRIERS = PACKAGE, IMAGE, BINDING, SERVING = "", "image", "binding", "serving"


class Kernel(NamedTuple):
    device: str  # "CPU", "GPU" or "DEFAULT"
    label: str
    constraints: tuple[tuple[str, frozenset[int]], ...]  # attr, and the dtypes that it may hold


class Op:
    """An op as some releases register it. Equal ones are one object, so identity is a cache key."""

    __slots__ = ("contrib", "definition", "kernels", "python_importer")

    def __init__(
        self,
        definition: OpDef,
        kernels: tuple[Kernel, ...] | None,
        contrib: bool,
        python_importer: bool,
    ) -> None:
        self.definition = definition  # shared too, where only the kernels differ; do not edit
        self.kernels = kernels  # None: the release could not tell
        self.contrib = contrib  # registered only once tf.contrib is imported
        self.python_importer = python_importer  # False: only the C API's importer knows it


@dataclass(frozen=True, eq=False)
class Target:
    """Compared by identity, which is a cache key."""

    version: str
    graph_def_version: int = 0
    min_producer: int = 0
    # By op: base64 OpDef, kernels, flags. An op is parsed only when it is asked for.
    records: Mapping[str, Any] = field(default_factory=dict, repr=False)
    probes: Mapping[str, Any] = field(default_factory=dict, repr=False)
    has_gpu_kernels: bool = False
    origin: Literal["catalog", "live", "file"] = "catalog"
    interpreter: Interpreter | None = None  # only for "live"; see `targets.live.interpreter_for`
    spec: str = ""  # what names this target after -t
    notes: tuple[str, ...] = ()
    family: str = TENSORFLOW  # a key of `versions.FAMILIES`
    carrier: str = PACKAGE
    _ops: dict[str, Op | None] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        return name_of(self.family, self.version)

    @property
    def title(self) -> str:
        return title_of(self.name)

    def cannot_load(self, form: str) -> str | None:
        """Why it takes no file of that format, whatever is in it."""
        if self.carrier == SERVING and form != "saved-model":
            return "TensorFlow Serving loads only SavedModels"
        if self.carrier == BINDING and form == "keras":
            return "A language binding of TensorFlow does not load Keras files"
        return None

    def op(self, name: str, contrib: bool = False) -> Op | None:
        """The op of that name. A contrib op counts only if `contrib` is set."""
        if name not in self._ops:
            record = self.records.get(name)
            self._ops[name] = None if record is None else _parse_op(*record)
        op = self._ops[name]
        return None if op is None or (op.contrib and not contrib) else op

    def op_def(self, name: str) -> OpDef | None:
        op = self.op(name)
        return op.definition if op else None

    def op_names(self) -> list[str]:
        """Every op, contrib ones included."""
        return sorted(self.records)

    def does(self, probe: str) -> bool | None:
        """The result of a probe in `targets.probes`; None if unknown or processor-dependent."""
        result = self.probes.get(probe)
        return result if isinstance(result, bool) else None


def stricter(known: Target | None, again: Target) -> Target:
    """Of two namings of one release, the first, unless the second loads fewer kinds of file."""
    return max(known or again, again, key=lambda target: CARRIERS.index(target.carrier))


@cache
def _parse_op(definition: str, kernels: str | None, flags: str) -> Op:
    parsed_kernels = None if kernels is None else tuple(map(_parse_kernel, kernels.split()))
    return Op(_parse_definition(definition), parsed_kernels, "c" in flags, "n" not in flags)


@cache
def _parse_definition(encoded: str) -> OpDef:
    import binascii

    return OpDef.FromString(binascii.a2b_base64(encoded))


@cache
def _parse_kernel(text: str) -> Kernel:
    """'CPU;label;T=1,2;Tidx=3', as `targets.kernels` writes it."""
    device, label, *constraints = text.split(";")
    pairs = (constraint.partition("=") for constraint in constraints)
    return Kernel(
        device,
        label,
        tuple((attr, frozenset(int(t) for t in types.split(",") if t)) for attr, _, types in pairs),
    )

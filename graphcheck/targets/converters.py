"""ONNX and TFLite as targets: the newest TensorFlow, less what their converters cannot take.

`data/converters.json` is written by tools/build_converter_catalog.py. For each op that converts,
it names the dtypes in which that failed, as in "T=float64,uint8 Tidx=int64".
"""

from __future__ import annotations

import json
import re
import sys
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from graphcheck.errors import TargetError, UsageError
from graphcheck.ir import traits
from graphcheck.runtime.interpreter import Interpreter
from graphcheck.schema import dtypes
from graphcheck.targets import catalog
from graphcheck.targets.target import Target
from graphcheck.text import listing
from graphcheck.versions import ONNX, TFLITE

DATA = catalog.DATA / "converters.json"
OPSETS, USUAL_OPSET = range(9, 19), 15
TRIED_DTYPES = ("float32", "int32", "int64", "float64", "float16", "uint8", "bool")

_MODULES = {ONNX: ("tf2onnx", "onnxruntime"), TFLITE: ("ai_edge_litert",)}
# The converters take these apart themselves, so no handler or recipe shows them.
_STRUCTURE = (
    traits.ops("Const Placeholder NoOp Identity ShapeN CheckNumerics EnsureShape PreventGradient")
    | traits.ops("Enter Exit Merge Switch NextIteration LoopCond")
    | traits.ops("TensorList", "FromTensor", "GetItem", "Reserve", "SetItem", "Stack")
    | traits.LOOPS
    | traits.IFS
)
_ONLY_IN = {
    ONNX: traits.ops("TensorArray", "V3", "ReadV3", "WriteV3", "ScatterV3", "GatherV3", "SizeV3"),
    TFLITE: traits.ops("RandomUniform RandomStandardNormal Multinomial TensorListLength"),
}
# They have handlers, which need more than a frozen graph gives them.
_NEVER = traits.ops("IdentityN PlaceholderWithDefault") | traits.CALLS | traits.FIXED_TABLES


def converter_named(spec: str) -> Target | None:
    """The target that is written onnx, onnx:17 or tflite."""
    family, _, opset = spec.strip().lower().partition(":")
    if family not in _MODULES:
        return None
    if opset and (family != ONNX or not re.fullmatch("[0-9]{1,4}", opset)):
        raise UsageError(f"{spec!r} is not a target.", "Write onnx, onnx:17 or tflite.")
    return converter(family, int(opset) if opset else None)


def converter(family: str, opset: int | None = None) -> Target:
    if opset is not None and opset not in OPSETS:
        what = "a number, not a text," if isinstance(opset, str) else "one"
        hint = f"Choose {what} from {OPSETS[0]} to {OPSETS[-1]}."
        raise UsageError(f"Opset {opset!r} is not one that graphcheck converts to.", hint)
    return _converter(family, opset or USUAL_OPSET)


@cache
def _converter(family: str, opset: int) -> Target:
    entry, newest = json.loads(DATA.read_bytes())[family], catalog.releases()[-1]
    ops = {op: text for op, text in entry["ops"].items() if entry["since"].get(op, 0) <= opset}
    ops |= dict.fromkeys(_STRUCTURE | _ONLY_IN[family], "")
    # Channels first has no reference to be tried against, as TensorFlow lacks it on most CPUs.
    layouts = {probe: family == ONNX for probe in newest.probes if probe.startswith("nchw_")}
    return replace(
        newest,
        family=family,
        version=str(opset) if family == ONNX else newest.version,
        spec=family if opset == USUAL_OPSET else f"{family}:{opset}",
        records={
            op: (newest.records[op][0], _kernel(refused), "")
            for op, refused in ops.items()
            if op not in _NEVER
        },
        probes={**newest.probes, **layouts, **entry["probes"]},
        has_gpu_kernels=False,
        _ops={},
    )


def _kernel(refused: str) -> str:
    """Where one of the common dtypes fails, the rare ones are taken to fail too."""
    constraints = []
    for attr, _, names in (each.partition("=") for each in refused.split()):
        taken = (dtypes.BY_NAME[name] for name in TRIED_DTYPES if name not in names.split(","))
        constraints.append(f"{attr}={','.join(map(str, taken))}")
    return ";".join(["CPU", "", *constraints])


def host_of(family: str, converts: bool = True) -> Interpreter:
    """A Python with TensorFlow and the family's extra: the active one, else graphcheck's own."""
    from graphcheck.targets.live import local_interpreter, tensorflow_folder

    modules = _MODULES[family][0 if converts else -1 :]
    local = local_interpreter()
    folder = local and tensorflow_folder(local.python)
    if local and folder and all((folder.parent / module).is_dir() for module in modules):
        return local
    if missing := [module for module in ("tensorflow", *modules) if not find_spec(module)]:
        raise TargetError(
            f"That needs the extra `{family}`. Not installed: {listing(missing)}.",
            f"Run: pip install 'tf-graphcheck[{family}]'",
        )
    return Interpreter(Path(sys.executable))

"""The values of --set, and of the flags that an export fixes."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from graphcheck.analysis.shape_rules.facts import agree
from graphcheck.errors import UsageError
from graphcheck.results.inspection import Shape
from graphcheck.schema import dtypes
from graphcheck.text import shape_text


def parse_settings(texts: Iterable[str]) -> dict[str, str]:
    settings = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name.strip() and equals):
            raise UsageError(f"--set {text!r} is not NAME=VALUE.", "Write it as keep_prob=1.0.")
        settings[name.strip()] = value
    return settings


def typed_array(tensor: str, value: Any, dtype: int | None, shape: Shape | None) -> Any:
    """`value` as a numpy array for that tensor. One number fills a tensor of known shape."""
    import numpy as np

    from graphcheck.ir.arrays import numpy_dtype

    holder = None if dtype is None else numpy_dtype(dtype)
    if dtype is None or holder is None:
        raise UsageError(f"{tensor} is of a type that --set cannot give.", "Set another tensor.")
    try:
        array = _strings(value) if dtype == dtypes.STRING else _numbers(value, holder)
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise UsageError(
            f"{value!r} is not a value for {tensor}, which is {dtypes.name(dtype)}.",
            "Give true, false, a number, or a list such as [1,2].",
        ) from None
    if shape and None not in shape and array.ndim == 0:
        return np.full(shape, array, array.dtype)
    if not agree(shape, array.shape):
        raise UsageError(
            f"{tensor} has shape {shape_text(shape)}, and its value {shape_text(array.shape)}.",
            "Give a nested list of that shape.",
        )
    return array


def value_text(array: Any) -> str:
    if array.size != 1:
        return f"a value of shape {shape_text(array.shape)}"
    item = array.reshape(-1)[0]
    return repr(item.decode(errors="replace")) if isinstance(item, bytes) else str(item).lower()


def _strings(value: Any) -> Any:
    import numpy as np

    if isinstance(value, str) and value.startswith("["):
        value = json.loads(value)
    array = np.array(value, dtype=object)
    array.flat[:] = [item if isinstance(item, bytes) else str.encode(item) for item in array.flat]
    return array


def _numbers(value: Any, holder: Any) -> Any:
    import numpy as np

    if isinstance(value, str):
        text = value.strip().lower()
        value = json.loads(text) if text[:1] in "[tf" or text.lstrip("-").isdigit() else float(text)
    given = np.asarray(value)
    with np.errstate(all="ignore"):
        array = given.astype(holder)
    if given.dtype.kind not in "biufc" or (holder.kind in "biu" and (array != given).any()):
        raise ValueError
    return array

"""Lambda layers, which hold Python bytecode."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from typing import NamedTuple

from graphcheck.checks.keras.subject import KerasSubject, objection
from graphcheck.formats.keras.code import Code, read_code
from graphcheck.formats.keras.config import as_list
from graphcheck.formats.wire import DamagedError
from graphcheck.results.inspection import Finding
from graphcheck.targets.keras.catalog import Release
from graphcheck.text import listing

_LOAD_GLOBAL = 116  # up to Python 3.12


class Stored(NamedTuple):
    layer: str
    code: Code | None  # None: it is damaged
    is_keras_3: bool
    sees_keras: bool  # it was defined in a module that the loader has too


def stored_functions(subject: KerasSubject) -> list[Stored]:
    found = []
    for layer in subject.layers:
        for key, value in layer.settings.items():
            is_keras_3 = isinstance(value, dict) and value.get("class_name") == "__lambda__"
            if is_keras_3 and isinstance(config := value.get("config"), dict):
                text = config.get("code", as_list(config.get("value")))
            elif layer.settings.get(f"{key}_type") == "lambda":
                text = as_list(value) or value
            else:
                continue
            try:
                code = read_code(str(text[0] if isinstance(text, list) and text else text))
            except DamagedError:
                code = None
            module = str(layer.settings.get("module")).partition(".")[0]
            found.append(Stored(layer.path, code, is_keras_3, module in ("keras", "tensorflow")))
    return found


def check(subject: KerasSubject, functions: list[Stored], release: Release) -> Iterator[Finding]:
    is_guarded = subject.file.container in ("keras", "folder") or "lambda_in_h5" not in release.does
    for layer, code, is_keras_3, sees_keras in functions:
        if is_guarded:
            message = "This Keras refuses to load a Lambda's stored code, as it may do anything."
            fix = "If you trust the file, pass safe_mode=False to `load_model`."
            yield objection("lambda-unsafe", message, fix, [layer], "Lambda")
        if is_keras_3 and release.generation == 2:
            message = "The Lambda is stored in Keras 3's way, which this one does not read."
            yield objection("keras-layout", message, "Use Keras 3.", [layer], "Lambda")
        if code is None:
            message = (
                "The Lambda's bytecode is damaged, or of a Python that graphcheck does not know."
            )
            yield objection("lambda-bytecode", message, "Try --confirm.", [layer], "Lambda")
        elif release.python not in code.pythons:
            pythons = " or ".join(code.pythons)
            message = f"The Lambda is bytecode for Python {pythons}, and the target has another."
            fix = "A release is judged with its usual Python; to judge yours, name it with -t."
            yield objection("lambda-bytecode", message, fix, [layer], "Lambda")
        elif not sees_keras:
            unseen = [name for name in _globals(code) if f"lambda_sees_{name}" not in release.does]
            if unseen:
                message = f"The Lambda uses {listing(unseen)}, which this Keras does not give it."
                fix = "Give these to `load_model` in `custom_objects`."
                yield objection("custom-object", message, fix, [layer], "Lambda")


def _globals(code: Code) -> list[str]:
    """The names that it takes from its module, builtins aside."""
    shift = code.pythons[-1] in ("3.11", "3.12")
    if not shift and code.pythons[-1] not in ("3.6", "3.7", "3.8", "3.9", "3.10"):
        return []
    words = zip(code.instructions[::2], code.instructions[1::2], strict=False)
    places = {argument >> shift for op, argument in words if op == _LOAD_GLOBAL}
    names = (name for place, name in enumerate(code.names) if place in places)
    return [name for name in names if not hasattr(builtins, name)]

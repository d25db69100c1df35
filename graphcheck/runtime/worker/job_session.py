"""Sessions that stay open between requests, so that a model is loaded once for many runs."""

import gc
from typing import Any, Dict, List, Optional

from .arrays import load_arrays, save_arrays
from .sessions import cpu_session, error_text, import_graph, read_graph_def, v1

_open: Dict[str, Any] = {}


def handle(action: str, key: str, **arguments: Any) -> Dict[str, Any]:
    """Returns nothing, or TensorFlow's error."""
    actions: Any = {"import": _import, "load": _load, "run": _run, "close": _close}
    try:
        actions[action](key, **arguments)
    except Exception as error:
        stage = "run" if action == "run" else "import"
        return {"stage": stage, "error": error_text(error), "error_type": type(error).__name__}
    return {}


def _import(key: str, graph: str, lenient: bool) -> None:
    _open[key] = cpu_session(import_graph(read_graph_def(graph)), soft_placement=lenient)


def _load(key: str, folder: str, tags: List[str], lenient: bool) -> None:
    _open[key] = session = cpu_session(v1.Graph(), soft_placement=lenient)
    with session.graph.as_default():
        v1.saved_model.loader.load(session, tags, folder, clear_devices=lenient)


def _run(key: str, fetches: List[str], feeds: str, outputs: Optional[str]) -> None:
    values = _open[key].run(fetches, load_arrays(feeds))
    if outputs:
        save_arrays(outputs, {n: value for n, value in zip(fetches, values) if value is not None})


def _close(key: str) -> None:
    if key in _open:
        _open.pop(key).close()
        gc.collect()  # a graph is full of cycles, and holds every constant

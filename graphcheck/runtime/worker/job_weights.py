"""Copy a checkpoint's tensors into a file, holding one at a time."""

from typing import Any, Dict, Iterator, Sequence, Tuple

import numpy as np

from .arrays import save_arrays
from .sessions import v1

Entry = Dict[str, Any]


def handle(
    prefix: str, path: str, holes: Sequence[Entry] = (), arrays: Sequence[Entry] = ()
) -> Any:
    """Fill `holes` in the file at `path`, or else save `arrays` there. Returns a write error."""
    reader = v1.train.NewCheckpointReader(prefix)
    try:
        if arrays:
            save_arrays(path, {str(n): pair[1] for n, pair in enumerate(_read(reader, arrays))})
            return None
        with open(path, "r+b") as file:
            for hole, array in _read(reader, sorted(holes, key=lambda hole: hole["key"])):
                data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
                if data.size != hole["size"]:
                    raise ValueError("%s is not of the size in the index" % hole["key"])
                file.seek(hole["at"])
                file.write(data.data)
    except OSError as error:
        if error.errno is None:  # TensorFlow's own, about the checkpoint
            raise
        return {"errno": error.errno, "strerror": error.strerror}
    return None


def _read(reader: Any, entries: Sequence[Entry]) -> Iterator[Tuple[Entry, Any]]:
    key, whole = None, None
    for entry in entries:
        if entry["key"] != key:
            key, whole = entry["key"], reader.get_tensor(entry["key"])
        parts = tuple(slice(*bounds) for bounds in entry["slices"])
        yield entry, np.asarray(whole)[parts] if parts else whole

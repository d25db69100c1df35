"""Compare verdicts on Keras files with the real `load_model`.

    python -m tools.keras_agreement FOLDER... -t 2.15 -t keras:3.4

tests/support/scripts/keras_models.py makes such folders. Where NAME.npz lies beside a file, the
loaded model must also compute what that holds. Some releases never return from some files, so set
GRAPHCHECK_TIMEOUT.
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from graphcheck.checks.keras.judge import KerasJudge
from graphcheck.checks.keras.subject import KerasSubject
from graphcheck.errors import WorkerError
from graphcheck.formats.discovery import find_models
from graphcheck.formats.loader import load_model
from graphcheck.formats.model import Model
from graphcheck.runtime.client import Worker, open_worker
from graphcheck.runtime.worker.arrays import load_arrays, save_arrays
from graphcheck.targets.keras.live import real_keras
from graphcheck.targets.keras.resolve import release_for, resolve_keras_targets
from graphcheck.targets.target import Target


def keras_models(folders: Iterable[Path]) -> list[Model]:
    paths = (path for folder in folders for path in find_models(folder))
    models = (load_model(path) for path in paths if path.suffix in (".h5", ".hdf5", ".keras"))
    return [model for model in models if model.keras and model.keras.has_architecture]


def real_failure(worker: Worker, module: str, model: Model) -> str:
    """Empty if it loads and computes what was recorded."""
    assert model.keras and model.file
    record = model.file.with_suffix(".npz")
    arrays = dict(np.load(record)) if record.exists() else {}
    feeds, outputs = str(worker.scratch()), str(worker.scratch())
    save_arrays(feeds, {key: array for key, array in arrays.items() if key[0] == "x"})
    try:
        answer = worker.call(
            "keras_load",
            path=model.file,
            module=module,
            architecture=json.dumps(model.keras.config)
            if model.keras.container == "json"
            else None,
            **({"feeds": feeds, "outputs": outputs} if arrays else {}),
        )
    except WorkerError as error:
        return str(error)
    if answer:
        return answer["error"][:300] or answer["error_type"]
    found = load_arrays(outputs) if arrays else {}
    within = 2e-2 if "mixed" in record.name else 1e-3
    for key in (key for key in arrays if key[0] == "y"):
        if key not in found or found[key].shape != arrays[key].shape:
            return "It gives other shapes."
        if not np.allclose(found[key], arrays[key], within, within):
            return "It computes something else."
    return ""


def disagreements(
    worker: Worker, module: str, target: Target, models: list[Model]
) -> dict[str, str]:
    found = {}
    for model in models:
        assert model.keras
        findings = KerasJudge(KerasSubject(model.keras)).findings(release_for(target))
        errors = [finding.message for finding in findings if finding.severity == "error"]
        failure = real_failure(worker, module, model)
        if bool(errors) != bool(failure):
            found[model.path] = f"missed: {failure}" if failure else f"false alarm: {errors[0]}"
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("-t", dest="targets", action="append", required=True)
    given = parser.parse_args()
    models = keras_models(given.folders)
    for target in resolve_keras_targets(given.targets):
        real = real_keras(target)
        if real is None:
            raise SystemExit(f"Run `graphcheck targets install {target.spec}` first.")
        with open_worker(real[0]) as worker:
            wrong = disagreements(worker, real[1], target, models)
        print(f"{target.title}: {len(models) - len(wrong)} of {len(models)} agree", flush=True)
        for path, how in wrong.items():
            print(f"  {path} {' '.join(how.split())}")


if __name__ == "__main__":
    main()

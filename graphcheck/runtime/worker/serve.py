"""The worker's entry point, run by path: answers requests until its input closes.

Each line of input names a request file. The answer goes to a file beside it, and then one line
to the original standard output. The job `x` is the function `handle` in `job_x.py`.
"""

import importlib
import json
import os
import queue
import shutil
import sys
import threading
import traceback
import types
from typing import Any, Dict

PACKAGE = "graphcheck_worker"


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever TensorFlow or a model prints goes to the log
    _become_package()
    requests: "queue.Queue[str]" = queue.Queue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    while True:
        path = requests.get()
        with open(path, encoding="utf-8") as file:
            answer = _answer(json.load(file))
        with open(path + ".answer", "w", encoding="utf-8") as file:
            json.dump(answer, file)
        sys.stdout.flush()
        sys.stderr.flush()
        answers.write("done\n")
        answers.flush()


def _become_package() -> None:
    """Let jobs import each other relatively, without graphcheck or this folder on the path."""
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    package = types.ModuleType(PACKAGE)
    package.__path__ = [here]
    sys.modules[PACKAGE] = package


def _read_requests(requests: "queue.Queue[str]") -> None:
    # The pipe closes however the client ends, so a busy worker never outlives it.
    with os.fdopen(os.dup(0), "rb") as lines:
        for line in lines:
            requests.put(json.loads(line.decode()))
    shutil.rmtree(sys.argv[1], ignore_errors=True)  # the scratch folder of a client that was killed
    os._exit(0)


def _answer(request: Dict[str, Any]) -> Dict[str, Any]:
    try:
        job = importlib.import_module("%s.job_%s" % (PACKAGE, request["job"]))
        return {"result": job.handle(**request["arguments"])}
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        message = getattr(error, "message", None) or error
        return {"error": {"type": type(error).__name__, "message": str(message)}}


if __name__ == "__main__":
    main()

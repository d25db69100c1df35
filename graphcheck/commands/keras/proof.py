"""Checking that the SavedModel made of a Keras model computes what the model's own call does."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from graphcheck import progress
from graphcheck.commands.keras.held import Held
from graphcheck.errors import RefusedError, UsageError
from graphcheck.formats.model import Model
from graphcheck.formats.signatures import signatures_of
from graphcheck.runtime.client import Worker
from graphcheck.verify.inputs import Inputs
from graphcheck.verify.options import VerifyOptions
from graphcheck.verify.proof import Result, judge
from graphcheck.verify.reference import saved_model_program
from graphcheck.verify.safety import require_no_host_access
from graphcheck.verify.session import error_line, nature_of, open_session
from graphcheck.verify.trials import first_run, gather


def check_conversion(
    worker: Worker,
    saved: Model,
    input_keys: Sequence[str],
    output_keys: Sequence[str],
    options: VerifyOptions,
) -> list[str]:
    """Refuse if the two differ, and warn if that is unknown. Other doubts are the export's too."""
    assert saved.graph
    signature = signatures_of(saved)["serving_default"]
    outputs = [signature.outputs[key].name for key in output_keys]
    program = saved_model_program(saved, {}, lenient=True)
    require_no_host_access(saved, program, outputs, options)
    progress.step("Comparing the traced model with Keras' own call")
    aliases = {key: spec.name for key, spec in signature.inputs.items()}
    specs = [signature.inputs[key] for key in input_keys]
    try:
        inputs = Inputs(saved.graph, specs, options, aliases)
    except UsageError:  # --feed may name tensors of the export, whose proof will judge it
        inputs = Inputs(saved.graph, specs)
    call = Held(worker, "source", [spec.name for spec in specs], outputs, nature_of(saved.graph))
    evidence = gather(call, inputs, outputs, options)
    with open_session(worker, program) as session:
        if evidence.failure:
            if not first_run(session, inputs, outputs)[1].ok:
                return []
            return [
                "The export is compared with the graph that Keras traced, but not with Keras' own "
                f"call, which fails here: {error_line(evidence.failure)}."
            ]
        result = Result(saved.graph, specs, outputs)
        verdict = judge(session, result, replace(evidence, stateful=True), inputs, is_target=True)
    if verdict.status == "failed":
        raise RefusedError(
            f"The graph traced from {saved.path} does not match the model's own call. "
            f"{verdict.reason}",
            "Look for a layer that keeps Python state, or that acts otherwise in a tf.function.",
        )
    return []

"""The one list of passes, in the order in which they run."""

from __future__ import annotations

from graphcheck.ir import traits
from graphcheck.passes.manager import Pass, Stage

# Any resource may have an initializer, which a loader runs behind a NoOp or a call.
_SETTING_UP = traits.TABLE_FILLERS | traits.RESTORES | traits.CALLS | {"NoOp", "ReadFile"}
_VARIABLE_USES = (
    traits.VARIABLE_READS | traits.ASSIGNMENTS | traits.ops("RefEnter RefIdentity RefSwitch")
)

PASSES: tuple[Pass, ...] = (
    # These take the `Freezing` that `freeze.start.begin` makes.
    Pass(
        "freeze",
        "input-pipeline",
        "Puts placeholders in place of what queues and iterators hand out.",
        "inputs:cut_inputs",
        traits.PIPELINE_READS,
        ("input-pipeline",),
    ),
    Pass(
        "freeze",
        "inline-calls",
        "Inlines the calls of a model with variables, so that freezing sees their uses.",
        "branches:inline_calls",
        traits.VARIABLES | traits.CALLS,
    ),
    Pass(
        "freeze",
        "training-flag",
        "Fixes the inputs that switch dropout, noise or batch statistics to their values for "
        "inference.",
        "training:fix_flags",
        traits.TELLTALES,
        ("training-mode",),
    ),
    Pass(
        "freeze",
        "dead-branches",
        "Removes the branches that fixed values rule out.",
        "branches:remove_dead_branches",
        traits.SWITCHES | traits.IFS,
    ),
    Pass(
        "freeze",
        "dropout",
        "Removes dropout that keeps every element.",
        "branches:remove_idle_dropout",
        traits.UNIFORM,
    ),
    Pass(
        "freeze",
        "inference",
        "Takes out dropout and batch statistics that have no switch, in a training graph or with "
        "`--inference`, and warns of what stays.",
        "training:leave_training",
        traits.TELLTALES,
    ),
    Pass(
        "freeze",
        "cudnn",
        "Turns tf.contrib's cuDNN layers into loops over the portable weights in their checkpoint.",
        "cudnn:use_portable_weights",
        traits.ops("CudnnRNN", "", "V2"),
    ),
    Pass(
        "freeze",
        "state",
        "Makes a variable that inference updates an optional input and an output.",
        "state:expose_state",
        traits.VARIABLES,
    ),
    Pass(
        "freeze",
        "tables",
        "Puts what fills lookup tables into the graph, behind one init op.",
        "tables:embed_tables",
        _SETTING_UP,
        ("uninitialized-table",),
    ),
    Pass(
        "freeze",
        "freeze",
        "Replaces each variable by a constant of the same name.",
        "variables:freeze_variables",
        traits.VARIABLES,
        ("not-frozen",),
    ),
    Pass(
        "freeze",
        "prune",
        "Removes what the outputs do not need; refuses a graph that no file can hold.",
        "start:finish",
    ),
    Pass(
        "repair",
        "colocation",
        "Removes `_class` entries that name a node which the graph lacks.",
        "placement:clear_dangling_colocation",
        cures=("bad-wiring",),
    ),
    Pass(
        "repair",
        "device-pins",
        "Removes pins to any device but the local CPU, such as `/gpu:0` or `/job:ps`.",
        "placement:clear_device_pins",
        cures=("device-pin",),
    ),
    Pass(
        "repair",
        "broken-freeze",
        "Makes nodes that take a frozen variable by reference or handle take its value, and "
        "removes its training updates; refuses an update that inference reads.",
        "broken_freeze:repair_freeze",
        ops=_VARIABLE_USES,
        cures=("broken-freeze",),
    ),
    Pass(
        "lower",
        "combined-suppression",
        "Turns CombinedNonMaxSuppression into a loop that suppresses each class of each image.",
        "suppression:loop_over_classes",
        ops=frozenset({"CombinedNonMaxSuppression"}),
    ),
    Pass(
        "lower",
        "stateless-seeds",
        "Turns a stateless random op that takes a key and a counter into the one that takes their "
        "seed, and draws the same numbers.",
        "stateless:take_seeds",
        ops=traits.KEYED_RANDOM | traits.KEY_MAKERS,
    ),
    Pass(
        "lower",
        "inline-calls",
        "Replaces PartitionedCall, StatefulPartitionedCall and direct calls by the bodies of their "
        "functions, keeping the order of side effects; refuses recursion.",
        "passes:inline_calls",
    ),
    Pass(
        "lower",
        "lower-control-flow",
        "Turns While, If and Case into Switch, Merge, Enter, Exit and NextIteration, and drops "
        "what they kept only for gradients; refuses a condition that is not a boolean.",
        "passes:lower_control_flow",
        ops=traits.CONTROL_FLOW | traits.LIST_MAKERS,
    ),
    Pass(
        "lower",
        "tensor-lists",
        "Turns a TensorList that a loop fills in order (an RNN's sequence, `map_fn`) into a "
        "TensorArray, and one that is only read, holds one item or declares its items' shape into "
        "a plain tensor; refuses any other. Where the release has lists, one that grows is resized "
        "explicitly instead.",
        "passes:convert_lists",
        ops=traits.LIST_MAKERS,
    ),
    Pass(
        "lower",
        "early-ends",
        "Adds the zeros that later releases supply where a loop ends before its TensorArray is "
        "full, as `dynamic_rnn` does when every sequence is shorter than its input.",
        "early_ends:fill_with_zeros",
        ops=frozenset({"TensorArrayGatherV3"}),
    ),
    Pass(
        "repair",
        "stale-shapes",
        "Removes the recorded `_output_shapes` of a graph in which some contradict the ops.",
        "stale_shapes:clear_stale_shapes",
        cures=("stale-shapes",),
    ),
    Pass(
        "convert",
        "inline-calls",
        "For ONNX and TFLite, inlines every call, as their converters skip those marked for XLA.",
        "plain:inline_calls",
    ),
    Pass(
        "convert",
        "plain-inputs",
        "For ONNX and TFLite, makes an input that has a default a plain one.",
        "plain:require_inputs",
        frozenset({"PlaceholderWithDefault"}),
    ),
    Pass(
        "convert",
        "identity-n",
        "For ONNX and TFLite, gives each output of an IdentityN an Identity of its own.",
        "plain:split_identities",
        frozenset({"IdentityN"}),
    ),
    Pass(
        "convert",
        "assertions",
        "For ONNX and TFLite, removes assertions and prints, which neither format holds.",
        "plain:remove_assertions",
    ),
    Pass(
        "convert",
        "unused-results",
        "For ONNX and TFLite, removes what loops and conditionals kept only for gradients.",
        "results:remove_unused_results",
        traits.CONTROL_FLOW,
    ),
    Pass(
        "convert",
        "input-shapes",
        "For ONNX and TFLite, gives an input of unknown rank the shape that its ops take.",
        "inputs:settle_shapes",
    ),
    Pass(
        "convert",
        "new-axes",
        "For TFLite, splits a slice that adds axes to a tensor of open sizes into two steps.",
        "slices:split_new_axes",
        frozenset({"StridedSlice"}),
    ),
    Pass(
        "convert",
        "unroll-loops",
        "For ONNX and TFLite, where the converter needs it: unrolls a loop of known length, and "
        "makes any other a While with tensor lists.",
        "loops:fit_loops",
        traits.LOOPS | traits.ENTERS,
    ),
    Pass(
        "optimize",
        "optimize",
        "With `--optimize`: folds constants, shapes and scales, merges duplicates, and removes "
        "copies, dead branches and needless control inputs.",
        "rounds:optimize",
    ),
    Pass(
        "legalize",
        "const-values",
        "Writes out the zeros or repeated values that a constant leaves to its reader.",
        "constants:write_out_values",
        cures=("kernel-limit",),
    ),
    Pass(
        "legalize",
        "xla-marks",
        "Takes the mark for XLA off a function whose grouped convolution is to be split, as XLA "
        "takes minutes to compile the parts.",
        "xla_marks:drop_marks",
        frozenset({"Conv2D", "Conv3D"}),
    ),
    Pass(
        "legalize",
        "nodes",
        "Replaces each node that a target still objects to, by the node rewrites below.",
        "engine:legalize_nodes",
    ),
    Pass(
        "optimize",
        "tidy",
        "With `--optimize`: does the same to what the node rewrites added, but for the scales.",
        "rounds:tidy",
    ),
    Pass(  # last, as any pass may bring two together, and tidying would remove the copy
        "legalize",
        "transpose-waits",
        "For 1.4, whose optimizer would crash, moves control inputs from a Transpose that undoes "
        "another to a copy of it.",
        "transpose_waits:wait_for_copies",
        frozenset({"Transpose"}),
        ("kernel-limit",),
    ),
)


def passes_of(*stages: Stage) -> list[Pass]:
    return [each for each in PASSES if each.stage in stages]

"""Finding what a graph predicts, among its losses, metrics, summaries, savers and optimizers."""

from __future__ import annotations

import re
from dataclasses import dataclass

from graphcheck.graph.refs import node_of, tensor_name
from graphcheck.graph.wiring import FORWARDERS, PIPELINE_READS, PLACEHOLDERS, VARIABLES, Wiring
from graphcheck.schema import GraphDef, NodeDef, dtypes

MOST_PREDICTIONS = 6
_MOST_RUNNERS_UP = 10

_NO_RESULT = (
    r"NoOp|Assert|Abort|ControlTrigger|.*Summary.*|(Resource)?(Sparse)?Apply.*|Assign.*|"
    r"(Resource)?Scatter(Nd)?(Add|Sub|Mul|Div|Min|Max|Update)|CountUpTo|Save.*|Restore.*|"
    r"MergeV2Checkpoints|ShardedFile.*|Queue(Enqueue|Close|Size).*|Stage|"
    r".*Iterator(ToStringHandle)?|.*Dataset(V\d)?|.*IsInitializedOp|IsVariableInitialized|"
    r"InitializeTable.*|LookupTable(Import|Insert|Remove).*|Stack(Push|Pop).*|"
    r"WriteFile|PrintV2|Destroy.*|DisableCopyOnRead|TensorArrayClose.*"
)
_TRAINING_ONLY = (
    r".*Grad(V\d)?|.*BackpropFilter.*|BroadcastGradientArgs|.*CrossEntropy.*|CTCLoss.*|InTopK.*"
)
_BOOKKEEPING_SCOPE = r"(^|/)(gradients|gradient_tape|zero_fraction|AssignMovingAvg)(_\d+)?/"
_LOSS_NAME = r"(?i)loss|cost|entropy|xent|accuracy|metric|regulariz|summar|error|psnr|assert"
_LABEL_NAME = r"(?i)(^|[/_])(labels?|y_?true|ground_?truth)(_\d+)?$"
_RESULT_NAME = r"(?i)out|pred|prob|logit|softmax|score|detection|class|result|embedding|y_?hat"

_SHAPE_ONLY = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"})
_REDUCTIONS = frozenset({"L2Loss", "Sum", "Mean"})
_LOSS_STEPS = _REDUCTIONS | {"Log", "Log1p", "Neg", "Square", "Abs", "Pow", "SquaredDifference"}
_SUMS = frozenset({"Add", "AddV2", "AddN", "Sub", "BiasAdd"})
_GUARDS = frozenset({"Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum", "ClipByValue", "Cast"})
_ACTIVATIONS = frozenset({"Softmax", "Sigmoid", "LogSoftmax", "Tanh"})
_DECISIONS = frozenset({"ArgMax", "TopKV2", "CTCGreedyDecoder", "CTCBeamSearchDecoder"})
_STORED = VARIABLES | {"Const"}
_BATCHES = PIPELINE_READS | {"ParseExample", "ParseExampleV2", "DecodeCSV"}
_LEFTOVERS = frozenset({"Exit", "Switch", "RefSwitch", "Enter", "NextIteration", "LoopCond"})


@dataclass(frozen=True)
class Predictions:
    chosen: tuple[str, ...]  # tensor names
    runners_up: tuple[str, ...] = ()


def find_predictions(graph: GraphDef) -> Predictions:
    """Every result of a frozen graph, or the likeliest few of a graph that has variables."""
    wiring = Wiring(graph.node)
    ops = set(wiring.ops.values())
    no_result = {op for op in ops if re.fullmatch(_NO_RESULT, op)}
    if not ops.isdisjoint(VARIABLES):
        training_only = {op for op in ops if re.fullmatch(_TRAINING_ONLY, op)}
        if scores := _scored_candidates(wiring, no_result, training_only):
            return _best(wiring, scores)
    ends = _loose_ends(wiring, no_result)
    tensors = tuple(tensor for name in ends for tensor in _tensors_of(wiring.nodes[name]))
    if ops.isdisjoint(VARIABLES):
        return Predictions(tensors)
    return Predictions(tensors[:MOST_PREDICTIONS], tensors[MOST_PREDICTIONS:][:_MOST_RUNNERS_UP])


def _loose_ends(wiring: Wiring, no_result: set[str]) -> list[str]:
    ends = [
        name
        for name, op in wiring.ops.items()
        if name not in wiring.consumers and name not in wiring.followers and op not in no_result
    ]
    computed = [
        name
        for name in ends
        if wiring.inputs[name]
        and wiring.op(wiring.origin(name, ("Identity",))) not in _LEFTOVERS - {"Exit"}
    ]
    # A constant's "read", or a loop's counter, is a result only where there is no other.
    results = [
        name
        for name in computed
        if wiring.ops[name] != "Exit"
        and wiring.op(wiring.origin(name, FORWARDERS | {"ReadVariableOp"})) not in _STORED
    ]
    return results or computed or ends


def _scored_candidates(
    wiring: Wiring, no_result: set[str], training_only: set[str]
) -> dict[str, int]:
    ops = wiring.ops
    unwanted = no_result | training_only
    is_bookkeeping = re.compile(_BOOKKEEPING_SCOPE).search
    barred = {n for n, op in ops.items() if op in unwanted or is_bookkeeping(n)}
    inputs = set(wiring.named(PLACEHOLDERS | PIPELINE_READS))

    def carries_values(name: str) -> bool:
        return name not in barred and ops[name] not in _SHAPE_ONLY

    data = wiring.downstream(
        (name for name in inputs if not _is_setting(wiring.nodes[name])), carries_values
    )
    weights = wiring.downstream(
        (name for name in wiring.named(VARIABLES) if _has_floats(wiring.nodes[name])),
        lambda name: name not in data and carries_values(name) and ops[name] not in _REDUCTIONS,
    )
    layers = {user for name in weights for user in wiring.consumers.get(name, ()) if user in data}
    # A label may meet a bias, as in `y - x * w - b`, but never a kernel.
    kernels = {name for name in layers if ops[name] not in _SUMS}
    before_layers = wiring.upstream(kernels or layers, inputs)
    computed = wiring.downstream(layers, carries_values)
    labels = (inputs & data) - before_layers | _label_readers(wiring, before_layers)
    labels.update(name for name in inputs if re.search(_LABEL_NAME, name))
    labelled = wiring.downstream(
        labels | set(wiring.named(training_only)), lambda name: name not in inputs
    )
    model = computed - labelled
    model -= _loss_steps(wiring, model, before_layers)
    return {
        name: score
        for name in model
        if (score := _score(wiring, name, model, computed, barred)) is not None
    }


def _label_readers(wiring: Wiring, before_layers: set[str]) -> set[str]:
    """The nodes that read an output of a batch which no layer needs."""
    readers: set[str] = set()
    for batch in before_layers.intersection(wiring.named(_BATCHES)):
        taken = {
            user: {tensor_name(ref) for ref in wiring.inputs[user] if node_of(ref) == batch}
            for user in wiring.consumers.get(batch, ())
        }
        features = {ref for user, refs in taken.items() if user in before_layers for ref in refs}
        readers.update(user for user, refs in taken.items() if not refs <= features)
    return readers


def _is_setting(node: NodeDef) -> bool:
    """A flag or a rate, which may steer weights without making them data."""
    if node.op not in PLACEHOLDERS or "dtype" not in node.attr:
        return False
    return node.attr["dtype"].type == dtypes.BOOL


def _has_floats(variable: NodeDef) -> bool:
    return "dtype" in variable.attr and variable.attr["dtype"].type in dtypes.FLOATS


def _loss_steps(wiring: Wiring, model: set[str], before_layers: set[str]) -> set[str]:
    """The nodes that need no label yet exist only to compute a loss, with all that follows them."""
    is_loss_name = re.compile(_LOSS_NAME).search
    head = model - before_layers
    model_scopes = {scope for name in model & before_layers for scope in _scopes(name)}
    steps = wiring.downstream(
        (name for name in head if any(map(is_loss_name, _own_words(name, model_scopes)))),
        head.__contains__,
    )
    pending = list(head - steps)
    while pending:
        name = pending.pop()
        users = [u for u in wiring.consumers.get(name, ()) if wiring.ops[u] not in _SHAPE_ONLY]
        if name in steps or name not in head or not users:
            continue
        if any(user in model and user not in steps for user in users):
            continue
        op = wiring.ops[name]
        guards_step = (
            op in _GUARDS and _has_constant(wiring, name) and any(u in steps for u in users)
        )
        flattens = op == "Reshape" and any("CrossEntropy" in wiring.ops[user] for user in users)
        if op in _LOSS_STEPS or guards_step or flattens:
            steps.add(name)
            pending += map(node_of, wiring.inputs[name])
    return steps


def _scopes(name: str) -> list[str]:
    parts = name.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]


def _own_words(name: str, model_scopes: set[str]) -> list[str]:
    """The parts of a name, but for scopes that hold the model itself."""
    return [path.rpartition("/")[2] for path in (*_scopes(name), name) if path not in model_scopes]


def _has_constant(wiring: Wiring, name: str) -> bool:
    return any(wiring.op(ref) == "Const" for ref in wiring.inputs[name])


def _score(
    wiring: Wiring, name: str, model: set[str], computed: set[str], barred: set[str]
) -> int | None:
    """How much like a prediction a node is; None for one in the middle of the model."""
    op = wiring.ops[name]
    users = [user for user in wiring.consumers.get(name, ()) if wiring.ops[user] not in _SHAPE_ONLY]
    onward = [user for user in users if user in model]
    is_judged = any(
        (user in computed and user not in model) or "CrossEntropy" in wiring.ops[user]
        for user in users
    )
    is_decided = any(wiring.ops[user] in _DECISIONS for user in onward)
    if onward and not (is_judged or is_decided):
        return None
    producer = wiring.op(wiring.origin(name, ("Identity", "Reshape", "Squeeze")))
    if not is_judged and producer in _LEFTOVERS - {"Exit"}:
        return None
    is_loop_end = producer in ("Exit", "While", "StatelessWhile") and "while" in name
    if not is_judged and is_loop_end:
        return 0
    score = 4 * is_judged + 3 * (producer in _ACTIVATIONS) + 2 * (producer in _DECISIONS)
    score += 3 * (re.search(_RESULT_NAME, "/".join(name.split("/")[-2:])) is not None)
    score += 2 * (not users and name not in wiring.followers) + 2 * is_decided
    score += 2 * ("/" not in name) + (op == "Identity")
    # With no sign of its own, what is only summarised or stored in a variable is no result.
    return None if users and not score and all(user in barred for user in users) else score


def _best(wiring: Wiring, scores: dict[str, int]) -> Predictions:
    order = {name: position for position, name in enumerate(wiring.ops)}
    ranked = sorted(scores, key=lambda name: (-scores[name], order[name]))
    good = [name for name in ranked if 2 * scores[name] >= min(scores[ranked[0]], 6)] or ranked[:1]
    chosen = sorted(good[:MOST_PREDICTIONS], key=order.__getitem__)
    others = [name for name in ranked if name not in chosen][:_MOST_RUNNERS_UP]
    tensors = [tensor for name in chosen for tensor in _tensors_of(wiring.nodes[name])]
    return Predictions(tuple(tensors[:MOST_PREDICTIONS]), tuple(f"{name}:0" for name in others))


def _tensors_of(node: NodeDef) -> list[str]:
    count = 2 if node.op in ("TopK", "TopKV2") else 1
    for key in ("Tout", "T") if node.op.endswith(("PartitionedCall", "IdentityN")) else ():
        if key in node.attr:
            count = len(node.attr[key].list.type)
    return [f"{node.name}:{port}" for port in range(count)]

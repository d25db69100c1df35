"""What ops have in common, by name. Any set of ops that two modules need belongs here."""

from __future__ import annotations

import re
from functools import lru_cache


def ops(names: str, *endings: str) -> frozenset[str]:
    """Each of `names` with each of `endings`, if there are any."""
    return frozenset(name + ending for name in names.split() for ending in endings or [""])


class NamedLike:
    """The ops whose names match a pattern, for a family that releases keep adding to."""

    def __init__(self, *patterns: str) -> None:
        self.pattern = "|".join(patterns)
        self._match = lru_cache(maxsize=4096)(lambda op: re.fullmatch(self.pattern, op))

    def __contains__(self, op: object) -> bool:
        return self._match(op) is not None


def _with_refs(name: str) -> frozenset[str]:
    return ops(f"{name} Ref{name}")


# Sources.
REQUIRED_INPUTS = ops("Placeholder PlaceholderV2")
PLACEHOLDERS = REQUIRED_INPUTS | {"PlaceholderWithDefault"}
VARIABLES = ops("Variable VariableV2 VarHandleOp AutoReloadVariable")
QUEUE_READS = ops("QueueDequeue QueueDequeueMany QueueDequeueUpTo", "", "V2")
ITERATOR_READS = ops("IteratorGetNext IteratorGetNextSync")
PIPELINE_READS = (
    QUEUE_READS
    | ITERATOR_READS
    | ops("MultiDeviceIteratorGetNextFromShard OptionalGetValue Unstage RecordInput")
    | ops("ReaderRead ReaderReadUpTo", "", "V2")
)

# Control flow as nodes.
SWITCHES, MERGES = _with_refs("Switch"), _with_refs("Merge")
ENTERS, EXITS = _with_refs("Enter"), _with_refs("Exit")
BACK_EDGES = _with_refs("NextIteration")
# Past these a value may be dead or inside a loop, and what uses it has to follow suit.
FRAME_OPS = SWITCHES | MERGES | ENTERS
SCAFFOLDING = SWITCHES | ENTERS | BACK_EDGES | {"LoopCond"}  # none of these gives a result

# Control flow as functions.
CALLS = ops("PartitionedCall StatefulPartitionedCall")
LOOPS, IFS, CASES = (ops(f"{name} Stateless{name}") for name in ("While", "If", "Case"))
CONTROL_FLOW = LOOPS | IFS | CASES
# The attrs that name the functions, and how many inputs come before the functions' arguments.
RUNS_FUNCTIONS: dict[str, tuple[tuple[str, ...], int]] = {
    **dict.fromkeys(CALLS, (("f",), 0)),
    **dict.fromkeys(LOOPS, (("cond", "body"), 0)),
    **dict.fromkeys(IFS, (("then_branch", "else_branch"), 1)),
    **dict.fromkeys(CASES, (("branches",), 1)),
}

# Ops that hand their first input on: as a plain copy, to every output, or out of a variable too.
COPIES = _with_refs("Identity") | ops("Snapshot StopGradient")
FORWARDERS = COPIES | SWITCHES | ENTERS
VALUE_OF_VARIABLE = FORWARDERS | {"ReadVariableOp"}
CARRIERS = FORWARDERS | MERGES | EXITS | BACK_EDGES  # and round loops, and out of branches
RESHAPES = ops("Reshape Squeeze ExpandDims")
RENAMINGS = COPIES | RESHAPES  # the same elements in the same order

# State.
ASSIGNMENTS = ops("Assign AssignAdd AssignSub", "", "VariableOp")
OVERWRITES = ops("Assign AssignVariableOp")
OPTIMIZER_STEPS = NamedLike(r"(Resource)?(Sparse)?Apply\w+")
VARIABLE_WRITES = NamedLike(
    *sorted(ASSIGNMENTS),
    OPTIMIZER_STEPS.pattern,
    r"(Resource)?(Scatter(Nd)?(Add|Sub|Mul|Div|Min|Max|Update)|CountUpTo|StridedSliceAssign)",
)
INITIALIZED_TESTS = ops("IsVariableInitialized VarIsInitializedOp")
VARIABLE_READS = INITIALIZED_TESTS | ops(
    "ReadVariableOp ResourceGather ResourceGatherNd VariableShape DisableCopyOnRead"
)
RESTORES = ops("Restore RestoreSlice RestoreV2")
SAVER_OPS = RESTORES | ops("Save SaveV2 SaveSlices MergeV2Checkpoints")
FIXED_TABLES = ops("HashTable", "", "V2")
TABLE_LOOKUPS = ops("LookupTableFind", "", "V2")
VOCABULARY_READS = ops("InitializeTableFromTextFile", "", "V2")
TABLE_FILLERS = (
    VOCABULARY_READS
    | ops("InitializeTable LookupTableImport", "", "V2")
    | {"InitializeTableFromDataset"}
)
LIST_MAKERS = ops(
    """EmptyTensorList TensorListFromTensor TensorListReserve TensorListScatter TensorListScatterV2
    TensorListSplit"""
)

# Computation.
ADDS = ops("Add AddV2")
SELECTS = ops("Select SelectV2")
CHOICES = SWITCHES | SELECTS | IFS  # a predicate steers each
DIFFERENCES = ops("Sub SquaredDifference")
SCALINGS = ops("Mul RealDiv Div DivNoNan")
ROOTS = ops("Sqrt Rsqrt Pow")
LOGARITHMS = ops("Log Log1p LogSoftmax")
TOTALS = ops("Sum Mean L2Loss")
CONVOLUTIONS = ops("Conv2D Conv3D DepthwiseConv2dNative")
PRODUCTS = CONVOLUTIONS | ops("MatMul Conv2DBackpropInput")  # of data and a kernel
SHAPE_ONLY = ops("Shape ShapeN Size Rank ZerosLike OnesLike")  # blind to their inputs' values
FUSED_BATCH_NORMS = ops("FusedBatchNorm", "", "V2", "V3")
SUPPRESSIONS = ops("NonMaxSuppression", "", "V2", "V3", "V4", "V5")
# Their result has the shape of their first input.
SHAPE_KEEPERS = ops("""
    Abs Acos Acosh AdjustContrast AdjustContrastv2 AdjustHue AdjustSaturation Angle AsString Asin
    Asinh Atan Atanh BatchNormWithGlobalNormalization BatchCholesky BatchMatrixBandPart
    BatchMatrixInverse BatchMatrixSetDiag BesselI0e BesselI1e BiasAdd BiasAddV1 Bucketize Ceil
    CheckNumerics CheckNumericsV2 Cholesky ClipByValue ComplexAbs Conj Cos Cosh Cumprod Cumsum
    CumulativeLogsumexp Dequantize Digamma Elu Erf Erfc Erfinv Exp Expm1 FFT FFT2D FFT3D
    FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel Floor
    HSVToRGB IFFT IFFT2D IFFT3D Imag Inv Invert InvertPermutation IsFinite IsInf IsNan LRN
    LeakyRelu Lgamma Log Log1p LogSoftmax LogicalNot MatrixBandPart MatrixInverse MatrixSetDiag
    MatrixSetDiagV2 MatrixSetDiagV3 Ndtri Neg OnesLike QuantizeAndDequantizeV2
    QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 RGBToHSV RandomShuffle Real Reciprocal
    RegexFullMatch RegexReplace Relu Relu6 Reverse ReverseSequence ReverseV2 Rint Roll Round Rsqrt
    Selu Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt Square StaticRegexFullMatch
    StaticRegexReplace StringLength StringLower StringStrip StringToHashBucket
    StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper Tan Tanh
    TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate
    ZerosLike
""")
CALLBACKS = ops("PyFunc PyFuncStateless EagerPyFunc")

# What a network ends in.
PROBABILITIES = ops("Softmax Sigmoid LogSoftmax")
TOP_K = ops("TopK TopKV2")
CTC_DECODERS = ops("CTCGreedyDecoder CTCBeamSearchDecoder")
DECISIONS = TOP_K | CTC_DECODERS | ops("ArgMax ArgMin Multinomial")
ANSWERS = PROBABILITIES | DECISIONS
METRICS = ops("Equal NotEqual InTopK InTopKV2 EditDistance")

# Random numbers.
UNIFORM = ops("RandomUniform StatelessRandomUniform StatelessRandomUniformV2")
NOISE = ops("RandomStandardNormal StatelessRandomNormal StatelessRandomNormalV2")
# These give other numbers on each run. A stateless op does so only if one of them makes its seed.
DRAWS = (
    ops("RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal Multinomial")
    | ops("ParameterizedTruncatedNormal RandomGamma RandomShuffle RandomCrop RngReadAndSkip")
    | ops("RandomPoisson SampleDistortedBoundingBox StatefulStandardNormal", "", "V2")
    | ops("Stateful", "Uniform", "UniformInt", "UniformFullInt", "TruncatedNormal")
    | ops("Uniform LogUniform LearnedUnigram FixedUnigram", "CandidateSampler")
    | {"StatefulRandomBinomial"}
)
KEY_MAKERS = ops("StatelessRandomGetKeyCounter", "", "Alg")
KEYED_RANDOM = ops(
    """StatelessRandomNormal StatelessRandomUniform StatelessRandomUniformInt
    StatelessRandomUniformFullInt StatelessTruncatedNormal""",
    "V2",
)

# Training. A graph with none of these ops shows no sign of it, and has no flag.
TELLTALES = FUSED_BATCH_NORMS | UNIFORM | NOISE | DRAWS | ROOTS | CHOICES | {"Mean"}
# What may lie between a reduction and the mean or variance that it gives.
STATISTIC_STEPS = FORWARDERS | RESHAPES | ops("Cast Merge Sub Maximum Minimum ClipByValue")
AVERAGING = ops("Mean Sum")  # as a mean or a variance is taken

"""Elementwise ops, reductions, matrices and transforms."""

from __future__ import annotations

import numpy as np

from graphcheck.ir.build import type_attr
from graphcheck.passes.legalize.expression import Tensor, const, op, outputs_of
from graphcheck.schema import dtypes
from tools.sweep.cases import recipe
from tools.sweep.draw import Draw


@recipe("""
    Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Invert IsFinite
    IsInf IsNan Log Log1p LogicalNot Neg OnesLike PopulationCount Reciprocal Relu Relu6 Rint Round
    Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square Tan Tanh ZerosLike Identity
    StopGradient Snapshot DeepCopy L2Loss Lgamma Digamma Erfinv BesselI0e BesselI1e
""")
def unary(d: Draw) -> list[Tensor]:
    return d.call(d.data(d.count(3), 11))


@recipe("Real Imag Angle ComplexAbs Conj")
def of_complex(d: Draw) -> list[Tensor]:
    return d.call(d.data(3, 7))


@recipe("LeakyRelu")
def leaky_relu(d: Draw) -> list[Tensor]:
    return d.call(d.data(3, 11), alpha=d.pick("alpha", 0.2, 0.0, -0.5, 2.0))


@recipe("Cast")
def cast(d: Draw) -> list[Tensor]:
    to = d.pick("to", "int32", "float32", "float16", "int64", "uint8", "bool", "complex64")
    return d.call(d.data(3, 11, positive=to == "uint8"), DstT=to)


@recipe("Bitcast")
def bitcast(d: Draw) -> list[Tensor]:
    return d.call(d.data(d.count(), 3), type=d.pick("to", "uint8", "int32"))


@recipe("""
    Add Sub Mul Maximum Minimum SquaredDifference Equal NotEqual Less LessEqual Greater GreaterEqual
    LogicalAnd LogicalOr BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift Atan2 DivNoNan
    MulNoNan Xdivy Xlogy Xlog1py Complex
""")
def binary(d: Draw) -> list[Tensor]:
    return d.call(d.data(3, 11), d.data(*d.pick("other", (3, 11), (11,), ())))


@recipe("AddV2")
def broadcast(d: Draw) -> list[Tensor]:
    """Alternating axes, which cannot be merged. The other binary ops share this code."""
    shape = d.shape()
    one, other = ([1 if i % 2 == n else size for i, size in enumerate(shape)] for n in (0, 1))
    return d.call(d.data(*one), d.data(*other))


@recipe("Div RealDiv FloorDiv TruncateDiv Mod FloorMod TruncateMod")
def quotient(d: Draw) -> list[Tensor]:
    return d.call(d.data(3, 11), d.weights(*d.pick("other", (3, 11), ())))


@recipe("Pow")
def power(d: Draw) -> list[Tensor]:
    exponent = d.pick("exponent", None, 2, 3, 0, 1, 0.5, -1, -0.5)
    if exponent is None:
        return d.call(d.data(3, 11), d.weights(11, positive=True))
    return d.call(d.data(3, 11), exponent, T="float32")


@recipe("Igamma Igammac Zeta Betainc")
def special(d: Draw) -> list[Tensor]:
    last = [np.linspace(0, 1, 9)] if d.op == "Betainc" else []
    return d.call(d.weights(9, positive=True), d.data(9, positive=True), *last)


@recipe("ApproximateEqual Cross")
def same_shape(d: Draw) -> list[Tensor]:
    return d.call(d.data(4, 3), d.data(4, 3))


@recipe("AddN")
def add_n(d: Draw) -> list[Tensor]:
    return d.call([d.data(d.count(), 3)] * d.pick("terms", 3, 1, 10))


@recipe("ClipByValue")
def clip(d: Draw) -> list[Tensor]:
    return d.call(d.data(d.count(), 9), 1, 2)


@recipe("Select SelectV2")
def select(d: Draw) -> list[Tensor]:
    shape = d.shape()
    shapes = {"whole": shape, "scalar": (), "part": shape[:1] if d.op == "Select" else shape[-1:]}
    return d.call(d.data(*shapes[d.pick("condition", *shapes)]), d.data(*shape), d.data(*shape))


@recipe("Sum Mean Prod Max Min All Any EuclideanNorm")
def reduction(d: Draw) -> list[Tensor]:
    shape = d.shape(1)
    axes = {"last": -1, "first": [0], "none": [], "alternate": list(range(0, len(shape), 2))}
    return d.call(d.data(*shape), axes[d.pick("axes", *axes)])


@recipe("ArgMax ArgMin Cumsum Cumprod CumulativeLogsumexp")
def along_axis(d: Draw) -> list[Tensor]:
    shape = [size and size + 3 * (i < 2) for i, size in enumerate(d.shape(1))]
    return d.call(d.data(*shape), d.axis(len(shape)))


@recipe("MatMul")
def matmul(d: Draw) -> Tensor:
    product = d.call(d.data(d.count(4), 4), d.weights(4, 4))[0]
    return with_neighbours(d, product, 4)


def with_neighbours(d: Draw, x: Tensor, depth: int) -> Tensor:
    """What Grappler fuses with a product or a convolution."""
    chain = d.pick(
        "then",
        *("", "BiasAdd", "BiasAdd,Relu", "BiasAdd,Relu6", "BiasAdd,Elu", "BiasAdd,LeakyRelu"),
        *("BiasAdd,Tanh", "BiasAdd,Sigmoid", "BiasAdd,AddV2,Relu", "Mul,AddV2"),
    )
    for name in filter(None, chain.split(",")):
        takes_weights = name in ("BiasAdd", "AddV2", "Mul")
        x = op(name, x, *([d.tensor(d.weights(depth), x.dtype)] if takes_weights else []))
    return x


@recipe("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def batch_matmul(d: Draw) -> list[Tensor]:
    batch = d.shape(usual=1)
    other = batch if d.op == "BatchMatMul" else d.pick("other", batch, (), (1,) * len(batch))
    result = {"Tout": "float32"} if d.op == "BatchMatMulV3" else {}
    return d.call(d.data(*batch, 3, 3), d.data(*other, 3, 3), **result)


@recipe("Einsum")
def einsum(d: Draw) -> list[Tensor]:
    equation = d.pick(
        "equation",
        *("abc,cd->abd", "abcd,aecd->acbe", "...b,bc->...c", "ab,ab->", "aba->b", "ab,cd->dbca"),
        "abcdef,fg->gedcba",
    )
    sizes = {"a": d.count(), "b": 3, "c": 4}
    terms = equation.partition("->")[0].replace("...", "ae").split(",")
    return d.call([d.data(*(sizes.get(c, 2) for c in term)) for term in terms], equation=equation)


def _well_posed(d: Draw) -> Tensor:
    root = d.random.uniform(-1, 1, (d.count(), 3, 3))
    dtype = d.pick("T", "float32", "float64", "complex64")
    return d.tensor((root @ root.transpose(0, 2, 1) + np.eye(3)).astype(dtype))


@recipe("Cholesky MatrixInverse MatrixDeterminant LogMatrixDeterminant MatrixSquareRoot Lu")
def square_matrix(d: Draw) -> list[Tensor]:
    return d.call(_well_posed(d))


@recipe("Svd SelfAdjointEigV2 Qr")
def decomposition(d: Draw) -> Tensor:
    """Signs are free, so only sizes are compared."""
    first = d.call(_well_posed(d))[0]
    return op("Square", first) if d.op == "Qr" else first


@recipe("MatrixSolve MatrixTriangularSolve MatrixSolveLs")
def solve(d: Draw) -> list[Tensor]:
    batch = d.pick("batch", (d.count(),), ()) if d.op == "MatrixTriangularSolve" else (d.count(),)
    return d.call(_well_posed(d), d.data(*batch, 3, 2), *([0.1] if d.op == "MatrixSolveLs" else []))


@recipe("FFT IFFT FFT2D IFFT2D FFT3D IFFT3D")
def fourier(d: Draw) -> list[Tensor]:
    return d.call(d.data(d.count(), 2, 4, d.pick("length", 16, 15, 400)))


@recipe("RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D")
def real_fourier(d: Draw) -> list[Tensor]:
    length, axes = d.pick("length", 16, 15, 400), int(d.op[-2]) if d.op.endswith("D") else 1
    given = (length // 2 + 1 if d.op[0] == "I" else length) + d.pick("spare", 0, 2)
    types = {"Treal": "float32", "Tcomplex": "complex64"}
    return d.call(d.data(d.count(), 2, 4, given), [2, 4, length][-axes:], **types)


@recipe("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4")
def quantize_and_dequantize(d: Draw) -> list[Tensor]:
    axis, bits = d.pick("axis", -1, 0, 1), d.pick("bits", 8, 3)
    bounds = d.pick("bounds", (-127.0, 127.0), (-1.0, 2.0), (0.0, 1.5), (-2.0, 0.5))
    low, high = (np.full((4,) if axis >= 0 else (), bound) for bound in bounds)
    options = {"axis": axis, "range_given": d.pick("range_given", True, False)}
    if d.op.endswith("3"):
        return d.call(d.data(4, 4, 3), low, high, bits, **options)
    return d.call(d.data(4, 4, 3), low, high, num_bits=bits, **options)


@recipe("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel")
def fake_quantize(d: Draw) -> list[Tensor]:
    low, high = d.pick("bounds", (-1.0, 2.0), (0.0, 255.0), (0.5, 2.0), (-127.5, 127.5), (0.0, 0.0))
    x, bits = d.data(d.count(5), 7), d.pick("bits", 8, 4, 16)
    if d.op.endswith("Args"):
        return d.call(x, min=low, max=high, num_bits=bits)
    shape = (7,) if d.op.endswith("Channel") else ()
    return d.call(x, np.full(shape, low), np.full(shape, high), num_bits=bits)


@recipe("QuantizeV2 Dequantize")
def quantize(d: Draw) -> list[Tensor]:
    """Each between the other and a cast, as quantized tensors are neither fed nor fetched."""
    kind, bounds = d.pick("T", "quint8", "qint8"), d.pick("bounds", (-2.0, 3.0), (0.0, 255.0))
    plain, quantized = (type_attr(dtypes.BY_NAME[name]) for name in (kind[1:], kind))
    if d.op == "Dequantize":
        steps = d.tensor(d.data(5, 7), plain.type)
        return d.call(op("Bitcast", steps, type=quantized), *bounds)
    steps, *used = d.call(d.data(5, 7), *bounds, T=kind)
    return [op("Bitcast", steps, type=plain), *used]


@recipe("""
    StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal StatelessRandomUniformInt
    StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2
    StatelessRandomUniformIntV2
""")
def stateless(d: Draw) -> list[Tensor]:
    shape, seed = [d.count(3), 7], d.pick("seed", [1, 2], [-5, 2**31 - 1])
    bounds = [-3, 1000] if "Int" in d.op else []
    dtype = d.pick("dtype", *(["int32", "int64"] if bounds else ["float32", "float64", "float16"]))
    if not d.op.endswith("V2"):
        return d.call(shape, seed, *bounds, dtype=dtype)
    seeds = d.tensor(np.array(seed, d.pick("Tseed", "int32", "int64")))
    algorithm = const(d.pick("algorithm", 3, 1))
    key = outputs_of("StatelessRandomGetKeyCounter", seeds)
    return d.call(shape, *key, algorithm, *bounds, dtype=dtype)

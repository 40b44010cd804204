"""Arithmetic, comparison, logic, unary functions, activations and conversions."""

import importlib
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np

import lanewise as lw
from lanewise.bench.case import Case, Peer, Prepared, Settings, gpu_peer
from lanewise.bench.peers.routes import OnnxNode, onnx_peer, to_bytes
from lanewise.bench.peers.torch_images import absolute_difference
from lanewise.bench.samples import TYPES, uniform, written
from lanewise.core.shapes import Shape

_SMALL, _LARGE = [(64, 64), (127, 131), (256, 256)], [(480, 640), (1021, 1031), (1080, 1920)]
_TYPES = TYPES | {"bool": np.dtype(bool)}
# No sum, difference or product overflows, so that saturating and wrapping peers agree.
_RANGES: dict[str, tuple[float, float]] = {
    "bool": (0, 1),
    "u8": (1, 15),
    "i8": (-11, 11),
    "i16": (-180, 180),
    "i32": (-40000, 40000),
}
_POSITIVE = {"log", "log1p", "sqrt", "rsqrt", "power"}
_DOMAINS = {"asin": (-1, 1), "acos": (-1, 1), "acosh": (1, 4), "atanh": (-0.99, 0.99)}

# Our name, the number of arrays, the type of each row, and the function in NumPy, OpenCV, PyTorch
# and ONNX: "=" if it has our name, and "-" if there is none. "F." is torch.nn.functional.
_TABLE = """
add                 2 f32,u8,i16   =            =           =              Add
subtract            2 f32,i16,i32  =            =           =              Sub
multiply            2 f32,u8,i16   =            =           =              Mul
divide              2 f32,f16,f32  =            =           =              Div
floor_divide        2 f32,u8,i32   =            -           =              -
remainder           2 f32,f32      =            -           =              -
remainder           2 u8,i32       =            -           =              Mod
power               2 f32,f32      =            -           pow            Pow
maximum             2 f32,u8,i16   =            max         =              Max
minimum             2 i32,f32,u8   =            min         =              Min
absdiff             2 u8,i16,f32   -            =           -              -
prelu               2 f32,f32      -            -           -              PRelu
equal               2 u8,i32       =            -           eq             Equal
not_equal           2 f32,i16      =            -           ne             -
less                2 u8,f32       =            -           =              Less
less_equal          2 i32,u8       =            -           =              LessOrEqual
greater             2 f32,i16      =            -           =              Greater
greater_equal       2 i16,f32      =            -           =              GreaterOrEqual
logical_and         2 bool,u8      =            -           =              And
logical_or          2 u8,bool      =            -           =              Or
logical_not         1 bool,u8      =            -           =              Not
bitwise_and         2 u8,i32       =            =           =              BitwiseAnd
bitwise_or          2 i32,u8       =            =           =              BitwiseOr
bitwise_xor         2 u8,u8        =            =           =              BitwiseXor
bitwise_not         1 u8,u8        =            =           =              BitwiseNot
abs                 1 f32,i32      =            -           =              Abs
negative            1 i32,f32      =            -           =              Neg
round               1 f32,f32      rint         -           =              Round
floor               1 f32,f32      =            -           =              Floor
ceil                1 f32,f32      =            -           =              Ceil
exp                 1 f32,f16,f32  =            =           =              Exp
log                 1 f32,f32      =            =           =              Log
sqrt                1 f32,f32      =            =           =              Sqrt
rsqrt               1 f32,f32      -            -           =              -
sin                 1 f32,f32      =            -           =              Sin
cos                 1 f32,f32      =            -           =              Cos
tanh                1 f32,f32      =            -           =              Tanh
tan                 1 f32,f32      =            -           =              Tan
asin                1 f32,f32      =            -           =              Asin
acos                1 f32,f32      =            -           =              Acos
atan                1 f32,f32      =            -           =              Atan
sinh                1 f32,f32      =            -           =              Sinh
cosh                1 f32,f32      =            -           =              Cosh
asinh               1 f32,f32      =            -           =              Asinh
acosh               1 f32,f32      =            -           =              Acosh
atanh               1 f32,f32      =            -           =              Atanh
expm1               1 f32,f32      =            -           =              -
log1p               1 f32,f32      =            -           =              -
sign                1 f32,f32      =            -           =              Sign
erf                 1 f32,f32      -            -           =              Erf
relu                1 f32,i8,f32   -            -           =              Relu
leaky_relu          1 f32,f32      -            -           F.leaky_relu   LeakyRelu
elu                 1 f32,f32      -            -           F.elu          Elu
sigmoid             1 f32,f32      -            -           =              Sigmoid
silu                1 f32,f32      -            -           F.silu         -
hard_swish          1 f32,f32      -            -           F.hardswish    HardSwish
softplus            1 f32,f32      -            -           F.softplus     Softplus
gelu                1 f32,f16,f32  -            -           F.gelu         Gelu
"""
# The same for operators whose arrays are followed by numbers.
_WITH_NUMBERS = {
    "floor_divide        1 u8,i32   =     -  =  -": (7,),
    "bitwise_left_shift  1 u8,i32   =     -  =  -": (3,),
    "bitwise_right_shift 1 i16,u8   =     -  =  -": (3,),
    "clip                1 f32,u8   =     -  =  Clip": (2, 6),
    "power               1 f32      =     pow  pow  Pow": (2.2,),
}


class _Row(NamedTuple):
    operator: str
    types: list[str]
    """Of each array."""
    ours: Callable[..., Any]
    peers: list[Peer]
    note: str = ""
    quantization: lw.Quantization | None = None


def cases(settings: Settings) -> Iterator[Case]:
    lines = dict.fromkeys(_TABLE.strip().splitlines(), ()) | _WITH_NUMBERS
    groups = [_listed(settings, line, numbers) for line, numbers in lines.items()]
    small, large = cycle(_SMALL), cycle(_LARGE)
    for rows in *groups, *_others(settings):
        for position, row in enumerate(rows):
            yield _case(row, settings.varied(next(large if position or len(rows) == 1 else small)))


def _case(row: _Row, shape: Shape) -> Case:
    shape = (*shape, 2) if row.operator == "complex_multiply" else shape

    def array(seed: int, name: str, shape: Shape) -> Any:
        low, high = _RANGES.get(name) or _DOMAINS.get(row.operator, (-4, 4))
        if row.operator in _POSITIVE or (seed and row.operator.endswith(("divide", "remainder"))):
            low = max(low, 1 if name in _RANGES else 0.25)
        x = uniform(shape, _TYPES[name], low, high, seed)
        return x if row.quantization is None else lw.Tensor(x, row.quantization)

    def inputs() -> list[Any]:
        return [array(seed, name, shape) for seed, name in enumerate(row.types)]

    sizes = [_TYPES[name].itemsize for name in row.types]
    return Case(
        row.operator,
        f"{row.types[-1]} {written(shape)} {row.note}".strip(),
        inputs,
        row.ours,
        row.peers,
        bytes_read=math.prod(shape) * sum(sizes),
        bytes_written=math.prod(shape) * _result_size(row),
        tolerance={"f32": 2e-6, "f16": 2e-3}.get(row.types[-1], 0),
        steps=int(row.quantization is not None or row.operator.endswith("quantize")),
    )


def _result_size(row: _Row) -> int:
    if row.note.startswith("to "):
        return _TYPES[row.note.split()[1]].itemsize
    compares = row.operator.endswith(("equal", "less", "greater")) or "logical" in row.operator
    return 1 if compares else _TYPES[row.types[-1]].itemsize


def _function(library: str, path: str, numbers: tuple[float, ...] = ()) -> Peer:
    def prepare(module: Any, *arrays: Any) -> Callable[[], Any]:
        return partial(attrgetter(path.replace("F.", "nn.functional."))(module), *arrays, *numbers)

    return Peer(library, path, Prepared(prepare))


def _node(settings: Settings, op: str, *numbers: Any, domain: str = "", **attributes: Any) -> Peer:
    """ONNX's `op` on the arrays and then on constants, which by default have the arrays' type."""

    def build(*arrays: Any) -> OnnxNode:
        constants = [np.array(n, getattr(n, "dtype", arrays[0].dtype)) for n in numbers]
        inputs = [*arrays, *constants]
        return OnnxNode(op, inputs, attributes, range(len(arrays), len(inputs)), domain=domain)

    return onnx_peer(settings, op, build)


def _listed(settings: Settings, line: str, numbers: tuple[float, ...]) -> list[_Row]:
    name, arity, types, *functions, op = line.split()
    peers = [
        _function(library, name if path == "=" else path, numbers)
        for library, path in zip(["numpy", "cv2", "torch"], functions)
        if path != "-"
    ]
    if op != "-":
        peers.append(_node(settings, op, *numbers))
    if name == "silu":
        peers.append(_node(settings, "QuickGelu", domain="com.microsoft", alpha=1.0))
    if name == "absdiff":
        peers.append(gpu_peer("sub, abs_", absolute_difference))
    if name == "prelu":
        peers.append(gpu_peer("where", lambda torch, x, slope: torch.where(x > 0, x, x * slope)))
    function = getattr(lw, name)
    ours = (lambda x: function(x, *numbers)) if numbers else function
    note = ", ".join(map(str, numbers))
    return [
        _Row(name, [t] * int(arity), ours, peers, note and f"and {note}") for t in types.split(",")
    ]


def _others(settings: Settings) -> Iterator[list[_Row]]:
    """The operators whose peers need more than a name."""

    def in_both(route: str, call: Callable[..., Any]) -> list[Peer]:
        return [Peer(library, route, call, chain=True) for library in ("numpy", "torch")]

    def complex_product(module: Any, a: Any, b: Any) -> Any:
        return (a.view(module.complex64) * b.view(module.complex64)).view(module.float32)

    def residual(_: Any, a: Any, b: Any, multiplier: Any, addend: Any) -> Any:
        total = a + b
        total *= multiplier
        total += addend
        return total

    peers = [_function("numpy", "where"), _function("torch", "where"), _node(settings, "Where")]
    yield [_Row("where", ["bool", t, t], lw.where, peers) for t in ("f32", "u8")]
    peers = in_both("complex64", complex_product)
    yield [_Row("complex_multiply", ["f32"] * 2, lw.complex_multiply, peers)] * 2
    yield [_Row("add_mul_add", ["f32"] * 4, lw.add_mul_add, in_both("in place", residual))] * 2
    peers = [_function("torch", "F.relu6"), _node(settings, "Clip", 0, 6)]
    yield [_Row("activation", ["f32"], lambda x: lw.activation(x, "bounded_relu"), peers)] * 2
    yield [_cast(settings, *pair) for pair in [("u8", "f32"), ("f32", "f16"), ("f32", "i32")]]
    peers = [Peer("numpy", "left_shift", lambda np, x: np.left_shift(x, 3, dtype="i2"))]
    peers.append(gpu_peer("short, mul_", lambda _, x: x.short().mul_(8)))
    widened = partial(lw.depth_convert, dtype="int16", shift=3)
    yield [_Row("depth_convert", ["u8"], widened, peers, "to i16")] * 2
    yield from _quantized(settings)


def _cast(settings: Settings, source: str, target: str) -> _Row:
    dtype = _TYPES[target]

    def node(x: Any) -> OnnxNode:
        code = importlib.import_module("onnx").helper.np_dtype_to_tensor_dtype(dtype)
        return OnnxNode("Cast", [x], {"to": code})

    peers = [
        Peer("numpy", "astype", lambda _, x: x.astype(dtype)),
        Peer("torch", "to", lambda torch, x, name=dtype.name: x.to(getattr(torch, name))),
        onnx_peer(settings, "Cast", node),
    ]
    return _Row("cast", [source], lambda x: lw.cast(x, dtype), peers, f"to {target}")


def _real(x: Any) -> Any:
    return (x - 8.0).mul_(0.05)


def _quantized(settings: Settings) -> Iterator[list[_Row]]:
    q, numbers = lw.Quantization(0.05, 8), (np.float32(0.05), np.uint8(8))

    def quantized(torch: Any, x: Any) -> Any:
        return torch.quantize_per_tensor(x, 0.05, 8, torch.quint8)

    def dequantized(torch: Any, x: Any) -> Any:
        return quantized(torch, _real(x)).dequantize

    peers = [_node(settings, "QuantizeLinear", *numbers)]
    peers.append(gpu_peer("in float32", lambda _, x: to_bytes(x * 20, 8)))
    peers.append(gpu_peer("quantize_per_tensor", quantized, False, methodcaller("int_repr")))
    yield [_Row("quantize", ["f32"], lambda x: lw.quantize(x, q, "uint8"), peers, "to u8")] * 2
    peers = [_node(settings, "DequantizeLinear", *numbers)]
    peers.append(gpu_peer("in float32", lambda _, x: _real(x)))
    peers.append(gpu_peer("dequantize", Prepared(dequantized), chain=False))
    yield [_Row("dequantize", ["u8"], lw.dequantize, peers, "to f32", q)] * 2

    def by_hand(np: Any, x: Any) -> Any:
        scaled = np.multiply(x, 2.0**-9, dtype="f4")
        scaled += 128.5
        return scaled.clip(0, 255, out=scaled).astype("u1")

    narrowed = partial(lw.requantize, multiplier=1 << 30, shift=8, offset=128, dtype="uint8")
    peers = [Peer("numpy", "in float32", by_hand, chain=True)]
    peers.append(gpu_peer("in float32", lambda _, x: to_bytes(x * 2.0**-9, 128)))
    yield [_Row("requantize", ["i32"], narrowed, peers, "to u8")] * 2

    def linear(op: str, *arrays: Any) -> OnnxNode:
        inputs = [item for x in arrays for item in (x, *numbers)] + list(numbers)
        constants = [i for i, x in enumerate(inputs) if x.ndim == 0]
        return OnnxNode(op, inputs, {}, constants, domain="com.microsoft")

    chains: dict[str, Callable[..., Any]] = {
        "add": lambda _, a, b: to_bytes(a.half().add_(b), -8),
        "multiply": lambda _, a, b: to_bytes(_real(a).mul_(b - 8.0), 8),
        "sigmoid": lambda _, x: to_bytes(_real(x).sigmoid_().mul_(20), 8),
    }
    for name, arity, op in ("add", 2, "Add"), ("multiply", 2, "Mul"), ("sigmoid", 1, "Sigmoid"):
        peers = [onnx_peer(settings, f"QLinear{op}", partial(linear, f"QLinear{op}"))]
        peers.append(gpu_peer("in floats", chains[name]))
        ours = partial(getattr(lw, name), quantization=q)
        yield [_Row(name, ["u8"] * arity, ours, peers, "quantized", q)]

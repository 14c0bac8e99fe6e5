"""Calls of the operators that exported graphs use: each overload, and the edges of each rule."""

import math
import random
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from calls import ATEN, DTYPES, Call, call, encode
from graph_oracle import graph_answer

INF, NAN = math.inf, math.nan
RANDOM = random.Random(0)
EDGES = torch.tensor([-INF, -3.0, -0.5, 0.0, 0.5, 3.0, INF, NAN])
IN_PLACE = """abs add bitwise_and bitwise_or clamp clamp_max clamp_min copy cos detach div dropout
    elu exp fill gelu hardsigmoid hardswish hardtanh leaky_relu log masked_fill mul neg pow relu
    relu6 remainder rsqrt sigmoid silu sin sqrt sub tanh tril triu"""


def floats(*shape: int) -> Tensor:
    """Multiples of 1/16 within 4, none of them 0."""
    values = [RANDOM.choice([-1, 1]) * RANDOM.randint(1, 64) / 16 for _ in range(math.prod(shape))]
    return torch.tensor(values).reshape(shape)


def integers(*shape: int) -> Tensor:
    return (floats(*shape) * 16).long()


def bools(*shape: int) -> Tensor:
    return floats(*shape) > 0


def ints(*values: Any) -> Tensor:
    return torch.tensor(values)


def with_gradient(case: Call, *literals: int) -> Iterator[Call]:
    """The case once for the gradient of each of these tensors."""
    first = graph_answer(case)["expect"]["outputs"][0]
    for wrt in literals or [0]:
        yield case | {
            "cotangent": encode(floats(*first["shape"]).to(DTYPES[first["dtype"]])),
            "wrt": wrt,
        }


def arithmetic() -> Iterator[Call]:
    a, b = floats(2, 1, 3), floats(2, 1)
    for name in ["add", "sub", "rsub", "mul", "div", "remainder"]:
        yield from with_gradient(call(f"{name}.Tensor", floats(2, 2, 3), b), 0, 1)
        yield call(f"{name}.Tensor", a, b)
        yield call(f"{name}.Tensor", integers(2, 3), integers(3))
        yield call(f"{name}.Tensor", floats(2, 3), floats(3))
        yield call(f"{name}.Scalar", a, 1.5)
    for x, y in [
        (integers(3), 0.5),
        (integers(3).int(), torch.tensor(2**31 + 5)),
        (integers(3), torch.tensor(0.5, dtype=torch.float64)),
        (floats(3).half(), torch.tensor(0.1)),
        (floats(3).half(), floats(3).bfloat16()),
        (ints(200, 100).to(torch.uint8), ints(-1, 100).to(torch.int8)),
        (ints(200, 100).to(torch.uint8), 100),
        (bools(4), True),
        (bools(4), 2),
        (1.5, floats(0, 2)),
        (2, 3.5),
        (floats(2), floats(3)),
    ]:
        yield call("add.Tensor", x, y)
    yield call("add.Tensor", a, b, -2.5)
    yield call("add.Tensor", integers(3), integers(3), 0.5)
    yield call("add_.Tensor", integers(3), floats(3))
    yield call("sub.Tensor", bools(3), bools(3))
    yield call("mul.Tensor", bools(4), bools(4))
    yield call("div.Tensor", 3, floats(3))
    yield from with_gradient(call("div.Tensor", EDGES, EDGES.roll(2)), 0, 1)
    yield from with_gradient(call("div.Tensor", floats(3).double(), floats(3).double()), 1)
    for x, y in [(integers(6), ints(3, -3, 7, -7, -1, 1)), (floats(6), floats(6))]:
        yield call("floor_divide", x, y)
        yield call("div.Tensor_mode", x, y, "trunc")
        yield call("div.Scalar_mode", x, -2, "floor")
    yield call("floor_divide", integers(2), 0)
    yield call("floor_divide_.Tensor", integers(4), 3)
    yield call("div.Tensor", floats(3).half() * 1000, torch.tensor(70000))
    for exponent in [0, 1, 2, 3, -1, 0.5, -0.5, 1.7]:
        yield from with_gradient(call("pow.Tensor_Scalar", floats(3).abs(), exponent))
    bases, exponents = torch.tensor([0.0, 0.0, 2.0, 1.5]), torch.tensor([0.0, 2.0, -1.0, 0.5])
    yield from with_gradient(call("pow.Tensor_Tensor", bases, exponents), 0, 1)
    yield call("pow.Tensor_Tensor", torch.cat([EDGES, ints(-1, 1)]), EDGES[:, None])
    yield call("pow.Tensor_Tensor", ints(3, -1, 2, 0, -7), ints(39, -3, -1, 0, 3))
    yield call("pow.Tensor_Scalar", integers(3), -1)
    yield call("outer", integers(2), floats(3))
    yield call("pow.Scalar", 10000.0, floats(3) / 4)


def functions() -> Iterator[Call]:
    for name in ["exp", "log", "sqrt", "rsqrt", "sin", "cos", "abs", "neg", "relu"]:
        yield from with_gradient(call(name, EDGES))
        yield call(name, integers(2, 2) // 8)
    for name in [
        "log1p",
        "erf",
        "floor",
        "ceil",
        "reciprocal",
        "square",
        "relu6",
        "hardtanh",
        "hardsigmoid",
        "hardswish",
        "leaky_relu",
        "elu",
        "softplus",
    ]:
        yield from with_gradient(call(name, torch.cat([floats(5).abs() * 2, -floats(3).abs() / 5])))
    for name in ["gelu", "sigmoid", "silu", "tanh", "detach"]:
        yield call(f"{name}_", floats(3))
    yield from with_gradient(call("hardswish", torch.tensor([-3.0, 0.0, 3.0])))
    yield from with_gradient(call("softplus", torch.tensor([-100.0, 100.0]), 2.0, 15.0))
    yield call("exp", floats(2, 0))
    yield call("cos", floats(3).double())
    yield call("neg", bools(2))
    yield from (call("sign", x) for x in [EDGES, integers(4), bools(2)])
    for chance, train in [(0.5, False), (0.0, True), (1.0, True), (1.5, False)]:
        yield call("dropout", floats(3), chance, train)


def choices() -> Iterator[Call]:
    for name in ["eq", "ne", "lt", "le", "gt", "ge"]:
        yield call(f"{name}.Tensor", EDGES, EDGES[2:, None])
        yield call(f"{name}.Tensor", bools(4), integers(2, 1) % 2)
        yield call(f"{name}.Scalar", EDGES, 0.5)
    yield call("eq.Scalar", ints(2**53, 2**53 + 1), 2**53)
    for name in ["isnan", "isinf", "logical_not", "any", "all"]:
        yield call(name, EDGES)
    for name in ["any.dim", "all.dim"]:
        yield call(name, bools(3, 2), -1, True)
        yield call(name, bools(0, 2), 0)
    for name in ["__and__", "__or__", "__xor__", "bitwise_and", "bitwise_or", "bitwise_xor"]:
        yield call(f"{name}.Tensor", bools(2, 4), bools(4))
        yield call(f"{name}.Scalar", integers(4), 6)
    for name in ["__iand__", "__ior__"]:
        yield call(f"{name}.Tensor", bools(4), bools(4))
        yield call(f"{name}.Scalar", integers(4), 6)
    yield call("__and__.Tensor", floats(2), floats(2))
    yield from (call("bitwise_not", x) for x in [bools(3), integers(3)])
    yield from (call(name, EDGES, bools(8)) for name in ["logical_and", "logical_or"])
    for name in ["maximum", "minimum", "max.other", "min.other"]:
        yield from with_gradient(call(name, EDGES, EDGES.flip(0).roll(-1).abs()), 0, 1)
    yield call("maximum", bools(4), integers(4))
    yield from with_gradient(call("clamp", EDGES, -0.5, 3))
    yield call("clamp", integers(4), None, 2.5)
    yield call("clamp", floats(2), None, None)
    yield from with_gradient(call("clamp.Tensor", floats(2, 3), floats(3), None), 0, 1)
    for name in ["clamp_min", "clamp_max"]:
        yield call(name, floats(4), 0)
        yield call(f"{name}.Tensor", floats(4), floats(4))
    yield from with_gradient(call("where.self", bools(2, 3), floats(3), floats(2, 1)), 1, 2)
    yield call("where.self", bools(3), integers(3), bools(3))
    yield call("where.self", floats(3), floats(3), floats(3))
    yield call("where.ScalarOther", bools(3), integers(3), -INF)
    yield call("where.ScalarSelf", bools(3), 0, floats(3))
    yield call("where.Scalar", bools(3), 1, 0)
    yield from with_gradient(call("masked_fill.Scalar", floats(2, 3), bools(3), -INF))
    yield from with_gradient(call("masked_fill.Tensor", floats(3), bools(3), floats()), 2)
    yield call("masked_fill.Scalar", floats(2, 3), bools(2, 1), 7)
    yield call("masked_fill.Scalar", integers(3), bools(3), -INF)
    yield call("fill.Scalar", integers(2), 2.5)
    yield call("fill.Tensor", floats(2), integers())
    for name, diagonal in [("tril", -1), ("triu", 1)]:
        yield from with_gradient(call(name, floats(2, 3, 4), diagonal))
        yield call(name, bools(3, 2), 2**62)


def making() -> Iterator[Call]:
    x = floats(2, 3)
    yield call("arange", 5)
    yield call("arange.start", 0.5, 3)
    yield call("arange.start_step", 7, -2, -3, "float32", "strided", "cpu", False)
    yield call("arange.start_step", 0, 5, 0)
    yield from (call(name, [2, 1]) for name in ["zeros", "ones"])
    yield call("zeros", [-1])
    yield from (call("full", [2], value) for value in [True, 7, -INF])
    yield call("full", [2], 300, "int8")
    yield call("scalar_tensor", 3)
    yield from (call(name, x) for name in ["zeros_like", "ones_like", "zero_"])
    yield call("full_like", integers(2), 2.5)
    yield from (call(name, x, [], "bool") for name in ["new_zeros", "new_ones"])
    yield call("new_full", x, [1, 2], 4)
    yield call("empty.memory_format", [0, 2])
    yield from (call(name, floats(0)) for name in ["empty_like", "rand_like", "randn_like"])
    yield from (call(name, [2, 0], "float16") for name in ["rand", "randn"])
    yield call("rand_like", integers(2))
    yield call("new_empty", x, [2, 0])
    for dtype in ["int64", "int32", "uint8", "bool", "float16"]:
        yield call("to.dtype", floats(4) * 16, dtype)
        yield call("to.dtype", integers(4) * 9, dtype)
    yield call("to.device", bools(3), "cpu", "int64")
    yield call("to.dtype_layout", x, None, "strided", "cpu")
    yield call("_to_copy", x, "int32")
    yield from (call(name, integers(3), x) for name in ["to.other", "type_as"])
    yield call("copy", x, integers(3))
    yield call("lift_fresh_copy", x)


def moving() -> Iterator[Call]:
    x, wide = floats(2, 3), floats(2, 3, 4)
    yield from with_gradient(call("cat", [x, floats(0), floats(2, 0), floats(2, 1)], -1), 0, 3)
    yield call("cat", [bools(2), integers(1), floats(2)])
    yield call("concat", [bools(1, 2), bools(2, 2)])
    yield call("cat", [x, floats(3, 2)])
    yield from with_gradient(call("stack", [x, x], 1), 1)
    yield call("stack", [integers(), integers()])
    yield from with_gradient(call("roll", wide, [1, -6], [1, 2]))
    yield call("roll", integers(2, 3), [2])
    yield from with_gradient(call("repeat", x, [2, 1, 2]))
    yield call("repeat", bools(2), [0, 2])
    yield from with_gradient(call("repeat_interleave.self_int", x, 2, 0))
    yield call("unflatten.int", wide, -1, [2, -1])
    yield call("expand_as", floats(3), x)
    yield from (call(name, floats(6), x) for name in ["view_as", "reshape_as"])
    yield from (call(name, floats(2, 1, 3)) for name in ["squeeze", "mT"])
    yield call("numpy_T", x)
    yield call("swapaxes", wide, 0, 2)
    for mode in ["constant", "reflect", "replicate", "circular"]:
        yield from with_gradient(call("pad", wide, [2, -1, 0, 1], mode))
    yield call("pad", wide, [4, 0], "reflect")
    yield call("constant_pad_nd", integers(2), [1, 2], 9)
    yield from with_gradient(call("embedding", x, ints([1, 0], [1, 1]), 0))
    yield from (call("embedding", x, ints(index)) for index in [2, -1])
    yield from with_gradient(call("index_select", wide, 1, ints(2, 2, 0)))
    yield call("index_select", bools(3), 0, call("expand", ints(1), [4]))
    yield from with_gradient(call("gather", wide, 2, integers(1, 2, 5) % 4))
    yield call("gather", integers(2, 3), 0, ints([0, 2]))
    for indices in [
        [ints(1, -2)],
        [None, ints([0], [2]), ints(3, 0, 1)],
        [ints(1, 0), None, ints(3, -1)],
        [None, bools(3, 4)],
    ]:
        yield from with_gradient(call("index.Tensor", wide, indices))
    yield call("index.Tensor", bools(2, 3), [ints([0], [1]), ints(2, 0)])
    yield call("index.Tensor", x, [None, ints(3)])
    yield from with_gradient(call("cumsum", wide, 1))
    yield call("cumsum", bools(5), -1)
    yield from with_gradient(call("diff", wide, 2, -1, floats(2, 3, 1)), 0, 1)
    yield call("diff", bools(5))


def sizes() -> Iterator[Call]:
    for name in [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
    ]:
        yield from (call(f"_operator.{name}", *pair) for pair in [(-7, 2), (7.5, -2)])
    yield call("_operator.floordiv", 1, 0)
    yield from (call(f"_operator.{name}", True, False) for name in ["and_", "or_"])
    for name in [
        "_operator.neg",
        "math.trunc",
        "math.floor",
        "math.ceil",
        "torch.sym_int",
        "torch.sym_float",
        "torch.sym_not",
    ]:
        yield call(name, -2.5)
    yield call("torch._sym_sqrt", 16)
    yield from (call(name, 3, 4) for name in ["torch.sym_max", "torch.sym_min"])
    yield call("torch.sym_ite", False, 1, 2)
    yield call("sym_numel", floats(2, 3))
    yield from (call("_assert_scalar", holds, "u0 >= 0") for holds in [True, False])
    yield from (call("sym_constrain_range_for_size", size, 0, 5) for size in [3, 6])
    for dtype in ["float32", "int64"]:
        yield call("_assert_tensor_metadata", floats(2), None, None, dtype)


def in_place(case: Call) -> Iterator[Call]:
    """The same call in its in-place form, if it has one."""
    name, overload = case["op"].removeprefix(ATEN).split(".")
    if name in IN_PLACE.split() and (name, overload) != ("pow", "Scalar"):
        overload = overload.removeprefix("Tensor_") if name == "pow" else overload
        yield call(f"{name}_.{overload}", *case["args"])


def graph_calls() -> Iterator[Call]:
    """Those that are quick on every device, and an in-place form of the first call of each."""
    RANDOM.seed(0)
    seen = set()
    for family in [arithmetic, functions, choices, making, moving, sizes]:
        for case in family():
            yield case
            if case["op"] not in seen:
                seen.add(case["op"])
                yield from in_place(case)


def convolutions() -> Iterator[Call]:
    x, line = floats(2, 4, 5, 4), floats(4, 7)
    grouped = call("conv2d", x, floats(2, 2, 3, 2), floats(2), [2, 1], [1, 2], [1, 2], 2)
    yield from with_gradient(grouped, 0, 1, 2)
    yield call("conv2d", call("flip", x, [2]), floats(3, 4, 1, 1))
    yield call("conv2d", x, floats(3, 4, 2, 3), floats(3), [2, 1], [1, 2], [3, 2])
    # On a CPU these are made in parts: bands of rows, and images.
    for shape in [[1, 4, 330, 200], [3, 4, 160, 150]]:
        large = {"dtype": "float32", "shape": shape, "cycle": floats(7).tolist()}
        flat = call("reshape", call("conv2d", large, floats(1, 4, 3, 3), None, [1], [1]), [-1])
        yield call("slice.Tensor", flat, 0, 0, None, 997)
    yield call("conv2d", x, floats(3, 2, 1, 1))
    yield call("conv2d", x, floats(1, 4, 6, 1))
    yield from with_gradient(call("conv1d", line, floats(4, 1, 3), None, [2], [1], [1], 4), 0, 1)
    yield call("conv1d.padding", line, floats(2, 4, 4), None, [1], "same")
    yield call("conv2d.padding", x, floats(1, 4, 2, 3), None, [1], "same", [3, 1])
    up = call("conv_transpose2d.input", x[:1], floats(4, 1, 2, 2), floats(2), [2], [1], [1], 2)
    yield from with_gradient(up, 0, 1)
    yield call("conv_transpose1d", line, floats(4, 2, 3), None, [2])


def images() -> Iterator[Call]:
    x, line = floats(1, 2, 5, 6), floats(1, 2, 7)
    yield from with_gradient(call("max_pool2d", x.round(), [3], [2], [1], [1], True))
    yield call("max_pool2d", x.masked_fill(x > 3.5, NAN), [2], [], [0], [2, 1])
    yield call("max_pool2d", x, [2], [], [2])
    yield call("max_pool1d", line, [2])
    for counts_padding, divisor in [(True, None), (False, None), (True, 5)]:
        yield from with_gradient(
            call("avg_pool2d", x, [3], [2], [1], True, counts_padding, divisor)
        )
    yield call("avg_pool1d", line, [3], [3], [0], True)
    yield from with_gradient(call("adaptive_avg_pool2d", x, [3, 4]))
    yield from with_gradient(call("_adaptive_avg_pool2d", x, [1, 3]))
    yield call("adaptive_avg_pool1d", line, [1])
    for size, factors in [([3, 8], None), (None, [1.5, 0.7])]:
        yield from with_gradient(call("upsample_nearest2d.vec", x, size, factors))
        for name in ["upsample_bilinear2d.vec", "upsample_bicubic2d.vec"]:
            yield from with_gradient(call(name, x, size, False, factors))
            yield call(name, x, size, True, factors)
    yield call("upsample_nearest2d.vec", x, None, [1.1, 2.1])
    yield call("upsample_nearest1d.vec", line, None, [2.0])
    yield call("upsample_linear1d.vec", line, [4], False, None)


def layers() -> Iterator[Call]:
    x, variance = floats(2, 3, 2), floats(3).abs()
    weight, bias, mean = floats(3, 3).unbind()
    for training in [False, True]:
        statistics: list[Tensor | None] = [None, None] if training else [mean, variance]
        norm = call("batch_norm", x, weight, bias, *statistics, training, 0.1, 1e-3, False)
        yield from with_gradient(norm, 0, 1, 2)
    yield call("batch_norm", x, None, None, None, None, False, 0.1, 1e-3, False)
    yield from with_gradient(call("baddbmm", floats(3), x, floats(2, 2, 3), 0.5, 2), 0, 1)
    yield from with_gradient(call("_weight_norm", x, floats(1, 1, 2), 2), 0, 1)


def recurrent() -> Iterator[Call]:
    def parameters(network: torch.nn.Module) -> list[Tensor]:
        return [floats(*each.shape) / 4 for each in network.parameters()]

    x, state = floats(2, 3, 2), [floats(4, 2, 2), floats(4, 2, 3)]
    lstm = parameters(torch.nn.LSTM(2, 3, 2, bidirectional=True, proj_size=2))
    yield from with_gradient(
        call("lstm.input", x, state, lstm, True, 2, 0.5, False, True, True), 0, 4
    )
    yield call("lstm.input", x, state, lstm[1:], True, 2, 0.0, False, True, True)
    gru = parameters(torch.nn.GRU(2, 2))
    yield from with_gradient(
        call("gru.input", x, floats(1, 3, 2), gru, True, 1, 0.0, False, False, False)
    )


def graph_layer_calls() -> Iterator[Call]:
    """Those whose kernels a GPU is slow to compile."""
    RANDOM.seed(0)
    for family in [convolutions, images, layers, recurrent]:
        yield from family()

"""Calls that chance would rarely make: the ends of each range, long rows and refusals."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

import torch

from calls import DTYPES, FLOATS, MEMORY_FORMATS, Call, Json, call, encode
from oracle import answer

INF, NAN = math.inf, math.nan
HUGE = 2**63 - 1


def vector(*values: complex, dtype: str = "float32") -> Json:
    return encode(torch.tensor(values, dtype=DTYPES[dtype]))


def counting(*shape: int, dtype: str = "float32") -> Json:
    return encode(torch.arange(math.prod(shape)).to(DTYPES[dtype]).reshape(shape))


def cycle(shape: list[int], values: Sequence[float], dtype: str = "float32") -> Json:
    return {"dtype": dtype, "shape": shape, "cycle": vector(*values, dtype=dtype)["data"]}


def tail(long: Call) -> Call:
    return call("slice.Tensor", long, 0, -3)


def with_gradient(case: Call, *shape: int, dtype: str = "float32") -> Call:
    return case | {"cotangent": cycle(list(shape), [1, -0.5, 2], dtype)}


def views() -> Iterator[Call]:
    x, cube, scalar = counting(6), counting(2, 3, 2), counting()
    turned = call("t", counting(3, 4))
    for bounds in [(2, None, HUGE), (-HUGE - 1, HUGE, 4), (4, 1), (0, 6, 0), (6, 0, -1)]:
        yield call("slice.Tensor", x, 0, *bounds)
    for start, length in [(6, 0), (-6, 6), (-7, 1), (2, -1), (2, HUGE), (vector(1.0), 1)]:
        yield call("narrow", x, 0, start, length)
    for shape in [[-1, -1], [5, -1], [0, 12], [-3, 4], [2**62, 4, 3]]:
        yield call("view", cube, shape)
    for shape in [[12], [2, 2, 3], [4, 1, 3]]:
        yield call("view", turned, shape)
    yield call("view", call("contiguous", turned), [12])
    # PyTorch's flip and clone close gaps but keep the dims' order, and its expand never copies.
    flipped, stepped = call("flip", counting(3, 4), [1]), call("slice.Tensor", turned, 0, 0, 3, 2)
    for source in [
        flipped,
        call("narrow", flipped, 1, 0, 3),
        call("flip", call("flip", call("narrow", counting(3, 4), 1, 0, 3), [0]), [0]),
        call("flip", turned, [0]),
        call("clone", stepped),
        call("expand", counting(3), [2, 3]),
        call("flip", call("expand", counting(3), [2, 3]), [0]),
    ]:
        yield call("view", source, [-1])
    yield call("reshape", counting(0, 3), [-1, 0])
    yield call("reshape", counting(0, 3), [5, 0])
    yield call("reshape", counting(1), [])
    yield call("permute", counting(2, *[1] * 14, 3), list(range(15, -1, -1)))
    yield call("permute", cube, [1, 1, 0])
    yield call("permute", cube, [1, 0])
    yield call("transpose.int", cube, 0, -2)
    yield call("alias", turned)
    yield turned
    for sizes in [[HUGE, HUGE, 8], [7, -1], [3, 2], [0, 6, 0]]:
        yield call("split_with_sizes", x, sizes)
    yield call("split.Tensor", counting(0, 2), 3)
    yield call("tensor_split.sections", counting(2), 4)
    yield call("slice.Tensor", scalar)
    yield call("narrow", scalar, 0, 0, 1)
    yield call("select.int", scalar, 0, 0)
    yield call("item", vector(2**53 + 1, dtype="int64"))
    yield call("item", x)
    for dim in [0, 1, -1, 3]:
        yield call("sym_size.int", cube, dim)
    yield call("expand", cube, [2, 4, 2])
    yield call("flip", cube, [1, -2])
    yield call("paddle.reverse", cube, [1, -2])
    yield call("paddle.slice", x, [0, -1], [3, 1], [5, 2])
    yield call("paddle.slice", cube, [0, 1], [0, 0], [1])
    nested = counting(4, 2) | {"lod": [[0, 1, 3], [0, 1, 2, 4]]}
    yield call("paddle.reverse", [x | {"lod": [[0, 4, 6]]}, nested, scalar], [7])
    yield call("paddle.reverse", [x, counting(0)], [0])
    yield call("select.int", x, "first", 0)
    yield call("flip", x)


def unbinds_and_squeezes() -> Iterator[Call]:
    cube, thin = counting(2, 3, 2), counting(1, 3, 1)
    for dim in [0, -2, 3]:
        yield call("unbind.int", cube, dim)
    for x in [counting(3, dtype="bool"), counting(0, 2), counting(2, 0), counting()]:
        yield call("unbind.int", x)
    yield call("unbind.int", vector(1 + 2j, -3j, dtype="complex64"))
    yield with_gradient(call("unbind.int", call("flip", cube, [1]), 1), 2, 2)
    for dims in [[0, -1], [1, 2], [], [0, -3], [3]]:
        yield call("squeeze.dims", thin, dims)
    yield call("squeeze.dims", counting(), [0])
    yield with_gradient(call("squeeze.dims", counting(1, 1), [0, 1]))


def memory_formats() -> Iterator[Call]:
    image, clip = counting(2, 3, 2, 2), counting(1, 2, 2, 3, 1)
    turned = call("t", counting(2, 3))
    for op in ["contiguous", "clone"]:
        for x in [turned, image, clip]:
            for name in [*MEMORY_FORMATS, None]:
                copy = call(op, x, name)
                yield copy
                # Only `view` can tell where the elements lie.
                if "error" not in answer(copy)["expect"]:
                    yield call("view", copy, [-1])
        last = call(op, image, "channels_last")
        yield call("view", call("permute", last, [0, 2, 3, 1]), [-1])
        yield with_gradient(last, 2, 3, 2, 2)
        yield call(op, image, "row_major")


def extrema() -> Iterator[Call]:
    late_nan = cycle([700], [1.0] * 300 + [NAN, INF])
    for op in ["max.dim", "min.dim"]:
        yield call(op, late_nan, 0)
        yield call(op, cycle([70], [-0.0, 0.0]), 0)
        yield call(op, cycle([70, 2], [0.0, -0.0, -0.0, 0.0]), 0)
        yield call(op, cycle([40], [-INF if op == "max.dim" else INF]), 0)
        yield call(op, cycle([2, 66_001], [3, -7, 7, 1, 7, -7, 2], "float16"), 1)
        yield call(op, vector(2**62, 2**62 + 1, 2**62 - 1, dtype="int64"), 0)
        yield call(op, counting(3, 0), 0)
        yield call(op, counting(3, 0), 1)
    for op in ["max", "amax", "aminmax"]:
        yield call(op, counting(0))
        yield with_gradient(call(op, vector(5, 1, 5, 1)))
        yield with_gradient(call(op, vector(NAN, 1, NAN)))
    yield call("aminmax", counting(), -1, True)
    yield call("argmax", vector(False, True, dtype="bool"))
    yield tail(call("argmin", cycle([70_000, 2], [1, 2, 3]), 1))
    yield call("max.dim", counting(2, 3), 0, 1)


def norms() -> Iterator[Call]:
    for p in [0, 1, 2, -2, INF, -INF]:
        yield call("norm.Scalar", counting(0), p)
        yield call("linalg_vector_norm", counting(2, 0), p, [1])
    for p in [0.5, 1, 2, 3, INF]:
        yield with_gradient(call("norm.Scalar", vector(0, 0, 0), p))
    yield with_gradient(call("norm.Scalar", vector(2, -2, 1), INF))
    for scale, dtype in [(1e19, "float32"), (1e-30, "float32"), (1e200, "float64")]:
        x = vector(5 * scale, -12 * scale, dtype=dtype)
        yield call("norm.Scalar", x, 3)
        yield call("norm.Scalar", x, -2)
        yield call("norm.Scalar", x)
        yield with_gradient(call("norm.Scalar", x), dtype=dtype)
    yield call("norm.Scalar", vector(500, 1200, dtype="float16"))
    yield call("norm.Scalar", vector(5e19 + 12e19j, 0, dtype="complex64"), 1)
    for dtype in ["float32", "bfloat16"]:
        yield call("linalg_vector_norm", cycle([1_500_000], [0.1, -0.3, 0.7], dtype), 1)
        yield call("linalg_vector_norm", cycle([500_000, 2], [0.1, -0.3, 0.7], dtype), 2, [0])
    yield call("norm.Scalar", counting(3), True)
    yield call("norm.Scalar", counting(3), "nuc")
    yield call("norm.Scalar", counting(3, dtype="int32"))
    yield call("linalg_vector_norm", counting(2, 2), 2, [1, -1])
    for p in [0.5, 1.5, 3, -1]:
        yield with_gradient(call("norm.Scalar", vector(0, INF, 1), p))


def activations() -> Iterator[Call]:
    x, half = counting(2, 4), counting(2, 4, dtype="float16")
    image = call("permute", counting(2, 2, 2, 3), [0, 3, 1, 2])
    for op in ["_softmax", "_log_softmax"]:
        for row in [[-INF], [-INF, 1], [INF, 1], [-1e5], [1e8], [-3e38, 3e38]]:
            yield tail(call(op, cycle([130], row), 0, False))
        yield tail(call(op, cycle([70_000], [0], "float16"), 0, False))
        yield tail(call(op, cycle([5000, 2], [0, 1, 2], "bfloat16"), 0, False))
        yield tail(call(op, cycle([73 * 4111], [-INF] * 70 + [0.5, 2, -1]), 0, False))
        yield call(op, half, 1, True)
        yield call(op, x, 1, True)
        yield call(op, counting(2, dtype="int64"), 0, False)
        yield call(f"{op}.out", image, 1, False, counting(2, 3, 2, 2))
        yield call(f"{op}.out", call("t", x), 1, False, counting(4, 2))
        yield call(f"{op}.out", x, 1, False, call("t", counting(4, 2)))
        yield call(f"{op}.out", x, 1, False, half)
    yield with_gradient(call("_safe_softmax", cycle([3, 2], [-INF, -INF, -INF, 1]), 1), 3, 2)
    yield call("softmax.int", counting(3, dtype="int32"), 0, "float32")
    for form in ["none", "tanh"]:
        yield call("gelu", vector(INF, 3e38, -3e38, NAN, 1e-30), form)
        yield with_gradient(call("gelu", vector(-15, 11, 1e4), form), 3)
        wide = vector(400, -400, dtype="float16")
        yield with_gradient(call("gelu", wide, form), 2, dtype="float16")
    yield call("gelu", x, "erf")
    yield call("gelu", counting(2, dtype="int32"))
    yield call("gelu.out", x, "none", counting(2, 4))
    yield call("gelu.out", x, "tanh", counting(1, 1))
    yield call("gelu.out", x, "none", counting(8))
    yield call("gelu.out", x, "none", half)
    yield call("glu", counting())
    yield call("glu", counting(2, dtype="int32"))
    yield call("glu.out", x, 1, counting(2, 2, dtype="int32"))
    yield call("burn_aten.swiglu", x, counting(4))
    yield call("burn_aten.geglu", x, half)
    yield call("rms_norm", vector(5e19, -12e19), [2])
    yield call("rms_norm", vector(500, 1200, dtype="float16"), [2])
    yield call("rms_norm", vector(1e-3, 2e-3, dtype="bfloat16"), [2])
    yield call("rms_norm", x, [2])
    yield call("rms_norm", x, [4], counting(4, dtype="int32"))
    for ours, theirs in permutations(FLOATS, 2):
        weight = vector(1.1, -0.3, 2.7, 0.9, dtype=theirs)
        mixed = call("rms_norm", counting(2, 4, dtype=ours), [4], weight)
        yield with_gradient(mixed, 2, 4, dtype=ours)


def unbounded_cotangents() -> Iterator[Call]:
    """Whether the other elements get 0 or NaN depends on how PyTorch writes the gradient."""
    x = vector(1, -5, 0, 2)
    reductions = [
        *(call(op, x) for op in ["max", "min", "amax", "amin", "aminmax"]),
        call("max.dim", x, 0),
        *(call("norm.Scalar", x, p) for p in [0, 1, 2, 3, 1.5, 0.5, -1, INF, -INF]),
        *(call("norm.Scalar", vector(0, 0), p) for p in [1, 2, 3, 1.5, 0.5, INF]),
    ]
    for reduction in reductions:
        for value in [INF, NAN]:
            yield reduction | {"cotangent": cycle([], [value])}


def small_results() -> Iterator[Call]:
    """Results near the least normal float, where a step on the way can fall below it."""
    ones = {"cotangent": cycle([2], [1])}
    yield call("silu", vector(-87.6, -90.5)) | ones
    yield call("gelu", vector(-12.97, -13.1), "none") | ones
    yield call("gelu", vector(-10.02, -10.08), "tanh") | ones
    yield call("burn_aten.swiglu", vector(-89, -91), vector(50, -300)) | ones
    yield call("glu", vector(40, 90, -88, -90)) | {"cotangent": cycle([2], [1000])}
    # Further out, no factor may bring back a tail that has vanished.
    for dtype, huge in [("float32", 1e36), ("float64", 1e100)]:
        far, large = vector(-60, -huge, dtype=dtype), vector(huge, huge, dtype=dtype)
        for form in ["none", "tanh"]:
            yield call("gelu", far, form) | {"cotangent": large}
            yield call("burn_aten.geglu", far, large, form)
    for dtype, huge, small in [("float32", 7e19, 1e-17), ("float64", 3e160, 1e-143)]:
        row = vector(huge, -small, 1e3 * small, 1e9 * small, dtype=dtype)
        yield call("rms_norm", row, [4], None, 1e-6)
        yield with_gradient(call("norm.Scalar", row), dtype=dtype)
    long_row = cycle([4096], [1e-19] * 4095 + [1e20])
    yield tail(call("rms_norm", long_row, [4096]))
    # Here the row is scaled up, and a large cotangent must not overflow on the way.
    faint = call("rms_norm", vector(3e-20, -4e-20), [2], None, 0.0)
    yield faint | {"cotangent": vector(1e12, 2e12)}


def edge_calls() -> list[Call]:
    families = [views, unbinds_and_squeezes, memory_formats, extrema, norms, activations]
    return [case for family in [*families, unbounded_cotangents] for case in family()]

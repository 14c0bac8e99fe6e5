"""Random calls of a model's layers: products, attention, losses, sums and their kin."""

import math
from collections.abc import Callable

from calls import FLOATS, INTEGERS, Call, Json, call
from random_calls import ANY, INF, MOSTLY_F32, NAN, Draw


def float_dtype(draw: Draw) -> str:
    """Also decides whether the case has a gradient, which it has more often than others."""
    dtype = draw.dtype(MOSTLY_F32)
    draw.gradient, draw.wrt = draw.chance(0.5), 0
    return dtype


def sizes(draw: Draw, count: int, lengths: Callable[[list[int]], list[int]]) -> list[int]:
    """Sizes for which the tensors, whose `lengths` follow from them, are not too large."""
    # A gradient is written out in full.
    most = draw.most // (10 if draw.gradient else 1) if draw.large else 4 * draw.most
    while True:
        drawn = [draw.size() for _ in range(count)]
        if most // 40 <= max(lengths(drawn)) <= most:
            return drawn


def broadcasting(draw: Draw, shape: list[int], least_rank: int = 0) -> list[int]:
    """A shape that broadcasts to `shape`."""
    rank = draw.choice([len(shape), draw.randint(least_rank, len(shape))])
    return [1 if draw.chance(0.3) else size for size in shape[len(shape) - rank :]]


def product(draw: Draw) -> Call:
    op = draw.choice(["linear", "linear", "matmul", "matmul", "mm", "bmm", "addmm"])
    dtype = float_dtype(draw)
    rank = {"bmm": 1, "linear": draw.randrange(3), "matmul": draw.randrange(3)}.get(op, 0)
    batch = [draw.randint(1, 3) for _ in range(rank)]
    items = math.prod(batch)
    m, k, n = sizes(draw, 3, lambda s: [items * s[at - 1] * s[at] for at in range(3)])
    shapes = [[*batch, m, k], [*batch, k, n]]
    factors: list[float] = []
    if op == "linear":
        shapes = [[k] if draw.chance(0.1) else shapes[0], [n, k], [n]][: draw.choice([2, 3, 3])]
    elif op == "matmul":
        shapes = [
            [k] if draw.chance(0.15) else [*broadcasting(draw, batch), *shape[-2:]]
            for shape in shapes
        ]
    elif op == "addmm":
        shapes.insert(0, broadcasting(draw, [m, n]))
        factors = draw.choice([[], [0.5], [-2.0, 0.25], [0.0, 3.0]])
    draw.wrt = draw.randrange(len(shapes))
    return call(op, *(draw.tensor(dtype, shape) for shape in shapes), *factors)


def attention(draw: Draw) -> Call:
    # Wider values would give one key nearly all the weight.
    dtype, draw.reach, draw.odds = float_dtype(draw), 2, [0.5, 0.9]
    heads, groups = draw.choice([(1, 1), (2, 2), (3, 3), (2, 1), (4, 2)])
    outer = draw.choice([[], [1], [2], [2], [2, 1]])
    items = math.prod(outer) * heads
    queries, keys, width = sizes(
        draw, 3, lambda s: [items * s[0] * s[1] // 2, items * max(s[:2]) * s[2]]
    )
    value_width = width if draw.chance(0.7) else draw.randint(1, width + 1)
    operands = [
        draw.tensor(dtype, [*outer, heads, queries, width]),
        draw.tensor(dtype, [*outer, groups, keys, width]),
        draw.tensor(dtype, [*outer, groups, keys, value_width]),
    ]
    kind = draw.choice([None, None, "bool", dtype])
    mask_shape = broadcasting(draw, [*outer, heads, queries, keys], least_rank=2)
    mask = kind and draw.tensor(kind, mask_shape, [-INF])
    draw.wrt = draw.randrange(3 + (kind == dtype))
    causal = draw.chance(0.2 if kind else 0.5)
    scale = draw.choice([None, None, 0.5 / math.sqrt(width), -1 / width])
    options = [mask, 0.0, causal, scale, heads != groups]
    return call("scaled_dot_product_attention", *operands, *options)


def group_norm(draw: Draw) -> Call:
    dtype, groups, rank = float_dtype(draw), draw.choice([1, 2, 3]), draw.choice([2, 3, 3, 4])
    shape = sizes(draw, rank, lambda s: [groups * math.prod(s)])
    shape[1] *= groups
    x = draw.tensor(dtype, shape, [0.0, 12, -300] + ([] if draw.gradient else [NAN, INF]))
    affine = draw.choice(FLOATS) if draw.chance(0.2) else dtype
    weight, bias = (draw.tensor(affine, shape[1:2]) if draw.chance(0.7) else None for _ in range(2))
    draw.wrt = draw.randint(0, (weight is not None) + (bias is not None))
    return call("group_norm", x, groups, weight, bias, *draw.choice([[], [1e-3], [0.25, False]]))


def cross_entropy(draw: Draw) -> Call:
    dtype = float_dtype(draw)
    shape = sizes(draw, draw.choice([1, 2, 2, 2, 3, 4]), lambda s: [math.prod(s)])
    lanes = list(shape)
    classes = lanes.pop(min(1, len(shape) - 1))
    x = draw.tensor(dtype, shape, [9, -30] + ([] if draw.gradient else [-INF, NAN, 200]))
    ignored = draw.choice([-100, -100, -1, 0])
    indices = [
        ignored if draw.chance(0.15) else draw.randrange(classes) for _ in range(math.prod(lanes))
    ]
    target: Json = {"dtype": draw.choice(INTEGERS[:2]), "shape": lanes, "data": indices}
    if lanes and draw.chance(0.3):
        target = call("flip", target, [0])
    positive = [draw.randint(1, 16) / 8 for _ in range(classes)]
    weight = {"dtype": dtype, "shape": [classes], "data": positive} if draw.chance(0.5) else None
    reduction, smoothing = draw.choice([0, 1, 1, 2]), draw.choice([0.0, 0.0, 0.1, 1.0])
    if smoothing == 1 and "-inf" in str(x):
        # PyTorch would multiply an infinite loss by a share of zero.
        smoothing = 0.5
    return call("cross_entropy_loss", x, target, weight, reduction, ignored, smoothing)


def reduction(draw: Draw) -> Call:
    op = draw.choice(["logsumexp", "sum", "mean"])
    dtype = draw.dtype(ANY if op == "sum" else MOSTLY_F32)
    shape, draw.wrt = draw.shape(least_rank=int(op == "logsumexp")), 0
    x = draw.tensor(dtype, shape, [9, -60] + ([] if draw.gradient else [NAN, INF, -INF, -INF]))
    dims, keepdim = draw.dims(shape), draw.chance(0.5)
    if op == "logsumexp":
        return call(op, x, dims or [-1], keepdim)
    cast = [draw.choice(FLOATS)] if dtype in FLOATS and draw.chance(0.2) else []
    if draw.chance(0.2):
        return call(op, x, *cast)
    overload = "sum.dim_IntList" if op == "sum" else "mean.dim"
    return call(overload, x, dims or draw.choice([None, []]), keepdim, *cast)


def squashing(draw: Draw) -> Call:
    dtype, shape = float_dtype(draw), draw.shape()
    x = draw.tensor(dtype, shape, [0.0, -0.0, 1e-4, 12, -12, 100, -100, NAN, INF, -INF])
    return call(draw.choice(["sigmoid", "tanh"]), x)


def rotary(draw: Draw) -> Call:
    dtype = float_dtype(draw)
    *outer, pairs = sizes(draw, draw.randint(1, 4), lambda s: [2 * math.prod(s)])
    x = draw.tensor(dtype, [*outer, 2 * pairs])
    table_shape = [*broadcasting(draw, outer, len(outer)), pairs]
    table_dtype = draw.choice([dtype, "float32"])
    cos, sin = (draw.tensor(table_dtype, table_shape) for _ in range(2))
    return call("burn_aten.rotary", x, cos, sin)


def small_layer(draw: Draw) -> Call:
    return draw.choice([group_norm, cross_entropy, reduction] * 2 + [squashing, rotary])(draw)


# A family gets `--count` cases, divided by the number beside it. Products get few, because a GPU
# is slow to compile one of a new shape.
LAYER_FAMILIES = {
    "products": (product, 44),
    "attention": (attention, 50),
    "small_layers": (small_layer, 7),
}

"""Random calls of the operators, over dtypes, layouts, special values and bad arguments."""

import math
from collections.abc import Callable, Sequence
from random import Random

import torch

from calls import COMPLEX, DTYPES, FLOATS, INTEGERS, Call, Json, call, encode

INF, NAN = math.inf, math.nan
MOSTLY_F32 = [*FLOATS, "float32", "float32"]
ANY = [*MOSTLY_F32, *INTEGERS, "bool"]
LAYOUTS = ["plain", "plain", "permuted", "stepped", "narrowed", "broadcast", "reversed"]
# The `p` of a norm.
ORDERS = [2, 2, 2.0, 1, 1, 0, 3, 4, 0.5, 2.5, -1, -2.5, INF, INF, -INF]
# The extrema that take no dim, and those that give only an index.
WHOLE = ["max", "min"]
INDEX = ["argmax", "argmin"]
# Sizes of dims, on and around the widths of vectors.
SHORT = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33, 65]


class Draw(Random):
    """Draws shapes and tensors of up to `most` elements."""

    def __init__(self, seed: str, most: int) -> None:
        super().__init__(seed)
        self.most = most
        self.large = most > 1000
        self.gradient = False
        # The literal that the gradient is for.
        self.wrt = 0
        # Floats lie within this distance of zero.
        self.reach = 4
        # The chances that a bool is true, of which each tensor gets one.
        self.odds = [0.02, 0.5, 0.98]

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def size(self) -> int:
        if not self.large or self.chance(0.35):
            return self.choice(SHORT)
        # Thresholds are near powers of two.
        size = 2 ** self.uniform(4, math.log2(self.most))
        near_a_power = (1 << int(math.log2(size))) + self.randint(-1, 1)
        return self.choice([int(size), near_a_power])

    def shape(self, least_rank: int = 0) -> list[int]:
        rank = self.choice([1, 1, 2, 2, 2, 3, 3, 4, 5])
        if least_rank == 0 and not self.large and self.chance(0.04):
            return []
        # A gradient is written out in full.
        most = self.most // 10 if self.large and self.gradient else self.most
        while True:
            shape = [self.size() for _ in range(rank)]
            if (most // 40 if self.large else 1) <= math.prod(shape) <= most:
                break
        if not self.large and self.chance(0.05):
            shape[self.randrange(rank)] = 0
        return shape

    def dtype(self, names: list[str]) -> str:
        """Also decides whether the case has a gradient."""
        name = self.choice(names)
        self.gradient = name in FLOATS and self.chance(0.3)
        return name

    def dim(self, shape: list[int]) -> int:
        rank = max(len(shape), 1)
        return self.choice([rank, -rank - 1]) if self.chance(0.02) else self.randrange(-rank, rank)

    def dims(self, shape: list[int]) -> list[int]:
        dims = self.sample(range(len(shape)), self.randint(0, len(shape)))
        dims = [dim - self.choice([0, len(shape)]) for dim in dims]
        return [*dims, self.dim(shape)] if self.chance(0.04) else dims

    def values(self, dtype: str, count: int, special: Sequence[float]) -> list[Json]:
        if dtype == "bool":
            odds = self.choice(self.odds)
            return [self.chance(odds) for _ in range(count)]
        if dtype in INTEGERS:
            info = torch.iinfo(DTYPES[dtype])
            low, high = self.choice([(info.min, info.max), (max(info.min, -3), 3), (0, 100)])
            return [self.randint(low, high) for _ in range(count)]
        if dtype in COMPLEX:
            return [self.values("float32", 2, ()) for _ in range(count)]
        # Coarse steps give ties and zeros. Fine ones fill the mantissa.
        steps = self.choice([1, 32, 32, 1024 if self.large else 2**40])
        values = [
            self.randint(-self.reach * steps, self.reach * steps) / steps for _ in range(count)
        ]
        if special and count and self.chance(0.3):
            for _ in range(self.choice([1, 1, 2, 4])):
                values[self.randrange(count)] = self.choice(special)
        return list(encode(torch.tensor(values, dtype=DTYPES[dtype]).tolist()))

    def literal(self, dtype: str, shape: list[int], special: Sequence[float] = ()) -> Json:
        count, key = math.prod(shape), "data"
        if self.large and count > 200:
            count, key = self.choice([61, 1009, min(count, 30_011)]), "cycle"
        return {"dtype": dtype, "shape": shape, key: self.values(dtype, count, special)}

    def tensor(
        self,
        dtype: str,
        shape: list[int],
        special: Sequence[float] = (),
        layouts: list[str] = LAYOUTS,
    ) -> Json:
        """A tensor of `shape`: a literal, or a view or two of one."""
        layout = self.choice(layouts) if shape else "plain"
        if layout == "plain":
            return self.literal(dtype, shape, special)
        dim = self.randrange(len(shape))
        size, further = shape[dim], layouts if self.chance(0.3) else ["plain"]

        def resized(size: int) -> Json:
            return self.tensor(dtype, [*shape[:dim], size, *shape[dim + 1 :]], special, further)

        if layout == "permuted":
            order = self.sample(range(len(shape)), len(shape))
            stored = [shape[order.index(dim)] for dim in range(len(shape))]
            return call("permute", self.tensor(dtype, stored, special, further), order)
        if layout == "stepped":
            step = self.choice([2, 2, 3])
            return call("slice.Tensor", resized(size * step), dim, step - 1, None, step)
        if layout == "narrowed":
            return call("narrow", resized(size + 2), dim, 1, size)
        if layout == "broadcast":
            return call("expand", resized(1), shape)
        return call("paddle.reverse", resized(size), [dim])


def new_shape(draw: Draw, shape: list[int]) -> list[int]:
    left, sizes = math.prod(shape), []
    for _ in range(draw.randrange(3)):
        sizes.append(draw.choice([size for size in range(1, 66) if left % size == 0]))
        left //= sizes[-1]
    sizes.insert(draw.randint(0, len(sizes)), draw.choice([left, left, -1, -1, -1, left + 1]))
    return sizes


def view(draw: Draw) -> Call:
    dtype, shape = draw.dtype(ANY), draw.shape()
    x = draw.tensor(dtype, shape, [NAN, INF, -0.0])
    dim, rank = draw.dim(shape), len(shape)
    size = shape[dim] if -rank <= dim < rank else 1
    axes = draw.dims(shape)
    cuts = [0, *sorted(draw.randint(0, size) for _ in range(draw.randrange(4))), size]
    start = draw.randint(0, size)
    length = draw.randint(0, size - start) + draw.chance(0.1)
    pieces = draw.randint(0, min(size + 2, 9))

    def bound() -> int:
        return draw.randint(-size - 2, size + 2)

    def no_gradient(op: str, *args: Json) -> Call:
        draw.gradient = False
        return call(op, *args)

    def index() -> Json:
        return torch.full([1] * draw.randrange(2), start, dtype=DTYPES[draw.choice(INTEGERS[:2])])

    ends = [None, bound(), bound()]
    sizes = [draw.choice([3, 0, 1]) if n == 1 else draw.choice([n, -1]) for n in shape]
    makers: list[Callable[[], Call]] = [
        lambda: call("slice.Tensor", x, dim, *draw.sample(ends, 2), draw.choice([1, 1, 2, 3])),
        lambda: call("select.int", x, dim, draw.randint(-size, size)),
        lambda: call("narrow", x, dim, start - draw.choice([0, size]), length),
        lambda: call(draw.choice(["narrow", "narrow.Tensor"]), x, dim, index(), length),
        lambda: call(draw.choice(["view", "view", "_unsafe_view"]), x, new_shape(draw, shape)),
        lambda: call("reshape", x, new_shape(draw, shape)),
        lambda: call("permute", x, draw.sample(range(-rank, 0), rank)),
        lambda: call("split.Tensor", x, draw.randint(size // 8, size + 1), dim),
        lambda: call("split_with_sizes", x, torch.tensor(cuts).diff().tolist(), dim),
        lambda: call(draw.choice(["tensor_split.sections", "chunk"]), x, pieces, dim),
        lambda: call(draw.choice(["flip", "paddle.reverse"]), x, axes),
        lambda: call("paddle.slice", x, axes, [bound() for _ in axes], [bound() for _ in axes]),
        lambda: call("expand", x, [2] * draw.randrange(2) + sizes),
        lambda: call(draw.choice(["transpose.int", "flatten.using_ints"]), x, dim, draw.dim(shape)),
        lambda: call(draw.choice(["unsqueeze", "squeeze.dim"]), x, dim),
        lambda: call(draw.choice(["t", "contiguous", "contiguous", "clone", "alias"]), x),
        lambda: draw.choice([no_gradient("detach", x), no_gradient("sym_size.int", x, dim)]),
        lambda: no_gradient(
            draw.choice(["item", "_local_scalar_dense"]), draw.tensor(dtype, [1] * min(rank, 2))
        ),
    ]
    return draw.choice(makers)()


def extremum(draw: Draw) -> Call:
    dtype, shape = draw.dtype(ANY), draw.shape()
    op = draw.choice(["max.dim", "min.dim", "aminmax"] * 2 + ["amax", "amin"] * 2 + WHOLE + INDEX)
    # Only an index settles which of two zeros is the answer.
    zeros = [-0.0] if op.endswith(".dim") or op in INDEX else []
    x, keepdim = draw.tensor(dtype, shape, [NAN, INF, -INF, 9, -9, *zeros]), draw.chance(0.5)
    draw.gradient &= op not in INDEX
    if op in WHOLE:
        return call(op, x)
    if op in ("amax", "amin"):
        return call(op, x, draw.dims(shape), keepdim)
    whole = not op.endswith(".dim") and draw.chance(0.3)
    return call(op, x, None if whole else draw.dim(shape), keepdim)


def norm(draw: Draw) -> Call:
    dtype, shape = draw.dtype([*MOSTLY_F32 * 2, *COMPLEX]), draw.shape()
    special = [0.0] if draw.gradient else [0.0, -0.0, NAN, INF, -INF, 300]
    x, p = draw.tensor(dtype, shape, special), draw.choice(ORDERS)
    dims, keepdim = draw.dims(shape), draw.chance(0.5)
    if draw.chance(0.15):
        return call("norm.Scalar", x, p)
    if draw.chance(0.5):
        return call("norm.ScalarOpt_dim", x, None if p == 2 and keepdim else p, dims, keepdim)
    widened = [draw.choice(FLOATS[:2])] if dtype in FLOATS[1:] and draw.chance(0.2) else []
    return call("linalg_vector_norm", x, p, dims or None, keepdim, *widened)


def softmax(draw: Draw) -> Call:
    dtype, shape = draw.dtype(MOSTLY_F32), draw.shape()
    special = [-INF, 9] if draw.gradient else [-INF, -INF, -INF, INF, NAN, 60, -200, 1024]
    x, dim = draw.tensor(dtype, shape, special), draw.dim(shape)
    op = draw.choice(["softmax", "log_softmax"])
    if draw.chance(0.5):
        return call(f"_{op}", x, dim, False)
    if draw.chance(0.25):
        draw.gradient = False
        x = draw.literal(dtype, shape, special)
        return call(f"_{op}.out", x, dim, False, out(draw, dtype, shape, ["plain"]))
    cast = [draw.choice(FLOATS)] if draw.chance(0.5) else []
    return call(draw.choice([f"{op}.int", f"{op}.int", "_safe_softmax"]), x, dim, *cast)


def out(draw: Draw, dtype: str, shape: list[int], layouts: list[str] = LAYOUTS) -> Json:
    return draw.tensor(dtype, shape if draw.chance(0.7) else [1] * len(shape), layouts=layouts)


def activation(draw: Draw) -> Call:
    op = draw.choice(["gelu", "glu", "silu", "swiglu", "geglu", "rms_norm", *["softmax"] * 4])
    if op == "softmax":
        return softmax(draw)
    dtype = draw.dtype(MOSTLY_F32)
    shape = draw.shape(least_rank=int(op in ("glu", "rms_norm")))
    special = [0.0, -0.0, 12, -12] + ([] if draw.gradient else [NAN, INF, 100, -100])
    form = draw.choice(["none", "tanh"])
    into_out = not draw.gradient and draw.chance(0.3)
    if op == "glu":
        dim = draw.randrange(-len(shape), len(shape))
        doubled = list(shape)
        doubled[dim] = 2 * shape[dim] + draw.chance(0.03)
        # An infinite factor would show how soon the sigmoid reaches zero.
        x = draw.tensor(dtype, doubled, [value for value in special if value != INF])
        if into_out:
            return call("glu.out", x, dim, out(draw, draw.choice([dtype, *FLOATS]), shape))
        return call("glu", x, dim)
    x = draw.tensor(dtype, shape, special)
    if op == "rms_norm":
        trailing = shape[-draw.choice([1, 1, 2]) :]
        weight = draw.tensor(dtype, trailing) if draw.chance(0.7) else None
        return call(op, x, trailing, weight, draw.choice([None, 1e-5, 0.25]))
    if op in ("swiglu", "geglu"):
        forms = [form] if op == "geglu" else []
        return call(f"burn_aten.{op}", x, draw.tensor(dtype, shape), *forms)
    if op == "gelu" and into_out:
        return call("gelu.out", x, form, out(draw, dtype, shape))
    return call(op, x, form) if op == "gelu" else call(op, x)


def layer_norm(draw: Draw) -> Call:
    dtype, shape = draw.dtype(MOSTLY_F32), draw.shape(least_rank=1)
    x = draw.tensor(dtype, shape, [0.0, 12, -300] + ([] if draw.gradient else [NAN, INF]))
    trailing = shape[-draw.choice([1, 1, 2]) :]
    weight, bias = (draw.tensor(dtype, trailing) if draw.chance(0.7) else None for _ in range(2))
    draw.wrt = draw.randint(0, (weight is not None) + (bias is not None))
    sizes = [*trailing, 2] if draw.chance(0.03) else trailing
    return call("layer_norm", x, sizes, weight, bias, *draw.choice([[], [1e-3], [0.25, False]]))


FAMILIES = {
    "views": view,
    "extrema": extremum,
    "norms": norm,
    "activations": activation,
    "layers": layer_norm,
}

"""Calls of a model's layers that chance would rarely make: odd ranks, nothing, and refusals."""

from collections.abc import Iterator

from calls import Call, Json, call
from edge_calls import INF, NAN, counting, cycle, tail, vector, with_gradient

ATTENTION, LOSS = "scaled_dot_product_attention", "cross_entropy_loss"


def uneven(*shape: int, dtype: str = "float32") -> Json:
    """Small values with a period that no size shares."""
    values = [(5 * at % 13 - 6) / 4 for at in range(13)]
    return cycle(list(shape), values, dtype)


def indices(shape: list[int], *values: int) -> Json:
    return cycle(shape, values, "int64")


def products() -> Iterator[Call]:
    a, b = uneven(2, 3), uneven(3, 2)
    yield with_gradient(call("matmul", uneven(3), vector(1, 2, 4)))
    yield with_gradient(call("matmul", uneven(3), uneven(2, 3, 2)), 2, 2)
    yield with_gradient(call("matmul", uneven(2, 1, 2, 3), uneven(3, 3, 1)), 2, 3, 2, 1)
    yield with_gradient(call("mm", a, b), 2, 2) | {"wrt": 1}
    yield call("bmm", uneven(1, 2, 3), uneven(1, 3, 2))
    yield with_gradient(call("linear", uneven(3), a, uneven(2)), 2) | {"wrt": 2}
    yield call("linear", a, uneven(3))
    yield call("addmm", vector(NAN, INF), a, b, 0, 2)
    yield with_gradient(call("addmm", uneven(), a, b, -0.5), 2, 2)
    # A sum in bfloat16 would stop growing at 256.
    yield call("mm", cycle([1, 600], [1], "bfloat16"), cycle([600, 1], [1], "bfloat16"))


def empty_products() -> Iterator[Call]:
    yield call("matmul", uneven(0), uneven(0))
    yield call("matmul", uneven(0, 2, 3), uneven(1, 3, 2))
    yield call("mm", uneven(2, 0), uneven(0, 3))
    yield call("addmm", uneven(3), uneven(2, 0), uneven(0, 3), 2.0)
    yield call("linear", uneven(2, 0), uneven(3, 0), uneven(3))
    yield with_gradient(call("linear", uneven(0, 3), uneven(2, 3)), 0, 2) | {"wrt": 1}


def refused_products() -> Iterator[Call]:
    a, b, half = uneven(2, 3), uneven(3, 2), uneven(3, 2, dtype="float16")
    for op in ["matmul", "mm"]:
        yield call(op, a, a)
        yield call(op, a, half)
        yield call(op, uneven(), a)
        yield call(op, counting(2, 2, dtype="int32"), counting(2, 2, dtype="int32"))
    yield call("matmul", uneven(2, 2, 3), uneven(3, 3, 2))
    yield call("matmul", uneven(2), uneven(3))
    yield call("mm", a, uneven(3))
    yield call("bmm", a, b)
    yield call("bmm", uneven(1, 2, 3), uneven(2, 3, 2))
    yield call("linear", a, b)
    yield call("linear", b, half)
    yield call("linear", a, a, uneven(3))
    yield call("linear", uneven(), a)
    yield call("addmm", uneven(3), a, b)
    yield call("addmm", uneven(1, 2, 2), a, b)
    yield call("addmm", uneven(2, dtype="float64"), a, b)


def attentions() -> Iterator[Call]:
    q, k, v = uneven(3, 2), uneven(4, 2), counting(4, 2)
    yield call(ATTENTION, uneven(3, 0), uneven(4, 0), v)
    # The second query sees no key.
    seen = cycle([3, 4], [True, False, True, True, *[False] * 4], "bool")
    yield with_gradient(call(ATTENTION, q, k, v, seen), 3, 2)
    added = cycle([3, 4], [0.5, -INF, 1, 2, *[-INF] * 4, *[-3.4e38] * 4])
    yield with_gradient(call(ATTENTION, q, k, v, added), 3, 2) | {"wrt": 2}
    yield call(ATTENTION, q, k, v, vector(False, True, True, True, dtype="bool"), 0.0, True)
    yield call(ATTENTION, q, k, v, uneven())
    # With more queries than keys, the last ones see them all.
    yield call(ATTENTION, k, q, counting(3, 2), None, 0.0, True)
    yield with_gradient(call(ATTENTION, uneven(2, 3, 2), uneven(1, 4, 2), v), 2, 3, 2) | {"wrt": 1}
    grouped = [uneven(2, 1, 4, 1, 2), uneven(2, 1, 2, 3, 2), counting(2, 1, 2, 3, 1)]
    yield call(ATTENTION, *grouped, None, 0.0, False, None, True)
    halves = [uneven(1, 1, 3, 2, dtype="float16")] * 3
    yield call(ATTENTION, *halves, cycle([3, 3], [0, -1e9]))
    yield call(ATTENTION, q, uneven(0, 2), uneven(0, 3))
    yield call(ATTENTION, uneven(0, 2), k, v)


def refused_attentions() -> Iterator[Call]:
    q, k = uneven(4, 3, 2), uneven(4, 5, 2)
    yield call(ATTENTION, q, uneven(4, 5, 3), k)
    yield call(ATTENTION, q, k, q)
    yield call(ATTENTION, q, k, uneven(4, 5, 2, dtype="float64"))
    yield call(ATTENTION, *[counting(2, 2, dtype="int32")] * 3)
    yield call(ATTENTION, *[uneven(2)] * 3)
    for mask in [uneven(5, 3), uneven(2, 4, 3, 5), counting(3, 5, dtype="int32")]:
        yield call(ATTENTION, q, k, k, mask)
    for groups, gqa in [(2, False), (3, True)]:
        yield call(ATTENTION, q, *[uneven(groups, 5, 2)] * 2, None, 0.0, False, None, gqa)
    yield call(ATTENTION, q, k, k, None, 1.5)


def group_norms() -> Iterator[Call]:
    x = uneven(2, 4, 3)
    yield call("group_norm", cycle([1, 2, 3], [1e6, 1e6 + 1, 1e6 + 0.25, 1e6 - 2]), 1)
    yield call("group_norm", uneven(2, 4), 4, uneven(4), uneven(4))
    yield call("group_norm", uneven(0, 4, 3), 2)
    yield with_gradient(call("group_norm", x, 2, None, uneven(4)), 2, 4, 3) | {"wrt": 1}
    for groups in [0, -2, 3, 8]:
        yield call("group_norm", x, groups)
    yield call("group_norm", uneven(4), 2)
    yield call("group_norm", counting(2, 4, dtype="int32"), 2)
    yield call("group_norm", x, 2, uneven(2))
    yield call("group_norm", x, 2, None, uneven(4, 1))
    yield call("group_norm", x, 2, counting(4, dtype="int32"))


def losses() -> Iterator[Call]:
    x, target, weight = uneven(2, 3), indices([2], 2, 0), vector(0.5, 2, 1)
    for reduction in range(3):
        shape = [] if reduction else [2]
        yield with_gradient(call(LOSS, x, indices([2], -100), weight, reduction), *shape)
        yield call(LOSS, uneven(0, 3), indices([0], 0), None, reduction)
        yield with_gradient(call(LOSS, uneven(3), indices([], 1), weight, reduction))
    image = call(LOSS, uneven(2, 3, 2, 2), indices([2, 2, 2], 0, 2, 1), weight, 0, 1, 0.2)
    yield with_gradient(image, 2, 2, 2)
    # An ignored index need not be a class, and a class that is ruled out costs nothing.
    yield call(LOSS, x, indices([2], 7, 1), None, 1, 7)
    yield with_gradient(call(LOSS, cycle([2, 3], [1, -INF, 2]), target))
    for row in [[1, 2, -INF], [1, INF, 2], [-INF], [1e8, 1e8, 1e8 + 8], [NAN, 1, 2]]:
        yield call(LOSS, cycle([2, 3], row), target, None, 0)
    yield call(LOSS, cycle([2, 3], [1e6, 1e6 + 1, 1e6 - 0.5]), target, None, 0, -100, 0.5)
    yield call(LOSS, cycle([1, 70_000], [0], "float16"), indices([1], 69_999))
    yield call(LOSS, x, vector(2, 0, dtype="uint8"))
    for index in [3, -1, 2**32, -(2**63)]:
        yield call(LOSS, x, indices([2], 0, index))
    for wrong in [indices([3], 0), indices([2, 1], 0), uneven(2), uneven(2, 3)]:
        yield call(LOSS, x, wrong)
    yield call(LOSS, uneven(2, 3, 2), target)
    yield call(LOSS, uneven(), indices([], 0))
    yield call(LOSS, counting(2, 3, dtype="int32"), target)
    yield call(LOSS, x, target, uneven(2))
    yield call(LOSS, x, target, None, 1, -100, 1.5)


def reductions() -> Iterator[Call]:
    for op in ["logsumexp", "sum.dim_IntList", "mean.dim"]:
        yield call(op, uneven(2, 0), [1])
        yield call(op, uneven(2, 0), [0], True)
        yield with_gradient(call(op, uneven(), [0]))
        yield call(op, cycle([4, 2], [-INF, -INF, INF, 1, INF, -INF, NAN, INF]), [1])
        yield call(op, cycle([70_000], [0.5, 0.25], "float16"), [0])
        yield call(op, counting(2, 3, dtype="int32"), [1])
        yield call(op, uneven(2, 3), [1, -1])
        yield call(op, uneven(2, 3), [2])
    yield with_gradient(call("logsumexp", vector(1000, 1001, -INF), [0]))
    yield with_gradient(call("logsumexp", vector(INF, 1), [0]))
    yield call("logsumexp", vector(-3e38, 3e38), [0])
    yield with_gradient(call("sum", uneven(2, 3)))
    yield with_gradient(call("mean", uneven(2, 3)))
    yield call("sum", cycle([1_500_000], [0.1, 0.3, 0.7]))
    yield tail(call("mean.dim", cycle([300_000, 4], [0.1, 0.3, 0.7], "bfloat16"), [0]))
    yield call("mean", cycle([3], [60_000], "float16"))
    # Integers are added up as int64, exactly, and that wraps.
    for dtype, value in [("bool", True), ("uint8", 255), ("int8", -128), ("int32", 2**31 - 1)]:
        yield call("sum", cycle([300], [value], dtype))
    yield call("sum", vector(2**62, 1, -(2**61), dtype="int64"))
    yield call("sum", vector(2**62, 2**62, 1, dtype="int64"))
    yield call("sum", counting(0, dtype="int32"))
    yield call("sum", counting(4, dtype="int32"), "int64")
    yield call("sum", counting(4, dtype="int32"), "float32")
    yield call("sum", counting(4, dtype="int32"), "int32")
    yield call("mean", counting(4, dtype="int32"), "float32")
    yield call("mean", uneven(4), "int64")


def element_wise() -> Iterator[Call]:
    for op in ["sigmoid", "tanh"]:
        ends = vector(-INF, -80, -9, -1e-3, -0.0, 1e-20, 0.3, 20, 3e38, INF, NAN)
        yield call(op, ends)
        yield with_gradient(call(op, ends), 11)
        yield call(op, vector(-2, 0, 1, dtype="int32"))
        yield call(op, vector(True, False, dtype="bool"))
        yield call(op, uneven(0, 2))
    x, table = counting(2, 4), uneven(2, 2)
    turned = call("burn_aten.rotary", x, cycle([1, 2], [0.6, 0]), cycle([1, 2], [0.8, 1]))
    yield with_gradient(turned, 2, 4)
    yield call("burn_aten.rotary", uneven(0, 4), uneven(1, 2), uneven(1, 2))
    for cos, sin in [(x, x), (table, uneven(1, 2)), (uneven(3, 2), uneven(3, 2))]:
        yield call("burn_aten.rotary", x, cos, sin)
    yield call("burn_aten.rotary", counting(2, 5), table, table)
    yield call("burn_aten.rotary", counting(2, 4, dtype="int32"), table, table)


def product_edges() -> list[Call]:
    families = [products, attentions, empty_products, refused_products, refused_attentions]
    return [case for family in families for case in family()]


def layer_edges() -> list[Call]:
    return [case for family in [group_norms, losses, reductions, element_wise] for case in family()]

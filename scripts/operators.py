"""burn-aten's operators on PyTorch tensors: PyTorch's own, but for the rules that differ."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from calls import ATEN

aten = torch.ops.aten
HALVES = (torch.float16, torch.bfloat16)


class RefusedError(Exception):
    """The call breaks a rule of burn-aten's."""


# What PyTorch raises when it refuses a call, and Python when the arguments do not fit.
REFUSALS = (RefusedError, RuntimeError, IndexError, ValueError, TypeError)


def require(condition: object, rule: str) -> None:
    if not condition:
        raise RefusedError(rule)


def wrap(dim: int, x: Tensor) -> int:
    rank = max(x.dim(), 1)
    require(-rank <= dim < rank, "the dim is in range")
    return dim % rank


def slice_(x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Any:
    # PyTorch's length overflows for a huge step, which takes the same elements as this one.
    return aten.slice.Tensor(x, dim, start, end, min(step, max(x.shape, default=0) + 1))


def narrow(x: Tensor, dim: int, start: Any, length: int) -> Tensor:
    if isinstance(start, Tensor):
        require(type(item(start)) is int, "start is an integer")
        start = item(start)
    return x.narrow(dim, start, length)


def split_with_sizes(x: Tensor, sizes: list[int], dim: int = 0) -> Any:
    require(sum(sizes) == x.size(dim), "the sizes add up without wrapping")
    return x.split_with_sizes(sizes, dim)


def formatted(operator: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """An operator that takes its `memory_format` by position."""

    def variant(x: Tensor, *formats: Any) -> Tensor:
        return operator(x, **dict(zip(["memory_format"], formats, strict=False)))

    return variant


def item(x: Tensor) -> Any:
    require(x.numel() == 1, "there is one element")
    return x.item()


def sym_size(x: Tensor, dim: int) -> int:
    require(0 <= dim < x.dim(), "the dim is not negative")
    return x.size(dim)


def slice_axes(x: Tensor, axes: list[int], starts: list[int], ends: list[int]) -> Tensor:
    last = {wrap(axis, x): bounds for axis, *bounds in zip(axes, starts, ends, strict=True)}
    for axis, (start, end) in last.items():
        x = slice_(x, axis, start, end)
    return x


def reverse(x: Tensor | list[Tensor], axes: list[int]) -> Any:
    if isinstance(x, list):
        require(all(element.numel() for element in x), "every element has data")
        return x[::-1]
    return x.flip(sorted({wrap(axis, x) for axis in axes}))


def aminmax(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    dims = [] if dim is None else [dim]
    return x.amin(dims, keepdim), x.amax(dims, keepdim)


def vector_norm(
    x: Tensor, p: Any = 2, dims: Any = None, keepdim: bool = False, dtype: Any = None
) -> Any:
    require(type(p) in (int, float), "p is a number")
    # The powers of a float64 near the ends of its range are not float64s.
    largest = x.detach().abs().max().item() if x.numel() else 1.0
    if p != 0 and (0 < largest < 1e-100 or 1e100 < largest < math.inf):
        return largest * aten.linalg_vector_norm(x / largest, p, dims, keepdim, dtype=dtype)
    return aten.linalg_vector_norm(x, p, dims, keepdim, dtype=dtype)


def norm(x: Tensor, p: Any = 2, dims: Any = None, keepdim: bool = False) -> Any:
    p = 2 if p is None else p
    if x.numel() == 0 and type(p) in (int, float):
        return vector_norm(x, 1, dims, keepdim) + (math.inf if p < 0 else 0.0)
    return vector_norm(x, p, dims, keepdim)


def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    """Written as a product, which neither overflows nor cancels in the tails."""
    require(x.is_floating_point() and approximate in ("none", "tanh"), "a float, in a known form")
    if x.dtype != torch.float64:
        return functional.gelu(x, approximate=approximate)
    if approximate == "tanh":
        return x * torch.sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))
    return x * (0.5 * torch.erfc(-x * math.sqrt(0.5)))


def gated(activation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def operator(gate: Tensor, up: Tensor, *form: str) -> Tensor:
        require((gate.shape, gate.dtype) == (up.shape, up.dtype), "the operands are alike")
        return activation(gate, *form) * up

    return operator


def rms_norm(x: Tensor, shape: list[int], weight: Any = None, eps: Any = None) -> Tensor:
    require(x.is_floating_point(), "the input is a float")
    require(weight is None or weight.is_floating_point(), "the weight is a float")
    # The squares of a float64 near the top of its range are not float64s.
    largest = x.detach().abs().max().item() if x.numel() else 1.0
    if 1e100 < largest < math.inf:
        x, eps = x / (largest * 1e-100), 0.0
    return torch.rms_norm(x, shape, weight, eps)


def product(operator: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def of_floats(*operands: Tensor | None) -> Tensor:
        dtypes = {x.dtype for x in operands if x is not None}
        require(len(dtypes) == 1 and dtypes.pop().is_floating_point, "one float dtype")
        return operator(*operands)

    return of_floats


def addmm(x: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
    return product(partial(torch.addmm, beta=beta, alpha=alpha))(x, a, b)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    dropout: float = 0.0,
    causal: bool = False,
    scale: float | None = None,
    gqa: bool = False,
) -> Tensor:
    """PyTorch's plain form. Its fused ones differ from it, and from each other, at the edges."""
    require(query.is_floating_point(), "the operands are floats")
    require(key.size(-2) == value.size(-2), "each key has a value")
    require(0 <= dropout <= 1, "dropout is a probability")
    if causal and mask is not None:
        past = torch.ones(query.size(-2), key.size(-2), dtype=torch.bool).tril()
        mask = torch.where(past, mask, False if mask.dtype == torch.bool else -math.inf)
        causal = False
    with sdpa_kernel(SDPBackend.MATH):
        return functional.scaled_dot_product_attention(
            query, key, value, mask, dropout, causal, scale=scale, enable_gqa=gqa
        )


def group_norm(
    x: Tensor, groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5, _: bool = True
) -> Tensor:
    """The mean is taken out first. PyTorch folds it into the bias, where it cancels."""
    require(all(p is None or p.is_floating_point() for p in (x, weight, bias)), "all are floats")
    require(groups > 0, "there is a group")
    # PyTorch's own has the refusals.
    gamma, beta = (p if p is None else p.to(x.dtype) for p in (weight, bias))
    torch.group_norm(x, groups, gamma, beta)
    y = x.to(torch.promote_types(x.dtype, torch.float32))
    y = y.reshape(x.size(0), groups, math.prod(x.shape[1:]) // groups)
    y = y - y.mean(2, keepdim=True)
    y = (y * (y.square().mean(2, keepdim=True) + eps).rsqrt()).reshape(x.shape)
    channels = [-1] + [1] * (x.dim() - 2)
    y = y if weight is None else y * weight.reshape(channels)
    y = y if bias is None else y + bias.reshape(channels)
    return y.to(x.dtype)


def cross_entropy(x: Tensor, target: Tensor, *options: Any) -> Any:
    require(not target.is_floating_point() and target.dtype != torch.bool, "class indices")
    require(all(0 <= smoothing <= 1 for smoothing in options[3:]), "smoothing is a share")
    return aten.cross_entropy_loss(x, target.long(), *options)


def with_dtype(operator: Any, position: int) -> Callable[..., Any]:
    """An operator that takes its `dtype` at this position."""

    def variant(*args: Any) -> Any:
        return operator(*args[:position], **dict(zip(["dtype"], args[position:], strict=False)))

    return variant


def rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    require(all(each.is_floating_point() for each in (x, cos, sin)), "all are floats")
    require(cos.shape == sin.shape and cos.dim() == x.dim() > 0, "the tables have x's rank")
    require(x.size(-1) == 2 * cos.size(-1), "each pair has one angle")
    a, b = x.to(torch.promote_types(x.dtype, torch.float32)).tensor_split(2, -1)
    cos, sin = cos.expand_as(a), sin.expand_as(a)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(x.dtype)


def has_usual_order(x: Tensor) -> bool:
    formats = (torch.contiguous_format, torch.channels_last, torch.channels_last_3d)
    return any(x.is_contiguous(memory_format=order) for order in formats)


def into_out(operator: Any, any_float: bool = False, ordered: bool = False) -> Callable[..., Any]:
    """The `out` variant of an operator, with ExecuTorch's checks."""

    def variant(x: Tensor, *rest: Any) -> Any:
        *args, out = rest
        require(isinstance(out, Tensor) and out.dim() == x.dim(), "out has the input's rank")
        require(out.is_floating_point() if any_float else out.dtype == x.dtype, "out's dtype fits")
        require(not ordered or (has_usual_order(x) and has_usual_order(out)), "usual dim order")
        return operator(x, *args).to(out.dtype)

    return variant


def unchanged(names: str) -> dict[str, Callable[..., Any]]:
    overloads = (name.partition(".") for name in names.split())
    return {
        f"{name}.{overload or 'default'}": getattr(getattr(aten, name), overload or "default")
        for name, _, overload in overloads
    }


def prefixed(operators: dict[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    return {ATEN + name: operator for name, operator in operators.items()}


# These only move or pick elements, so their answers have no tolerance.
EXACT = prefixed(
    unchanged(
        """select.int view reshape permute split.Tensor tensor_split.sections flip expand
        transpose.int t chunk unsqueeze squeeze.dim squeeze.dims unbind.int flatten.using_ints
        _unsafe_view alias detach max.dim min.dim max min amax amin argmax argmin"""
    )
    | {
        "contiguous.default": formatted(aten.contiguous.default),
        "clone.default": formatted(aten.clone.default),
        "slice.Tensor": slice_,
        "narrow.default": narrow,
        "narrow.Tensor": narrow,
        "split_with_sizes.default": split_with_sizes,
        "item.default": item,
        "_local_scalar_dense.default": item,
        "sym_size.int": sym_size,
        "aminmax.default": aminmax,
    }
)
EXACT |= {"paddle.slice": slice_axes, "paddle.reverse": reverse}

# No step of these subtracts, so even their smallest results have a small relative error.
POSITIVE = prefixed(
    unchanged("_softmax softmax.int _safe_softmax sigmoid tanh")
    | {
        "_softmax.out": into_out(aten._softmax.default, ordered=True),
        "norm.Scalar": norm,
        "norm.ScalarOpt_dim": norm,
        "linalg_vector_norm.default": vector_norm,
    }
)

SIGNED: dict[str, Callable[..., Any]] = {
    "burn_aten.swiglu": gated(aten.silu.default),
    "burn_aten.geglu": gated(gelu),
} | prefixed(
    unchanged("_log_softmax log_softmax.int glu silu layer_norm")
    | {
        "_log_softmax.out": into_out(aten._log_softmax.default, ordered=True),
        "glu.out": into_out(aten.glu.default, any_float=True),
        "gelu.default": gelu,
        "gelu.out": into_out(gelu),
        "rms_norm.default": rms_norm,
    }
)

# These add up terms of either sign, so their error follows the terms' size and not the result's.
SUMS: dict[str, Callable[..., Any]] = prefixed(
    {name: product(operator) for name, operator in unchanged("linear matmul mm bmm").items()}
    | {
        "addmm.default": addmm,
        "sum.default": with_dtype(aten.sum.default, 1),
        "sum.dim_IntList": with_dtype(aten.sum.dim_IntList, 3),
        "mean.default": with_dtype(aten.mean.default, 1),
        "mean.dim": with_dtype(aten.mean.dim, 3),
    }
)

# A small result of these is a difference of terms about as large as the largest result.
MIXTURES: dict[str, Callable[..., Any]] = {"burn_aten.rotary": rotary} | prefixed(
    {"scaled_dot_product_attention.default": attention, "group_norm.default": group_norm}
)

SIGNED |= prefixed(unchanged("logsumexp") | {"cross_entropy_loss.default": cross_entropy})

OPERATORS = EXACT | POSITIVE | SIGNED | SUMS | MIXTURES

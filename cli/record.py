#!/usr/bin/env python3
"""Record the calls that a PyTorch program makes to burn-aten's operators, to check a port.

From the command line, on a whole script:

    python record.py --out calls.jsonl model.py [its arguments]

Or around the part that matters:

    from record import Recorder

    with Recorder("calls.jsonl"):
        model(tokens)

Each call that computes is written with its answer and its gradients, computed in float64.
`burn-aten replay --check calls.jsonl` then compares burn-aten with them, and says which calls
were skipped and why. This file needs only PyTorch.
"""

import argparse
import base64
import functools
import json
import math
import os
import runpy
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.modules.module import (
    register_module_forward_pre_hook,
    register_module_parameter_registration_hook,
)
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from torch.utils._python_dispatch import TorchDispatchMode

# ---- The operators


def names(text: str) -> set[str]:
    return {name if "." in name else f"{name}.default" for name in text.split()}


# These pick or round elements, or give no floats, so their answers have no tolerance.
EXACT = names(
    """embedding index_select gather index.Tensor cat concat stack roll flip repeat
    repeat_interleave.self_int pad constant_pad_nd tril triu _to_copy floor ceil
    where.self where.ScalarSelf where.ScalarOther where.Scalar masked_fill.Scalar masked_fill.Tensor
    max min max.dim min.dim amax amin aminmax argmax argmin max_pool1d max_pool2d
    eq.Tensor eq.Scalar ne.Tensor ne.Scalar lt.Tensor lt.Scalar le.Tensor le.Scalar
    gt.Tensor gt.Scalar ge.Tensor ge.Scalar isnan isinf any any.dim all all.dim
    __and__.Tensor __and__.Scalar __or__.Tensor __or__.Scalar __xor__.Tensor __xor__.Scalar
    bitwise_and.Tensor bitwise_and.Scalar bitwise_or.Tensor bitwise_or.Scalar bitwise_xor.Tensor
    bitwise_xor.Scalar bitwise_not logical_and logical_or logical_not"""
)
NORMS = names("norm.Scalar norm.ScalarOpt_dim linalg_vector_norm")
ARITHMETIC = names(
    "add.Tensor add.Scalar sub.Tensor sub.Scalar rsub.Tensor rsub.Scalar mul.Tensor mul.Scalar neg"
)
# The error of these follows the size of each result.
FUNCTIONS = names(
    """div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode floor_divide remainder.Tensor
    remainder.Scalar reciprocal pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar square outer diff
    abs sign exp log log1p sqrt rsqrt sin cos erf maximum minimum max.other min.other
    clamp clamp.Tensor clamp_min clamp_min.Tensor clamp_max clamp_max.Tensor
    gelu silu sigmoid tanh glu relu relu6 leaky_relu elu softplus hardtanh hardsigmoid hardswish
    _softmax softmax.int _safe_softmax _log_softmax log_softmax.int logsumexp cross_entropy_loss
    rms_norm _weight_norm upsample_nearest1d.vec upsample_nearest2d.vec"""
)
# These add up terms of either sign, so their error follows the terms' size and not the result's.
SUMS = names(
    """linear matmul mm bmm addmm baddbmm sum sum.dim_IntList mean mean.dim cumsum
    conv1d conv1d.padding conv2d conv2d.padding conv_transpose1d conv_transpose2d.input
    avg_pool1d avg_pool2d adaptive_avg_pool1d adaptive_avg_pool2d _adaptive_avg_pool2d"""
)
# A small result of these is a difference of terms about as large as the largest result.
MIXTURES = names(
    """scaled_dot_product_attention layer_norm group_norm batch_norm lstm.input gru.input
    upsample_linear1d.vec upsample_bilinear2d.vec upsample_bicubic2d.vec"""
)
OPERATORS = EXACT | NORMS | ARITHMETIC | FUNCTIONS | SUMS | MIXTURES
# Each gradient of these is a sum of products, in which no value of an argument is a special case.
LINEAR = SUMS | ARITHMETIC | names("embedding index_select gather index.Tensor cat stack")

DROPOUTS = {"dropout", "native_dropout", "feature_dropout", "alpha_dropout"}
CASTS = {"to", "_to_copy", "type_as"}
# These make or move a tensor, or ask about one. Views are known by their schemas.
MOVES = set(
    """empty_like zeros_like ones_like full_like rand_like randn_like randint_like new_empty
    new_empty_strided new_zeros new_ones new_full fill zero normal uniform random clone copy
    lift_fresh_copy set resize _unsafe_view unsafe_split unsafe_split_with_sizes unsafe_chunk item
    _local_scalar_dense is_nonzero is_same_size sym_size sym_numel sym_stride sym_storage_offset
    is_pinned _pin_memory record_stream _has_compatible_shallow_copy_type _assert_async
    _assert_tensor_metadata""".split()  # noqa: SIM905
)
# PyTorch's kernels for scaled_dot_product_attention.
ATTENTIONS = {
    "_scaled_dot_product_flash_attention_for_cpu",
    "_scaled_dot_product_flash_attention",
    "_scaled_dot_product_efficient_attention",
    "_scaled_dot_product_cudnn_attention",
}

UNKNOWN = "not among burn-aten's operators"
RANDOM = "with a random result"
REFUSED = "refused by PyTorch on a CPU"
REPEATED = "like earlier calls but for the values"


class SkippedError(Exception):
    """The call is not written; the message says why."""


@dataclass
class Call:
    """An operator, such as `add.Tensor`, with all its arguments by position."""

    name: str
    args: list[Any]


def overload(name: str) -> Any:
    packet, variant = name.split(".")
    return getattr(getattr(torch.ops.aten, packet), variant)


def family(func: Any) -> str:
    """`add` for each of `add.Tensor`, `add_.Scalar` and `add.out`."""
    name: str = func._schema.name.removeprefix("aten::")
    if name.endswith("__"):
        return name.replace("__i", "__")
    return name.removesuffix("_")


def only_moves(func: Any) -> bool:
    """Whether the operator only makes, moves or views tensors."""
    is_view = func.is_view or torch.Tag.inplace_view in func.tags
    takes_tensors = any("Tensor" in kind for kind in parameter_types(func))
    return is_view or not takes_tensors or family(func) in MOVES or func.namespace == "prim"


def parameter_types(func: Any) -> list[str]:
    return [str(formal.type) for formal in func._schema.arguments if not formal.is_out]


@functools.cache
def plain_form(func: Any) -> str | None:
    """The one of OPERATORS that `func` is, or is the in-place or `out` form of."""
    if (own := str(func).removeprefix("aten.")) in OPERATORS:
        return own
    for name in sorted(OPERATORS):
        is_related = name.startswith(f"{family(func)}.")
        if is_related and parameter_types(overload(name)) == parameter_types(func):
            return name
    return None


def by_name(func: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Every argument but `out`, in the order of the schema, defaults included."""
    return {
        formal.name: args[at] if at < len(args) else kwargs.get(formal.name, formal.default_value)
        for at, formal in enumerate(func._schema.arguments)
        if not formal.is_out
    }


def translated(func: Any, named: dict[str, Any]) -> Call | None:
    """burn-aten's form of a call, or None if the call computes nothing."""
    name, values = family(func), list(named.values())
    if name in CASTS:
        dtype = named["other"].dtype if "other" in named else named["dtype"]
        is_move = dtype in (None, values[0].dtype)
        return None if is_move else Call("_to_copy.default", [values[0], dtype])
    if only_moves(func):
        return None
    share = named["p"] if name in DROPOUTS else named.get("dropout_p", named.get("dropout"))
    if share and named.get("train") is not False:
        raise SkippedError(RANDOM)
    if name in DROPOUTS:
        return None
    if call := from_kernel(name, named):
        return call
    if form := plain_form(func):
        return Call(form, values)
    is_random = torch.Tag.nondeterministic_seeded in func.tags
    raise SkippedError(RANDOM if is_random else UNKNOWN)


def from_kernel(name: str, named: dict[str, Any]) -> Call | None:
    """The layer's own call, where PyTorch has already turned it into that of a kernel."""
    x, *rest = named.values()
    match name:
        case "native_layer_norm":
            return Call("layer_norm.default", [x, *rest])
        case "_fused_rms_norm":
            return Call("rms_norm.default", [x, *rest])
        case "native_group_norm":
            weight, bias, *_, groups, eps = rest
            return Call("group_norm.default", [x, groups, weight, bias, eps])
        case "native_batch_norm" | "cudnn_batch_norm" | "miopen_batch_norm":
            return Call("batch_norm.default", [x, *rest, False])
        case "_weight_norm_interface":
            return Call("_weight_norm.default", [x, *rest])
        case "max_pool2d_with_indices":
            return Call("max_pool2d.default", [x, *rest])
        case "_softmax" | "_log_softmax" if named["half_to_float"]:
            return Call(f"{name[1:]}.int", [x, named["dim"], torch.float32])
        case "reflection_pad1d" | "reflection_pad2d":
            return Call("pad.default", [x, *rest, "reflect"])
        case "replication_pad1d" | "replication_pad2d":
            return Call("pad.default", [x, *rest, "replicate"])
        case "nll_loss_forward" if is_log_probability(x):
            # A second log_softmax changes nothing, so this is the cross entropy of `x`.
            return Call("cross_entropy_loss.default", [x, *rest])
        case "convolution" if x.dim() in (3, 4):
            weight, bias, stride, padding, dilation, transposed, extra, groups = rest
            common = [x, weight, bias, stride, padding]
            if not transposed:
                return Call(f"conv{x.dim() - 2}d.default", [*common, dilation, groups])
            form = "conv_transpose1d.default" if x.dim() == 3 else "conv_transpose2d.input"
            return Call(form, [*common, extra, groups, dilation])
        case "mkldnn_rnn_layer":
            # One direction of one layer of an LSTM.
            x = x.flip(0) if named["reverse"] else x
            state = [each.reshape(1, x.size(1), -1) for each in rest[4:6]]
            weights = rest[:4] if named["has_biases"] else rest[:2]
            options = [named["has_biases"], 1, 0.0, False, False, False]
            return Call("lstm.input", [x, state, weights, *options])
    if name in ATTENTIONS:
        key, value, mask = *rest[:2], named.get("attn_mask", named.get("attn_bias"))
        options = [0.0, named["is_causal"], named["scale"], x.size(1) != key.size(1)]
        return Call("scaled_dot_product_attention.default", [x, key, value, mask, *options])
    if f"{name}.vec" in OPERATORS and "scale_factors" not in named:
        scales = [value for key, value in named.items() if key.startswith("scales")]
        corners = [named["align_corners"]] if "align_corners" in named else []
        if None in scales:
            return Call(f"{name}.vec", [x, named["output_size"], *corners, None])
        return Call(f"{name}.vec", [x, None, *corners, scales])
    return None


def is_log_probability(x: Tensor) -> bool:
    return is_plain(x) and bool((x.float().logsumexp(-1).abs() < 0.01).all())


def is_plain(x: Tensor) -> bool:
    is_dense = x.layout == torch.strided and not x.is_meta and not x.is_nested
    return is_dense and type(x) in (Tensor, torch.nn.Parameter)


# ---- Tensors and their strides


@dataclass
class Cycle:
    """A tensor that is written as a few values, which repeat."""

    values: Tensor
    shape: torch.Size

    def filled(self) -> Tensor:
        length = self.shape.numel()
        return self.values.repeat(math.ceil(length / len(self.values)))[:length].view(self.shape)


def map_tensors(value: Any, change: Callable[[Any], Any]) -> Any:
    """`value` with each tensor changed, in the order in which they are written."""
    if isinstance(value, Call):
        return Call(value.name, map_tensors(value.args, change))
    if isinstance(value, list | tuple):
        return [map_tensors(item, change) for item in value]
    return change(value) if isinstance(value, Tensor | Cycle) else value


def tensors_in(value: Any) -> list[Any]:
    found: list[Any] = []
    map_tensors(value, found.append)
    return found


def with_strides(x: Tensor) -> Tensor | Call:
    """Views of a row-major copy that have the strides of `x`, or else just its values."""
    x = x.detach()
    if x.is_contiguous():
        return x.to("cpu", copy=True)
    repeated = [dim for dim in range(x.dim()) if x.stride(dim) == 0 and x.size(dim) > 1]
    if repeated:
        return Call("expand.default", [with_strides(x.narrow(repeated[0], 0, 1)), x.shape])
    order = sorted(range(x.dim()), key=lambda dim: (x.shape[dim] > 1, -x.stride()[dim]))
    if order != sorted(order):
        inverse = [order.index(dim) for dim in range(x.dim())]
        return Call("permute.default", [with_strides(x.permute(order)), inverse])
    shape = enclosing_shape(x)
    if shape is None or math.prod(shape) > max(4 * x.numel(), 1 << 22):
        return x.contiguous().cpu()
    # The gaps are zeros: what lay there is no business of this call.
    stored = torch.zeros(shape, dtype=x.dtype, device="cpu")
    stored.as_strided(x.shape, x.stride()).copy_(x)
    result: Tensor | Call = stored
    for dim, size in enumerate(x.shape):
        step = x.stride(dim) if dim == x.dim() - 1 else 1
        if size != shape[dim]:
            result = Call("slice.Tensor", [result, dim, 0, size * step, step])
    return result


def enclosing_shape(x: Tensor) -> list[int] | None:
    """The row-major shape of which `x`, whose strides descend, is a slice. Windows have none."""
    shape, unit = [1] * x.dim(), 1
    dims = [dim for dim in range(x.dim()) if x.size(dim) > 1]
    for dim in reversed(dims):
        extent = (x.size(dim) - 1) * x.stride(dim) + unit
        pitch = extent if dim == dims[0] else x.stride(dim - 1)
        if pitch < extent or pitch % unit:
            return None
        shape[dim], unit = pitch // unit, pitch
    return shape


# ---- The lines of the file

Json = Any

ATEN = "torch.ops.aten."
FLOATS = ["float64", "float32", "float16", "bfloat16"]
INTEGERS = ["int64", "int32", "int16", "int8", "uint8"]
COMPLEX = ["complex64", "complex128"]
DTYPES: dict[str, torch.dtype] = {
    name: getattr(torch, name) for name in [*FLOATS, *INTEGERS, *COMPLEX, "bool"]
}
# The limits of `replay`, on a line and on the results and gradient of one call.
MAX_LINE_BYTES = 256 << 20
MAX_ELEMENTS = 1 << 26
# A tensor of more elements is written in base64.
MAX_READABLE = 64


def encode(value: Any) -> Json:
    """A value as JSON, with the elements of its tensors as numbers."""
    if isinstance(value, Tensor):
        data = encode(value.detach().reshape(-1).tolist())
        return {"dtype": encode(value.dtype), "shape": list(value.shape), "data": data}
    if isinstance(value, torch.dtype):
        return str(value).removeprefix("torch.")
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, complex):
        return encode([value.real, value.imag])
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


def compact(value: Any) -> Json:
    """A value or a call as JSON, with all but small tensors in base64."""
    if isinstance(value, Call):
        return {"op": ATEN + value.name, "args": compact(value.args)}
    if isinstance(value, list | tuple):
        return [compact(item) for item in value]
    if isinstance(value, Cycle):
        few = encode(value.values)
        return {"dtype": few["dtype"], "shape": list(value.shape), "cycle": few["data"]}
    if isinstance(value, Tensor) and value.numel() > MAX_READABLE:
        raw = bytearray(value.nbytes)
        torch.frombuffer(raw, dtype=value.dtype).copy_(value.detach().reshape(-1))
        text = base64.b64encode(raw).decode()
        return {"dtype": encode(value.dtype), "shape": list(value.shape), "base64": text}
    return encode(value)


def line(case: dict[str, Json]) -> str:
    return json.dumps(case, separators=(",", ":"), allow_nan=False) + "\n"


def require_line_holds(length: float) -> None:
    if length >= MAX_LINE_BYTES:
        raise SkippedError("too large for a line of 256 MiB")


def require_room(tensors: list[Any], answer: list[Tensor]) -> None:
    """Refuses, before any is encoded, a line with these tensors or with this answer."""
    require_line_holds(sum(x.nbytes for x in tensors if isinstance(x, Tensor)) * 4 / 3)
    if sum(x.numel() for x in answer) > MAX_ELEMENTS:
        raise SkippedError(f"with an answer of more than {MAX_ELEMENTS} elements")


# ---- The right answers

# Relative and absolute, from the coarsest dtype to the finest.
TOLERANCE = {
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float16: (2e-3, 1e-5),
    torch.float32: (3e-5, 2e-6),
    torch.float64: (1e-11, 1e-13),
}
GRADIENT_TOLERANCE = {
    torch.bfloat16: (6.4e-2, 1.6e-2),
    torch.float16: (8e-3, 2e-3),
    torch.float32: (1.2e-4, 3e-5),
    torch.float64: (4e-11, 1e-11),
}
# The lengths of cycles. They are primes, so that a misplaced row or column shows.
COTANGENT_PERIOD = 1009
SAMPLE_PERIOD = 1013


def run(call: Call) -> list[Tensor]:
    """PyTorch's results."""
    func, args, kwargs = overload(call.name), [], {}
    for formal, value in zip(func._schema.arguments, evaluated(call.args), strict=False):
        if formal.kwarg_only:
            kwargs[formal.name] = value
        else:
            args.append(value)
    # The fused forms of attention differ from the plain one, and from each other, at the edges.
    is_attention = call.name == "scaled_dot_product_attention.default"
    with sdpa_kernel(SDPBackend.MATH) if is_attention else nullcontext():
        results = func(*args, **kwargs)
    return [results] if isinstance(results, Tensor) else list(results)


def evaluated(value: Any) -> Any:
    if isinstance(value, list):
        return [evaluated(item) for item in value]
    return run(value)[0] if isinstance(value, Call) else value


def copied(call: Call) -> Call:
    """The call on tensors of its own, which an operator may write to and autograd may mark."""
    result: Call = map_tensors(call, lambda x: x.filled() if isinstance(x, Cycle) else x.clone())
    return result


def widened(call: Call) -> Call:
    """The same call in float64."""

    def wide(x: Tensor) -> Tensor:
        return x.to(torch.complex128) if x.is_complex() else x.double() if is_float(x) else x

    args = map_tensors(copied(call).args, wide)
    args = [torch.float64 if isinstance(a, torch.dtype) and a in TOLERANCE else a for a in args]
    if call.name == "rms_norm.default" and args[3] is None:
        dtype = torch.promote_types(tensors_in(call)[0].dtype, torch.float32)
        args[3] = torch.finfo(dtype).eps
    return Call(call.name, args)


def magnitudes(call: Call) -> Call:
    """The call with no negative term, so that each sum is the size of its terms."""
    result: Call = map_tensors(widened(call), lambda x: finite(x).abs() if is_float(x) else x)
    if call.name in ("addmm.default", "baddbmm.default"):
        # What is added may be a mask, whose size says nothing about the other elements.
        result.args[0] = map_tensors(result.args[0], torch.zeros_like)
    return result


def is_float(x: Tensor) -> bool:
    return x.dtype in TOLERANCE


def finite(x: Tensor) -> Tensor:
    return x.nan_to_num(0.0, 0.0, 0.0)


def largest(tensors: list[Tensor]) -> float:
    """The largest finite magnitude."""
    return max((finite(x).abs_().max().item() for x in tensors if x.numel()), default=0.0)


def coarsest(tensors: list[Tensor]) -> torch.dtype:
    dtypes = {x.dtype for x in tensors}
    return next(dtype for dtype in TOLERANCE if dtype in dtypes)


def cancellation(dtype: torch.dtype, results: list[Tensor], terms: list[Tensor] | None) -> float:
    """The absolute error that is fair where terms of either sign are added up."""
    share = TOLERANCE[dtype][0] / 2
    if terms is None:
        return share * largest(results)
    # Halves are added in float32.
    eps, size = torch.finfo(torch.promote_types(dtype, torch.float32)).eps, largest(terms)
    return max(share * min(largest(results), size), 4 * eps * size)


def tolerance(
    usual: tuple[float, float], cancelled: float, own: list[Tensor], right: list[Tensor]
) -> list[float]:
    """The tolerance for the answer `right`, for which PyTorch gave `own` in the call's dtypes."""
    relative, absolute = usual
    size = largest(right)
    # The usual absolute tolerance would let zeros pass for results that are all small.
    allowed = max(absolute * min(size or 1.0, 1.0), cancelled)
    if own[0].dtype == torch.float16:
        allowed = max(allowed, 6e-8)  # One step between subnormals.
    # Some inputs make every kernel lose digits. PyTorch's own error shows how many.
    errors = [(a - b).abs_() for a, b in zip(own, right, strict=True)]
    pairs = zip(errors, right, strict=True)
    lost = 4 * largest([error[error > relative / 4 * b.abs()] for error, b in pairs])
    if lost > max(allowed, absolute, size / 10):
        raise SkippedError("on values for which PyTorch's own answer is far from that of float64")
    return [relative, float(f"{max(allowed, lost, 1e-37):.2g}")]


def forward_case(call: Call, own: list[Tensor]) -> dict[str, Json]:
    """The call with its right results. `own` are PyTorch's, in the call's dtypes."""
    require_room([*tensors_in(call), *own], own)
    if call.name in EXACT or not is_float(own[0]):
        return {**compact(call), "expect": {"outputs": compact(own)}}
    right, dtype = run(widened(call)), coarsest([*own, *tensors_in(call)])
    cancelled = 0.0
    if call.name in SUMS | MIXTURES:
        terms = run(magnitudes(call)) if call.name in SUMS else None
        cancelled = cancellation(dtype, right, terms)
    outputs = [wide.to(native.dtype) for wide, native in zip(right, own, strict=True)]
    return {
        **compact(call),
        "tolerance": tolerance(TOLERANCE[dtype], cancelled, own, right),
        "expect": {"outputs": compact(outputs)},
    }


def differentiable(call: Call) -> list[int]:
    """The positions, among the call's tensors, of those that have a gradient."""
    if call.name == "floor_divide.default":
        return []
    # The running statistics have none.
    args = call.args[:3] if call.name == "batch_norm.default" else call.args
    return [at for at, x in enumerate(tensors_in(args)) if is_float(x) and x.numel()]


def gradients(call: Call, positions: list[int], cotangent: Tensor) -> list[Tensor]:
    tensors = tensors_in(call)
    leaves = [tensors[at].requires_grad_() for at in positions]
    output = run(call)[0]
    found = torch.autograd.grad(output, leaves, cotangent.to(output.dtype), materialize_grads=True)
    return [gradient.to_dense() for gradient in found]


def sampled(x: Tensor, generator: torch.Generator) -> Tensor | Cycle:
    """A tensor of the same shape that is short to write: some of the values of `x`, repeated."""
    if not is_float(x) or x.numel() <= 8 * SAMPLE_PERIOD:
        return x
    # Zeros would check nothing, and the gaps of a strided tensor are full of them.
    values = x[x != 0] if x.any() else x.reshape(-1)
    picks = torch.randint(len(values), [SAMPLE_PERIOD], generator=generator)
    return Cycle(values[picks], x.shape)


def gradient_cases(call: Call, output: Tensor) -> Iterator[dict[str, Json] | SkippedError]:
    """For each float tensor, the call with its right gradient, or why there is no such line."""
    positions, tensors = differentiable(call), tensors_in(call)
    if not positions or not is_float(output) or output.numel() == 0:
        return
    generator = torch.Generator().manual_seed(0)
    # Odd multiples of 1/64 between -2 and 2, which every float dtype holds exactly.
    steps = torch.randint(-64, 64, [min(output.numel(), COTANGENT_PERIOD)], generator=generator)
    cotangent = Cycle(((2 * steps + 1) / 64).to(output.dtype), output.shape)
    weights, dtype = cotangent.filled(), coarsest([output, *tensors])
    terms = None
    if call.name in LINEAR:
        call = map_tensors(call, lambda x: sampled(x, generator))
        terms = gradients(magnitudes(call), positions, weights.abs())
    owns = gradients(copied(call), positions, weights)
    rights = gradients(widened(call), positions, weights)
    shared = compact(call) | {"cotangent": compact(cotangent)}
    for index, (at, own, right) in enumerate(zip(positions, owns, rights, strict=True)):
        cancelled = 0.0
        # The gradient of a tensor that was broadcast is a sum too.
        if call.name in LINEAR | MIXTURES or right.numel() < output.numel():
            cancelled = cancellation(dtype, [right], [terms[index]] if terms else None)
        try:
            require_room([*tensors_in(call), own], [output, own])
            allowed = tolerance(GRADIENT_TOLERANCE[dtype], cancelled, [own], [right])
        except SkippedError as reason:
            yield reason
        else:
            expect = {"grad": compact(right.to(own.dtype))}
            yield shared | {"wrt": at, "tolerance": allowed, "expect": expect}


# ---- The recorder

# What PyTorch raises for a call that it has no answer to.
FAILURES = (RuntimeError, IndexError, ValueError, TypeError)


class Recorder(TorchDispatchMode):
    """Writes the calls made inside a `with` block to `path`. Their results are left as they are.

    Calls on a tensor of more than `max_elements` are skipped. Of the calls that differ in the
    tensors' values alone, the first `repeats` are written, and with `gradients` the first one's
    gradients too.
    """

    def __init__(
        self,
        path: str | Path,
        max_elements: int = MAX_ELEMENTS,
        repeats: int = 1,
        gradients: bool = True,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.path, self.max_elements, self.repeats = Path(path).resolve(), max_elements, repeats
        self.gradients = gradients
        self.written = 0
        self.written_gradients = 0
        # For each reason, how many calls of each operator were left out.
        self.skipped: dict[str, Counter[str]] = {}
        # While this is set, calls are skipped, and it is the reason.
        self.paused: str | None = None
        self._noted: dict[str, Counter[str]] = {}
        self._seen: Counter[str] = Counter()
        self._refused: dict[str, str] = {}
        self._started = False
        self._process = os.getpid()

    def __enter__(self) -> "Recorder":
        # A second block with the same recorder adds to the file.
        if not self._started:
            self.path.write_text("")
            self._started = True
        super().__enter__()  # type: ignore[no-untyped-call]
        return self

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)  # type: ignore[no-untyped-call]
        for reason, operators in self._gaps():
            for name, calls in (operators - self._noted.get(reason, Counter())).most_common():
                self._write({"skipped": {"operator": name, "calls": calls, "reason": reason}})
            self._noted[reason] = operators.copy()
        print(self.summary(), file=sys.stderr)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # A forked process, such as a data loader's, must not write into the same file.
        if os.getpid() == self._process:
            try:
                self._record(func, by_name(func, args, kwargs))
            except SkippedError as reason:
                self._skip(func, str(reason))
        return func(*args, **kwargs)

    def summary(self) -> str:
        """How many calls were written, and which were skipped for which reason."""
        counts = f"{self.written} calls and {self.written_gradients} gradients"
        lines = [f"Wrote {counts} to {self.path}."]
        if REPEATED in self.skipped:
            lines.append(f"{self.skipped[REPEATED].total()} more calls were {REPEATED}.")
        for reason, operators in self._gaps():
            lines.append(f"Skipped {operators.total()}, {reason}:")
            lines += [f"  {count:6} {name}" for name, count in operators.most_common()]
        return "\n".join(lines)

    def _gaps(self) -> list[tuple[str, Counter[str]]]:
        """The skipped calls that no line stands for."""
        return sorted(item for item in self.skipped.items() if item[0] != REPEATED)

    def _skip(self, func: Any, reason: str) -> None:
        self.skipped.setdefault(reason, Counter())[str(func)] += 1

    def _record(self, func: Any, named: dict[str, Any]) -> None:
        if is_autograd_at_work():
            # The gradients of the forward calls stand for these.
            if self.gradients or only_moves(func):
                return
            raise SkippedError("in the backward pass, with gradients turned off")
        try:
            call = translated(func, named)
        except SkippedError as reason:
            raise SkippedError(self.paused or reason) from None
        if call is None:
            return
        if self.paused:
            raise SkippedError(self.paused)
        kind = repr([call.name, self._describe(call.name, call.args)])
        if kind in self._refused:
            raise SkippedError(self._refused[kind])
        if self._seen[kind] >= self.repeats:
            raise SkippedError(REPEATED)
        call = map_tensors(call, with_strides)
        # Autograd is off here, and the program may have set autocast or a default device. All
        # that belongs to a thread, so a new one is rid of it.
        try:
            with ThreadPoolExecutor(1) as thread:
                thread.submit(self._write_call, func, call, self._seen[kind] == 0).result()
        except SkippedError as reason:
            self._refused[kind] = str(reason)
            raise
        self._seen[kind] += 1

    def _describe(self, name: str, value: Any) -> Any:
        """All of an argument but a tensor's values. Refuses what cannot be written."""
        if isinstance(value, list | tuple):
            return [self._describe(name, item) for item in value]
        if not isinstance(value, Tensor):
            if not isinstance(value, int | float | str | torch.dtype | None):
                raise SkippedError(f"with an argument of type {type(value).__name__}")
            if isinstance(value, torch.dtype):
                require_dtype(name, value)
            return value
        if not is_plain(value):
            raise SkippedError("on a tensor that is not a plain array of values")
        require_dtype(name, value.dtype)
        if value.numel() > self.max_elements:
            raise SkippedError(f"on more than {self.max_elements} elements")
        return value.dtype, value.shape, value.stride()

    def _write_call(self, func: Any, call: Call, is_first: bool) -> None:
        label = f"{self.path.stem}/{self.written}"
        require_room(tensors_in(call), [])
        try:
            own = run(copied(call))
            self._write({"id": label} | forward_case(call, own))
        except FAILURES:
            raise SkippedError(REFUSED) from None
        self.written += 1
        if self.gradients and is_first:
            for reason in self._write_gradients(label, call, own[0]):
                self._skip(func, f"a gradient only, {reason}")

    def _write_gradients(self, label: str, call: Call, output: Tensor) -> set[str]:
        """Returns the reasons for those that it left out."""
        reasons = set()
        try:
            for case in gradient_cases(call, output):
                if isinstance(case, SkippedError):
                    reasons.add(str(case))
                else:
                    self._write({"id": f"{label}/grad{case['wrt']}"} | case)
                    self.written_gradients += 1
        except SkippedError as reason:
            reasons.add(str(reason))
        except FAILURES:
            reasons.add(REFUSED)
        return reasons

    def _write(self, case: dict[str, Json]) -> None:
        text = line(case)
        require_line_holds(len(text))
        with self.path.open("a", newline="\n") as file:
            file.write(text)


def require_dtype(name: str, dtype: torch.dtype) -> None:
    if dtype not in DTYPES.values() or (dtype.is_complex and name not in NORMS):
        raise SkippedError(f"on {encode(dtype)}")


def is_autograd_at_work() -> bool:
    """Whether a backward pass is making the call, other than in a `backward` written in Python."""
    node = torch._C._current_autograd_node()
    return node is not None and not isinstance(node, BackwardCFunction)


def pause_outside_the_model(recorder: Recorder) -> None:
    """Leaves out the loading of a model, and the steps of an optimizer.

    Loading lasts from when a module gets a parameter until a module is called.
    """

    def set_pause(reason: str | None) -> Callable[..., None]:
        def hook(*_: Any) -> None:
            recorder.paused = reason

        return hook

    register_module_parameter_registration_hook(set_pause("while a model was being loaded"))
    register_module_forward_pre_hook(set_pause(None))
    register_optimizer_step_pre_hook(set_pause("in an optimizer's step"))
    register_optimizer_step_post_hook(set_pause(None))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("calls.jsonl"), help="the file to write")
    parser.add_argument(
        "--max-elements", type=int, default=MAX_ELEMENTS, help="skip larger tensors"
    )
    parser.add_argument("--repeats", type=int, default=1, help="calls kept of each kind")
    parser.add_argument("--no-gradients", action="store_true", help="write only the results")
    parser.add_argument("script", type=Path)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.script.is_file():
        parser.error(f"there is no script {options.script}")
    if not options.out.parent.is_dir():
        parser.error(f"the folder of {options.out} does not exist")
    # The script finds its own modules, as under `python script`.
    sys.argv = [str(options.script), *options.arguments]
    sys.path[0] = str(options.script.resolve().parent)
    gradients = not options.no_gradients
    with Recorder(options.out, options.max_elements, options.repeats, gradients) as recorder:
        pause_outside_the_model(recorder)
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()

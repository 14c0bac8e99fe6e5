"""A call's right results and gradients, which PyTorch computes in float64."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from .calls import Call, Cycle, SkippedError, map_tensors, overload, tensors_in
from .lines import Json, compact, require_room
from .operators import EXACT, LINEAR, MIXTURES, SUMS
from .tolerances import (
    GRADIENT_TOLERANCE,
    TOLERANCE,
    cancellation,
    coarsest,
    finite,
    is_float,
    tolerance,
)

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

"""Writes a strided tensor as views of a row-major one."""

import math

import torch
from torch import Tensor

from .calls import Call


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

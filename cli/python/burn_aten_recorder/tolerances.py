"""How far from the float64 answer a right kernel may be."""

import torch
from torch import Tensor

from .calls import SkippedError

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

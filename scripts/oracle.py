"""The right answer to a call.

Each call runs twice. In its own dtypes it gives the refusal, or the results' dtypes and layouts;
in float64 it gives the values, which are then rounded.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from burn_aten_recorder.tolerances import GRADIENT_TOLERANCE, TOLERANCE
from calls import (
    ATEN,
    DTYPES,
    FLOATS,
    MEMORY_FORMATS,
    NON_FINITE,
    Call,
    Json,
    close,
    decode_tensor,
    encode,
)
from operators import EXACT, HALVES, MIXTURES, OPERATORS, POSITIVE, REFUSALS, SUMS

NAMED = DTYPES | MEMORY_FORMATS


@dataclass
class Twin:
    """One tensor in both runs."""

    native: Tensor
    wide: Tensor
    lod: Json = None

    def encode(self) -> Json:
        literal = encode(self.wide.to(self.native.dtype))
        return literal if self.lod is None else literal | {"lod": self.lod}


def widest(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def rounded(x: Tensor, dtype: torch.dtype) -> Tensor:
    """`x` with the values that `dtype` would give it. Gradients pass through unrounded."""
    result = x.to(widest(dtype), copy=True)
    result.data.copy_(x.detach().to(dtype))
    return result


def project(value: Any, side: Callable[[Twin], Tensor]) -> Any:
    if isinstance(value, list):
        return [project(item, side) for item in value]
    return side(value) if isinstance(value, Twin) else value


class Evaluation:
    """Runs one case, and notes what its tolerance and its `cpu_only` depend on."""

    def __init__(self, case: Call) -> None:
        self.case = case
        self.literals: list[Twin] = []
        self.inexact: set[str] = set()
        self.dtypes: set[torch.dtype] = set()
        self.cpu_only = False

    def argument(self, value: Json) -> Any:
        if isinstance(value, list):
            return [self.argument(item) for item in value]
        if isinstance(value, str):
            return float(value) if value in NON_FINITE else NAMED.get(value, value)
        if not isinstance(value, dict):
            return value
        if "op" in value:
            (result,) = self.results(value)
            return result
        native = decode_tensor(value)
        twin = Twin(native, native.to(widest(native.dtype), copy=True), value.get("lod"))
        if "cotangent" in self.case and len(self.literals) == self.case.get("wrt", 0):
            twin.native.requires_grad_()
            twin.wide.requires_grad_()
        self.literals.append(twin)
        self.dtypes.add(native.dtype)
        return twin

    def results(self, call: Call) -> list[Any]:
        op, args = call["op"], self.argument(call["args"])
        self.cpu_only |= depends_on_device(op.removeprefix(ATEN), args)
        native = OPERATORS[op](*project(args, lambda twin: twin.native))
        if isinstance(args[0], list):
            return args[0][::-1]
        wide = OPERATORS[op](*wide_arguments(op.removeprefix(ATEN), args))
        if not isinstance(native, list | tuple):
            native, wide = [native], [wide]
        if not wide or not isinstance(wide[0], Tensor):
            return list(wide)
        if op not in EXACT:
            self.inexact.add(op)
            self.dtypes.add(native[0].dtype)
            wide = [rounded(wide[0], native[0].dtype)]
        return [Twin(*pair) for pair in zip(native, wide, strict=True)]

    def gradient(self, output: Twin, side: Callable[[Twin], Tensor]) -> Json:
        y, leaf = side(output), self.literals[self.case.get("wrt", 0)]
        cotangent = decode_tensor(self.case["cotangent"]).to(y.dtype)
        (gradient,) = torch.autograd.grad(y, side(leaf), cotangent, materialize_grads=True)
        return encode(gradient.to(leaf.native.dtype))

    def expectation(self, results: list[Any]) -> Json:
        expect = {"outputs": [x.encode() if isinstance(x, Twin) else encode(x) for x in results]}
        if "cotangent" in self.case:
            expect["grad"] = self.gradient(results[0], lambda twin: twin.wide)
        return expect

    def cancellation(self, expect: Json, dtype: torch.dtype) -> float:
        """The absolute error that is fair where terms of either sign are added up."""
        error = 0.0
        if self.inexact & (SUMS.keys() | MIXTURES.keys()):
            error = TOLERANCE[dtype][0] / 2 * largest(expect)
        if self.inexact & SUMS.keys():
            # With no negative term, each sum is the size of its terms. Halves are added in f32.
            sizes = Evaluation(magnitudes(self.case))
            eps = torch.finfo(torch.promote_types(dtype, torch.float32)).eps
            error = max(error, 4 * eps * largest(sizes.expectation(sizes.results(sizes.case))))
        return float(f"{error:.2g}")

    def tolerance(self, expect: Json) -> tuple[float, float] | None:
        dtype = next((dtype for dtype in TOLERANCE if dtype in self.dtypes), torch.float64)
        relative, absolute = (GRADIENT_TOLERANCE if "cotangent" in self.case else TOLERANCE)[dtype]
        absolute = max(absolute, self.cancellation(expect, dtype))
        if "cotangent" in self.case:
            return relative, absolute
        if not self.inexact:
            return None
        if self.inexact <= POSITIVE.keys():
            # Subnormal results may be flushed to zero, or be one step off.
            return relative, 6e-8 if torch.float16 in self.dtypes else 1e-37
        return relative, absolute


def largest(expect: Json) -> float:
    """The largest finite magnitude among the results and the gradient."""
    tensors = [*expect["outputs"], expect.get("grad", {"data": []})]
    return max((abs(x) for each in tensors for x in each["data"] if type(x) is float), default=0.0)


def magnitudes(value: Json) -> Json:
    """The same call in float64, with each float's magnitude, and 0 for those not finite."""
    if isinstance(value, dict):
        return {key: magnitudes(item) for key, item in value.items()}
    if isinstance(value, list):
        return [magnitudes(item) for item in value]
    if isinstance(value, str):
        return 0.0 if value in NON_FINITE else "float64" if value in FLOATS else value
    return abs(value) if isinstance(value, float) else value


def depends_on_device(name: str, args: list[Any]) -> bool:
    """Whether the answer follows from a CPU's rules, or from a layout that only a CPU reports."""
    tensors = [arg.native for arg in args if isinstance(arg, Twin)]
    strided = not all(x.is_contiguous() for x in tensors)
    if name.startswith(("_softmax.", "_log_softmax.")):
        half_to_float = args[2:3] == [True] and tensors[0].dtype in HALVES
        return half_to_float or (strided and name.endswith(".out"))
    if name == "cross_entropy_loss.default" and tensors[0].dim():
        x, target = tensors[:2]
        counted = target.long()[target.long() != (args[4] if len(args) > 4 else -100)]
        outside = (counted < 0) | (counted >= x.size(min(1, x.dim() - 1)))
        return bool(outside.any()) and not target.is_floating_point()
    if name == "contiguous.default":
        return strided and args[1:] == [torch.preserve_format]
    return strided and name in ("view.default", "_unsafe_view.default")


def wide_arguments(name: str, args: list[Any]) -> list[Any]:
    wide: list[Any] = project(args, lambda twin: twin.wide)
    if isinstance(wide[-1], torch.dtype):
        return [rounded(wide[0], wide[-1]), *wide[1:-1]]
    if name == "rms_norm.default":
        wide += [None] * (4 - len(wide))
        if wide[3] is None:
            wide[3] = torch.finfo(torch.promote_types(args[0].native.dtype, torch.float32)).eps
    return wide


def answer(case: Call) -> Call:
    """The keys that make a call a case: `expect`, and `tolerance` and `cpu_only` where needed."""
    evaluation = Evaluation(case)
    keys: Call = {}
    try:
        results = evaluation.results(case)
    except REFUSALS:
        expect: Json = {"error": True}
    else:
        expect = evaluation.expectation(results)
        if tolerance := evaluation.tolerance(expect):
            keys["tolerance"] = list(tolerance)
    if evaluation.cpu_only:
        keys["cpu_only"] = True
    return keys | {"expect": expect}


def is_fair(case: Call) -> bool:
    """Whether PyTorch, in the case's own dtypes, gets its gradient with room to spare.

    A gradient that is a small difference of large terms is beyond any implementation.
    """
    evaluation = Evaluation(case)
    gradient = evaluation.gradient(evaluation.results(case)[0], lambda twin: twin.native)
    relative, absolute = case["tolerance"]
    return close(gradient, case["expect"]["grad"], relative / 2, absolute / 2)

"""The right answer to a call of a graph operator: PyTorch's own, in the call's own dtypes."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from burn_aten_recorder.tolerances import GRADIENT_TOLERANCE, TOLERANCE
from calls import ATEN, DTYPES, MEMORY_FORMATS, NON_FINITE, Call, Json, decode_tensor, encode
from operators import REFUSALS
from oracle import largest

WORDS = DTYPES | MEMORY_FORMATS | {"strided": torch.strided}
MODULES = {"_operator": operator, "math": math, "torch": torch}


def resolve(name: str) -> Callable[..., Any]:
    """The operator, with all its arguments by position."""
    if not name.startswith(ATEN):
        module, function = name.split(".")
        found: Callable[..., Any] = getattr(MODULES[module], function)
        return found
    packet, overload = name.removeprefix(ATEN).split(".")
    op = getattr(getattr(torch.ops.aten, packet), overload)

    def run(*args: Any) -> Any:
        pairs = list(zip(op._schema.arguments, args, strict=False))
        # The copy keeps a write away from the leaf whose gradient is wanted.
        positional = [
            value.clone() if each.is_write else value
            for each, value in pairs
            if not each.kwarg_only
        ]
        return op(*positional, **{each.name: value for each, value in pairs if each.kwarg_only})

    return run


def evaluate(value: Json, literals: list[Tensor], wrt: int | None) -> Any:
    """Runs the calls in `value`, and adds its tensors to `literals` in the order written."""
    if isinstance(value, list):
        return [evaluate(item, literals, wrt) for item in value]
    if isinstance(value, str):
        return float(value) if value in NON_FINITE else WORDS.get(value, value)
    if not isinstance(value, dict):
        return value
    if "op" in value:
        return resolve(value["op"])(*evaluate(value["args"], literals, wrt))
    literals.append(decode_tensor(value).requires_grad_(len(literals) == wrt))
    return literals[-1]


def graph_answer(case: Call) -> Call:
    """The keys that make a call a case: `expect`, and `tolerance` for a result of floats."""
    literals: list[Tensor] = []
    wrt = case.get("wrt", 0) if "cotangent" in case else None
    try:
        result = evaluate(case, literals, wrt)
    except (*REFUSALS, ZeroDivisionError):
        return {"expect": {"error": True}}
    results = [] if result is None else list(result) if isinstance(result, tuple) else [result]
    expect = {"outputs": encode(results)}
    if wrt is not None:
        cotangent = decode_tensor(case["cotangent"])
        (gradient,) = torch.autograd.grad(
            results[0], literals[wrt], cotangent, materialize_grads=True
        )
        expect["grad"] = encode(gradient)
    tensors = [x for x in results if isinstance(x, Tensor) and x.is_floating_point()]
    if not tensors:
        return {"expect": expect}
    dtypes = {x.dtype for x in tensors + literals}
    dtype = next(dtype for dtype in TOLERANCE if dtype in dtypes)
    relative, absolute = (TOLERANCE if wrt is None else GRADIENT_TOLERANCE)[dtype]
    # A small result may be a difference of terms about as large as the largest result.
    absolute = max(absolute, float(f"{relative / 4 * min(largest(expect), 100):.2g}"))
    return {"tolerance": [relative, absolute], "expect": expect}

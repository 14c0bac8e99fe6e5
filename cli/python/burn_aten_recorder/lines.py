"""The JSON lines that `replay` reads, and its limits."""

import base64
import json
import math
from typing import Any

import torch
from torch import Tensor

from .calls import Call, Cycle, SkippedError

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

"""The JSON form of operator calls, which the `replay` example reads."""

import base64
import math

import torch
from torch import Tensor

from burn_aten_recorder.lines import ATEN, COMPLEX, DTYPES, FLOATS, INTEGERS, Json, encode, line

# The recorder is one file that stands alone, so it holds what it shares with these scripts.
__all__ = ["ATEN", "COMPLEX", "DTYPES", "FLOATS", "INTEGERS", "Json", "encode", "line"]
__all__ += ["MEMORY_FORMATS", "NON_FINITE", "Call", "call", "close", "decode_tensor"]

Call = dict[str, Json]

MEMORY_FORMATS: dict[str, torch.memory_format] = {
    name: getattr(torch, name)
    for name in ["contiguous_format", "preserve_format", "channels_last", "channels_last_3d"]
}
NON_FINITE = ("inf", "-inf", "nan")


def call(op: str, *args: Json) -> Call:
    """A call of `op`. A name of PyTorch's may be short of its prefix and of `.default`."""
    if not op.startswith(("paddle.", "burn_aten.", "_operator.", "math.", "torch.")):
        op = ATEN + (op if "." in op else f"{op}.default")
    return {"op": op, "args": encode(args)}


def decode_tensor(literal: dict[str, Json]) -> Tensor:
    dtype, shape = DTYPES[literal["dtype"]], literal["shape"]
    if "base64" in literal:
        raw = bytearray(base64.b64decode(literal["base64"]))
        return torch.frombuffer(raw, dtype=dtype).reshape(shape)
    values = literal["cycle"] if "cycle" in literal else literal["data"]
    if dtype.is_complex:
        values = [complex(float(real), float(imaginary)) for real, imaginary in values]
    elif dtype.is_floating_point:
        values = [float(value) for value in values]
    flat, length = torch.tensor(values, dtype=dtype), math.prod(shape)
    if "cycle" in literal:
        flat = flat.repeat(math.ceil(length / len(values)))[:length]
    return flat.reshape(shape)


def close(got: Json, want: Json, relative: float, absolute: float) -> bool:
    """Whether two answers agree: floats within the tolerance, and all else exactly."""
    if type(got) is not type(want):
        return False
    if isinstance(want, dict):
        return got.keys() == want.keys() and all(
            close(got[key], want[key], relative, absolute) for key in want
        )
    if isinstance(want, list):
        return len(got) == len(want) and all(
            close(a, b, relative, absolute) for a, b in zip(got, want, strict=True)
        )
    if isinstance(want, float) and relative > 0:
        return math.isclose(got, want, rel_tol=relative, abs_tol=absolute)
    return repr(got) == repr(want)

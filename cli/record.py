#!/usr/bin/env python3
"""Record the calls that a PyTorch program makes to burn-aten's operators, to check a port.

From the command line, on a whole script:

    record.py --out calls.jsonl model.py [its arguments]

Or around the part that matters:

    with Recorder("calls.jsonl"):
        model(tokens)

Each call is written with its answer, computed in float64. `replay --check calls.jsonl` then
compares burn-aten with it. The calls that were skipped are listed on standard error, with why.
"""

import argparse
import math
import runpy
import sys
from collections import Counter
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from calls import ATEN, DTYPES, Call, Json, call, encode, line
from operators import OPERATORS
from oracle import answer

# Other names under which PyTorch dispatches the same computation.
ALIASES = {
    "_fused_rms_norm.default": "rms_norm.default",
    "_scaled_dot_product_flash_attention_for_cpu.default": "scaled_dot_product_attention.default",
    "native_group_norm.default": "group_norm.default",
    "native_layer_norm.default": "layer_norm.default",
}
# Arguments that do not change the values, and that burn-aten has defaults for.
IGNORED = {"memory_format", "implicit"}


class SkippedError(Exception):
    """The call is not written; the message says why."""


class Recorder(TorchDispatchMode):
    """Writes the calls made inside a `with` block to `path`. Their results are left as they are.

    Calls on a tensor of more than `max_elements` are skipped, and so are calls beyond the first
    `repeats` that differ in the tensors' values alone.
    """

    def __init__(self, path: str | Path, max_elements: int = 1 << 18, repeats: int = 2) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.path, self.max_elements, self.repeats = Path(path).resolve(), max_elements, repeats
        self.written = 0
        self.skipped: dict[str, Counter[str]] = {}
        self._seen: Counter[str] = Counter()

    def __enter__(self) -> Self:
        # A second block with the same recorder adds to the file.
        if self.written == 0:
            self.path.write_text("")
        super().__enter__()  # type: ignore[no-untyped-call]
        return self

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)  # type: ignore[no-untyped-call]
        print(self.summary(), file=sys.stderr)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        try:
            case = self._case(func, args, kwargs)
        except SkippedError as reason:
            self.skipped.setdefault(str(reason), Counter())[str(func)] += 1
        else:
            with self.path.open("a", newline="\n") as file:
                file.write(line({"id": f"{self.path.stem}/{self.written}"} | case))
            self.written += 1
        return func(*args, **kwargs)

    def summary(self) -> str:
        """How many calls were written, and which were skipped for which reason."""
        lines = [f"Wrote {self.written} calls to {self.path}."]
        for reason, names in sorted(self.skipped.items()):
            lines.append(f"Skipped {names.total()}, {reason}:")
            lines += [f"  {count:6} {name}" for name, count in names.most_common()]
        return "\n".join(lines)

    def _case(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Call:
        dispatched = str(func).removeprefix("aten.")
        name = ALIASES.get(dispatched, dispatched)
        if ATEN + name not in OPERATORS:
            raise SkippedError("not among burn-aten's operators")
        values = rearranged(dispatched, positional(func, args, kwargs))
        signature = repr([name, *map(self._describe, values)])
        self._seen[signature] += 1
        if self._seen[signature] > self.repeats:
            raise SkippedError("like earlier calls but for the values")
        case = call(name, *(self._tensor(v) if isinstance(v, Tensor) else v for v in values))
        # The program may have moved the default device, or turned autocast on.
        with torch.device("cpu"), torch.autocast("cpu", enabled=False):
            case |= answer(case)
        if "error" in case["expect"]:
            raise SkippedError("refused by burn-aten on a CPU")
        return case

    def _describe(self, value: Any) -> Any:
        """All of an argument but a tensor's values. Refuses what cannot be written."""
        if isinstance(value, list | tuple):
            return [self._describe(item) for item in value]
        if not isinstance(value, Tensor):
            if not isinstance(value, int | float | str | torch.dtype | None):
                raise SkippedError(f"with an argument of type {type(value).__name__}")
            return value
        plain = type(value) in (Tensor, torch.nn.Parameter) and value.layout == torch.strided
        if not plain or value.is_meta or value.is_nested:
            raise SkippedError("on a tensor that is not a plain array of values")
        if value.dtype not in DTYPES.values():
            raise SkippedError(f"on {encode(value.dtype)}")
        if value.numel() > self.max_elements:
            raise SkippedError(f"on more than {self.max_elements} elements")
        return value.dtype, value.shape, value.stride()

    def _tensor(self, x: Tensor) -> Json:
        """Views of a literal that have the strides of `x`, or else just its values."""
        x = x.detach()
        if x.is_contiguous():
            return encode(x)
        repeated = [dim for dim in range(x.dim()) if x.stride(dim) == 0 and x.size(dim) > 1]
        if repeated:
            return call("expand", self._tensor(x.narrow(repeated[0], 0, 1)), x.shape)
        order = sorted(range(x.dim()), key=lambda dim: (x.shape[dim] > 1, -x.stride()[dim]))
        if order != sorted(order):
            inverse = [order.index(dim) for dim in range(x.dim())]
            return call("permute", self._tensor(x.permute(order)), inverse)
        shape = enclosing_shape(x)
        if shape is None or math.prod(shape) > 4 * self.max_elements:
            return encode(x)
        # The gaps are zeros: what lay there is no business of this call.
        stored = torch.zeros(shape, dtype=x.dtype, device=x.device)
        stored.as_strided(x.shape, x.stride()).copy_(x)
        result = encode(stored)
        for dim, size in enumerate(x.shape):
            step = x.stride(dim) if dim == x.dim() - 1 else 1
            if size != shape[dim]:
                result = call("slice.Tensor", result, dim, 0, size * step, step)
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


def positional(func: Any, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """Every argument in the order of the schema, defaults included."""
    return [
        args[position] if position < len(args) else kwargs.get(formal.name, formal.default_value)
        for position, formal in enumerate(func._schema.arguments)
        if formal.name not in IGNORED
    ]


def rearranged(alias: str, values: list[Any]) -> list[Any]:
    """The arguments of an alias, in the order of the operator that it stands for."""
    if alias == "native_group_norm.default":
        x, weight, bias, *_, groups, eps = values
        return [x, groups, weight, bias, eps]
    if alias == "_scaled_dot_product_flash_attention_for_cpu.default":
        query, key, value, dropout, causal, mask, scale = values
        return [query, key, value, mask, dropout, causal, scale, query.size(1) != key.size(1)]
    return values


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("calls.jsonl"))
    parser.add_argument("--max-elements", type=int, default=1 << 18, help="skip larger tensors")
    parser.add_argument("--repeats", type=int, default=2, help="calls kept of each kind")
    parser.add_argument("script", type=Path)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.script.is_file():
        parser.error(f"there is no script {options.script}")
    if not options.out.parent.is_dir():
        parser.error(f"the folder of {options.out} does not exist")
    # The script finds its own modules, as under `python script`, even those named like ours.
    sys.argv = [str(options.script), *options.arguments]
    sys.path[0] = str(options.script.resolve().parent)
    for module in ("calls", "operators", "oracle"):
        del sys.modules[module]
    with Recorder(options.out, options.max_elements, options.repeats):
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()

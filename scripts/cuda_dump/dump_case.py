"""One case of a dump: its launches, and its tensors in their buffers."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

DTYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "u8": torch.uint8,
    "i32": torch.int32,
    "i64": torch.int64,
}


class CaseError(Exception):
    """A case that failed, or that cannot run. The message says why."""


@dataclass
class Launch:
    source: Path
    entry: str
    grid: list[int]
    block: list[int]
    shared: int
    pointers: list[int]
    params: bytes


@dataclass
class Operand:
    buffer: int
    dtype: str
    shape: list[int]
    strides: list[int]
    offset: int

    def view(self, buffers: list[torch.Tensor]) -> torch.Tensor:
        elements = buffers[self.buffer].view(DTYPES[self.dtype])
        return elements.as_strided(self.shape, self.strides, self.offset)


class Case:
    def __init__(self, path: Path) -> None:
        fields = json.loads(path.read_text())
        self.name: str = fields["name"]
        # Each input read once, and each output written once.
        self.bytes: int = fields["bytes"]
        self.sizes: list[int] = [buffer["bytes"] for buffer in fields["buffers"]]
        self.inputs = [Operand(**operand) for operand in fields["inputs"]]
        self.outputs = [Operand(**operand) for operand in fields["outputs"]]
        self.launches = [
            Launch(
                **launch
                | {
                    "source": path.parent / launch["source"],
                    "params": bytes.fromhex(launch["params"]),
                }
            )
            for launch in fields["launches"]
        ]
        call = fields["call"]
        self.operator: str
        self.arguments: Any
        self.operator, self.arguments = (call, None) if isinstance(call, str) else call.popitem()

    def buffers(self, device: str) -> list[torch.Tensor]:
        """Each buffer's bytes. Those of no input are all ones, which is NaN or -1."""
        buffers = [torch.full([size], 255, dtype=torch.uint8, device=device) for size in self.sizes]
        generator = torch.Generator(device).manual_seed(0)
        # An index names a column of the largest tensor.
        largest = max(self.inputs + self.outputs, key=lambda x: torch.Size(x.shape).numel())
        for operand in self.inputs:
            x = operand.view(buffers)
            if x.is_floating_point():
                x.normal_(generator=generator)
            else:
                x.random_(min(largest.shape[1], torch.iinfo(x.dtype).max), generator=generator)
        return buffers

"""A call with its tensors, and the reasons for which one is skipped."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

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


def is_plain(x: Tensor) -> bool:
    is_dense = x.layout == torch.strided and not x.is_meta and not x.is_nested
    return is_dense and type(x) in (Tensor, torch.nn.Parameter)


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

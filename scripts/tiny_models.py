"""The models that `make_exports.py` exports. Each shows one side of the format."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

hf: Any = transformers
FREE = Dim.DYNAMIC
SIZES = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 4}
# That of the tokenizer in examples/fixtures/tiny-bert.
VOCABULARY = 65


@dataclass
class Case:
    model: nn.Module
    # Positional and keyword arguments. The first call is traced.
    calls: list[tuple[tuple[Any, ...], dict[str, Any]]]
    dynamic: Any = None
    # Whether writes become outputs of the graph.
    functional: bool = False


@torch.no_grad()
def perturbed(model: Any) -> Any:
    """In eval mode, with no weight that is 0 or 1 and so could be left out unnoticed."""
    for parameter in model.parameters():
        parameter.add_(torch.randn_like(parameter), alpha=0.2)
    return model.eval()


def text_case(model: nn.Module, **constants: Any) -> Case:
    """The calls have padding, no padding, and a batch of one."""

    def tokens(batch: int, length: int, padding: int) -> dict[str, Any]:
        mask = torch.ones(batch, length, dtype=torch.int64)
        mask[-1, length - padding :] = 0
        ids = torch.randint(1, 40, (batch, length)) * mask
        return {"input_ids": ids, "attention_mask": mask} | constants

    calls = [tokens(3, 6, 2), tokens(2, 5, 0), tokens(1, 4, 1)]
    dynamic = {name: None if name in constants else {0: FREE, 1: FREE} for name in calls[0]}
    return Case(perturbed(model), [((), call) for call in calls], dynamic)


def bert() -> Case:
    config = hf.BertConfig(
        **SIZES, num_hidden_layers=1, vocab_size=VOCABULARY, max_position_embeddings=32
    )
    return text_case(hf.BertForSequenceClassification(config))


def llama() -> Case:
    config = hf.LlamaConfig(
        **SIZES, num_hidden_layers=1, num_key_value_heads=2, vocab_size=40, tie_word_embeddings=True
    )
    return text_case(hf.LlamaForCausalLM(config), use_cache=False)


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return x * cos + torch.cat([-x[..., 2:], x[..., :2]], -1) * sin


def tanh_gelu(x: Tensor, cubic: float) -> Tensor:
    return 0.5 * x * (1.0 + torch.tanh(math.sqrt(2 / math.pi) * (x + cubic * torch.pow(x, 3.0))))


class Spelled(nn.Module):
    """Gemma's norm and GPT-2's GELU as a gate, and then what only looks like a pattern."""

    def __init__(self) -> None:
        super().__init__()
        self.scale, self.angles = nn.Parameter(torch.zeros(4)), nn.Parameter(torch.zeros(2))

    def forward(self, x: Tensor) -> Tensor:
        y = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * (1 + self.scale)
        y = tanh_gelu(y, 0.044715) * x

        y = y * torch.rsqrt(y.pow(2).mean(-2, keepdim=True) + 1e-6)
        y = y * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        y = tanh_gelu(y, 0.5) + functional.silu(y) * x[..., :1]
        unequal, learned = torch.arange(4.0), torch.cat([self.angles, self.angles])
        y = rotated(rotated(y, unequal.cos(), unequal.sin()), learned.cos(), learned.sin())
        tiled = y[:, None, :2].expand(2, 2, 2, 3, 4).reshape(2, 4, 3, 4)
        return functional.scaled_dot_product_attention(y, tiled, tiled)


def spelled() -> Case:
    return Case(perturbed(Spelled()), [((torch.randn(2, 4, 3, 4),), {})])


class Awkward(nn.Module):
    """Weights of every layout, nested inputs, derived sizes, a guard, and a block without grad."""

    def __init__(self) -> None:
        super().__init__()
        storage = torch.randn(24)
        self.transposed = nn.Parameter(torch.randn(4, 3).t())
        self.front, self.stepped = nn.Parameter(storage[:4]), nn.Parameter(storage[8::4])
        self.temperature = nn.Parameter(torch.tensor(0.5))
        self.frozen = nn.Parameter(torch.randn(1, 1, 1, 1, 2, 2), requires_grad=False)
        self.repeated: Tensor = nn.Buffer(torch.randn(1, 4).expand(3, 4))
        self.chosen: Tensor = nn.Buffer(torch.tensor([True, False, True, True]), persistent=False)
        self.constant = torch.tensor([3, 1, 0, 2])

    def forward(self, x: Tensor, pair: dict[str, Tensor], count: int, negate: bool) -> Any:
        with torch.no_grad():
            offset = self.front * 2 / self.transposed.float().abs().sum()
        y = x @ (self.transposed + self.repeated) * self.temperature + offset + self.stepped
        y += pair["doubled"].view(-1, 2, 4).sum(1) * self.frozen.flatten() + self.front
        with torch.no_grad():
            y.clamp_(max=2)
        y = y.relu_()[:, self.constant].masked_fill(~self.chosen, -1.0)
        if pair["other"].shape[0] % 3 == 0:
            y = y + pair["other"].sum()
        picked = x[x > 0]
        return {"y": -y if negate else y, "more": (picked, x.shape[0] * count)}


def awkward() -> Case:
    def arguments(rows: int, others: int, count: int) -> Any:
        pair = {"doubled": torch.randn(2 * rows, 4), "other": torch.randn(others)}
        return (torch.randn(rows, 3), pair, count), {"negate": True}

    rows = Dim("rows", min=3, max=9)
    pair = {"doubled": {0: 2 * rows}, "other": {0: FREE}}
    dynamic = {"x": {0: rows}, "pair": pair, "count": FREE, "negate": None}
    return Case(Awkward(), [arguments(4, 6, 5), arguments(3, 9, 7)], dynamic)


class Counting(nn.Module):
    """It writes to a buffer."""

    def __init__(self) -> None:
        super().__init__()
        self.total: Tensor = nn.Buffer(torch.ones(3))

    def forward(self, x: Tensor) -> Tensor:
        with torch.no_grad():
            self.total.mul_(0.5).add_(x.sum(0))
        return x * self.total


class Watching(nn.Module):
    """A batch norm in training mode, whose running statistics are outputs too."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.counting = nn.BatchNorm1d(3), Counting()

    def forward(self, x: Tensor) -> Any:
        y = self.counting(self.norm(x).relu())
        return y, *(buffer + 0 for buffer in self.norm.buffers())


def stateful() -> Case:
    return Case(perturbed(Watching()).train(), [((torch.randn(4, 3),), {}) for _ in range(3)])


def functionalized() -> Case:
    return Case(Counting(), [((torch.randn(4, 3),), {}) for _ in range(3)], functional=True)


class Custom(nn.Module):
    """It needs an operator that a test adds."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.lerp(x, x * x, 0.25)


def custom() -> Case:
    return Case(Custom(), [((torch.randn(5),), {})])


class Refused(nn.Module):
    """It has each cause for a refusal."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(3, 3))

    def forward(self, x: Tensor) -> Any:
        y = x.cumprod(0)
        y[0] = 1.0
        with torch.autocast("cpu"):
            z = (y @ self.weight).digamma()
        with torch.no_grad():
            self.weight.mul_(2)
        return z, torch.cond(x.sum() > 0, lambda x: x.sinh(), lambda x: x + 1, (x,))


def refused() -> Case:
    return Case(Refused(), [((torch.randn(2, 3),), {})])


MODELS: dict[str, Callable[[], Case]] = {
    build.__name__: build
    for build in [bert, llama, spelled, awkward, stateful, functionalized, custom, refused]
}

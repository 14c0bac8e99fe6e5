"""PyTorch's side of the benchmark. The `bench` example starts it with a device and a thread count.

Each line of standard input is a request and gets one line in return, `{"ok": ...}` or
`{"error": "..."}`. The values, rows and samples mirror those in `bench/src`.
"""

import json
import math
import sys
import time
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

try:
    import torch
    from torch import Tensor
    from torch.nn import functional
except ImportError as error:
    print(json.dumps({"error": str(error)}))
    sys.exit(1)

PERIOD = 1_000_003
OFFSET = 7919
SAMPLES = 1021
EPS = 1e-5
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}

Row = dict[str, Any]
Call = Callable[[], Any]


@cache
def sequence() -> Tensor:
    """Values spread evenly over [-4, 4), and exact in float32."""
    bits = torch.arange(1, PERIOD + 1)
    for _ in range(2):
        bits = ((bits ^ (bits >> 16)) * 0x045D9F3B) & 0xFFFFFFFF
    return (bits >> 8).float() / (1 << 21) - 4


@lru_cache(maxsize=4)
def values(position: int, length: int, dtype: str, device: str, inference: bool) -> Tensor:
    with torch.inference_mode(inference):
        period = sequence().roll(-position * OFFSET).to(device, DTYPES[dtype])
        return period.repeat(math.ceil(length / PERIOD))[:length]


def operands(row: Row, device: str) -> list[Tensor]:
    """The input, then the second operand or the weight where the operator has one."""
    shape = row["shape"]
    match row["layout"]:
        case "transposed":
            x = tensor(row, device, 0, [*shape[:-2], shape[-1], shape[-2]]).transpose(-2, -1)
        case "channels_last":
            x = tensor(row, device, 0, [shape[0], *shape[2:], shape[1]]).movedim(-1, 1)
        case "stepped":
            x = tensor(row, device, 0, [*shape[:-1], 2 * shape[-1]])[..., ::2]
        case _:
            x = tensor(row, device, 0, shape)
    second = {"swiglu": shape, "geglu": shape, "rms_norm": shape[-1:]}.get(row["op"])
    return [x, tensor(row, device, 1, second)] if second else [x]


def tensor(row: Row, device: str, position: int, shape: list[int]) -> Tensor:
    return values(position, math.prod(shape), row["dtype"], device, not row["backward"]).view(shape)


def forward(row: Row, inputs: list[Tensor]) -> Call:
    """The row's call, with as little Python around it as possible."""
    x, second, dims = inputs[0], inputs[-1], row["dims"]
    dim = dims[0] if dims else 0
    norm = torch.linalg.vector_norm

    def gated(activation: Callable[[Tensor], Tensor]) -> Call:
        if row["backward"]:
            return lambda: activation(x) * second
        return lambda: activation(x).mul_(second)

    calls: dict[str, Call] = {
        "max": x.max,
        "max_with_indices": partial(x.max, dim, True),
        "min_with_indices": partial(x.min, dim, True),
        "argmax": partial(x.argmax, dim, True),
        "amax": partial(x.amax, dims, True),
        "amin": partial(x.amin, dims, True),
        "aminmax": partial(x.aminmax, dim=dim, keepdim=True) if dims else x.aminmax,
        "norm1": partial(norm, x, 1, dims, True),
        "norm2": partial(norm, x, 2, dims, True),
        "norm3": partial(norm, x, 3, dims, True),
        "norm_inf": partial(norm, x, math.inf, dims, True),
        "softmax": partial(x.softmax, dim),
        "log_softmax": partial(x.log_softmax, dim),
        "glu": partial(functional.glu, x, dim),
        "gelu": partial(functional.gelu, x),
        "gelu_tanh": partial(functional.gelu, x, approximate="tanh"),
        "silu": partial(functional.silu, x),
        "swiglu": gated(functional.silu),
        "geglu": gated(functional.gelu),
        "rms_norm": partial(torch.rms_norm, x, x.shape[-1:], second, EPS),
        "contiguous": x.contiguous,
        "copy_of_flip": partial(x.flip, dims),
        "copy_of_step2": lambda: x[(slice(None),) * dim + (slice(None, None, 2),)].contiguous(),
        "narrow": partial(x.narrow, dim, 1, x.shape[dim] // 2),
        "transpose": partial(x.transpose, 0, 1),
        "view": partial(x.view, -1),
        "split": partial(torch.split, x, x.shape[dim] // 4, dim),
    }
    return calls[row["op"]]


def timed_call(row: Row, device: str, inputs: list[Tensor]) -> Call:
    """The forward call, followed by the backward pass where the row has one."""
    if not row["backward"]:
        return forward(row, inputs)
    leaves = [x.detach().requires_grad_() for x in inputs]
    call = forward(row, leaves)
    cotangents: list[Tensor] = []

    def both() -> tuple[Tensor, Tensor]:
        y = as_list(call())[0]
        if not cotangents:
            cotangents.append(tensor(row, device, 2, list(y.shape)).to(y.dtype))
        return y, torch.autograd.grad(y, leaves, cotangents)[0]

    return both


def as_list(results: Any) -> list[Tensor]:
    return [results] if isinstance(results, Tensor) else list(results)


def sample(x: Tensor) -> list[float]:
    count = min(x.numel(), SAMPLES)
    positions = torch.arange(1, count + 1, device=x.device) * x.numel() // count - 1
    return list(x.detach().take(positions).double().tolist())


def turn(call: Call, device: str, pace: dict[str, float]) -> float:
    """The best time per call, by the rules of `Pace` in `timing.rs`."""
    start, calls, best, length = time.perf_counter(), 1, math.inf, pace["long_turn"]
    while True:
        batch = time.perf_counter()
        for _ in range(calls):
            call()
        if device == "cuda":
            torch.cuda.synchronize()
        seconds = time.perf_counter() - batch
        best = min(best, seconds / calls)
        if seconds < pace["batch"]:
            calls *= 2
        if time.perf_counter() - start >= length:
            return best
        length = pace["turn"]


def serve(device: str) -> None:
    row: Row = {}
    call: Call = list
    for line in sys.stdin:
        ((verb, argument),) = json.loads(line).items()
        if verb == "prepare":
            row = argument
        answer: Any = None
        with torch.inference_mode(not row["backward"]):
            if verb == "prepare":
                call = timed_call(row, device, operands(row, device))
                call()
            elif verb == "reference":
                exact = timed_call(row, device, [x.double() for x in operands(row, device)])
                answer = [sample(result) for result in as_list(exact())]
                del exact
            else:
                answer = turn(call, device, argument)
        if device == "cuda":
            torch.cuda.synchronize()
        print(json.dumps({"ok": answer}), flush=True)


def main() -> None:
    device, threads = sys.argv[1:]
    try:
        torch.set_num_threads(int(threads))
        if device == "cuda":
            hardware = torch.cuda.get_device_name()
        else:
            hardware = torch.backends.cpu.get_cpu_capability()
        print(json.dumps({"ok": f"{torch.__version__} ({hardware})"}), flush=True)
        serve(device)
    except Exception as error:
        print(json.dumps({"error": " ".join(str(error).split())}), flush=True)
        sys.exit(1)


if __name__ == "__main__":
    main()

"""PyTorch's side of the `accuracy` example, which starts it and sends it lines of JSON.

A request names a function and a file of f32 values. The results replace the first values in that
file, and the answer is their number.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

# The others are found by their names, and take no further argument.
FUNCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "softmax": lambda x: x.softmax(-1),
    "log_softmax": lambda x: x.log_softmax(-1),
    "logsumexp": lambda x: x.logsumexp(-1),
    "rms_norm": lambda x: functional.rms_norm(x, x.shape[-1:], eps=1e-5),
    "norm2": lambda x: torch.linalg.vector_norm(x, 2, -1),
    "norm3": lambda x: torch.linalg.vector_norm(x, 3, -1),
}


def main() -> None:
    hardware = torch.backends.cpu.get_cpu_capability()
    print(json.dumps({"ok": f"{torch.__version__} ({hardware})"}), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        name, file = request["function"], request["file"]
        function = FUNCTIONS.get(name) or getattr(torch.ops.aten, name)
        size = Path(file).stat().st_size // 4
        values = torch.from_file(file, shared=True, size=size, dtype=torch.float32)
        results = function(values.view(-1, request["row"])).flatten()
        values[: len(results)] = results
        del values
        print(json.dumps({"ok": len(results)}), flush=True)


if __name__ == "__main__":
    main()

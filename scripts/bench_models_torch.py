"""PyTorch's side of the `bench_models` example, which starts it with a device and a thread count.

Each line of standard input is a request and gets one line in return, `{"ok": ...}` or
`{"error": "..."}`. The requests and the tasks mirror those in `examples/src/benchmark`.
"""

import json
import math
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Keeps the profiler's log out of the report.
os.environ.setdefault("KINETO_LOG_LEVEL", "6")

try:
    import torch
    import transformers
    from torch import Tensor
    from torch.nn import functional
    from transformers import BertModel, LlamaForCausalLM
except ImportError as error:
    print(json.dumps({"error": str(error)}))
    sys.exit(1)

SIMILARITY_SCALE = 20
TUNED_ALLOCATOR = "THP_MEM_ALLOC_ENABLE" in os.environ or "MALLOC_MMAP_MAX_" in os.environ

Job = dict[str, Any]
Start = Callable[[], object]
# Does the task once, and calls its argument where the part that counts begins. The output is in
# main memory, so a GPU has finished by then.
Run = Callable[[Start], Tensor]


def pretrained(kind: Any, job: Job, device: str, **options: Any) -> Any:
    """The job's model in float32, with dropout off."""
    files = [Path(file) for file in job["files"]]
    options |= {"dtype": torch.float32, "attn_implementation": "sdpa"}
    with tempfile.TemporaryDirectory() as links:
        folder = files[0].parent
        # `transformers` wants one folder, and the hub's cache may hold the files in two.
        if any(file.parent != folder for file in files):
            folder = Path(links)
            for file in files:
                (folder / file.name).symlink_to(file.resolve())
        model = kind.from_pretrained(folder, **options).to(device).eval()
    # Weights that need no conversion stay in the mapped file. That saves memory, but may leave
    # them unaligned and on small pages. So the processes with a tuned allocator copy them.
    if TUNED_ALLOCATOR:
        for weight in model.parameters():
            weight.data = weight.data.clone()
    return model


def encoder(job: Job, device: str) -> Run:
    model = pretrained(BertModel, job, device, add_pooling_layer=False)
    ids, mask = (torch.tensor(job[name], device=device) for name in ("ids", "mask"))

    def embed() -> Tensor:
        states = model(input_ids=ids, attention_mask=mask).last_hidden_state
        weights = mask.unsqueeze(-1).float()
        return functional.normalize((states * weights).sum(1) / weights.sum(1))

    @torch.inference_mode()
    def infer(start: Start) -> Tensor:
        start()
        return embed().cpu()

    if job["task"] == "embed":
        return infer
    optimizer = torch.optim.AdamW(
        model.parameters(), job["learning_rate"], eps=1e-8, weight_decay=0.01, fused=True
    )

    def train(start: Start) -> Tensor:
        start()
        first, second = embed().chunk(2)
        partners = torch.arange(len(first), device=device)
        loss: Any = functional.cross_entropy(SIMILARITY_SCALE * first @ second.T, partners)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return torch.tensor(loss.item())

    return train


def decoder(job: Job, device: str) -> Run:
    model = pretrained(LlamaForCausalLM, job, device)
    ids = torch.tensor(job["ids"], device=device)

    def forward(tokens: Tensor, cache: Any) -> tuple[Tensor, Any]:
        output = model(input_ids=tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
        return output.logits, output.past_key_values

    @torch.inference_mode()
    def prompt(start: Start) -> Tensor:
        start()
        return forward(ids, None)[0].cpu()

    @torch.inference_mode()
    def decode(start: Start) -> Tensor:
        logits, cache = forward(ids, None)
        tokens = [logits.argmax(-1)]
        # Reading the token waits for a GPU to finish the prompt.
        tokens[0].item()
        start()
        for _ in range(job["steps"]):
            logits, cache = forward(tokens[-1], cache)
            tokens.append(logits.argmax(-1))
        return torch.cat(tokens).cpu()

    return prompt if job["task"] == "prompt" else decode


def seconds(run: Run, before: Start = lambda: None) -> float:
    """The time of one run. `before` is called just ahead of it."""
    began = math.nan

    def start() -> None:
        nonlocal began
        before()
        began = time.perf_counter()

    run(start)
    return time.perf_counter() - began


def turn(run: Run, length: float) -> float:
    """The best time among as many runs as begin within `length` seconds, and at least one."""
    end = time.perf_counter() + length
    best = seconds(run)
    while time.perf_counter() < end:
        best = min(best, seconds(run))
    return best


def profile(run: Run) -> dict[str, Any]:
    """Each operator's time in one run, without the operators that it calls."""
    profiler: Any = torch.autograd.profiler.profile()
    total = seconds(run, profiler.__enter__)
    profiler.__exit__(None, None, None)
    operators = {row.key: row.self_cpu_time_total / 1e6 for row in profiler.key_averages()}
    return {"operators": operators, "total": total}


def reply(answer: Any) -> None:
    print(json.dumps({"ok": answer}), flush=True)


def serve(device: str) -> None:
    job = json.loads(sys.stdin.readline())
    run = (encoder if job["task"] in ("embed", "train") else decoder)(job, device)
    reply(None)
    for line in sys.stdin:
        match json.loads(line):
            case "run":
                reply(run(lambda: None).flatten().tolist())
            case {"turn": length}:
                reply(turn(run, length))
            case "profile":
                reply(profile(run))
            case request:
                raise ValueError(f"unknown request {request}")


def main() -> None:
    device, threads = sys.argv[1:]
    try:
        torch.set_num_threads(int(threads))
        logging: Any = transformers.logging
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        if device == "cuda":
            hardware = torch.cuda.get_device_name()
        else:
            hardware = torch.backends.cpu.get_cpu_capability()
        reply(f"{torch.__version__} ({hardware}) with transformers {transformers.__version__}")
        serve(device)
    except Exception as error:
        print(json.dumps({"error": " ".join(str(error).split())}), flush=True)
        sys.exit(1)


if __name__ == "__main__":
    main()

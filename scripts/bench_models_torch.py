"""PyTorch's side of the `bench_models` example, which starts it with a device and a thread count.

Each line of standard input is a request and gets one line in return, `{"ok": ...}` or
`{"error": "..."}`. The requests and the tasks mirror those in `examples/src/benchmark`.
"""

import importlib
import itertools
import json
import logging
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
    from safetensors.torch import load_file, save_file
    from torch import Tensor
    from torch.nn import functional
    from transformers import BertModel, LlamaForCausalLM
except ImportError as error:
    print(json.dumps({"error": str(error)}))
    sys.exit(1)

SIMILARITY_SCALE = 20
PRIME = 65521
# About this many elements of an exported model's output are compared.
SAMPLE = 4096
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


def adam_w(model: Any, job: Job) -> Any:
    rate = job["learning_rate"]
    return torch.optim.AdamW(model.parameters(), rate, eps=1e-8, weight_decay=0.01, fused=True)


def step(optimizer: Any, loss: Any) -> Tensor:
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return torch.tensor(loss.item())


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
    optimizer = adam_w(model, job)

    def train(start: Start) -> Tensor:
        start()
        first, second = embed().chunk(2)
        partners = torch.arange(len(first), device=device)
        scores = SIMILARITY_SCALE * first @ second.T
        return step(optimizer, functional.cross_entropy(scores, partners))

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


def built_in_encoder(job: Job, device: str) -> Run:
    """PyTorch's own transformer encoder, with the numbers that `encoder.rs` gives Burn's."""
    width, inner, heads, depth = (
        job["sizes"][key] for key in ("width", "inner", "heads", "layers")
    )
    count = itertools.count(1)

    def numbers(shape: tuple[int, ...], bound: float) -> Tensor:
        at = torch.arange(math.prod(shape))
        mixed = (at * at % PRIME * 31 + at * 7919 + next(count) * 4099) % PRIME
        return ((2 * mixed.double() / PRIME - 1) * bound).float().reshape(shape).to(device)

    shape = (len(job["ids"]), len(job["ids"][0]), width)
    x, target = numbers(shape, 1), numbers(shape, 1)
    first = torch.nn.TransformerEncoderLayer(width, heads, inner, 0.0, "gelu", batch_first=True)
    model: Any = torch.nn.TransformerEncoder(first, depth).to(device)
    with torch.no_grad():
        for layer in model.layers:
            attention = layer.self_attn
            linears = [
                *zip(
                    attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3), strict=True
                )
            ]
            linears += [
                (m.weight, m.bias) for m in (attention.out_proj, layer.linear1, layer.linear2)
            ]
            for weight, bias in linears:
                outputs, inputs = weight.shape
                weight.copy_(numbers((inputs, outputs), inputs**-0.5).T)
                bias.copy_(numbers((outputs,), outputs**-0.5))

    @torch.inference_mode()
    def infer(start: Start) -> Tensor:
        start()
        output: Tensor = model(x)
        return output.cpu()

    if job["task"] == "encode":
        model.eval()
        return infer
    optimizer = adam_w(model, job)

    def train(start: Start) -> Tensor:
        start()
        return step(optimizer, functional.mse_loss(model(x), target))

    return train


def exportable(job: Job, device: str) -> tuple[Any, dict[str, Any]]:
    """A model as its library has it, and the keyword arguments of a call."""
    hf: Any = transformers
    ids = torch.tensor(job["ids"], device=device)
    text = {"input_ids": ids, "attention_mask": torch.tensor(job["mask"], device=device).long()}
    torch.manual_seed(0)
    match job["export"]["kind"]:
        case "encoder":
            return pretrained(BertModel, job, device), text
        case "decoder":
            return pretrained(LlamaForCausalLM, job, device), text | {"use_cache": False}
        case "whisper":
            model = pretrained(hf.WhisperForConditionalGeneration, job, device)
            sound = torch.randn(len(ids), model.config.num_mel_bins, 3000).to(device)
            return model, {"input_features": sound, "decoder_input_ids": ids, "use_cache": False}
    # Its weights are random, which changes no time.
    sizes = {"depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512], "num_labels": 1000}
    model = hf.ResNetForImageClassification(hf.ResNetConfig(layer_type="basic", **sizes))
    return model.to(device).eval(), {"pixel_values": torch.randn(len(ids), 3, 224, 224).to(device)}


def write_exports(model: Any, arguments: dict[str, Any], folder: Path) -> None:
    """Both exports are for the very shapes of the call."""
    tensors = {name: x for name, x in arguments.items() if isinstance(x, Tensor)}
    save_file(tensors, folder / "inputs.safetensors")
    program = torch.export.export(model, (), arguments)
    torch.export.save(program, folder / "model.pt2")
    logging.disable(logging.WARNING)
    torch.onnx.export(program, f=folder / "model.onnx", verbose=False)


def sample(output: Tensor) -> Tensor:
    return output.flatten()[:: max(1, output.numel() // SAMPLE)].cpu()


def onnx_runtime(folder: Path) -> Run:
    runtime: Any = importlib.import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = runtime.InferenceSession(folder / "model.onnx", options)
    inputs = {name: x.numpy() for name, x in load_file(folder / "inputs.safetensors").items()}

    def infer(start: Start) -> Tensor:
        start()
        return sample(torch.from_numpy(session.run(None, inputs)[0]))

    return infer


def exported(job: Job, device: str) -> Run:
    role, folder = job["export"]["role"], Path(job["export"]["folder"])
    if role == "onnx_runtime":
        return onnx_runtime(folder)
    model, arguments = exportable(job, device)
    if role == "exporter":
        write_exports(model, arguments, folder)

    @torch.inference_mode()
    def infer(start: Start) -> Tensor:
        start()
        return sample(model(**arguments)[0])

    return infer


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
    loaders = {
        "embed": encoder,
        "train": encoder,
        "prompt": decoder,
        "decode": decoder,
        "encode": built_in_encoder,
        "fit": built_in_encoder,
        "exported": exported,
    }
    run = loaders[job["task"]](job, device)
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
        messages: Any = transformers.logging
        messages.set_verbosity_error()
        messages.disable_progress_bar()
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

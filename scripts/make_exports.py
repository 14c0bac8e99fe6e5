#!/usr/bin/env python3
"""Rewrite the tiny archives in tests/fixtures/exports, with PyTorch's answers.

Beside each NAME.pt2 that runs is NAME.safetensors. For run K it has `K/input/NAME` and
`K/output/POSITION`. The runs follow each other on one model. `gradient/NAME` is each parameter's
gradient of the sum of the first run's first output, squared.
"""

import io
import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from tiny_models import MODELS, Case

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "exports"
STEPS, LEARNING_RATE = 10, 3e-3


def without_metadata(value: Any) -> Any:
    """The graph without its stack traces, which hold the paths of the machine that wrote it."""
    if isinstance(value, dict):
        return {
            key: {} if key == "metadata" else without_metadata(item) for key, item in value.items()
        }
    return [without_metadata(item) for item in value] if isinstance(value, list) else value


def save(program: ExportedProgram, path: Path) -> None:
    """As `torch.export.save` does, with PyTorch's own writer of zip files."""
    buffer = io.BytesIO()
    torch.export.save(program, buffer)
    target: Any = torch._C.PyTorchFileWriter(str(path))
    with zipfile.ZipFile(buffer) as source:
        for entry in source.namelist():
            name, data = entry.removeprefix("archive/"), source.read(entry)
            if name == "models/model.json":
                graph = without_metadata(json.loads(data))
                data = json.dumps(graph, separators=(",", ":")).encode()
            # The writer adds the last two by itself.
            if not name.startswith(("data/sample_inputs/", ".data/", "byteorder")):
                target.write_record(name, data, len(data))
    target.write_end_of_file()


def answers(case: Case, program: ExportedProgram) -> dict[str, Tensor]:
    tensors = {}
    for run, (args, kwargs) in enumerate(case.calls):
        inputs = zip(
            program.graph_signature.user_inputs, pytree.tree_leaves((args, kwargs)), strict=True
        )
        for name, value in inputs:
            if isinstance(name, str):
                tensors[f"{run}/input/{name}"] = torch.as_tensor(value)
        outputs = pytree.tree_leaves(case.model(*args, **kwargs))
        tensors |= {
            f"{run}/output/{at}": torch.as_tensor(y).clone() for at, y in enumerate(outputs)
        }
        if run == 0 and outputs[0].requires_grad:
            outputs[0].square().sum().backward()
    for name, parameter in case.model.named_parameters():
        if parameter.grad is not None:
            tensors[f"gradient/{name}"] = parameter.grad
    return tensors


def fine_tuning(case: Case) -> dict[str, Tensor]:
    """The losses of AdamW on the first run's inputs."""
    labels, losses = torch.tensor([1, 0, 1]), []
    optimizer = torch.optim.AdamW(case.model.parameters(), LEARNING_RATE)
    for _ in range(STEPS):
        optimizer.zero_grad(set_to_none=True)
        logits = case.model(**case.calls[0][1]).logits
        loss: Any = torch.nn.functional.cross_entropy(logits, labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return {"labels": labels, "losses": torch.tensor(losses)}


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    FOLDER.mkdir(exist_ok=True)
    for name, build in MODELS.items():
        torch.manual_seed(0)
        case = build()
        program = torch.export.export(case.model, *case.calls[0], dynamic_shapes=case.dynamic)
        save(program.run_decompositions({}) if case.functional else program, FOLDER / f"{name}.pt2")
        if name != "refused":
            tensors = answers(case, program)
            tensors = {key: x.detach().contiguous().clone() for key, x in tensors.items()}
            tensors |= fine_tuning(case) if name == "bert" else {}
            save_file(tensors, FOLDER / f"{name}.safetensors")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Runs the cases that cuda-dump.sh wrote, and checks their results against PyTorch's.

On an NVIDIA GPU it also times each beside PyTorch and a plain copy. It needs PyTorch for CUDA 13,
and with --cpu a C++ compiler.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import dump_cpu
import dump_gpu
import torch
from dump_case import Case, CaseError
from dump_reference import check, expected, reference


def cuda_headers(package: str) -> Path:
    """Where an installed package has CUDA's headers. Triton has some that only a host needs."""
    spec = find_spec(package)
    for root in (spec and spec.submodule_search_locations) or []:
        for header in Path(root).glob("**/include/cuda_bf16.h"):
            return header.parent
    sys.exit(f"error: this Python has no CUDA headers in `{package}`: install PyTorch for CUDA")


def on_cpu(cpus: list[dump_cpu.Cpu], case: Case) -> str:
    dump_cpu.check_size(case)
    runs = [case.buffers("cpu") for _ in cpus]
    wanted = expected(case, [x.view(runs[0]) for x in case.inputs])
    # A sanitizer's report says more than a wrong result does, so those come first.
    for cpu, buffers in zip(cpus, runs, strict=True):
        cpu.run(case, buffers)
    for buffers in runs:
        check([y.view(buffers) for y in case.outputs], wanted)
    return "right"


def on_gpu(include: Path, case: Case) -> str:
    buffers = case.buffers("cuda")
    inputs = [x.view(buffers) for x in case.inputs]
    wanted = expected(case, inputs)
    kernels = [dump_gpu.Kernel(launch, buffers, include) for launch in case.launches]

    def run() -> None:
        for kernel in kernels:
            kernel()

    run()
    check([y.view(buffers) for y in case.outputs], wanted)
    del wanted
    source, target = torch.empty([2, case.bytes // 32, 4], device="cuda").normal_()
    works: list[Callable[[], object]] = [
        run,
        reference(case, inputs),
        partial(target.copy_, source),
    ]
    ours, theirs, copy = map(dump_gpu.seconds, works)
    rates = "".join(f"{case.bytes / time / 1e12:9.2f}" for time in (ours, theirs, copy))
    return f"right {rates}{theirs / ours:11.2f}x"


def report(cases: list[Case], run: Callable[[Case], str], workers: int) -> int:
    """Prints each case's outcome as it comes, and gives the number that failed."""

    def passes(case: Case) -> bool:
        try:
            outcome, passed = run(case), True
        except (CaseError, torch.OutOfMemoryError) as error:
            outcome, passed = f"FAILED: {error}", False
        print(f"{case.name:36}{outcome}\n", end="", flush=True)
        return passed

    with ThreadPoolExecutor(workers) as pool:
        return list((pool.map if workers > 1 else map)(passes, cases)).count(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    here = Path(__file__).parent
    parser.add_argument("folder", type=Path, nargs="?", default=here, help="default: this file's")
    parser.add_argument("--cpu", action="store_true", help="run on the CPU, under the sanitizers")
    parser.add_argument("--filter", default="", metavar="TEXT", help="only names that contain this")
    options = parser.parse_args()
    cases = [
        Case(path) for path in sorted(options.folder.glob("*.json")) if options.filter in path.stem
    ]
    if not cases:
        sys.exit(f"error: {options.folder} has no such case: write some with cuda-dump.sh")

    if options.cpu:
        includes = [cuda_headers("nvidia"), cuda_headers("triton")]
        with tempfile.TemporaryDirectory() as scratch:
            folders = {name: Path(tempfile.mkdtemp(dir=scratch)) for name in dump_cpu.SANITIZERS}
            cpus = [dump_cpu.Cpu(name, includes, folder) for name, folder in folders.items()]
            failed = report(cases, partial(on_cpu, cpus), os.cpu_count() or 1)
    elif torch.cuda.is_available():
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; measured TB/s")
        print(f"{'':42}{'ours':>9}{'PyTorch':>9}{'a copy':>9}{'speed-up':>12}")
        failed = report(cases, partial(on_gpu, cuda_headers("nvidia")), 1)
    else:
        sys.exit("error: PyTorch finds no NVIDIA GPU; --cpu needs none")
    print(f"{len(cases) - failed} of {len(cases)} cases are right")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()

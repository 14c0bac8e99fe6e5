"""Runs a case's CUDA C++ on the CPU, under the sanitizers."""

import os
import re
import subprocess
from pathlib import Path

import torch
from dump_case import Case, CaseError, Launch

SANITIZERS = ["address,undefined", "thread"]
MOST_THREADS = 8192
SECONDS = 300


def call(*command: str | Path) -> None:
    name = Path(command[0]).name
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise CaseError(f"{name} still ran after {SECONDS} s: is a barrier missed?") from None
    if done.returncode:
        raise CaseError(f"{name} ended with {done.returncode}:\n{done.stderr[:3000]}")


class Cpu:
    """A compiler for one of SANITIZERS, which keeps its files in `folder`."""

    def __init__(self, sanitizer: str, includes: list[Path], folder: Path) -> None:
        self.folder = folder
        self.compiler = [
            os.environ.get("CXX", "c++"),
            *["-std=c++17", "-w", "-g1", "-pthread"],
            *(f"-I{include}{below}" for include in includes for below in ("", "/cccl")),
            *[f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all"],
        ]
        # CUDA's headers take longer to compile than a kernel does, so they are compiled once.
        self.header = folder / "host.hpp"
        self.header.write_text(Path(__file__).with_name("host.hpp").read_text())
        call(*self.compiler, self.header)

    def build(self, launch: Launch) -> Path:
        if launch.source.suffix != ".cu":
            raise CaseError("only CUDA C++ runs on a CPU, and this dump has PTX")
        code = re.sub(
            r"extern __shared__ __align__\(\d+\) char (\w+)\[\];",
            r"char* \1 = host::unit->block->shared;",
            launch.source.read_text(),
        )
        # The kernel declares its own integer types, which would clash with the host's.
        program = self.folder / launch.source.stem
        source = Path(f"{program}.cpp")
        source.write_text(
            f"namespace kernel {{\n{code}\n}}\n"
            "int main(int count, char** words) {\n"
            f"  return host::launch(kernel::{launch.entry}, count - 1, words + 1);\n"
            "}\n"
        )
        call(*self.compiler, "-include", self.header, source, "-o", program)
        return program

    def run(self, case: Case, buffers: list[torch.Tensor]) -> None:
        used = {at for launch in case.launches for at in launch.pointers}
        files = {at: self.folder / f"{case.name}.buffer{at}" for at in used}
        params = self.folder / f"{case.name}.params"
        for at, file in files.items():
            file.write_bytes(buffers[at].numpy().tobytes())
        for launch in case.launches:
            params.write_bytes(launch.params)
            sizes = [*launch.grid, launch.block[0], launch.shared]
            call(
                self.build(launch), *map(str, sizes), *(files[at] for at in launch.pointers), params
            )
        for at, file in files.items():
            buffers[at].copy_(torch.frombuffer(bytearray(file.read_bytes()), dtype=torch.uint8))


def check_size(case: Case) -> None:
    threads = max(torch.Size(launch.grid + launch.block).numel() for launch in case.launches)
    if threads > MOST_THREADS:
        raise CaseError(f"its {threads} threads are over {MOST_THREADS}: dump with --small")

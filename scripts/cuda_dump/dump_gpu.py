"""Compiles and launches a case's kernels on an NVIDIA GPU, with PyTorch's own packages."""

import ctypes
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from cuda.bindings import driver, nvrtc  # type: ignore[import-untyped]
from dump_case import CaseError, Launch

REPEATS = 20


def unwrap(returned: tuple[Any, ...]) -> Any:
    """The value of a call of the driver or NVRTC, which comes after its status."""
    status, *values = returned
    if int(status):
        raise CaseError(f"CUDA says {status.name}")
    return values[0] if values else None


def cubin(source: Path, include: Path, capability: tuple[int, int]) -> bytes:
    """Machine code, with CubeCL's options. A driver may be too old for NVRTC's PTX."""
    major, minor = capability
    options = [f"-arch=sm_{major}{minor}{'a' * (major >= 9)}", f"-I{include}", f"-I{include}/cccl"]
    program = unwrap(nvrtc.nvrtcCreateProgram(source.read_bytes(), source.name.encode(), 0, [], []))
    (failed,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    if int(failed):
        log = bytearray(unwrap(nvrtc.nvrtcGetProgramLogSize(program)))
        unwrap(nvrtc.nvrtcGetProgramLog(program, log))
        raise CaseError(f"NVRTC cannot compile {source.name}:\n{log.decode()[:3000]}")
    code = bytearray(unwrap(nvrtc.nvrtcGetCUBINSize(program)))
    unwrap(nvrtc.nvrtcGetCUBIN(program, code))
    unwrap(nvrtc.nvrtcDestroyProgram(program))
    return bytes(code)


class Kernel:
    """A launch with its buffers. Calling it queues it on PyTorch's default stream."""

    def __init__(self, launch: Launch, buffers: list[torch.Tensor], include: Path) -> None:
        most_shared = torch.cuda.get_device_properties().shared_memory_per_block_optin
        if launch.shared > most_shared:
            raise CaseError(
                f"it is planned for an H100, with {launch.shared} bytes of shared memory; "
                f"this GPU has {most_shared}"
            )
        if launch.source.suffix == ".ptx":
            image = launch.source.read_bytes() + b"\0"
        else:
            image = cubin(launch.source, include, torch.cuda.get_device_capability())
        module = unwrap(driver.cuModuleLoadData(image))
        self.function = unwrap(driver.cuModuleGetFunction(module, launch.entry.encode()))
        limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        unwrap(driver.cuFuncSetAttribute(self.function, limit, launch.shared))
        self.sizes = [*launch.grid, *launch.block, launch.shared]
        # The driver takes the address of each parameter.
        self.values: list[Any] = [ctypes.c_void_p(buffers[at].data_ptr()) for at in launch.pointers]
        self.values.append(ctypes.create_string_buffer(launch.params))
        self.addresses = (ctypes.c_void_p * len(self.values))(*map(ctypes.addressof, self.values))

    def __call__(self) -> None:
        addresses = ctypes.addressof(self.addresses)
        unwrap(driver.cuLaunchKernel(self.function, *self.sizes, 0, addresses, 0))


def seconds(work: Callable[[], object]) -> float:
    """The median time of `work` on the device, queued back to back after a run to warm up."""
    events = [torch.Event("cuda", enable_timing=True) for _ in range(REPEATS + 1)]
    for event in events:
        work()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(map(torch.Event.elapsed_time, events, events[1:])) / 1000

"""Watches a program's calls, and writes or skips each."""

import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.utils._python_dispatch import TorchDispatchMode

from .answers import copied, forward_case, gradient_cases, run
from .calls import REFUSED, REPEATED, Call, SkippedError, is_plain, map_tensors, tensors_in
from .lines import DTYPES, MAX_ELEMENTS, Json, encode, line, require_line_holds, require_room
from .operators import NORMS
from .strides import with_strides
from .translation import by_name, only_moves, translated

# What PyTorch raises for a call that it has no answer to.
FAILURES = (RuntimeError, IndexError, ValueError, TypeError)


class Recorder(TorchDispatchMode):
    """Writes the calls made inside a `with` block to `path`. Their results are left as they are.

    Calls on a tensor of more than `max_elements` are skipped. Of the calls that differ in the
    tensors' values alone, the first `repeats` are written, and with `gradients` the first one's
    gradients too.
    """

    def __init__(
        self,
        path: str | Path,
        max_elements: int = MAX_ELEMENTS,
        repeats: int = 1,
        gradients: bool = True,
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.path, self.max_elements, self.repeats = Path(path).resolve(), max_elements, repeats
        self.gradients = gradients
        self.written = 0
        self.written_gradients = 0
        # For each reason, how many calls of each operator were left out.
        self.skipped: dict[str, Counter[str]] = {}
        # While this is set, calls are skipped, and it is the reason.
        self.paused: str | None = None
        self._noted: dict[str, Counter[str]] = {}
        self._seen: Counter[str] = Counter()
        self._refused: dict[str, str] = {}
        self._started = False
        self._process = os.getpid()

    def __enter__(self) -> "Recorder":
        # A second block with the same recorder adds to the file.
        if not self._started:
            self.path.write_text("")
            self._started = True
        super().__enter__()  # type: ignore[no-untyped-call]
        return self

    def __exit__(self, *exception: Any) -> None:
        super().__exit__(*exception)  # type: ignore[no-untyped-call]
        for reason, operators in self._gaps():
            for name, calls in (operators - self._noted.get(reason, Counter())).most_common():
                self._write({"skipped": {"operator": name, "calls": calls, "reason": reason}})
            self._noted[reason] = operators.copy()
        print(self.summary(), file=sys.stderr)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # A forked process, such as a data loader's, must not write into the same file.
        if os.getpid() == self._process:
            try:
                self._record(func, by_name(func, args, kwargs))
            except SkippedError as reason:
                self._skip(func, str(reason))
        return func(*args, **kwargs)

    def summary(self) -> str:
        """How many calls were written, and which were skipped for which reason."""
        counts = f"{self.written} calls and {self.written_gradients} gradients"
        lines = [f"Wrote {counts} to {self.path}."]
        if REPEATED in self.skipped:
            lines.append(f"{self.skipped[REPEATED].total()} more calls were {REPEATED}.")
        for reason, operators in self._gaps():
            lines.append(f"Skipped {operators.total()}, {reason}:")
            lines += [f"  {count:6} {name}" for name, count in operators.most_common()]
        return "\n".join(lines)

    def _gaps(self) -> list[tuple[str, Counter[str]]]:
        """The skipped calls that no line stands for."""
        return sorted(item for item in self.skipped.items() if item[0] != REPEATED)

    def _skip(self, func: Any, reason: str) -> None:
        self.skipped.setdefault(reason, Counter())[str(func)] += 1

    def _record(self, func: Any, named: dict[str, Any]) -> None:
        if is_autograd_at_work():
            # The gradients of the forward calls stand for these.
            if self.gradients or only_moves(func):
                return
            raise SkippedError("in the backward pass, with gradients turned off")
        try:
            call = translated(func, named)
        except SkippedError as reason:
            raise SkippedError(self.paused or reason) from None
        if call is None:
            return
        if self.paused:
            raise SkippedError(self.paused)
        kind = repr([call.name, self._describe(call.name, call.args)])
        if kind in self._refused:
            raise SkippedError(self._refused[kind])
        if self._seen[kind] >= self.repeats:
            raise SkippedError(REPEATED)
        call = map_tensors(call, with_strides)
        # Autograd is off here, and the program may have set autocast or a default device. All
        # that belongs to a thread, so a new one is rid of it.
        try:
            with ThreadPoolExecutor(1) as thread:
                thread.submit(self._write_call, func, call, self._seen[kind] == 0).result()
        except SkippedError as reason:
            self._refused[kind] = str(reason)
            raise
        self._seen[kind] += 1

    def _describe(self, name: str, value: Any) -> Any:
        """All of an argument but a tensor's values. Refuses what cannot be written."""
        if isinstance(value, list | tuple):
            return [self._describe(name, item) for item in value]
        if not isinstance(value, Tensor):
            if not isinstance(value, int | float | str | torch.dtype | None):
                raise SkippedError(f"with an argument of type {type(value).__name__}")
            if isinstance(value, torch.dtype):
                require_dtype(name, value)
            return value
        if not is_plain(value):
            raise SkippedError("on a tensor that is not a plain array of values")
        require_dtype(name, value.dtype)
        if value.numel() > self.max_elements:
            raise SkippedError(f"on more than {self.max_elements} elements")
        return value.dtype, value.shape, value.stride()

    def _write_call(self, func: Any, call: Call, is_first: bool) -> None:
        label = f"{self.path.stem}/{self.written}"
        require_room(tensors_in(call), [])
        try:
            own = run(copied(call))
            self._write({"id": label} | forward_case(call, own))
        except FAILURES:
            raise SkippedError(REFUSED) from None
        self.written += 1
        if self.gradients and is_first:
            for reason in self._write_gradients(label, call, own[0]):
                self._skip(func, f"a gradient only, {reason}")

    def _write_gradients(self, label: str, call: Call, output: Tensor) -> set[str]:
        """Returns the reasons for those that it left out."""
        reasons = set()
        try:
            for case in gradient_cases(call, output):
                if isinstance(case, SkippedError):
                    reasons.add(str(case))
                else:
                    self._write({"id": f"{label}/grad{case['wrt']}"} | case)
                    self.written_gradients += 1
        except SkippedError as reason:
            reasons.add(str(reason))
        except FAILURES:
            reasons.add(REFUSED)
        return reasons

    def _write(self, case: dict[str, Json]) -> None:
        text = line(case)
        require_line_holds(len(text))
        with self.path.open("a", newline="\n") as file:
            file.write(text)


def require_dtype(name: str, dtype: torch.dtype) -> None:
    if dtype not in DTYPES.values() or (dtype.is_complex and name not in NORMS):
        raise SkippedError(f"on {encode(dtype)}")


def is_autograd_at_work() -> bool:
    """Whether a backward pass is making the call, other than in a `backward` written in Python."""
    node = torch._C._current_autograd_node()
    return node is not None and not isinstance(node, BackwardCFunction)

#!/usr/bin/env python3
"""Record the calls that a PyTorch program makes to burn-aten's operators, to check a port.

From the command line, on a whole script:

    python record.py --out calls.jsonl model.py [its arguments]

Or around the part that matters:

    from record import Recorder

    with Recorder("calls.jsonl"):
        model(tokens)

Each call that computes is written with its answer and its gradients, computed in float64.
`burn-aten replay --check calls.jsonl` then compares burn-aten with them, and says which calls
were skipped and why. This file needs PyTorch, and the folder `burn_aten_recorder` beside it.
"""

import argparse
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch.nn.modules.module import (
    register_module_forward_pre_hook,
    register_module_parameter_registration_hook,
)
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from burn_aten_recorder.lines import MAX_ELEMENTS
from burn_aten_recorder.recorder import Recorder

__all__ = ["Recorder"]


def pause_outside_the_model(recorder: Recorder) -> None:
    """Leaves out the loading of a model, and the steps of an optimizer.

    Loading lasts from when a module gets a parameter until a module is called.
    """

    def set_pause(reason: str | None) -> Callable[..., None]:
        def hook(*_: Any) -> None:
            recorder.paused = reason

        return hook

    register_module_parameter_registration_hook(set_pause("while a model was being loaded"))
    register_module_forward_pre_hook(set_pause(None))
    register_optimizer_step_pre_hook(set_pause("in an optimizer's step"))
    register_optimizer_step_post_hook(set_pause(None))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("calls.jsonl"), help="the file to write")
    parser.add_argument(
        "--max-elements", type=int, default=MAX_ELEMENTS, help="skip larger tensors"
    )
    parser.add_argument("--repeats", type=int, default=1, help="calls kept of each kind")
    parser.add_argument("--no-gradients", action="store_true", help="write only the results")
    parser.add_argument("script", type=Path)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    if not options.script.is_file():
        parser.error(f"there is no script {options.script}")
    if not options.out.parent.is_dir():
        parser.error(f"the folder of {options.out} does not exist")
    # The script finds its own modules, as under `python script`.
    sys.argv = [str(options.script), *options.arguments]
    sys.path[0] = str(options.script.resolve().parent)
    gradients = not options.no_gradients
    with Recorder(options.out, options.max_elements, options.repeats, gradients) as recorder:
        pause_outside_the_model(recorder)
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()

"""Plants faults in a dump, which its run on the CPU must find.

BURN_ATEN_DUMP names the built `cuda-dump` program.
"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

RUN = Path(__file__).parent / "cuda_dump" / "run.py"


class PlantedFaults(unittest.TestCase):
    def test_each_fault_is_found_and_named(self):
        with tempfile.TemporaryDirectory() as scratch:
            original, folder = Path(scratch) / "original", Path(scratch)
            name = "softmax_bf16_4099"
            command = [os.environ["BURN_ATEN_DUMP"], original, "--small", "--filter", name]
            subprocess.run(command, check=True, capture_output=True)
            source = (original / f"{name}.0.cu").read_text()

            def plant(fault, source=source, short_by=0):
                case = json.loads((original / f"{name}.json").read_text())
                case["name"] = fault
                case["launches"][0]["source"] = f"{fault}.cu"
                case["launches"][0]["shared"] -= short_by
                (folder / f"{fault}.cu").write_text(source)
                (folder / f"{fault}.json").write_text(json.dumps(case))

            # Without the second barrier, a unit may overwrite its maximum with its sum while
            # another still reads it.
            before, between, after = source.split("__syncthreads();", 2)
            plant("race", f"{before}__syncthreads();{between}{after}")
            plant("overrun", short_by=64)
            plant("wrong_sum", source.replace("__shfl_xor_sync(", "0 * __shfl_xor_sync(", 1))
            done = subprocess.run(
                [sys.executable, RUN, "--cpu", folder], capture_output=True, text=True
            )
        self.assertEqual(done.returncode, 1, done.stderr)
        for finding in ["data race", "heap-buffer-overflow", "are wrong", "0 of 3 cases are right"]:
            self.assertIn(finding, done.stdout)

"""Tests of the recorder. BURN_ATEN_REPLAY names the `replay` program that checks its files."""

import contextlib
import io
import json
import math
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from oracle import Evaluation
from record import Recorder


def model_step():
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, activation="gelu", batch_first=True)
    y = functional.glu(functional.rms_norm(layer(torch.randn(2, 5, 8)), [8]))
    loss = y.log_softmax(-1).max(1).values.norm() + y.bfloat16().softmax(0).amax()
    loss = loss + functional.group_norm(y.tanh(), 5).logsumexp(1).mean()
    loss.backward()
    return loss.item()


class RecorderTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "calls.jsonl"
        self.stderr = self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def cases(self):
        return [json.loads(line) for line in self.file.read_text().splitlines()]

    def replay(self):
        program = os.environ.get("BURN_ATEN_REPLAY")
        self.assertTrue(program, "set BURN_ATEN_REPLAY to the built `replay` example")
        return subprocess.run([program, "--check", self.file], capture_output=True, text=True)

    def test_recording_does_not_change_results(self):
        plain = model_step()
        with Recorder(self.file):
            self.assertEqual(model_step(), plain)

    def test_replay_agrees_with_a_model(self):
        with Recorder(self.file):
            model_step()
        names = {case["op"].split(".")[3] for case in self.cases()}
        self.assertLessEqual({"gelu", "glu", "_log_softmax", "max", "view"}, names)
        layers = {"addmm", "scaled_dot_product_attention", "group_norm", "logsumexp", "mean"}
        self.assertLessEqual(layers, names)
        run = self.replay()
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)

    def test_replay_names_a_wrong_answer(self):
        x = torch.tensor([1.0, 2.0])
        with Recorder(self.file):
            x.softmax(0)
        (case,) = self.cases()
        case["expect"]["outputs"][0]["data"][0] += 0.01
        self.file.write_text(json.dumps(case) + "\n")
        run = self.replay()
        self.assertNotEqual(run.returncode, 0)
        self.assertIn(case["id"], run.stdout + run.stderr)

    def test_answers_are_those_of_float64(self):
        x = torch.tensor([3e19, 4e19])
        with Recorder(self.file):
            torch.linalg.vector_norm(x)
        (case,) = self.cases()
        self.assertTrue(math.isclose(case["expect"]["outputs"][0]["data"][0], 5e19, rel_tol=1e-6))

    def test_strides_are_kept(self):
        x = torch.arange(120.0).reshape(4, 5, 6)
        views = [x.permute(2, 0, 1), x[::2, 1:4, ::3], x[:, 2], x[..., 1].t(), x[:1, :, 1:3]]
        for view in [*views, x[:, :1, 2:].expand(3, 4, 2, 4)]:
            with self.subTest(shape=view.shape, strides=view.stride()):
                with Recorder(self.file):
                    view.amax(0)
                (case,) = self.cases()
                got = Evaluation(case).argument(case["args"][0]).native
                self.assertTrue(torch.equal(got, view))
                self.assertEqual(got.squeeze().stride(), view.squeeze().stride())

    def test_overlapping_windows_keep_their_values(self):
        windows = torch.arange(5.0).unfold(0, 3, 1)
        with Recorder(self.file):
            windows.amax(1)
        self.assertEqual(self.cases()[0]["args"][0]["data"], [0, 1, 2, 1, 2, 3, 2, 3, 4])

    def test_skipped_calls_are_listed_with_the_reason(self):
        small, large, meta = torch.ones(2), torch.ones(9), torch.ones(2, device="meta")
        with Recorder(self.file, max_elements=8, repeats=1):
            for x in (small, small, large, meta):
                x.amax()
            small.sin()
        self.assertEqual(len(self.cases()), 1)
        for words in ("earlier calls", "more than 8", "not a plain array", "1 aten.sin.default"):
            self.assertIn(words, self.stderr.getvalue())

    def test_the_command_runs_a_script_with_its_arguments_and_modules(self):
        (self.folder / "operators.py").write_text("DIM = 0\n")
        script = self.folder / "model.py"
        script.write_text(
            "import sys, torch, operators\ntorch.ones(int(sys.argv[2])).softmax(operators.DIM)\n"
        )
        recorder = Path(__file__).with_name("record.py")
        command = [sys.executable, recorder, "--out", self.file, script, "--size", "4"]
        subprocess.run(command, check=True, capture_output=True)
        self.assertEqual(self.cases()[0]["expect"]["outputs"][0]["data"], [0.25] * 4)


if __name__ == "__main__":
    unittest.main()

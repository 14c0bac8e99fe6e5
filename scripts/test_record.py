"""Tests of the recorder. BURN_ATEN_REPLAY names the `replay` program that checks its files."""

import contextlib
import io
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import torch
from torch import nn
from torch.nn import functional

from burn_aten_recorder import translation
from burn_aten_recorder.calls import UNKNOWN, overload
from burn_aten_recorder.operators import OPERATORS
from calls import decode_tensor
from oracle import Evaluation
from record import Recorder

RECORDER = Path(__file__).with_name("record.py")


def model_step():
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, activation="gelu", batch_first=True)
    y = functional.glu(functional.rms_norm(layer(torch.randn(2, 5, 8)), [8]))
    loss = y.log_softmax(-1).max(1).values.norm() + y.bfloat16().softmax(0).amax()
    loss = loss + functional.group_norm(y.tanh(), 5).logsumexp(1).mean()
    loss = loss + functional.cross_entropy(functional.dropout(y[0], 0.2), torch.arange(5) % 4)
    loss.backward()
    return loss.item(), layer.linear1.weight.grad.tolist(), torch.rand(1).item()


def other_layers():
    """Pairs of a layer that PyTorch hands on under another name, or in place, and its input."""
    torch.manual_seed(0)
    images, signals = torch.randn(2, 3, 6, 7), torch.randn(2, 3, 9)
    on_images = [
        nn.Conv2d(3, 6, (3, 2), stride=2, padding=1, dilation=(1, 2), groups=3),
        nn.ConvTranspose2d(3, 2, 3, stride=3, padding=1, output_padding=1, dilation=2),
        nn.BatchNorm2d(3),
        nn.BatchNorm2d(3).eval(),
        nn.GroupNorm(3, 3),
        nn.LayerNorm([6, 7]),
        nn.MaxPool2d(3, 2, 1),
        nn.AvgPool2d(2, ceil_mode=True),
        nn.AdaptiveAvgPool2d((4, 3)),
        nn.Upsample(scale_factor=1.5),
        nn.Upsample(size=(9, 8), mode="bilinear", align_corners=True),
        nn.Upsample(scale_factor=2, mode="bicubic"),
        nn.ReflectionPad2d((1, 2, 0, 1)),
        nn.ReplicationPad2d(1),
        lambda x: x.clone().pow_(2),
        lambda x: torch.mul(x, x[0], out=torch.empty_like(x)),
        lambda x: x.to(torch.float16),
        lambda x: functional.scaled_dot_product_attention(x, x[:, :1], x[:, 1:2], enable_gqa=True),
        lambda x: functional.scaled_dot_product_attention(x, x, x, x[0, 0, :, :6], scale=0.3),
        lambda x: functional.scaled_dot_product_attention(x, x, x, is_causal=True),
    ]
    on_signals = [
        nn.Conv1d(3, 4, 2, padding=1),
        nn.ConvTranspose1d(3, 4, 2, stride=2),
        nn.Upsample(scale_factor=2, mode="linear"),
        lambda x, lstm=nn.LSTM(9, 4, bias=False): lstm(x)[0],  # noqa: B008
        lambda x, lstm=nn.LSTM(9, 4): lstm(x)[0],  # noqa: B008
        lambda x: functional.cross_entropy(x[0], torch.tensor([8, 1, 0]), ignore_index=1),
    ]
    return [(layer, images) for layer in on_images] + [(layer, signals) for layer in on_signals]


def name_of(case):
    return case["op"].split(".")[3]


def admits(case, got):
    """Whether `replay --check` would take `got` for the case's first result, or its gradient."""
    expect = case["expect"]
    want = decode_tensor(expect["grad"] if "grad" in expect else expect["outputs"][0])
    relative, absolute = case.get("tolerance", (0, 0))
    slack = (relative * torch.maximum(want.abs(), got.abs())).clamp(min=absolute)
    return want.shape == got.shape and bool(((want - got).abs() <= slack).all())


class Recording(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / "calls.jsonl"
        self.stderr = self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def lines(self, key):
        lines = map(json.loads, self.file.read_text().splitlines())
        return [line for line in lines if key in line]

    def cases(self):
        return [case for case in self.lines("op") if "cotangent" not in case]

    def notes(self):
        notes = [line["skipped"] for line in self.lines("skipped")]
        return sorted((note["operator"], note["calls"], note["reason"]) for note in notes)

    def replay(self, *arguments):
        program = os.environ.get("BURN_ATEN_REPLAY")
        self.assertTrue(program, "set BURN_ATEN_REPLAY to the built `replay` example")
        return subprocess.run([program, *arguments], capture_output=True, text=True)

    def assert_replay_agrees(self):
        run = self.replay("--check", self.file)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)
        self.assertIn(f"{len(self.lines('op'))} right, 0 wrong", run.stdout)


class WhatIsRecorded(Recording):
    def test_recording_changes_no_result_gradient_or_random_number(self):
        plain = model_step()
        with Recorder(self.file):
            self.assertEqual(model_step(), plain)

    def test_the_defaults_record_gelu_and_softmax_of_a_batch(self):
        hidden, scores = torch.randn(16, 128, 1536), torch.randn(16, 12, 128, 128)
        with Recorder(self.file), torch.no_grad():
            results = functional.gelu(hidden), scores.softmax(-1)
        lines = self.lines("op")
        found = [(name_of(case), "cotangent" in case) for case in lines]
        self.assertEqual(found, [(op, grad) for op in ("gelu", "_softmax") for grad in (0, 1)])
        for case, x, y in zip(lines[::2], (hidden, scores), results, strict=True):
            self.assertTrue(torch.equal(decode_tensor(case["args"][0]), x))
            self.assertTrue(admits(case, y))

    def test_a_kernel_is_recorded_as_its_layer(self):
        for at, (layer, x) in enumerate(other_layers()):
            for mode in (contextlib.nullcontext, torch.inference_mode):
                with self.subTest(at=at, mode=mode.__name__):
                    with mode(), Recorder(self.file, gradients=False):
                        y = layer(x)
                    self.assertEqual(self.notes(), [])
                    self.assertTrue(any(admits(case, y.detach()) for case in self.cases()))

    def test_answers_are_those_of_float64(self):
        x = torch.tensor([3e19, 4e19])
        with Recorder(self.file):
            torch.linalg.vector_norm(x)
        (case,) = self.cases()
        self.assertTrue(math.isclose(case["expect"]["outputs"][0]["data"][0], 5e19, rel_tol=1e-6))

    def test_a_comparison_is_made_in_the_tensors_dtype(self):
        with Recorder(self.file):
            torch.tensor([0.1]).eq(0.1)
        self.assertEqual(self.cases()[0]["expect"]["outputs"][0]["data"], [True])

    def test_each_float_argument_gets_a_gradient(self):
        bias, a, b = torch.randn(3), torch.randn(100, 90), torch.randn(3, 90)
        with torch.inference_mode(), Recorder(self.file):
            torch.addmm(bias, a, b.t())
        cases = self.lines("cotangent")
        self.assertEqual([case["wrt"] for case in cases], [0, 1, 2])
        weights = decode_tensor(cases[0]["cotangent"])
        written_a = decode_tensor(cases[2]["args"][1])
        wanted = [weights.sum(0), weights @ b, weights.t() @ written_a]
        for case, gradient in zip(cases, wanted, strict=True):
            self.assertTrue(admits(case, gradient))
            self.assertFalse(admits(case, gradient * 1.001))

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


class Tolerances(Recording):
    def setUp(self):
        super().setUp()
        torch.manual_seed(0)

    def test_the_other_form_of_gelu_is_wrong(self):
        x = (0.4 * torch.randn(1000)).requires_grad_()
        with Recorder(self.file):
            functional.gelu(x)
        case, gradient_case = self.lines("op")
        for form in ("none", "tanh"):
            y = functional.gelu(x, approximate=form)
            (gradient,) = torch.autograd.grad(y, x, decode_tensor(gradient_case["cotangent"]))
            self.assertEqual(admits(case, y), form == "none")
            self.assertEqual(admits(gradient_case, gradient), form == "none")

    def test_a_missed_mask_is_wrong(self):
        query, key, value = torch.randn(3, 1, 2, 128, 8)
        mask = torch.zeros(1, 128)
        mask[0, -1] = torch.finfo().min
        with Recorder(self.file):
            functional.scaled_dot_product_attention(query, key, value, mask)
        (case,) = self.cases()
        self.assertFalse(admits(case, functional.scaled_dot_product_attention(query, key, value)))

    def test_a_mask_does_not_excuse_the_other_elements(self):
        a, mask = torch.randn(1, 4, 4), torch.tensor([0, 0, 0, torch.finfo().min])
        with Recorder(self.file):
            torch.baddbmm(mask, a, a)
        (case,) = self.cases()
        self.assertFalse(admits(case, torch.baddbmm(mask, a, a, alpha=1.001)))

    def test_zeros_do_not_pass_for_small_results(self):
        x = torch.tensor([1e-9, -3e-8])
        with Recorder(self.file):
            x.tanh()
        self.assertFalse(admits(self.cases()[0], torch.zeros(2)))

    def test_a_long_sum_in_the_plainest_order_is_right(self):
        a, b = torch.randn(8, 3072), torch.randn(3072, 8)
        with Recorder(self.file):
            a @ b
        self.assertTrue(admits(self.cases()[0], sum(map(torch.outer, a.t(), b))))

    def test_a_call_that_no_tolerance_could_check_is_skipped(self):
        x, absorbing = torch.randn(1, 1, 4, 4), torch.full([4, 4], -1e9)
        with Recorder(self.file):
            functional.scaled_dot_product_attention(x, x, x, absorbing)
        ((_, _, reason),) = self.notes()
        self.assertIn("far from that of float64", reason)


class WhatIsSkipped(Recording):
    def test_skipped_calls_are_noted_with_the_reason(self):
        small, large, meta = torch.ones(2), torch.ones(9), torch.ones(2, device="meta")
        with Recorder(self.file, max_elements=8, repeats=1) as recorder:
            for x in (small, small, large, large, meta):
                x.amax()
            small.sinh()
            small.bernoulli()
        notes = [
            ("aten.amax.default", 1, "on a tensor that is not a plain array of values"),
            ("aten.amax.default", 2, "on more than 8 elements"),
            ("aten.bernoulli.default", 1, "with a random result"),
            ("aten.sinh.default", 1, "not among burn-aten's operators"),
        ]
        self.assertEqual((self.notes(), len(self.cases()), recorder.written), (notes, 1, 1))
        for words in ("1 more calls were like earlier calls", "1 aten.sinh.default"):
            self.assertIn(words, self.stderr.getvalue())

    def test_views_and_new_tensors_leave_no_line(self):
        with Recorder(self.file):
            x = torch.randn(2, 3).t().contiguous().view(6).unsqueeze_(0)
            torch.zeros_like(x).copy_(x)[0, 0].item()
        self.assertEqual(self.file.read_text(), "")

    def test_a_line_is_never_too_long(self):
        table, x = torch.randn(3000, 1), torch.randn(3000)
        with mock.patch("burn_aten_recorder.lines.MAX_LINE_BYTES", 30_000), Recorder(self.file):
            x.tanh()
            x.tanh()
            x.amax()
            functional.embedding(torch.tensor([1]), table)
        self.assertLess(max(map(len, self.file.read_text().splitlines())), 30_000)
        reason = "too large for a line of 256 MiB"
        notes = [
            ("aten.amax.default", 1, f"a gradient only, {reason}"),
            ("aten.embedding.default", 1, f"a gradient only, {reason}"),
            ("aten.tanh.default", 2, reason),
        ]
        self.assertEqual(self.notes(), notes)

    def test_gradients_stand_for_autograds_calls_but_not_for_a_backward_in_python(self):
        class Own(torch.autograd.Function):
            forward = staticmethod(lambda _, x: x.clone())
            backward = staticmethod(lambda _, gradient: gradient.sinh())

        x = torch.ones(2, requires_grad=True)
        with Recorder(self.file):
            functional.gelu(Own.apply(x)).backward(x.detach())
        self.assertEqual(self.notes(), [("aten.sinh.default", 1, UNKNOWN)])
        with Recorder(self.file, gradients=False):
            torch.autograd.grad(functional.gelu(x), x, x.detach())
        self.assertEqual([note[0] for note in self.notes()], ["aten.gelu_backward.default"])
        self.assertEqual(self.lines("cotangent"), [])

    def test_each_block_notes_its_own_skips_even_if_it_raises(self):
        recorder, x = Recorder(self.file), torch.ones(2)
        for _ in range(2):
            with self.assertRaises(KeyError), recorder:
                x.sinh()
                raise KeyError
        self.assertEqual(self.notes(), [("aten.sinh.default", 1, UNKNOWN)] * 2)


class WithReplay(Recording):
    def test_replay_agrees_with_a_model(self):
        with Recorder(self.file):
            model_step()
        names = {name_of(case) for case in self.lines("cotangent")}
        self.assertLessEqual({"gelu", "glu", "_log_softmax", "max", "add", "layer_norm"}, names)
        layers = {"addmm", "scaled_dot_product_attention", "group_norm", "cross_entropy_loss"}
        self.assertLessEqual(layers, names)
        self.assert_replay_agrees()

    def test_replay_agrees_with_the_other_layers(self):
        layers = other_layers()
        with Recorder(self.file):
            for layer, x in layers:
                layer(x)
        self.assertEqual(self.notes(), [])
        self.assert_replay_agrees()

    def test_replay_names_a_wrong_answer(self):
        x = torch.tensor([1.0, 2.0])
        with Recorder(self.file):
            x.softmax(0)
        (case,) = self.cases()
        case["expect"]["outputs"][0]["data"][0] += 0.01
        self.file.write_text(json.dumps(case) + "\n")
        run = self.replay("--check", self.file)
        self.assertNotEqual(run.returncode, 0)
        self.assertIn(case["id"], run.stdout + run.stderr)

    def test_replay_says_what_was_skipped(self):
        with Recorder(self.file):
            torch.ones(2).sinh().sinh().tanh()
        printed = self.replay("--check", self.file).stdout
        self.assertIn(f"{UNKNOWN}: aten.sinh.default (2)", printed)
        self.assertIn("2 right, 0 wrong, 2 not recorded", printed)

    def registry(self):
        """The names of the parameters of each of PyTorch's operators in the registry."""
        rows = re.findall(r"^torch\.ops\.aten\.(\S+?)\((.*)\)$", self.replay("--list").stdout, re.M)
        return {name: re.findall(r" (\w+)(?:=|,|$)", parameters) for name, parameters in rows}

    def test_the_registry_has_each_operator_with_pytorchs_parameters(self):
        registry = self.registry()
        for name in OPERATORS:
            theirs = [formal.name for formal in overload(name)._schema.arguments]
            self.assertEqual(registry.get(name), theirs, name)

    def test_each_operator_of_the_registry_is_known(self):
        unknown = []
        for name in self.registry():
            func = overload(name)
            has_own_rule = translation.family(func) in translation.CASTS | translation.DROPOUTS
            if not (has_own_rule or translation.only_moves(func) or translation.plain_form(func)):
                unknown.append(name)
        self.assertEqual(unknown, [])


class AsAProgram(Recording):
    def python(self, *arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def test_the_import_works_outside_the_checkout(self):
        shutil.copy(RECORDER, self.folder)
        shutil.copytree(
            RECORDER.with_name("burn_aten_recorder"), self.folder / "burn_aten_recorder"
        )
        run = self.python(
            "-c",
            "import sys; sys.modules['numpy'] = None\n"
            "import torch\nfrom record import Recorder\n"
            "with Recorder('calls.jsonl'): torch.ones(100).softmax(0)",
        )
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertTrue(admits(self.cases()[0], torch.full([100], 0.01)))

    def test_the_command_records_a_script_but_not_its_loading_or_its_optimizer(self):
        (self.folder / "operators.py").write_text("DIM = 0\n")
        (self.folder / "model.py").write_text(
            "import sys, torch, operators\n"
            "x = torch.ones(int(sys.argv[2])).softmax(operators.DIM)\n"
            "model = torch.nn.Linear(4, 2)\n"
            "model.weight.data.mul_(2)\n"
            "model(x[None]).sum().backward()\n"
            "torch.optim.SGD(model.parameters()).step()\n"
            "x.tanh()\n"
            "sys.exit(3)\n"
        )
        options = ["--out", self.file, "--max-elements", "100", "--repeats", "2"]
        run = self.python(RECORDER, *options, "model.py", "--size", "4")
        self.assertEqual(run.returncode, 3, run.stderr)
        self.assertEqual(list(map(name_of, self.cases())), ["_softmax", "addmm", "sum", "tanh"])
        self.assertEqual(self.cases()[0]["expect"]["outputs"][0]["data"], [0.25] * 4)
        notes = [
            ("aten.add_.Tensor", 2, "in an optimizer's step"),
            ("aten.mul_.Tensor", 1, "while a model was being loaded"),
        ]
        self.assertEqual(self.notes(), notes)


if __name__ == "__main__":
    unittest.main()

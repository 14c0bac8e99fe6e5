"""What PyTorch makes of a case, and whether our results agree with that."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
import torch.nn.functional as F
from dump_case import Case, CaseError
from torch import Tensor

aten = torch.ops.aten

# Computes a case's results. What a backward pass takes from the forward one is ready beforehand, so
# that timing this times the same work as our kernels do.
Reference = Callable[[], Sequence[Tensor]]


def backward(y: Tensor, inputs: Sequence[Tensor], grad: Tensor) -> Reference:
    return partial(torch.autograd.grad, y, inputs, grad, retain_graph=True)


def leaf(x: Tensor) -> Tensor:
    return x.detach().requires_grad_()


def reference(case: Case, x: list[Tensor]) -> Reference:
    """PyTorch's form of the case's call on the inputs `x`."""
    options = case.arguments
    fields = options if isinstance(options, dict) else {}
    dims = [dim for dim in range(x[0].dim()) if fields.get("dims", 0) >> dim & 1]
    dim, eps, log = fields.get("dim", 0), fields.get("eps", 0.0), fields.get("form") == "Log"
    row = x[0].shape[1:]
    gelu = partial(F.gelu, approximate="tanh" if options == "GeluTanh" else "none")

    match case.operator:
        case "RowMajorCopy":
            return lambda: [x[0].clone(memory_format=torch.contiguous_format)]
        case "Activate":
            return lambda: [gelu(x[0])]
        case "ActivateBackward":
            return backward(gelu(a := leaf(x[1])), [a], x[0])
        case "Gate":
            return lambda: [F.silu(x[0]) * x[1]]
        case "GateBackward":
            return backward(F.silu(gate := leaf(x[1])) * (up := leaf(x[2])), [gate, up], x[0])
        case "Sum":
            return lambda: [x[0].sum(dims)]
        case "Extrema" if fields["side"]:
            return lambda: [x[0].amax(dims)]
        case "Extrema":
            return lambda: x[0].aminmax(dim=dims[0] if len(dims) == 1 else None)
        case "ArgExtremum":
            return lambda: x[0].max(dims[0]) if len(dims) == 1 else x[0].flatten().max(0)
        case "Scatter":
            return lambda: [x[0].new_zeros(case.outputs[0].shape).scatter_(dim, x[1], x[0])]
        case "Norm":
            return lambda: [torch.linalg.vector_norm(x[0], fields["p"], dims)]
        case "NormBackward":
            norm = torch.linalg.vector_norm(a := leaf(x[1]), fields["p"], dims, keepdim=True)
            return backward(norm, [a], x[0])
        case "LogSumExp":
            return lambda: [x[0].logsumexp(dims)]
        case "Softmax":
            return lambda: [x[0].log_softmax(dim) if log else x[0].softmax(dim)]
        case "SoftmaxBackward":
            gradient = aten._log_softmax_backward_data if log else aten._softmax_backward_data
            return lambda: [gradient(x[0], x[1], dim, x[0].dtype)]
        case "RmsNorm":
            return lambda: [F.rms_norm(x[0], row, x[1], eps)]
        case "LayerNorm":
            return lambda: [F.layer_norm(x[0], row, x[1], x[2], eps)]
        case "RmsNormBackward" | "LayerNormBackward":
            a, weight, bias = leaf(x[1]), leaf(x[2]), leaf(torch.zeros_like(x[2]))
            if case.operator == "RmsNormBackward":
                y = F.rms_norm(a, row, weight, eps)
            else:
                y = F.layer_norm(a, row, weight, bias, eps)
            return backward(y, [a, weight, bias][: len(case.outputs)], x[0])
        case "CrossEntropy":
            count = x[0].new_tensor(len(x[1]))
            return lambda: [F.cross_entropy(x[0].squeeze(2), x[1].flatten()), count]
        case "CrossEntropyBackward":
            a = leaf(x[1].squeeze(2))
            loss = F.cross_entropy(a, x[2].flatten(), reduction="sum")
            return backward(loss, [a], (x[0] / x[3]).to(loss.dtype).squeeze())
    raise CaseError(f"there is no reference for {case.operator}")


def expected(case: Case, inputs: list[Tensor]) -> Sequence[Tensor]:
    """PyTorch's results in double precision."""
    return reference(
        case, [x.to(torch.float64, copy=True) if x.is_floating_point() else x for x in inputs]
    )()


def check(results: list[Tensor], wanted: Sequence[Tensor]) -> None:
    """Allows the error of single or double precision, and one rounding to the result's dtype."""
    for at, (got, want) in enumerate(zip(results, wanted, strict=True)):
        want = want.reshape(got.shape)
        if got.is_floating_point():
            error, info = 1e-12 if got.dtype == torch.float64 else 1e-5, torch.finfo(got.dtype)
            # Terms may cancel, so a small result has the error of a typical one.
            floor = error * want.square().mean().sqrt().item() + info.smallest_normal * info.eps
            right = torch.isclose(got.double(), want, rtol=error + info.eps / 2, atol=floor)
        else:
            right = got == want
        if not right.all():
            first = torch.unravel_index(right.flatten().byte().argmin(), got.shape)
            raise CaseError(
                f"{(~right).sum()} of {got.numel()} elements of result {at} are wrong: "
                f"{[int(index) for index in first]} is {got[first]}, not {want[first]}"
            )

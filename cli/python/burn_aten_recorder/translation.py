"""From the call that PyTorch dispatches to the one that burn-aten takes."""

import functools
from typing import Any

import torch
from torch import Tensor

from .calls import RANDOM, UNKNOWN, Call, SkippedError, is_plain, overload
from .operators import OPERATORS

DROPOUTS = {"dropout", "native_dropout", "feature_dropout", "alpha_dropout"}
CASTS = {"to", "_to_copy", "type_as"}
# These make or move a tensor, or ask about one. Views are known by their schemas.
MOVES = set(
    """empty_like zeros_like ones_like full_like rand_like randn_like randint_like new_empty
    new_empty_strided new_zeros new_ones new_full fill zero normal uniform random clone copy
    lift_fresh_copy set resize _unsafe_view unsafe_split unsafe_split_with_sizes unsafe_chunk item
    _local_scalar_dense is_nonzero is_same_size sym_size sym_numel sym_stride sym_storage_offset
    is_pinned _pin_memory record_stream _has_compatible_shallow_copy_type _assert_async
    _assert_tensor_metadata""".split()  # noqa: SIM905
)
# PyTorch's kernels for scaled_dot_product_attention.
ATTENTIONS = {
    "_scaled_dot_product_flash_attention_for_cpu",
    "_scaled_dot_product_flash_attention",
    "_scaled_dot_product_efficient_attention",
    "_scaled_dot_product_cudnn_attention",
}


def family(func: Any) -> str:
    """`add` for each of `add.Tensor`, `add_.Scalar` and `add.out`."""
    name: str = func._schema.name.removeprefix("aten::")
    if name.endswith("__"):
        return name.replace("__i", "__")
    return name.removesuffix("_")


def only_moves(func: Any) -> bool:
    """Whether the operator only makes, moves or views tensors."""
    is_view = func.is_view or torch.Tag.inplace_view in func.tags
    takes_tensors = any("Tensor" in kind for kind in parameter_types(func))
    return is_view or not takes_tensors or family(func) in MOVES or func.namespace == "prim"


def parameter_types(func: Any) -> list[str]:
    return [str(formal.type) for formal in func._schema.arguments if not formal.is_out]


@functools.cache
def plain_form(func: Any) -> str | None:
    """The one of OPERATORS that `func` is, or is the in-place or `out` form of."""
    if (own := str(func).removeprefix("aten.")) in OPERATORS:
        return own
    for name in sorted(OPERATORS):
        is_related = name.startswith(f"{family(func)}.")
        if is_related and parameter_types(overload(name)) == parameter_types(func):
            return name
    return None


def by_name(func: Any, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Every argument but `out`, in the order of the schema, defaults included."""
    return {
        formal.name: args[at] if at < len(args) else kwargs.get(formal.name, formal.default_value)
        for at, formal in enumerate(func._schema.arguments)
        if not formal.is_out
    }


def translated(func: Any, named: dict[str, Any]) -> Call | None:
    """burn-aten's form of a call, or None if the call computes nothing."""
    name, values = family(func), list(named.values())
    if name in CASTS:
        dtype = named["other"].dtype if "other" in named else named["dtype"]
        is_move = dtype in (None, values[0].dtype)
        return None if is_move else Call("_to_copy.default", [values[0], dtype])
    if only_moves(func):
        return None
    share = named["p"] if name in DROPOUTS else named.get("dropout_p", named.get("dropout"))
    if share and named.get("train") is not False:
        raise SkippedError(RANDOM)
    if name in DROPOUTS:
        return None
    if call := from_kernel(name, named):
        return call
    if form := plain_form(func):
        return Call(form, values)
    is_random = torch.Tag.nondeterministic_seeded in func.tags
    raise SkippedError(RANDOM if is_random else UNKNOWN)


def from_kernel(name: str, named: dict[str, Any]) -> Call | None:
    """The layer's own call, where PyTorch has already turned it into that of a kernel."""
    x, *rest = named.values()
    match name:
        case "native_layer_norm":
            return Call("layer_norm.default", [x, *rest])
        case "_fused_rms_norm":
            return Call("rms_norm.default", [x, *rest])
        case "native_group_norm":
            weight, bias, *_, groups, eps = rest
            return Call("group_norm.default", [x, groups, weight, bias, eps])
        case "native_batch_norm" | "cudnn_batch_norm" | "miopen_batch_norm":
            return Call("batch_norm.default", [x, *rest, False])
        case "_weight_norm_interface":
            return Call("_weight_norm.default", [x, *rest])
        case "max_pool2d_with_indices":
            return Call("max_pool2d.default", [x, *rest])
        case "_softmax" | "_log_softmax" if named["half_to_float"]:
            return Call(f"{name[1:]}.int", [x, named["dim"], torch.float32])
        case "reflection_pad1d" | "reflection_pad2d":
            return Call("pad.default", [x, *rest, "reflect"])
        case "replication_pad1d" | "replication_pad2d":
            return Call("pad.default", [x, *rest, "replicate"])
        case "nll_loss_forward" if is_log_probability(x):
            # A second log_softmax changes nothing, so this is the cross entropy of `x`.
            return Call("cross_entropy_loss.default", [x, *rest])
        case "convolution" if x.dim() in (3, 4):
            weight, bias, stride, padding, dilation, transposed, extra, groups = rest
            common = [x, weight, bias, stride, padding]
            if not transposed:
                return Call(f"conv{x.dim() - 2}d.default", [*common, dilation, groups])
            form = "conv_transpose1d.default" if x.dim() == 3 else "conv_transpose2d.input"
            return Call(form, [*common, extra, groups, dilation])
        case "mkldnn_rnn_layer":
            # One direction of one layer of an LSTM.
            x = x.flip(0) if named["reverse"] else x
            state = [each.reshape(1, x.size(1), -1) for each in rest[4:6]]
            weights = rest[:4] if named["has_biases"] else rest[:2]
            options = [named["has_biases"], 1, 0.0, False, False, False]
            return Call("lstm.input", [x, state, weights, *options])
    if name in ATTENTIONS:
        key, value, mask = *rest[:2], named.get("attn_mask", named.get("attn_bias"))
        options = [0.0, named["is_causal"], named["scale"], x.size(1) != key.size(1)]
        return Call("scaled_dot_product_attention.default", [x, key, value, mask, *options])
    if f"{name}.vec" in OPERATORS and "scale_factors" not in named:
        scales = [value for key, value in named.items() if key.startswith("scales")]
        corners = [named["align_corners"]] if "align_corners" in named else []
        if None in scales:
            return Call(f"{name}.vec", [x, named["output_size"], *corners, None])
        return Call(f"{name}.vec", [x, None, *corners, scales])
    return None


def is_log_probability(x: Tensor) -> bool:
    return is_plain(x) and bool((x.float().logsumexp(-1).abs() < 0.01).all())

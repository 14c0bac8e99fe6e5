//! Normalizations and activations that models spell out step by step.

use std::f64::consts::FRAC_2_PI;

use super::{Argument, Replacement, Rewriter, is_last, same};
use crate::registry::{DType, Value};

/// `x * rsqrt(mean(x ** 2, -1, keepdim=True) + eps)`
pub(super) fn rms_norm(rewriter: &Rewriter<'_>, y: &Argument) -> Option<Replacement> {
    rewriter.operands(y, "mul")?.into_iter().find_map(|[x, factor]| {
        let (mean, eps) = rewriter.with_number(&rewriter.made_by(factor, "rsqrt")?[0], "add")?;
        let [squares, dims, keepdim, dtype] = rewriter.made_by(mean, "mean")? else { return None };
        let meta = rewriter.meta(x).filter(|meta| meta.dtype.is_float())?;
        let is_of_lanes = matches!(dims.items(), [dim] if is_last(dim, meta)) && keepdim.is(true);
        let fits =
            same(rewriter.base(squares, 2.0)?, x) && is_of_lanes && dtype.is_none() && eps >= 0.0;
        let lane = Argument::List(vec![meta.last_size()?.into()]);
        fits.then(|| ("rms_norm", vec![x.clone(), lane, Value::None.into(), eps.into()]))
    })
}

/// `rms_norm(x.float()).to(x.dtype)`, which is how our kernel computes halves anyway.
pub(super) fn rms_norm_of_halves(rewriter: &Rewriter<'_>, y: &Argument) -> Option<Replacement> {
    let [wide, lane, weight, eps] = rewriter.made_by(&rewriter.made_by(y, "to")?[0], "rms_norm")?
    else {
        return None;
    };
    let x = &rewriter.made_by(wide, "to")?[0];
    let dtype = rewriter.meta(x)?.dtype;
    let fits = matches!(dtype, DType::F16 | DType::BF16)
        && rewriter.meta(y)?.dtype == dtype
        && rewriter.meta(wide)?.dtype == DType::F32
        && weight.is_none();
    fits.then(|| ("rms_norm", [x, lane, weight, eps].map(Argument::clone).into()))
}

/// `weight * rms_norm(x)`. Gemma's weight is the result of a node, `w + 1`.
pub(super) fn weighted_rms_norm(rewriter: &Rewriter<'_>, y: &Argument) -> Option<Replacement> {
    rewriter.operands(y, "mul")?.into_iter().find_map(|[norm, weight]| {
        let [x, lane, no_weight, eps] = rewriter.made_by(norm, "rms_norm")? else { return None };
        let ([len], meta) = (lane.items(), rewriter.meta(weight)?) else { return None };
        let fits = no_weight.is_none()
            && meta.shape.len() == 1
            && meta.size(0)? == len.int()?
            && meta.dtype == rewriter.meta(x)?.dtype;
        fits.then(|| ("rms_norm", [x, lane, weight, eps].map(Argument::clone).into()))
    })
}

/// `0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3)))`
pub(super) fn tanh_gelu(rewriter: &Rewriter<'_>, y: &Argument) -> Option<Replacement> {
    let undo = |value, name, wanted: f64| {
        let (x, found) = rewriter.with_number(value, name)?;
        ((found - wanted).abs() < 1e-12).then_some(x)
    };
    rewriter.operands(y, "mul")?.into_iter().find_map(|[half, step]| {
        let x = undo(half, "mul", 0.5)?;
        let tanh = rewriter.made_by(undo(step, "add", 1.0)?, "tanh")?;
        let sum = rewriter.operands(undo(&tanh[0], "mul", FRAC_2_PI.sqrt())?, "add")?;
        let [_, cubic] = sum.into_iter().find(|[linear, _]| same(linear, x))?;
        let fits = same(rewriter.base(undo(cubic, "mul", 0.044715)?, 3.0)?, x)
            && rewriter.meta(x)?.dtype.is_float();
        fits.then(|| ("gelu", vec![x.clone(), "tanh".into()]))
    })
}

/// `silu(gate) * up` and `gelu(gate) * up`
pub(super) fn gate(rewriter: &Rewriter<'_>, y: &Argument) -> Option<Replacement> {
    rewriter.operands(y, "mul")?.into_iter().find_map(|[active, up]| {
        if !rewriter.meta(active)?.is_like(&rewriter.meta(up)?) {
            return None;
        }
        match (rewriter.made_by(active, "silu"), rewriter.made_by(active, "gelu")) {
            (Some([gate]), _) => Some(("burn_aten.swiglu", vec![gate.clone(), up.clone()])),
            (_, Some([gate, form])) => {
                Some(("burn_aten.geglu", vec![gate.clone(), up.clone(), form.clone()]))
            }
            _ => None,
        }
    })
}

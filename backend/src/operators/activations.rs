//! Activations, the softmaxes and `rms_norm`. An `out` is a buffer that the result may use.

use burn_aten_ops::{
    DType, Index,
    plan::{Activation, Checked, SoftmaxForm, check},
};

use super::run;
use crate::raw::Raw;

/// `gelu` and `silu`.
pub(crate) fn activate(x: Raw, activation: Activation, out: Option<Raw>) -> Checked<Raw> {
    let spec = x.spec();
    let call = check::activate(&spec, activation)?;
    if let Some(out) = &out {
        check::out(&out.spec(), &spec, spec.dtype)?;
    }
    run(&call, [x], out)
}

/// `geglu` and `swiglu`.
pub(crate) fn gate(gate: Raw, up: Raw, activation: Activation) -> Checked<Raw> {
    run(&check::gate(&gate.spec(), &up.spec(), activation)?, [gate, up], None)
}

/// The result has the dtype of `out`, if there is one.
pub(crate) fn glu(x: Raw, dim: impl Index, out: Option<Raw>) -> Checked<Raw> {
    let spec = x.spec();
    let dtype = out.as_ref().map_or(spec.dtype, Raw::dtype);
    let call = check::glu(&spec, dim, dtype)?;
    if let Some(out) = &out {
        check::out(&out.spec(), &spec, dtype)?;
    }
    run(&call, [x], out)
}

/// The softmaxes, of `x` cast to `dtype`.
pub(crate) fn softmax(
    x: Raw,
    dim: impl Index,
    form: SoftmaxForm,
    dtype: Option<DType>,
) -> Checked<Raw> {
    let spec = x.spec();
    let call = check::softmax(&spec, dim, form, dtype)?;
    let x = match dtype {
        Some(dtype) if !check::widens(spec.dtype, dtype) => x.cast(dtype)?,
        _ => x,
    };
    run(&call, [x], None)
}

/// `_softmax` and `_log_softmax`. Their rules depend on the device: a known layout marks a CPU.
pub(crate) fn primitive_softmax(
    x: Raw,
    dim: impl Index,
    form: SoftmaxForm,
    half_to_float: bool,
    out: Option<Raw>,
) -> Checked<Raw> {
    let (spec, layout) = (x.spec(), x.apparent_layout());
    let dtype = check::half_to_float(spec.dtype, half_to_float, layout.is_some())?;
    let call = check::softmax(&spec, dim, form, Some(dtype))?;
    if let Some(out) = &out {
        check::out(&out.spec(), &spec, dtype)?;
        if let Some((layout, out_layout)) = layout.zip(out.apparent_layout()) {
            check::dim_order("self", &layout)?;
            check::dim_order("out", &out_layout)?;
        }
    }
    run(&call, [x], out)
}

pub(crate) fn rms_norm(
    x: Raw,
    normalized_shape: &[impl Index],
    weight: Option<Raw>,
    eps: Option<f64>,
) -> Checked<Raw> {
    let weight_spec = weight.as_ref().map(Raw::spec);
    let call = check::rms_norm(&x.spec(), normalized_shape, weight_spec.as_ref(), eps)?;
    run(&call, [x].into_iter().chain(weight), None)
}

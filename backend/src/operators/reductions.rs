//! Extrema and norms.

use burn_aten_ops::{
    DType, Index,
    plan::{
        Checked, Side, Spec, View,
        check::{self, Reduction},
    },
};

use super::run;
use crate::raw::Raw;

/// `min` and `max` over everything.
pub(crate) fn extremum(x: Raw, side: Side) -> Checked<Raw> {
    one(check::extremum(&x.spec(), side)?, [x])
}

/// `amin` and `amax`.
pub(crate) fn extrema(x: Raw, dims: &[impl Index], keepdim: bool, side: Side) -> Checked<Raw> {
    one(check::extrema(&x.spec(), dims, keepdim, Some(side))?, [x])
}

pub(crate) fn aminmax(x: Raw, dims: &[impl Index], keepdim: bool) -> Checked<(Raw, Raw)> {
    two(check::extrema(&x.spec(), dims, keepdim, None)?, x)
}

/// `min` and `max` with indices, of dtype `index` where that holds them.
pub(crate) fn extremum_dim(
    x: Raw,
    dim: i64,
    keepdim: bool,
    side: Side,
    index: DType,
) -> Checked<(Raw, Raw)> {
    two(check::extremum_dim(&x.spec(), Some(dim), keepdim, side, index)?, x)
}

/// `argmin` and `argmax`.
pub(crate) fn arg_extremum(
    x: Raw,
    dim: Option<i64>,
    keepdim: bool,
    side: Side,
    index: DType,
) -> Checked<Raw> {
    let reduction = check::arg_extremum(&x.spec(), dim, keepdim, side, index)?;
    // The values are dropped, so they need no place in the autodiff graph.
    let (_, indices) = pair(&reduction, x.detach())?;
    shaped(indices, &reduction)
}

/// `norm`, of a complex tensor if there is an `im`.
pub(crate) fn norm(
    re: Raw,
    im: Option<Raw>,
    p: f64,
    dims: &[impl Index],
    keepdim: bool,
) -> Checked<Raw> {
    let reduction = check::norm(&joint_spec(&re, im.as_ref())?, p, dims, keepdim, None)?;
    one(reduction, [re].into_iter().chain(im))
}

pub(crate) fn vector_norm(
    re: Raw,
    im: Option<Raw>,
    p: f64,
    dims: &[impl Index],
    keepdim: bool,
    dtype: Option<DType>,
) -> Checked<Raw> {
    let reduction = check::vector_norm(&joint_spec(&re, im.as_ref())?, p, dims, keepdim, dtype)?;
    one(reduction, [re].into_iter().chain(im))
}

fn joint_spec(re: &Raw, im: Option<&Raw>) -> Checked<Spec> {
    let mut spec = re.spec();
    if let Some(im) = im {
        spec.dtype = check::imaginary(&spec, &im.spec())?;
    }
    Ok(spec)
}

fn one(reduction: Reduction, inputs: impl IntoIterator<Item = Raw>) -> Checked<Raw> {
    shaped(run(&reduction.call, inputs, None)?, &reduction)
}

fn two(reduction: Reduction, x: Raw) -> Checked<(Raw, Raw)> {
    let (first, second) = pair(&reduction, x)?;
    Ok((shaped(first, &reduction)?, shaped(second, &reduction)?))
}

fn pair(reduction: &Reduction, x: Raw) -> Checked<(Raw, Raw)> {
    let mut outputs = Raw::call(&reduction.call, [x], None)?.into_iter();
    Ok(outputs.next().zip(outputs.next()).expect("the call has two outputs"))
}

/// Kernels keep the reduced dims, so only dropping them takes a reshape.
fn shaped(result: Raw, reduction: &Reduction) -> Checked<Raw> {
    if result.shape() == reduction.shape {
        return Ok(result);
    }
    result.view(&View::Reshape(reduction.shape.clone()))
}

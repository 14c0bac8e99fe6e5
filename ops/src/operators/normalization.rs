//! What the norms that scale each lane to a mean square of 1 share: their rules, and one kernel.
//!
//! They differ in what they subtract from a lane first, which is their [`Centering`].

mod kernel;

pub use kernel::{Centering, Routine};

use super::prelude::*;
use crate::shape::{check_rank, list};

/// The dims that `normalized_shape` names, which are the last of `shape`.
pub fn trailing_dims(shape: &[usize], normalized_shape: &[impl Index]) -> Checked<DimSet> {
    check_rank(shape.len())?;
    let first = shape.len().saturating_sub(normalized_shape.len());
    let trailing = shape[first..].iter().map(|&size| size as i64);
    if normalized_shape.is_empty()
        || !trailing.eq(normalized_shape.iter().map(|size| size.to_i64()))
    {
        let expected = format!("one or more trailing sizes of {shape:?}");
        return Err(ErrorKind::invalid("normalized_shape", expected, list(normalized_shape)));
    }
    Ok((first..shape.len()).collect())
}

/// The rule of a norm over the last `dims`. The inputs are `x`, and one parameter for each of `names`.
/// Those may be of any float dtype.
pub fn outputs(inputs: &[Spec], dims: DimSet, names: &[&'static str]) -> Checked<Specs> {
    if inputs.len() != 1 + names.len() {
        return Err(check::wrong_count(1 + names.len(), inputs));
    }
    let (x, rank) = (&inputs[0], inputs[0].shape.len());
    check::float("input", x.dtype)?;
    let first = dims.iter().next().unwrap_or(rank).min(rank);
    if !dims.iter().eq(first..rank) {
        let found = format!("{:?}", dims.iter().collect::<Vec<_>>());
        return Err(ErrorKind::invalid("dims", format!("the last of {rank}"), found));
    }
    for (name, parameter) in names.iter().zip(&inputs[1..]) {
        check::floats_of_shape(name, parameter, &x.shape[first..])?;
    }
    Ok(smallvec![x.clone()])
}

/// The rule of its backward pass, `grad, x, [weight] → dx, [dweight]`.
pub fn backward_outputs(inputs: &[Spec], dims: DimSet, weight_grad: bool) -> Checked<Specs> {
    let [grad, x, ..] = inputs else { return Err(check::wrong_count("2 or 3", inputs)) };
    let names: &[_] = if weight_grad || inputs.len() > 2 { &["weight"] } else { &[] };
    let mut outputs = outputs(&inputs[1..], dims, names)?;
    check::floats_of_shape("grad", grad, &x.shape)?;
    outputs.extend(weight_grad.then(|| inputs[2].clone()));
    Ok(outputs)
}

//! When our attention kernel gives Burn's answer.
//!
//! Burn's mask replaces a score, and ours is added to it. So the two differ if a hidden score is NaN
//! or infinite. The queries and the keys tell whether one can be.

use burn_aten_ops::operators::attention::Attention;
use burn_backend::{
    Slice, TensorMetadata,
    ops::AttentionModuleOptions,
    read_sync,
    tensor::{BoolTensor, FloatTensor},
};

use super::{term::Term, translation};
use crate::extension::{AtenBackend, Primitive};

/// The greatest magnitude in `x`. It reads from the device.
fn greatest<B: AtenBackend>(x: &FloatTensor<B>) -> Option<f64> {
    let term = translation::max_abs(Term::of(0, x)?, None)?;
    let Primitive::Float(y) = term.run::<B>(vec![Primitive::Float(x.clone())]).ok()?.pop()? else {
        return None;
    };
    read_sync(B::float_into_data(y)).ok()?.iter::<f64>().next()
}

/// A bound on the magnitude of the unscaled scores, if they are all finite.
pub(crate) fn score_bound<B: AtenBackend>([query, key]: [&FloatTensor<B>; 2]) -> Option<f64> {
    let bound = greatest::<B>(query)? * greatest::<B>(key)? * *query.shape().last()? as f64;
    (bound < f64::from(f32::MAX)).then_some(bound)
}

/// Our mask for Burn's, which is true where ours is false. Dims along which it only repeats itself
/// get the size 1, so that the kernel sees that it need not read them.
pub(crate) fn visible<B: AtenBackend>(hidden: BoolTensor<B>) -> BoolTensor<B> {
    let hidden = B::labelled_bool(hidden);
    let Some(layout) = B::layout(&Primitive::Bool(hidden.clone())) else {
        return B::bool_not(hidden);
    };
    let slice = |&stride: &isize| if stride == 0 { Slice::from(0..1) } else { Slice::full() };
    B::bool_not(B::bool_slice(hidden, &layout.strides.iter().map(slice).collect::<Vec<_>>()))
}

/// Burn's `attention`. The last input is the bias, or what is [`visible`] through the mask.
pub(super) fn whole<B: AtenBackend>(
    tensors @ [query, key, value]: [&FloatTensor<B>; 3],
    mask: Option<&BoolTensor<B>>,
    bias: Option<&FloatTensor<B>>,
    options: &AttentionModuleOptions,
) -> Option<Term> {
    if !B::IS_CPU || options.softcap.is_some() {
        return None;
    }
    let mut operands: Vec<Term> =
        tensors.iter().enumerate().map(|(at, x)| Term::of(at, *x)).collect::<Option<_>>()?;
    match (mask, bias) {
        (None, None) => {}
        (Some(mask), None) => operands.push(Term::of(3, &B::labelled_bool(mask.clone()))?),
        (None, Some(bias)) => operands.push(Term::of(3, bias)?),
        (Some(_), Some(_)) => return None,
    }
    let (&[.., queries, size], &[.., keys, _]) = (operands[0].shape(), operands[1].shape()) else {
        return None;
    };
    // Burn lines the last query up with the last key, and PyTorch the first with the first.
    let causal = options.is_causal && queries > 1;
    // Our kernel skips later keys, while Burn's sum would get a NaN from their values or bias.
    if causal && (queries != keys || bias.is_some() || !greatest::<B>(value)?.is_finite()) {
        return None;
    }
    let scale = options.scale.unwrap_or((size as f64).sqrt().recip());
    let term = Term::call(Attention { scale, causal }, operands)?;
    (score_bound::<B>([query, key])? * scale.abs() < f64::from(f32::MAX)).then_some(term)
}

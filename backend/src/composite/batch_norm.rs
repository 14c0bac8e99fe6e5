//! Normalization by the statistics of a batch, and that of weights by their norm.

use burn_aten_ops::operators::{mean::Mean, sum::Sum};

use super::{
    elementary::{rsqrt, sqrt},
    operand::working_dtype,
    prelude::*,
    shapes::around,
};

rows! { ATEN;
    "batch_norm.default" (
        input: Raw, weight: Option<Raw>, bias: Option<Raw>, running_mean: Option<Raw>,
        running_var: Option<Raw>, training: bool, _momentum: f64, eps: f64, _cudnn_enabled: bool
    ) => batch_norm(input, [weight, bias, running_mean, running_var], training, eps);
    "_weight_norm.default" (v: Raw, g: Raw, dim: i64 = 0) => weight_norm(v, g, dim);
}

/// `x` as `[batch, channels, rest]`, in the dtype that it is computed in.
fn by_channel(x: Raw) -> Checked<Raw> {
    let (shape, dtype) = (x.shape(), check::float("input", x.dtype())?);
    if shape.len() < 2 {
        return Err(check::wrong_shape("input", "of rank 2 or more", &x.spec()));
    }
    x.converted(working_dtype(dtype))?.reshaped(&around(&shape, 1))
}

/// The mean of each channel, the elements less that mean, and their variance.
fn moments(x: Raw) -> Checked<[Raw; 3]> {
    let mean_of = |x| Raw::call(Mean { dims: [0, 2].into_iter().collect() }, [x], None);
    let mean = mean_of(x.clone())?;
    let centred = sub(x, &mean)?;
    let variance = mean_of(mul(&centred, &centred)?)?;
    Ok([mean, centred, variance])
}

fn batch_norm(x: Raw, parameters: [Option<Raw>; 4], training: bool, eps: f64) -> Checked<Raw> {
    let Spec { shape, dtype } = x.spec();
    let x = by_channel(x)?;
    let (channels, working) = (shape[1], x.dtype());
    let mut names = ["weight", "bias", "running_mean", "running_var"].into_iter();
    let [weight, bias, mean, variance] = parameters.map(|parameter| {
        let name = names.next().expect("each has a name");
        let checked = parameter.map(|each| {
            check::matching(name, &each.spec(), &[channels], check::float(name, each.dtype())?)?;
            each.converted(working)?.reshaped(&[1, channels, 1])
        });
        checked.transpose()
    });
    let (x, mean, variance) = match (mean?, variance?) {
        _ if training => moments(x).map(|[_, centred, variance]| (centred, None, variance))?,
        (Some(mean), Some(variance)) => (x, Some(mean.detach()), variance.detach()),
        _ => return Err(ErrorKind::invalid("the running statistics", "given", "None")),
    };
    // All that belongs to a channel is folded into one factor and one offset.
    let factor = rsqrt(add(variance, eps)?)?;
    let factor = weight?.into_iter().try_fold(factor, mul)?;
    let offset = match (bias?, mean) {
        (bias, Some(mean)) => Some(sub(bias.map_or(0.into(), Operand::from), mul(mean, &factor)?)?),
        (bias, None) => bias,
    };
    offset.into_iter().try_fold(mul(x, factor)?, add)?.converted(dtype)?.reshaped(&shape)
}

/// What PyTorch's `batch_norm` writes into its running mean and variance while training.
#[cfg(feature = "export")]
pub(crate) fn running_statistics(x: Raw, old: [Raw; 2], momentum: f64) -> Checked<(Raw, Raw)> {
    let x = by_channel(x.detach())?;
    let count = (x.shape()[0] * x.shape()[2]) as f64;
    let [mean, _, variance] = moments(x)?;
    let moved = |old: Raw, new: Raw| {
        let Spec { shape, dtype } = old.spec();
        let new = mul(new.reshaped(&shape)?, momentum)?;
        add(mul(old.detach(), 1.0 - momentum)?, new)?.converted(dtype)
    };
    let [old_mean, old_variance] = old;
    Ok((moved(old_mean, mean)?, moved(old_variance, mul(variance, count / (count - 1.0))?)?))
}

/// `v` with the norm `g` over every dim but `dim`, or over all for -1.
fn weight_norm(v: Raw, g: Raw, dim: i64) -> Checked<Raw> {
    let rank = v.shape().len();
    check::float("v", v.dtype())?;
    let kept = if dim == -1 { DimSet::default() } else { DimSet::one(wrap_dim("dim", dim, rank)?) };
    widened(v, |v| {
        let squares = Raw::call(Sum { dims: kept.complement(rank) }, [mul(&v, &v)?], None)?;
        mul(v, div(g, sqrt(squares)?)?)
    })
}

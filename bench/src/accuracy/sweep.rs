//! The inputs of a sweep, and the worst errors over them.

use std::ops::Range;

use anyhow::{Result, bail};
use burn::tensor::{Device, TensorData};
use burn_aten::registry::{AnyTensor, Operator, Registry, Value};
use burn_aten_ops::cpu;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rayon::prelude::*;

use super::functions::{Function, ROW, Truth};

/// The columns: the greatest `|x|` of each.
pub const ELEMENT_RANGES: [f32; 5] = [0.125, 1.0, 4.0, 10.0, f32::MAX];
pub const ROW_RANGES: [f32; 3] = [1.0, 4.0, 10.0];

/// The inputs that one call takes.
const BATCH: usize = 1 << 22;

/// Another library: it gives a function's results for some inputs.
pub type Peer<'a> = &'a mut dyn FnMut(&Function, &[f32]) -> Result<Vec<f32>>;

/// A function's worst errors in units in the last place, with one for each range.
pub struct Errors {
    /// The function.
    pub name: &'static str,
    /// The worst at any SIMD level of this processor.
    pub ours: Vec<f64>,
    /// Those of the other library, if one took part.
    pub peer: Option<Vec<f64>>,
}

/// Takes every `step`-th finite `f32`. A function of rows gets random ones, fewer for a larger step.
pub fn sweep(function: &Function, step: usize, mut peer: Option<Peer<'_>>) -> Result<Errors> {
    let operator = Registry::new().resolve(function.operator)?;
    let columns = match function.truth {
        Truth::OfElement(_) => ELEMENT_RANGES.len(),
        Truth::OfRow(_) => ROW_RANGES.len(),
    };
    let (mut ours, mut theirs) = (vec![0.0; columns], vec![0.0; columns]);
    // `columns_of` gives the columns in which the error of a result counts.
    let mut measure =
        |inputs: &[f32], truths: &[f64], columns_of: &dyn Fn(usize) -> Range<usize>| {
            let note = |worst: &mut [f64], results: Vec<f32>| {
                assert_eq!(results.len(), truths.len(), "{}", function.name);
                for (at, (&result, &truth)) in results.iter().zip(truths).enumerate() {
                    let error = ulps(result, truth);
                    worst[columns_of(at)].iter_mut().for_each(|worst| *worst = error.max(*worst));
                }
            };
            for level in cpu::levels() {
                note(&mut ours, cpu::with_level(level, || evaluate(&operator, function, inputs))?);
            }
            if let Some(peer) = &mut peer {
                note(&mut theirs, peer(function, inputs)?);
            }
            anyhow::Ok(())
        };
    match function.truth {
        Truth::OfElement(truth) => {
            let mut floats = (0..=u32::MAX)
                .step_by(step)
                .map(f32::from_bits)
                .filter(|x| x.is_finite())
                .peekable();
            while floats.peek().is_some() {
                let inputs: Vec<f32> = floats.by_ref().take(BATCH).collect();
                let truths: Vec<f64> = inputs.par_iter().map(|&x| truth(x.into())).collect();
                let first =
                    |at: usize| ELEMENT_RANGES.partition_point(|&range| range < inputs[at].abs());
                measure(&inputs, &truths, &|at| first(at)..columns)?;
            }
        }
        Truth::OfRow(truth) => {
            let rows = (u32::MAX as usize / step / ROW).clamp(1, BATCH / ROW);
            for (column, range) in ROW_RANGES.into_iter().enumerate() {
                let mut rng = StdRng::seed_from_u64(0);
                let inputs: Vec<f32> =
                    (0..rows * ROW).map(|_| rng.random_range(-range..range)).collect();
                let wide: Vec<f64> = inputs.iter().map(|&x| x.into()).collect();
                let truths: Vec<f64> = wide.par_chunks(ROW).flat_map_iter(truth).collect();
                measure(&inputs, &truths, &|_| column..column + 1)?;
            }
        }
    }
    Ok(Errors { name: function.name, ours, peer: peer.map(|_| theirs) })
}

fn evaluate(operator: &Operator, function: &Function, inputs: &[f32]) -> Result<Vec<f32>> {
    let shape = match function.truth {
        Truth::OfElement(_) => vec![inputs.len()],
        Truth::OfRow(_) => vec![inputs.len() / ROW, ROW],
    };
    let x = AnyTensor::from_data(TensorData::new(inputs.to_vec(), shape), &Device::flex())?;
    let arguments = [x.into()].into_iter().chain(function.arguments.iter().cloned());
    match operator.call(arguments.collect())?.pop() {
        Some(Value::Tensor(y)) => Ok(y.into_data()?.iter::<f32>().collect()),
        _ => bail!("{} gave no tensor", function.name),
    }
}

/// The error in units of the spacing of `f32` at `truth`. A NaN or an infinity is right or infinitely wrong.
fn ulps(result: f32, truth: f64) -> f64 {
    let rounded = truth as f32;
    if !result.is_finite() || !rounded.is_finite() {
        let same = result == rounded || result.is_nan() && rounded.is_nan();
        return if same { 0.0 } else { f64::INFINITY };
    }
    let size = rounded.abs().min(f32::MAX.next_down());
    (f64::from(result) - truth).abs() / f64::from(size.next_up() - size)
}

#[cfg(test)]
mod tests {
    use super::ulps;

    #[test]
    fn errors_count_the_floats_between() {
        assert_eq!(ulps(1.0 + 3.0 * f32::EPSILON, 1.0), 3.0);
        assert_eq!(ulps(f32::from_bits(2), 0.0), 2.0);
        assert_eq!(ulps(f32::INFINITY, 1e300), 0.0);
        assert_eq!(ulps(f32::NAN, 1.0), f64::INFINITY);
    }
}

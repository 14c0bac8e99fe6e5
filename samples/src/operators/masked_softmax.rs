//! The softmax of attention's scores.

use burn_aten_ops::operators::{masked_softmax::MaskedSoftmax, softmax::SoftmaxForm};

use super::{masked_fill::mask_dtype, prelude::*, softmax::probabilities};

impl Sampled for MaskedSoftmax {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let mut shape = problem.shape.clone();
        if shape.len() == 1 {
            shape.insert(0, 1);
        }
        let repeated: DimSet = (0..shape.len() - 1).filter(|_| rng.one_in(2)).collect();
        let (scores, mask_shape) = (problem.tested(&shape), repeated.collapse(&shape));
        let mask_dtype = mask_dtype(problem, rng);
        let mut causal = vec![scores.clone()];
        causal.extend(rng.one_in(2).then(|| problem.other(&mask_shape, rng)));
        let bool_mask = rng.one_in(2);
        let mask = match bool_mask {
            true => Recipe::indices(&mask_shape, mask_dtype, 2),
            false => problem.other(&mask_shape, rng),
        };
        vec![
            (Self { scale: 0.5, causal: true, bool_mask: false }, causal),
            (Self { scale: 0.25, causal: false, bool_mask }, vec![scores, mask]),
        ]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let Tensor { shape, values: x, .. } = &inputs[0];
        let (last, bias) =
            (shape.len() - 1, bias(inputs.get(1), self.bool_mask, self.causal, shape));
        let lanes = Lanes::new(shape, DimSet::one(last));
        vec![lanes.map(|lane| {
            let scaled = |x: &f64| (self.scale * x, (self.scale * x).abs());
            let scores: Vec<_> = lanes.get(x, lane).iter().map(scaled).collect();
            // A kernel need not look at the scores of the future.
            let mut future = scores.iter().skip(lane % shape[last - 1] + 1);
            if self.causal && future.any(|&(score, _)| score.is_nan() || score == f64::INFINITY) {
                return vec![Any; scores.len()];
            }
            let weights = attend(&scores, &lanes.get(&bias, lane));
            weights.into_iter().map(|(p, size)| Near(p, size)).collect()
        })]
    }
}

/// What the mask and causality add to each score of `shape`: -inf hides a key.
pub(super) fn bias(
    mask: Option<&Tensor>,
    is_bool: bool,
    causal: bool,
    shape: &[usize],
) -> Vec<f64> {
    let (queries, keys) = (shape[shape.len() - 2], shape[shape.len() - 1]);
    let mut bias = match mask {
        Some(mask) => mask.broadcast(shape),
        None => vec![0.0; shape.iter().product()],
    };
    for (at, bias) in bias.iter_mut().enumerate() {
        if is_bool && *bias == 0.0 || causal && at % keys > at / keys % queries {
            *bias = f64::NEG_INFINITY;
        } else if is_bool {
            *bias = 0.0;
        }
    }
    bias
}

/// The safe softmax of `scores + bias`. Each score comes with the size of its terms, and so does
/// each result.
pub(super) fn attend(scores: &[(f64, f64)], bias: &[f64]) -> Vec<(f64, f64)> {
    // A bias such as `f32::MIN` swallows its score whole, and so does one of -inf.
    let add = |(&(score, size), &bias): (&(f64, f64), &f64)| {
        let sum = score + bias;
        (sum, if sum == bias || sum.is_infinite() { 0.0 } else { size + bias.abs() })
    };
    let (sums, sizes): (Vec<f64>, Vec<f64>) = scores.iter().zip(bias).map(add).unzip();
    let weights = probabilities(SoftmaxForm::Safe, &sums);
    // An error `e` in one score moves its own weight by `p (1 - p) e`, and another by `-p q e`.
    let all: f64 = weights.iter().zip(&sizes).map(|((p, _), size)| p * size).sum();
    let weight = |((p, own), size): ((f64, f64), f64)| {
        (p, own + p * ((1.0 - p) * size + (all - p * size)) / 16.0)
    };
    weights.into_iter().zip(sizes).map(weight).collect()
}

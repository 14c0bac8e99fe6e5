//! `cross_entropy`.

use burn_aten_ops::operators::{
    cross_entropy::{CrossEntropy, CrossEntropyBackward, Loss, Reduction},
    softmax::SoftmaxForm,
};

use super::{
    arg_extremum::INDICES,
    prelude::*,
    softmax::{probabilities, softmax},
};

impl Sampled for CrossEntropy {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let reductions = reductions(rng);
        let sample = |reduction: Reduction| {
            let (loss, inputs) = draw(problem, reduction, rng);
            (Self { loss, strict: reduction != Reduction::None }, inputs)
        };
        reductions.map(sample).into()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (Tensor { shape, values: x, .. }, targets) = (&inputs[0], &inputs[1].values);
        let reduction = self.loss.reduction;
        if x.is_empty() {
            let value = Near(if reduction == Reduction::Mean { f64::NAN } else { 0.0 }, 0.0);
            let count = if reduction == Reduction::None { targets.len() } else { 1 };
            return vec![vec![value; count], vec![value]];
        }
        let (lanes, weight) = (Lanes::new(shape, DimSet::one(1)), weights(inputs.get(2), shape[1]));
        let (mut losses, mut sizes, mut counted) = (Vec::new(), Vec::new(), Vec::new());
        for (lane, &target) in targets.iter().enumerate() {
            let (mut terms, mut size) = (Vec::new(), 0.0);
            if target != self.loss.ignore_index as f64 {
                let logs = softmax(SoftmaxForm::Log, &lanes.get(x, lane));
                // A class without a share is left out, even if its logarithm is -inf.
                for (log, share) in logs.into_iter().zip(shares(&self.loss, target, &weight)) {
                    if share != 0.0 {
                        terms.push(-share * log.value());
                        size += share.abs() * log.parts().1;
                    }
                }
                counted.push(weight.get(target as usize).copied().unwrap_or(f64::NAN));
            }
            losses.push(total(&terms).0);
            sizes.push(size);
        }
        let (sum, divisor) = (Near(total(&losses).0, total(&sizes).0), summed(&counted));
        let loss = match reduction {
            Reduction::None => losses.into_iter().zip(sizes).map(|(a, b)| Near(a, b)).collect(),
            Reduction::Mean => vec![sum.times(1.0 / divisor.value())],
            Reduction::Sum => vec![sum],
        };
        // A target that is out of range has no weight to count.
        vec![loss, vec![if divisor.value().is_nan() { Any } else { divisor }]]
    }
}

impl Sampled for CrossEntropyBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let reductions = reductions(rng);
        let sample = |reduction: Reduction| {
            let (loss, mut inputs) = draw(problem, reduction, rng);
            let grad = match reduction {
                Reduction::None => problem.other(&inputs[1].spec.shape, rng),
                _ => problem.other(&[1; 3], rng),
            };
            inputs.insert(2, problem.other(&[1; 3], rng).positive());
            inputs.insert(0, grad);
            (Self { loss }, inputs)
        };
        reductions.map(sample).into()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (Tensor { shape, values: x, .. }, targets) = (&inputs[1], &inputs[2].values);
        let (lanes, weight) = (Lanes::new(shape, DimSet::one(1)), weights(inputs.get(4), shape[1]));
        let grad = inputs[0].broadcast(&inputs[2].shape);
        let divisor =
            if self.loss.reduction == Reduction::Mean { inputs[3].values[0] } else { 1.0 };
        vec![lanes.map(|lane| {
            let predicted = probabilities(SoftmaxForm::Plain, &lanes.get(x, lane)).into_iter();
            if targets[lane] == self.loss.ignore_index as f64 {
                // Zero times NaN may be either.
                return predicted
                    .map(|(p, _)| if p.is_nan() { Any } else { Near(0.0, 0.0) })
                    .collect();
            }
            let shares = shares(&self.loss, targets[lane], &weight);
            let (sum, sum_size) = total(&shares);
            let dx = |((p, size), share): ((f64, f64), f64)| {
                Near(p * sum - share, size * sum_size + share.abs()).times(grad[lane] / divisor)
            };
            predicted.zip(shares).map(dx).collect()
        })]
    }
}

fn reductions(rng: &mut Rng) -> [Reduction; 2] {
    [Reduction::None, rng.pick(&[Reduction::Mean, Reduction::Mean, Reduction::Sum])]
}

/// Some options, and `x, target, [weight]` with the classes along the problem's dim.
fn draw(problem: &Problem, reduction: Reduction, rng: &mut Rng) -> (Loss, Vec<Recipe>) {
    let (dim, classes) = (problem.dim(), problem.shape[problem.dim()]);
    let [before, after]: [usize; 2] =
        [&problem.shape[..dim], &problem.shape[dim + 1..]].map(|sizes| sizes.iter().product());
    // Without classes there can be no targets.
    let before = if classes == 0 { 0 } else { before };
    // One target out of range would make a sum NaN, and hide the other lanes.
    let bound = classes + usize::from(reduction == Reduction::None);
    let mut inputs = vec![
        problem.tested(&[before, classes, after]),
        Recipe::indices(&[before, 1, after], rng.pick(&INDICES), bound),
    ];
    inputs.extend(rng.one_in(2).then(|| problem.other(&[classes, 1], rng).positive()));
    let (ignore_index, smoothing) = (rng.pick(&[-100, 1]), rng.pick(&[0.0, 0.2]));
    (Loss { reduction, ignore_index, smoothing }, inputs)
}

fn weights(weight: Option<&Tensor>, classes: usize) -> Vec<f64> {
    weight.map_or_else(|| vec![1.0; classes], |weight| weight.values.clone())
}

/// How much each class counts in the loss of a lane. All are NaN for a target out of range.
fn shares(loss: &Loss, target: f64, weight: &[f64]) -> Vec<f64> {
    let classes = weight.len() as f64;
    if !(0.0..classes).contains(&target) {
        return vec![f64::NAN; weight.len()];
    }
    let mut shares: Vec<f64> = weight.iter().map(|w| loss.smoothing / classes * w).collect();
    shares[target as usize] += (1.0 - loss.smoothing) * weight[target as usize];
    shares
}

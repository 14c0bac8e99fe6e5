//! `scaled_dot_product_attention`.

use burn_aten_ops::{
    DType,
    operators::attention::{Attention, AttentionBackward},
};

use super::{
    masked_softmax::{attend, bias},
    prelude::*,
};

const SCALE: f64 = 0.07;

/// Past this size of a score's terms, rounding decides which key wins.
const LARGEST_SCORE: f64 = 1e4;

impl Sampled for Attention {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        vec![(Self { scale: SCALE, causal: rng.one_in(3) }, draw(problem, false, rng))]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (q, v) = (&inputs[0], &inputs[2]);
        let mut y = Sums::new(q.shape[..3].iter().product(), v.shape[3]);
        for_each_query(inputs, self.scale, self.causal, |query, first_key, weights| {
            for (key, &weight) in (first_key..).zip(weights) {
                y.add(query, weight, v.row(key));
            }
        });
        vec![y.wants(1.0)]
    }
}

impl Sampled for AttentionBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let mask_grad = rng.one_in(4);
        let mut inputs = draw(problem, mask_grad, rng);
        let mut shape = inputs[0].spec.shape.clone();
        shape[3] = inputs[2].spec.shape[3];
        inputs.insert(0, Recipe::ordinary(&shape, problem.dtype));
        vec![(Self { scale: SCALE, causal: rng.one_in(3), mask_grad }, inputs)]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let [grad, q, k, v] = [0, 1, 2, 3].map(|at| &inputs[at]);
        let [mut dq, mut dk, mut dv] =
            [q, k, v].map(|x| Sums::new(x.shape[..3].iter().product(), x.shape[3]));
        let mut dmask = Vec::new();
        for_each_query(&inputs[1..], self.scale, self.causal, |query, first_key, weights| {
            let (g, keys) = (grad.row(query), first_key..first_key + weights.len());
            let dweights: Vec<_> = keys.clone().map(|key| dot(g, v.row(key))).collect();
            let (mut mean, mut mean_size) = (0.0, 0.0);
            for (&(p, p_size), &(dp, dp_size)) in weights.iter().zip(&dweights) {
                (mean, mean_size) = (mean + p * dp, mean_size + p_size * dp_size);
            }
            for ((key, &(p, p_size)), (dp, dp_size)) in keys.zip(weights).zip(dweights) {
                let dscore = (p * (dp - mean), p_size * (dp_size + mean_size));
                dq.add(query, dscore, k.row(key));
                dk.add(key, dscore, q.row(query));
                dv.add(key, (p, p_size), g);
                dmask.push(want(dscore));
            }
        });
        let gradients = [dq.wants(self.scale), dk.wants(self.scale), dv.wants(1.0)];
        gradients.into_iter().chain(self.mask_grad.then_some(dmask)).collect()
    }
}

/// `q, k, v, [mask]`, with a query for each lane of the problem. Caps keep attention as cheap as a
/// softmax.
fn draw(problem: &Problem, full_mask: bool, rng: &mut Rng) -> Vec<Recipe> {
    let [lanes, len] = problem.lanes();
    let (queries, width) = (capped(lanes, 20), capped(len, 40).max(1));
    let keys = if len == 0 { 0 } else { rng.pick(&[1, 5, 19]) };
    let [batch, heads, groups] = rng.pick(&[[1, 1, 1], [2, 1, 1], [1, 2, 2], [1, 4, 2]]);
    let mut inputs = vec![
        problem.tested(&[batch, heads, queries, width]),
        Recipe::ordinary(&[batch, groups, keys, width], problem.dtype),
        Recipe::ordinary(&[batch, groups, keys, rng.pick(&[3, width])], problem.dtype),
    ];
    let scores = [batch, heads, queries, keys];
    let repeated: DimSet = (0..4).filter(|_| rng.one_in(3)).collect();
    inputs.extend(match rng.below(3) {
        _ if full_mask => Some(problem.other(&scores, rng)),
        0 => Some(problem.other(&repeated.collapse(&scores), rng)),
        1 => Some(Recipe::indices(&repeated.collapse(&scores), DType::Bool, 2)),
        _ => None,
    });
    inputs
}

/// Calls `visit` with the row of each query in `q`, the row of its first key in `k`, and the weight
/// of each key with the size of its terms. Weights that are left open are NaN.
fn for_each_query(
    inputs: &[Tensor],
    scale: f64,
    causal: bool,
    mut visit: impl FnMut(usize, usize, &[(f64, f64)]),
) {
    let (q, k, mask) = (&inputs[0], &inputs[1], inputs.get(3));
    let (heads, queries, groups, keys) = (q.shape[1], q.shape[2], k.shape[1], k.shape[2]);
    let is_bool = mask.is_some_and(|mask| mask.dtype == DType::Bool);
    let bias = bias(mask, is_bool, causal, &[q.shape[0], heads, queries, keys]);
    for query in 0..q.shape[0] * heads * queries {
        let first_key = query / queries / (heads / groups) * keys;
        let score = |key: usize| {
            let (sum, size) = dot(q.row(query), k.row(first_key + key));
            (scale * sum, scale.abs() * size)
        };
        let scores: Vec<_> = (0..keys).map(score).collect();
        let weights = match scores.iter().all(|&(_, size)| size < LARGEST_SCORE) {
            true => attend(&scores, &bias[query * keys..][..keys]),
            false => vec![(f64::NAN, f64::NAN); keys],
        };
        visit(query, first_key, &weights);
    }
}

/// A matrix of running sums, each with the size of its terms.
struct Sums {
    width: usize,
    sums: Vec<(f64, f64)>,
}

impl Sums {
    fn new(rows: usize, width: usize) -> Self {
        Self { width, sums: vec![(0.0, 0.0); rows * width] }
    }

    /// Adds `factor` times `x` to a row.
    fn add(&mut self, row: usize, (factor, factor_size): (f64, f64), x: &[f64]) {
        for ((sum, size), x) in self.sums[row * self.width..].iter_mut().zip(x) {
            (*sum, *size) = (*sum + factor * x, *size + factor_size * x.abs());
        }
    }

    fn wants(self, factor: f64) -> Vec<Want> {
        self.sums.into_iter().map(|sum| want(sum).times(factor)).collect()
    }
}

fn want((value, size): (f64, f64)) -> Want {
    if value.is_nan() { Any } else { Near(value, size) }
}

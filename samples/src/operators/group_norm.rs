//! `group_norm`.

use burn_aten_ops::operators::group_norm::{GroupNorm, GroupNormBackward};

use super::{
    layer_norm::{input_gradient, standardized},
    prelude::*,
    rms_norm::EPS,
};

impl Sampled for GroupNorm {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let (shape, channels) = shapes(problem);
        let (has_weight, has_bias) = (!rng.one_in(3), !rng.one_in(3));
        let parameters = [has_weight, has_bias].into_iter().filter(|&has| has);
        let mut inputs = vec![problem.tested(&shape)];
        inputs.extend(parameters.map(|_| problem.other(&channels, rng)));
        vec![(Self { eps: EPS, has_weight, has_bias }, inputs)]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let Tensor { shape, values: x, .. } = &inputs[0];
        let lanes = Lanes::new(shape, GroupNorm::dims());
        let [weight, bias] = self.parameters().map(|at| at.map(|at| &inputs[at]));
        let (weight, bias) = (spread(weight, shape, 1.0), spread(bias, shape, 0.0));
        vec![lanes.map(|lane| {
            let (unit, sizes, _) = standardized(&lanes.get(x, lane), self.eps);
            let (weight, bias) = (lanes.get(&weight, lane), lanes.get(&bias, lane));
            let y = |i: usize| {
                Near(unit[i] * weight[i] + bias[i], sizes[i] * weight[i].abs() + bias[i].abs())
            };
            (0..unit.len()).map(y).collect()
        })]
    }
}

impl Sampled for GroupNormBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let (shape, channels) = shapes(problem);
        let has_weight = !rng.one_in(4);
        let weight_grad = has_weight && !rng.one_in(4);
        let bias_grad = (!rng.one_in(3)).then(|| problem.other_dtype(rng));
        let mut inputs = vec![problem.other(&shape, rng), problem.tested(&shape)];
        inputs.extend(has_weight.then(|| problem.other(&channels, rng)));
        vec![(Self { eps: EPS, weight_grad, bias_grad }, inputs)]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let (shape, grad, x) = (&inputs[0].shape, &inputs[0].values, &inputs[1].values);
        let lanes = Lanes::new(shape, GroupNorm::dims());
        let weighted = product(grad, &spread(inputs.get(2), shape, 1.0));
        // The lanes follow each other, so these two fill up in row-major order.
        let (mut units, mut unit_sizes) = (Vec::new(), Vec::new());
        let dx = lanes.map(|lane| {
            let (unit, sizes, deviation) = standardized(&lanes.get(x, lane), self.eps);
            units.extend_from_slice(&unit);
            unit_sizes.extend_from_slice(&sizes);
            input_gradient(&lanes.get(&weighted, lane), &unit, &sizes, deviation)
        });
        let channels = Lanes::new(shape, [0, 3].into_iter().collect());
        let dweight = self.weight_grad.then(|| {
            let [sums, sizes] = [&units, &unit_sizes]
                .map(|factors| channels.reduce(&product(grad, factors), summed));
            sums.iter().zip(sizes).map(|(sum, size)| Near(sum.value(), size.parts().1)).collect()
        });
        let dbias = self.bias_grad.map(|_| channels.reduce(grad, summed));
        [dx].into_iter().chain(dweight).chain(dbias).collect()
    }
}

/// The shapes of the input and of a parameter. Each lane of the problem is one group of one item.
fn shapes(problem: &Problem) -> ([usize; 4], [usize; 3]) {
    let [lanes, len] = problem.lanes();
    let factor = |size: usize| [3, 2].into_iter().find(|&by| size.is_multiple_of(by)).unwrap_or(1);
    let (groups, channels) = (factor(lanes), factor(len));
    ([lanes / groups, groups, channels, len / channels], [groups, channels, 1])
}

/// A parameter's value at each element of `shape`.
fn spread(parameter: Option<&Tensor>, shape: &[usize], absent: f64) -> Vec<f64> {
    match parameter {
        Some(parameter) => parameter.broadcast(shape),
        None => vec![absent; shape.iter().product()],
    }
}

//! Minima and maxima.

use burn_aten_ops::operators::extrema::{Extrema, ExtremaBackward, Side};

use super::prelude::*;

impl Sampled for Extrema {
    const TAKES_ANY_DTYPE: bool = true;

    fn samples(problem: &Problem, _: &mut Rng) -> Samples<Self> {
        let sample = |side| (Self { dims: problem.dims, side, nans_tie: false }, vec![problem.x()]);
        [Some(Side::Min), Some(Side::Max), None]
            .into_iter()
            .filter(|_| problem.has_elements())
            .map(sample)
            .collect()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let lanes = Lanes::new(&inputs[0].shape, self.dims);
        let sides = self.side.map_or(vec![Side::Min, Side::Max], |side| vec![side]);
        let best = |side| lanes.reduce(&inputs[0].values, |x| Near(x[winner(side, x)], 0.0));
        sides.into_iter().map(best).collect()
    }
}

impl Sampled for ExtremaBackward {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let (dims, reduced) = (problem.dims, problem.reduced());
        let sample = |nans_tie| {
            let side = Some(rng.pick(&[Side::Min, Side::Max]));
            let values = problem.result_of(Extrema { dims, side, nans_tie }, &reduced);
            (Self { dims, nans_tie }, vec![problem.other(&reduced, rng), problem.x(), values])
        };
        [false, true].into_iter().filter(|_| problem.has_elements()).map(sample).collect()
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let [grad, x, best] = [0, 1, 2].map(|at| &inputs[at].values);
        let lanes = Lanes::new(&inputs[1].shape, self.dims);
        vec![lanes.map(|lane| {
            let ties = |&x: &f64| x == best[lane] || self.nans_tie && x.is_nan();
            shares(lanes.get(x, lane).iter().map(ties), grad[lane])
        })]
    }
}

/// The first NaN, or else the first extremum.
pub(super) fn winner(side: Side, x: &[f64]) -> usize {
    let beats = |a: f64, b: f64| if side == Side::Max { a > b } else { a < b };
    let best = || (0..x.len()).fold(0, |best, i| if beats(x[i], x[best]) { i } else { best });
    x.iter().position(|x| x.is_nan()).unwrap_or_else(best)
}

/// An even share of `g` for each tie. With no tie, `0 / 0` makes the whole lane NaN.
pub(super) fn shares(ties: impl Iterator<Item = bool> + Clone, g: f64) -> Vec<Want> {
    let count = ties.clone().filter(|&tie| tie).count() as f64;
    ties.map(|tie| f64::from(u8::from(tie)) / count * g).map(|dx| Near(dx, dx.abs())).collect()
}

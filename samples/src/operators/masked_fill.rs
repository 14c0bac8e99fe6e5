//! A number in place of the elements that a mask picks.

use burn_aten_ops::{DType, operators::masked_fill::MaskedFill};

use super::prelude::*;

impl Sampled for MaskedFill {
    const TAKES_ANY_DTYPE: bool = false;

    fn samples(problem: &Problem, rng: &mut Rng) -> Samples<Self> {
        let repeated: DimSet = (0..problem.shape.len()).filter(|_| rng.one_in(2)).collect();
        let mask = Recipe::indices(&repeated.collapse(&problem.shape), mask_dtype(problem, rng), 2);
        vec![(Self { value: -64.0, factor: 0.3 }, vec![problem.x(), mask])]
    }

    fn reference(&self, inputs: &[Tensor]) -> Vec<Vec<Want>> {
        let result = |(&x, mask): (&f64, f64)| match mask == 0.0 {
            true => Near(x, x.abs()).times(self.factor),
            false => Exact(self.value),
        };
        let mask = inputs[1].broadcast(&inputs[0].shape);
        vec![inputs[0].values.iter().zip(mask).map(result).collect()]
    }
}

/// A dtype for a mask. Every device can store truth values as `u32`.
pub(super) fn mask_dtype(problem: &Problem, rng: &mut Rng) -> DType {
    if problem.mixed { rng.pick(&[DType::Bool, DType::U8, DType::U32]) } else { DType::U32 }
}

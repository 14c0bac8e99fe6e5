//! The mean over some dims.

use super::{
    prelude::*,
    scale::Scale,
    sum::{self, Sum},
};

/// `x → means`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mean {
    pub dims: DimSet,
}

impl Operator for Mean {
    const NAME: &'static str = "mean";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        Sum { dims: self.dims }.outputs(inputs)
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(f64::NAN)
    }

    fn gradient(&self, inputs: &[Spec], _: &[bool]) -> Option<Gradient> {
        let shape = &inputs[0].shape;
        let share = Scale::by((self.dims.extent(shape) as f64).recip());
        let spread = Operation::View(View::Expand(shape.clone()));
        Some(Gradient::of([Pass::chain(share.into_iter().chain([spread]), 0)]))
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let len = self.dims.extent(inputs[0].shape());
        sum::divided(self.dims, inputs[0], len as f64, &mut outputs[0]);
        Ok(())
    }
}

//! The copy that `contiguous` makes, and that a view needs when strides cannot express it.

use super::prelude::*;

/// `x → x`, in row-major order
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowMajorCopy;

impl Operator for RowMajorCopy {
    const NAME: &'static str = "copy";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [x] = check::exactly(inputs)?;
        Ok(smallvec![x.clone()])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        None
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        Some(Gradient::moving([]))
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([x], [y]) = tensors(inputs, outputs);
        moves::copy(x, y);
        Ok(())
    }
}

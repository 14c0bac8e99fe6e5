//! A slice of several axes that is checked once.

use crate::{
    Checked, Error, ErrorKind, Index, named,
    shape::{Dims, View, check_shape},
};

/// The arguments of `slice_axes`, checked once for one shape. `slice_planned` then applies them to
/// any number of tensors of that shape.
///
/// ```
/// let plan = burn_aten_ops::SlicePlan::new(&[4, 6], &[0, -1], &[1, -2], &[3, 100])?;
/// assert_eq!(plan.output_shape(), [2, 2]);
/// # Ok::<(), burn_aten_ops::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlicePlan {
    input: Dims,
    output: Dims,
    view: View,
}

impl SlicePlan {
    /// Plans to keep `starts[i]..ends[i]` of each `axes[i]` of a tensor of `shape`.
    ///
    /// Refuses lists of unequal length, an axis out of range and a shape beyond the limits.
    pub fn new(
        shape: &[usize],
        axes: &[impl Index],
        starts: &[impl Index],
        ends: &[impl Index],
    ) -> Result<Self, Error> {
        named("SlicePlan::new", || {
            check_shape(shape)?;
            let view = View::slice_axes(shape, axes, starts, ends)?;
            Ok(Self { input: Dims::from_slice(shape), output: view.shape(shape), view })
        })
    }

    /// The shape that the plan was made for.
    pub fn input_shape(&self) -> &[usize] {
        &self.input
    }

    /// The shape of its results.
    pub fn output_shape(&self) -> &[usize] {
        &self.output
    }

    /// The planned view. Refuses a `shape` other than the plan's.
    #[doc(hidden)]
    pub fn view_of(&self, shape: &[usize]) -> Checked<&View> {
        if shape != self.input_shape() {
            let (expected, found) = (self.input.to_vec(), shape.to_vec());
            return Err(ErrorKind::ShapeMismatch { argument: "x", expected, found });
        }
        Ok(&self.view)
    }
}

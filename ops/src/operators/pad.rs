//! Zeros around a tensor, which is the backward pass of a slice.

use super::prelude::*;
use crate::shape::{Dims, Spans, check_shape};

/// `grad → dx` of `shape`, which is zero outside `spans`
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pad {
    pub shape: Dims,
    pub spans: Spans,
}

impl Operator for Pad {
    const NAME: &'static str = "pad";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let ([grad], slice) = (check::exactly(inputs)?, View::Slice(self.spans.clone()));
        check_shape(&self.shape)?;
        if !slice.fits(&self.shape) {
            let expected = format!("within the shape {:?}", self.shape);
            return Err(ErrorKind::invalid("spans", expected, format!("{:?}", self.spans)));
        }
        check::matching("grad", grad, &slice.shape(&self.shape), grad.dtype)?;
        Ok(smallvec![Spec::new(&self.shape, grad.dtype)])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(0.0)
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let ([grad], [dx]) = tensors(inputs, outputs);
        let mut rest = dx.reborrow();
        if self.spans.iter().any(|span| span.step > 1) {
            moves::fill(&mut rest, 0.0);
            rest = rest.sliced(&View::Slice(self.spans.clone()));
        } else {
            // Clear the margins of one dim after another, so that nothing is written twice.
            for (dim, span) in self.spans.iter().enumerate() {
                if span.len < self.shape[dim] {
                    let [mut before, from_start] = rest.split_at(dim, span.start);
                    let [inside, mut after] = from_start.split_at(dim, span.len);
                    moves::fill(&mut before, 0.0);
                    moves::fill(&mut after, 0.0);
                    rest = inside;
                }
            }
        }
        moves::copy(grad, &mut rest);
        Ok(())
    }
}

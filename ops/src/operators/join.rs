//! Pieces side by side along one dim, which is the backward pass of a split.

use super::prelude::*;
use crate::shape::existing_dim;

/// `pieces → whole`, which has `len` along `dim` and is zero between the pieces
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Join {
    pub dim: usize,
    pub len: usize,
    /// Where each piece starts, in ascending order.
    pub starts: Vec<usize>,
}

impl Operator for Join {
    const NAME: &'static str = "join";
    const PLACEMENT: Placement = Placement::ROW_MAJOR;

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let first = inputs.first().filter(|_| inputs.len() == self.starts.len());
        let mut whole =
            first.ok_or_else(|| check::wrong_count("that of the starts", inputs))?.clone();
        let (dim, mut end) = (existing_dim(&whole.shape, self.dim)?, 0);
        for (piece, &start) in inputs.iter().zip(&self.starts) {
            let len = piece.shape.get(dim).copied().unwrap_or(0);
            whole.shape[dim] = len;
            check::matching("a piece", piece, &whole.shape, whole.dtype)?;
            // An empty input makes the whole zero, so it cannot stand beside others.
            if start < end
                || start > self.len
                || len > self.len - start
                || (len == 0 && inputs.len() > 1)
            {
                let expected = format!("one or more positions in {end}..{}", self.len);
                return Err(ErrorKind::invalid("a piece", expected, format!("{len} from {start}")));
            }
            end = start + len;
        }
        whole.shape[dim] = self.len;
        Ok(smallvec![whole])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(0.0)
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let (mut rest, mut end) = (outputs[0].reborrow(), 0);
        for (piece, &start) in inputs.iter().zip(&self.starts) {
            if start > end {
                let [mut gap, from_start] = rest.split_at(self.dim, start - end);
                moves::fill(&mut gap, 0.0);
                rest = from_start;
            }
            let len = piece.shape()[self.dim];
            let [mut place, after] = rest.split_at(self.dim, len);
            moves::copy(piece, &mut place);
            (rest, end) = (after, start + len);
        }
        moves::fill(&mut rest, 0.0);
        Ok(())
    }
}

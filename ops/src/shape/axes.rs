//! A kernel's loop nest: the dims of its operands, sorted by stride and merged where they can be.

use smallvec::SmallVec;

use super::{DimSet, Layout};

/// The most tensors that one loop nest walks together.
pub const MAX_OPERANDS: usize = 8;

/// One loop: its length, and how far each operand moves per turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The number of turns.
    pub len: usize,
    /// Each operand's stride, in elements.
    pub strides: [isize; MAX_OPERANDS],
}

impl Axis {
    /// A loop of one turn.
    pub const UNIT: Self = Self { len: 1, strides: [0; MAX_OPERANDS] };

    /// A key that sorts axes by the first operand's stride. A broadcast axis sorts last.
    pub fn spacing(&self) -> usize {
        self.strides[0].unsigned_abs().wrapping_sub(1)
    }

    fn continues(&self, inner: &Self) -> bool {
        let next = |stride: isize| stride.checked_mul(inner.len as isize);
        self.strides.iter().zip(inner.strides).all(|(&outer, inner)| next(inner) == Some(outer))
    }
}

/// The loops over a shape, in two nests. A *lane* is one position of the kept axes: the elements
/// that reduce to one result. A *step* is one position of the reduced axes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axes {
    /// Never empty; innermost first, by the first operand's strides.
    pub kept: SmallVec<[Axis; 2]>,
    /// Never empty; innermost first, by the first operand's strides.
    pub reduced: SmallVec<[Axis; 2]>,
}

impl Axes {
    /// The loops over `shape`. Every position that they reach in an operand is one of its elements.
    ///
    /// # Panics
    /// If an operand does not broadcast to `shape`.
    pub fn new(shape: &[usize], reduced: DimSet, operands: &[&Layout]) -> Self {
        assert!(
            operands.len() <= MAX_OPERANDS && operands.iter().all(|x| x.shape.len() <= shape.len())
        );
        let mut axes = Self { kept: SmallVec::new(), reduced: SmallVec::new() };
        for (dim, &len) in shape.iter().enumerate().rev() {
            let mut axis = Axis { len, ..Axis::UNIT };
            for (stride, layout) in axis.strides.iter_mut().zip(operands) {
                let Some(dim) = (dim + layout.shape.len()).checked_sub(shape.len()) else {
                    continue;
                };
                let size = layout.shape[dim];
                assert!(size == 1 || size == len, "{:?} must broadcast to {shape:?}", layout.shape);
                *stride = if size == 1 { 0 } else { layout.strides[dim] };
            }
            if len != 1 {
                if reduced.contains(dim) { &mut axes.reduced } else { &mut axes.kept }.push(axis);
            }
        }
        merge(&mut axes.kept);
        merge(&mut axes.reduced);
        axes
    }

    /// An axis by its position: the kept ones come first.
    pub fn nth(&self, position: usize) -> &Axis {
        self.kept.get(position).unwrap_or_else(|| &self.reduced[position - self.kept.len()])
    }

    /// The number of lanes.
    pub fn lanes(&self) -> usize {
        self.kept.iter().map(|axis| axis.len).product()
    }

    /// The number of steps in each lane.
    pub fn steps(&self) -> usize {
        self.reduced.iter().map(|axis| axis.len).product()
    }
}

fn merge(axes: &mut SmallVec<[Axis; 2]>) {
    axes.sort_by_key(Axis::spacing);
    axes.dedup_by(|outer, inner| {
        let merge = outer.continues(inner);
        if merge {
            inner.len *= outer.len;
        }
        merge
    });
    if axes.is_empty() {
        axes.push(Axis::UNIT);
    }
}

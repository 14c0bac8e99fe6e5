//! A kernel's loop nest: the dims of its operands, sorted by stride and merged where they can be.

use smallvec::SmallVec;

use super::{DimSet, Layout};

/// The most tensors that one loop nest walks together.
pub const MAX_OPERANDS: usize = 6;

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

    /// How far apart the first operand's elements are. A broadcast axis counts as the farthest.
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
    pub fn new<'a>(
        shape: &[usize],
        reduced: DimSet,
        operands: impl IntoIterator<Item = &'a Layout>,
    ) -> Self {
        let mut all: SmallVec<[Axis; 4]> =
            shape.iter().map(|&len| Axis { len, ..Axis::UNIT }).collect();
        for (slot, layout) in operands.into_iter().enumerate() {
            let aligned = &mut all[shape.len() - layout.shape.len()..];
            for ((axis, &size), &stride) in
                aligned.iter_mut().zip(&layout.shape).zip(&layout.strides)
            {
                assert!(
                    size == 1 || size == axis.len,
                    "{:?} must broadcast to {shape:?}",
                    layout.shape
                );
                axis.strides[slot] = if size == 1 { 0 } else { stride };
            }
        }
        let nest = |wanted: bool| {
            let dims = (0..shape.len()).rev().filter(|&dim| reduced.contains(dim) == wanted);
            merged(dims.map(|dim| all[dim]).filter(|axis| axis.len != 1).collect())
        };
        Self { kept: nest(false), reduced: nest(true) }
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

fn merged(mut axes: SmallVec<[Axis; 2]>) -> SmallVec<[Axis; 2]> {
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
    axes
}

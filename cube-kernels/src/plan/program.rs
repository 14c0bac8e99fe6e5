//! What a kernel is compiled from. No length, stride or scalar argument is in it.

use burn_aten_ops::{
    DType,
    plan::{Activation, Side, SoftmaxForm},
};

/// The slot of the main input: the gate of a gate, the real part of a norm, softmax's `y` in its
/// backward pass.
pub const X: usize = 0;
/// The slot of the second input: `up`, a weight, an imaginary part, extrema or indices.
pub const OTHER: usize = 1;
/// The slot of the incoming gradient.
pub const GRAD: usize = 2;
/// The slot of the first output.
pub const Y: usize = 3;
/// The slot of the second output.
pub const Z: usize = 4;
/// How many slots there are. An input slot that is empty reads as 1.
pub const SLOTS: usize = 5;

/// How many values, besides an index, the state of a lane has.
pub const STATE_VALUES: usize = 3;

/// The side of the square that a cube transposes.
pub const TILE_SIDE: usize = 32;

/// The kinds of norm that need code of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// `p = 0`: the count of nonzero elements.
    Zero,
    /// `p = 1`.
    One,
    /// `p = 2`.
    Two,
    /// `p = ±inf`: the extreme magnitude.
    Infinite(Side),
    /// Any other `p`. The magnitudes on this side dominate.
    Power(Side),
}

/// An operator, apart from any traversal. The parameter is a scalar that it gets at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `Y = X`.
    Copy,
    /// `Y` is the parameter.
    Fill,
    /// `Y = f(X) OTHER`.
    Gate(Activation),
    /// `Y` and `Z` are the gradients of a gate's `X` and `OTHER`.
    GateBackward(Activation),
    /// `Y = softmax(X)`.
    Softmax(SoftmaxForm),
    /// `Y` is the gradient of a softmax that gave `X`; of the logarithmic one if true.
    SoftmaxBackward(bool),
    /// `Y = X OTHER / rms(X)`. The parameter is `√|eps|`, with the sign of eps.
    RmsNorm,
    /// `Y` is the gradient of `X`, and `Z` is each lane's `1 / rms(X)`.
    RmsNormBackward,
    /// `Y` is the sum of `GRAD X OTHER`.
    Sum,
    /// `Y` is the extremum of `X`.
    Extremum(Side),
    /// `Y` is the least of `X`, and `Z` the greatest.
    BothExtrema,
    /// `Y` is the first extremum of `X`, and `Z` its index, which is the address of `OTHER`.
    ArgExtremum(Side),
    /// `Y` shares `GRAD` among the `X` that equal `OTHER`; NaNs are equal if true.
    ExtremaBackward(bool),
    /// `Y` is the norm of `X`, with `OTHER` as its imaginary part if true. The parameter is `p`.
    Norm(Order, bool),
    /// `Y` and `Z` are the gradients of a norm's `X` and `OTHER`.
    NormBackward(Order, bool),
}

/// How a lane finds its *lead*: the extremum of its elements so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lead {
    /// It has none.
    None,
    /// By the hardware's `max`, whatever that does with NaN: a NaN shows in the sum instead.
    Largest,
    /// By PyTorch's rules for NaN, zeros and ties.
    Exact(Side),
}

/// What an element adds to its lane's sum. Terms relative to the lead cannot overflow, and let
/// one read find the lead and the sum together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Weighting {
    /// There is no sum.
    None,
    /// A term that does not depend on the lead.
    Plain,
    /// `e^(x - lead)`.
    Exponential,
    /// `(x / s)²`, where `s` is the power of two below the lead.
    Square,
    /// `(x / lead)^p`.
    Power,
    /// 1 if `x` equals the lead.
    Tie,
}

impl Op {
    /// Its lead and its sum.
    pub fn state(self) -> (Lead, Weighting) {
        match self {
            Self::Copy | Self::Fill | Self::Gate(_) | Self::GateBackward(_) => {
                (Lead::None, Weighting::None)
            }
            Self::Softmax(_) => (Lead::Largest, Weighting::Exponential),
            Self::RmsNorm | Self::RmsNormBackward => (Lead::Largest, Weighting::Square),
            Self::Sum | Self::SoftmaxBackward(_) | Self::ExtremaBackward(_) => {
                (Lead::None, Weighting::Plain)
            }
            Self::Extremum(side) | Self::ArgExtremum(side) => (Lead::Exact(side), Weighting::None),
            Self::BothExtrema => (Lead::Exact(Side::Max), Weighting::None),
            Self::Norm(order, _) | Self::NormBackward(order, _) => match (order, self.reduces()) {
                (Order::Zero | Order::One, true) => (Lead::None, Weighting::Plain),
                (Order::Zero | Order::One, false) => (Lead::None, Weighting::None),
                (Order::Two, _) => (Lead::Largest, Weighting::Square),
                (Order::Infinite(side), true) => (Lead::Exact(side), Weighting::None),
                (Order::Infinite(side), false) => (Lead::Exact(side), Weighting::Tie),
                (Order::Power(side), _) => (Lead::Exact(side), Weighting::Power),
            },
        }
    }

    /// Whether it folds each lane into a state.
    pub fn folds(self) -> bool {
        self.state() != (Lead::None, Weighting::None)
    }

    /// Whether its results have one value per lane, rather than one per element.
    pub fn reduces(self) -> bool {
        self.is_indexed()
            || matches!(self, Self::Sum | Self::Extremum(_) | Self::BothExtrema | Self::Norm(..))
    }

    /// Whether it tracks the index of its lead.
    pub fn is_indexed(self) -> bool {
        matches!(self, Self::ArgExtremum(_))
    }

    /// Whether its state has a third value: a second sum, or a second extremum.
    pub fn has_extra(self) -> bool {
        matches!(self, Self::RmsNormBackward | Self::BothExtrema)
    }
}

/// How a launch walks its task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stage {
    /// One tile per unit, with no state.
    Map,
    /// A lane is one tile per unit of its team, and stays in registers between read and write.
    Resident,
    /// A team reads its lane tile by tile, and once more if it writes every element.
    Streamed,
    /// Each cube folds one part of a lane, and stores the state.
    Partial,
    /// Merges the states that [`Partial`](Self::Partial) stored, and writes the results.
    Finish,
    /// A copy through squares of shared memory, so that reads and writes are both coalesced.
    Transpose,
    /// Copies each lane's `GRAD` to the step of `Y` that `OTHER` names.
    Scatter,
}

/// How a chunk of an operand is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// As one aligned vector.
    Vector,
    /// As one aligned vector, last element first.
    Reversed,
    /// As one element, which the whole chunk shares.
    Repeated,
    /// Element by element.
    Strided,
}

/// What a slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// Its place among the launch's reads, or among its writes.
    pub binding: usize,
    /// How its chunks are reached.
    pub access: Access,
}

/// With its bindings' storage and the ranks of its nests, this identifies a compiled kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    /// What it computes.
    pub op: Op,
    /// How it walks.
    pub stage: Stage,
    /// The type that it computes in.
    pub dtype: DType,
    /// Units per cube.
    pub units: usize,
    /// Elements per chunk.
    pub width: usize,
    /// Chunks per tile.
    pub depth: usize,
    /// Lanes per chunk: `width` if a chunk lies across lanes, and 1 if it lies along one.
    pub lanes: usize,
    /// Whether the units of a plane exchange states by shuffles.
    pub planes: bool,
    /// Each slot's operand.
    pub operands: [Option<Operand>; SLOTS],
    /// The binding of the parts' stored states. That of their indices follows it.
    pub states: usize,
}

impl Program {
    /// The binding of the operand in `slot`.
    ///
    /// # Panics
    /// If the slot is empty.
    pub fn binding(&self, slot: usize) -> usize {
        self.operands[slot].expect("the stage has an operand in this slot").binding
    }
}

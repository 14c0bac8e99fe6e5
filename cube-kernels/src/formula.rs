//! What an operator computes, apart from how its elements are reached.
//!
//! A formula is a [`Map`], a [`Reduction`] or a [`Rowwise`]. It is a small value that is known when
//! its kernel is compiled, and that its methods get as `this`. All arithmetic is scalar, as GPUs
//! execute it: vectors only load and store.

use std::fmt::Debug;

use cubecl::prelude::*;

use crate::{
    engine::Team,
    number::{Bits, Num},
};

/// A formula's type and its `Debug` text name its kernel.
pub trait Formula: Copy + Debug + Send + Sync + 'static {}

impl<T: Copy + Debug + Send + Sync + 'static> Formula for T {}

/// The inputs at one position.
#[derive(CubeType, Clone)]
#[expand(derive(Clone))]
pub struct Element {
    /// In the order that the task lists them. Integers and bools are converted.
    pub inputs: Sequence<Num>,
    /// Its index within its lane, if the task has [`positions`](crate::plan::Task::positions), or
    /// what [`positions_in`](crate::plan::Task::positions_in) says. Otherwise it is 0.
    pub position: usize,
    /// The task's scalar arguments.
    pub parameters: Sequence<Num>,
}

/// What is known of a lane before it is read.
#[derive(CubeType)]
pub struct Lane {
    pub first: Element,
    /// The inputs at the index that the task is [`picking`](crate::plan::Task::picking), or at the
    /// nearest one within the lane. For other tasks they are those of `first`.
    pub picked: Sequence<Num>,
    /// The number of elements.
    pub len: Num,
}

/// One value for each lane output of a task.
#[derive(CubeType)]
pub struct LaneResults {
    pub values: Sequence<Num>,
    /// Their outputs follow those of the values.
    pub indices: Sequence<usize>,
}

/// The results of a lane that has no indices.
#[cube]
pub fn values(values: Sequence<Num>) -> LaneResults {
    LaneResults { values, indices: Sequence::<usize>::new() }
}

/// The state of some elements of one lane: all that their results still depend on.
#[cube]
pub trait Fold: CubeType + Sized + 'static {
    /// How many words [`save`](Self::save) gives.
    const WORDS: usize;

    /// The state of one element if `counts`, and else one that changes no result of its lane.
    /// Either way the element is one of the lane's, so a maximum may keep it.
    fn masked(state: &Self, counts: bool) -> Self;

    /// The state of the elements behind `states`, and behind those of the rest of `team`.
    ///
    /// This one function merges the elements of a tile, the tiles of a unit, the units of a team and
    /// the parts of a lane. A running state comes last, so that it takes one rounding for each tile.
    fn merge(states: &Sequence<Self>, team: &mut Team) -> Self;

    /// The state as words, to be kept between the turns of a loop or between two launches.
    fn save(state: &Self) -> Sequence<Bits>;

    /// The state that was saved as `words`. What every state of the lane shares comes from `like`.
    fn load(words: &Sequence<Bits>, like: &Self) -> Self;
}

/// Each element's results come from its own inputs.
#[cube]
pub trait Map: Formula {
    /// One value for each output. A task may take only the first few.
    fn element(element: &Element, #[comptime] this: Self) -> Sequence<Num>;
}

/// A formula that folds each lane.
#[cube]
pub trait Term: Formula {
    type Fold: Fold;

    /// The state of this element alone.
    fn term(element: &Element, lane: &Lane, #[comptime] this: Self) -> Self::Fold;
}

/// Each lane gives one value for each output.
#[cube]
pub trait Reduction: Term {
    fn results(whole: &Self::Fold, lane: &Lane, #[comptime] this: Self) -> LaneResults;
}

/// Each element's results come from its own inputs and from the fold of its lane.
#[cube]
pub trait Rowwise: Term {
    /// What the elements of a lane share, which is computed once.
    type Statistics: CubeType;

    fn statistics(whole: &Self::Fold, lane: &Lane, #[comptime] this: Self) -> Self::Statistics;

    /// One value for each output. A task may take only the first few.
    fn element(
        element: &Element,
        statistics: &Self::Statistics,
        #[comptime] this: Self,
    ) -> Sequence<Num>;

    /// One value for each lane output. A task may take only the first few.
    fn kept(statistics: &Self::Statistics) -> Sequence<Num>;
}

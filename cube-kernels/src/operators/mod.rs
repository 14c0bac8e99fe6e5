//! One file for each operator, named as in `burn-aten-ops`: its formulas, and the tasks of its call.

#![forbid(unsafe_code)]

mod activation;
mod adam_w;
mod arg_extremum;
mod arithmetic;
mod attention;
mod copy;
mod cross_entropy;
mod extrema;
mod gate;
mod glu;
mod group_norm;
mod integer_sum;
mod join;
mod layer_norm;
mod logsumexp;
mod masked_fill;
mod masked_softmax;
mod matmul;
mod mean;
mod norm;
mod normalization;
mod pad;
mod rms_norm;
mod rotary;
mod scale;
mod softmax;
mod sum;
mod tanh;

use burn_aten_ops::{Checked, operator::Call};

pub use matmul::is_ours;
pub(crate) use scale::weighted_sum;

use crate::plan::{Operand, Planner};

/// What every operator's file uses.
mod prelude {
    pub(super) use burn_aten_ops::Checked;
    pub(super) use cubecl::prelude::*;

    pub(super) use super::Lower;
    pub(super) use crate::{
        formula::{Element, Lane, LaneResults, Map, Reduction, Rowwise, Term, values},
        number::{Num, is_nan, is_regular, is_tie, is_zero, nan, num},
        plan::{Operand, Planner, Task},
    };
}

/// An operator on a GPU.
trait Lower {
    /// Schedules the tasks that write every element of `outputs`. The operator's rule has accepted
    /// the inputs, and none of them is empty.
    fn lower(&self, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()>;
}

macro_rules! define_lower {
    ($($file:ident: $($operator:ident)*;)*) => {
        /// See [`Lower::lower`].
        pub fn lower(call: &Call, planner: &mut Planner, inputs: &[Operand], outputs: &[Operand]) -> Checked<()> {
            match call { $($(Call::$operator(operator) => operator.lower(planner, inputs, outputs),)*)* }
        }
    };
}
burn_aten_ops::with_operators!(define_lower);

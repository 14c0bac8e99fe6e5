//! One file for each operator, with its backward pass: arguments, rule, gradient, CPU kernel, and
//! the functions on arrays. [`with_operators`](crate::with_operators) lists them.
//!
//! Each struct is documented as `inputs → outputs`. Optional tensors are in brackets, and a
//! backward pass takes the output's gradient first.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "the fields are PyTorch's arguments, resolved")]

pub mod activation;
pub mod adam_w;
pub mod arg_extremum;
pub mod arithmetic;
pub mod attention;
pub mod copy;
pub mod cross_entropy;
pub mod extrema;
pub mod gate;
pub mod glu;
pub mod group_norm;
pub mod integer_sum;
pub mod join;
pub mod layer_norm;
pub mod logsumexp;
pub mod masked_fill;
pub mod masked_softmax;
pub mod matmul;
pub mod mean;
pub mod norm;
mod normalization;
pub mod pad;
pub mod rms_norm;
pub mod rotary;
pub mod scale;
pub mod softmax;
pub mod sum;
pub mod tanh;

/// What every operator's file uses.
mod prelude {
    pub(super) use fearless_simd::prelude::*;
    pub(super) use serde::{Deserialize, Serialize};
    pub(super) use smallvec::smallvec;

    pub(super) use crate::{
        Checked, DType, ErrorKind, Index,
        cpu::{
            Add, Floats, Input, Output, moves,
            walk::{Cost, FloatKernel, Group, In, LaneOut, Lanes, Nest, Out, lanewise, with},
        },
        operator::{Gradient, Operation, Operator, Pass, Placement, Saved},
        shape::{DimSet, Spec, Specs, View, check},
    };

    /// The tensors of a call, whose numbers its rule has checked.
    pub(super) fn tensors<'a, 'i, 'o, const I: usize, const O: usize>(
        inputs: &[&'a Input<'i>],
        outputs: &'a mut [Output<'o>],
    ) -> ([&'a Input<'i>; I], &'a mut [Output<'o>; O]) {
        const CHECKED: &str = "the rule has counted the tensors";
        (inputs.try_into().expect(CHECKED), outputs.try_into().expect(CHECKED))
    }
}

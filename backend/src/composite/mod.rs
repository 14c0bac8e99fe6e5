//! The operators that have no kernel of their own: rows of the registry, made of Burn's operators
//! and of ours. There is a file for each family.
//!
//! They get their gradients from the steps that they are made of. `operand.rs` has PyTorch's rules
//! for broadcasting and dtypes, and every call of Burn's goes through [`Raw::stock`].

#![forbid(unsafe_code)]

pub(crate) mod operand;

mod in_place;
mod window;

mod activations;
mod arithmetic;
mod batch_norm;
mod casts;
mod choices;
mod comparisons;
mod convolution;
mod division;
mod elementary;
mod indexing;
mod joining;
mod logic;
mod making;
mod padding;
mod pooling;
mod powers;
mod products;
mod random;
mod recurrent;
mod scans;
mod shapes;
mod sizes;
mod upsampling;

#[cfg(feature = "export")]
pub(crate) use {
    arithmetic::with_rank, batch_norm::running_statistics, in_place::with_history_of,
    shapes::narrowed,
};

use crate::registry::Operator;

/// Their rows, and the in-place forms of those and of `kernels`.
pub(crate) fn rows(kernels: &[Operator]) -> Vec<Operator> {
    let families = [
        activations::rows(),
        arithmetic::rows(),
        batch_norm::rows(),
        casts::rows(),
        choices::rows(),
        comparisons::rows(),
        convolution::rows(),
        division::rows(),
        elementary::rows(),
        indexing::rows(),
        joining::rows(),
        logic::rows(),
        making::rows(),
        padding::rows(),
        pooling::rows(),
        powers::rows(),
        products::rows(),
        random::rows(),
        recurrent::rows(),
        scans::rows(),
        shapes::rows(),
        sizes::rows(),
        upsampling::rows(),
    ];
    let rows = families.concat();
    let in_place = kernels.iter().chain(&rows).filter_map(in_place::form_of).collect();
    [rows, in_place].concat()
}

/// What every family's file uses.
mod prelude {
    pub(super) use burn::backend::{Dispatch, DispatchTensor};
    pub(super) use burn_aten_ops::{
        Checked, DType, ErrorKind,
        shape::{DimSet, Spec, View, check, wrap_dim},
    };
    pub(super) use burn_backend::ops::{BoolTensorOps, FloatTensorOps, IntTensorOps, ModuleOps};

    pub(super) use super::{
        arithmetic::{add, div, mul, sub},
        choices::choose,
        comparisons::{Comparison::*, compare},
        operand::{Operand, common_dtype, promoted, widened},
    };
    pub(super) use crate::{
        raw::Raw,
        registry::{
            AnyTensor, Number, Value,
            convert::{Dims, NONE},
            names::ATEN,
        },
    };
}

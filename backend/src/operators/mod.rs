//! One file for each operator or family of views: its typed functions, its rows in the registry, the
//! body on [`Raw`] that both of those call, and its modules.
//!
//! A tensor is moved all the way to its kernel, since a second handle would keep the kernel from
//! reusing its buffer.

#![forbid(unsafe_code)]

#[macro_use]
mod macros;

pub(crate) mod activation;
#[cfg(feature = "optim")]
pub(crate) mod adam_w;
pub(crate) mod arg_extremum;
pub(crate) mod attention;
pub(crate) mod copy;
pub(crate) mod cross_entropy;
pub(crate) mod extrema;
pub(crate) mod gate;
pub(crate) mod glu;
pub(crate) mod group_norm;
pub(crate) mod item;
pub(crate) mod layer_norm;
pub(crate) mod logsumexp;
pub(crate) mod matmul;
pub(crate) mod mean;
pub(crate) mod norm;
pub(crate) mod paddle;
pub(crate) mod reshapes;
pub(crate) mod rms_norm;
pub(crate) mod rotary;
pub(crate) mod slices;
pub(crate) mod softmax;
pub(crate) mod splits;
pub(crate) mod sum;
pub(crate) mod tanh;
pub(crate) mod views;

use burn::tensor::Tensor;
use burn_aten_ops::{Checked, shape::View};

use crate::{Kind, raw::Raw};

/// Hands the table of files, each with its public functions, to a macro. What is missing here is
/// dead code, which the compiler reports.
macro_rules! with_functions {
    ($receiver:ident) => {
        $receiver! {
            activation: gelu gelu_out sigmoid silu;
            arg_extremum: argmax argmax_all argmin argmin_all max_dim min_dim;
            attention: scaled_dot_product_attention;
            copy: contiguous;
            cross_entropy: cross_entropy cross_entropy_each cross_entropy_sum;
            extrema: amax amin aminmax max min;
            gate: geglu swiglu;
            glu: glu glu_out;
            group_norm: group_norm;
            item: item sym_size;
            layer_norm: layer_norm;
            logsumexp: logsumexp;
            matmul: addmm bmm linear matmul mm;
            mean: mean;
            norm: complex_norm norm norm_dims vector_norm;
            paddle: reverse reverse_list slice_axes slice_planned;
            reshapes: flatten reshape squeeze unsqueeze unsqueeze_each view;
            rms_norm: rms_norm;
            rotary: rotary;
            slices: narrow narrow_at select slice slice_range;
            softmax: log_softmax log_softmax_as log_softmax_out safe_softmax softmax softmax_as
                softmax_out;
            splits: chunk chunk_array split split_array split_with_sizes tensor_split unbind
                unbind_array;
            sum: sum;
            tanh: tanh;
            views: expand flip permute t transpose;
        }
    };
}
pub(crate) use with_functions;

/// What every operator's file uses.
mod prelude {
    pub(super) use burn::{
        config::Config,
        module::{Module, Param},
        nn::Initializer,
        tensor::{AsIndex, Device, Tensor},
    };
    pub(super) use burn_aten_ops::{
        Checked, DType, ErrorKind, Index,
        shape::{DimSet, Spec, View, check},
    };

    pub(super) use super::{apply, rearrange};
    pub(super) use crate::{
        Keep, Kind,
        raw::Raw,
        registry::{
            AnyTensor, Value,
            convert::{Dims, NONE},
            names::ATEN,
        },
    };
}

/// Runs an operator of one tensor and one result of the same kind.
#[inline(always)]
fn apply<const D: usize, const R: usize, K: Kind>(
    x: Tensor<D, K>,
    operator: impl FnOnce(Raw) -> Checked<Raw>,
) -> Checked<Tensor<R, K>> {
    operator(Raw::from_tensor(x)?)?.into_tensor()
}

/// Any view whose whole rule is one constructor of [`View`].
fn rearrange<const D: usize, const R: usize, K: Kind>(
    x: Tensor<D, K>,
    view: impl FnOnce(&[usize]) -> Checked<View>,
) -> Checked<Tensor<R, K>> {
    apply(x, |x| x.viewed(view))
}

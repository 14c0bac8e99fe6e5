//! Each row in Rust, twice: on burn-aten, and on Burn's own operators.

use anyhow::Result;
use burn::prelude::{Int, Tensor, TensorData};
use burn::tensor::{DType, Slice, activation, kind::Basic};
use burn_aten::{self as aten, Approximate, KeepDim};

use super::operands::Operands;
use super::root::root;
use super::row::{Op, Row};

const EPS: f64 = 1e-5;
/// How many elements of each result are compared.
const SAMPLES: usize = 1021;

#[derive(Clone, Copy)]
pub enum Library {
    Ours,
    Stock,
}

/// The results of one call. They are held inline, so that the harness allocates nothing.
pub enum Results<const D: usize> {
    One(Tensor<D>),
    Flat(Tensor<1>),
    Two((Tensor<D>, Tensor<D>)),
    TwoFlat(Tensor<1>, Tensor<1>),
    Indexed((Tensor<D>, Tensor<D, Int>)),
    Indices(Tensor<D, Int>),
    Pieces(Vec<Tensor<D>>),
}

use Results::*;

/// Runs a row once. The operands stay shared, so no library can write over them.
///
/// A backward row gives the first result and the gradient of the first operand.
pub fn call<const D: usize>(library: Library, row: &Row, operands: &Operands<D>) -> Results<D> {
    let forward = match library {
        Library::Ours => ours::<D>,
        Library::Stock => stock::<D>,
    };
    let Some(cotangent) = &operands.cotangent else {
        return forward(row, operands);
    };
    let leaves = Operands {
        x: leaf(&operands.x),
        up: operands.up.as_ref().map(leaf),
        weight: operands.weight.as_ref().map(leaf),
        cotangent: None,
    };
    let (One(y) | Indexed((y, _))) = forward(row, &leaves) else {
        unreachable!("{} has no backward row", row.label());
    };
    let mut gradients = root(y.clone(), cotangent.clone()).backward();
    let gradient = leaves.x.grad_remove(&mut gradients).expect("x is a leaf of the graph");
    // A fusing device drops the work on whatever is freed before it runs, here the other gradients.
    y.device().flush().expect("the device takes the backward pass");
    Two((y.without_autodiff(), gradient))
}

fn leaf<const D: usize>(x: &Tensor<D>) -> Tensor<D> {
    x.clone().autodiff().require_grad()
}

fn ours<const D: usize>(row: &Row, operands: &Operands<D>) -> Results<D> {
    let (x, dims) = (operands.x.clone(), row.dims);
    let up = || operands.up.clone().expect("gated rows have a second operand");
    match row.op {
        Op::Max => Flat(aten::max(x)),
        Op::MaxWithIndices => Indexed(aten::max_dim(x, dims[0], KeepDim)),
        Op::MinWithIndices => Indexed(aten::min_dim(x, dims[0], KeepDim)),
        Op::Argmax => Indices(aten::argmax(x, dims[0], KeepDim)),
        Op::Amax => One(aten::amax(x, dims, KeepDim)),
        Op::Amin => One(aten::amin(x, dims, KeepDim)),
        Op::Aminmax => Two(aten::aminmax(x, dims, KeepDim)),
        Op::Norm1 => One(aten::vector_norm(x, 1.0, dims, KeepDim)),
        Op::Norm2 => One(aten::vector_norm(x, 2.0, dims, KeepDim)),
        Op::Norm3 => One(aten::vector_norm(x, 3.0, dims, KeepDim)),
        Op::NormInf => One(aten::vector_norm(x, f64::INFINITY, dims, KeepDim)),
        Op::Softmax => One(aten::softmax(x, dims[0])),
        Op::LogSoftmax => One(aten::log_softmax(x, dims[0])),
        Op::Glu => One(aten::glu(x, dims[0])),
        Op::Gelu => One(aten::gelu(x, Approximate::None)),
        Op::GeluTanh => One(aten::gelu(x, Approximate::Tanh)),
        Op::Silu => One(aten::silu(x)),
        Op::Swiglu => One(aten::swiglu(x, up())),
        Op::Geglu => One(aten::geglu(x, up(), Approximate::None)),
        Op::RmsNorm => {
            One(aten::rms_norm(x, [row.shape[D - 1]], operands.weight.clone(), Some(EPS)))
        }
        Op::Contiguous => One(aten::contiguous(x)),
        Op::CopyOfFlip => One(aten::contiguous(aten::flip(x, dims))),
        Op::CopyOfStep2 => One(aten::contiguous(aten::slice(x, dims[0], 0i64, i64::MAX, 2))),
        Op::Narrow => One(aten::narrow(x, dims[0], 1, row.shape[dims[0]] / 2)),
        Op::Transpose => One(aten::transpose(x, 0, 1)),
        Op::View => Flat(aten::view(x, [-1])),
        Op::Split => Pieces(aten::split(x, row.shape[dims[0]] / 4, dims[0])),
    }
}

/// The norms are written as `burn::linalg` writes them, and `rms_norm` as `burn::nn` does.
fn stock<const D: usize>(row: &Row, operands: &Operands<D>) -> Results<D> {
    let (x, dims) = (operands.x.clone(), row.dims);
    let up = || operands.up.clone().expect("gated rows have a second operand");
    // Burn has no `contiguous`: flattening is what makes it copy.
    let flat = |x: Tensor<D>| Flat(x.reshape([-1]));
    match row.op {
        Op::Max => Flat(x.max()),
        Op::MaxWithIndices => Indexed(x.max_dim_with_indices(dims[0])),
        Op::MinWithIndices => Indexed(x.min_dim_with_indices(dims[0])),
        Op::Argmax => Indices(x.argmax(dims[0])),
        Op::Amax => One(x.max_dims(dims)),
        Op::Amin => One(x.min_dims(dims)),
        Op::Aminmax if dims.is_empty() => TwoFlat(x.clone().min(), x.max()),
        Op::Aminmax => Two((x.clone().min_dims(dims), x.max_dims(dims))),
        Op::Norm1 => One(x.abs().sum_dims(dims)),
        Op::Norm2 => One(x.square().sum_dims(dims).sqrt()),
        Op::Norm3 => One(x.abs().powf_scalar(3.0).sum_dims(dims).powf_scalar(1.0 / 3.0)),
        Op::NormInf => One(x.max_abs_dims(dims)),
        Op::Softmax => One(activation::softmax(x, dims[0])),
        Op::LogSoftmax => One(activation::log_softmax(x, dims[0])),
        Op::Glu => One(activation::glu(x, dims[0])),
        Op::Gelu => One(activation::gelu(x)),
        Op::GeluTanh => One(activation::gelu_approximate(x)),
        Op::Silu => One(activation::silu(x)),
        Op::Swiglu => One(activation::silu(x) * up()),
        Op::Geglu => One(activation::gelu(x) * up()),
        Op::RmsNorm => {
            let weight = operands.weight.clone().expect("rms_norm rows have a weight");
            let rms = (x.clone().cast(DType::F32).square().mean_dim(D - 1) + EPS).sqrt();
            One(x / rms.cast(row.dtype.dtype()) * weight.unsqueeze::<D>())
        }
        Op::Contiguous | Op::View => flat(x),
        Op::CopyOfFlip => flat(x.flip([dims[0]])),
        Op::CopyOfStep2 => flat(x.slice_dim(dims[0], Slice::with_step(0, None, 2))),
        Op::Narrow => One(x.narrow(dims[0], 1, row.shape[dims[0]] / 2)),
        Op::Transpose => One(x.swap_dims(0, 1)),
        Op::Split => Pieces(x.split(row.shape[dims[0]] / 4, dims[0])),
    }
}

impl<const D: usize> Results<D> {
    /// Evenly spaced elements of each result, in row-major order.
    pub fn samples(self) -> Result<Vec<Vec<f64>>> {
        match self {
            One(x) => vec![sample(x)],
            Flat(x) => vec![sample(x)],
            Two((a, b)) => vec![sample(a), sample(b)],
            TwoFlat(a, b) => vec![sample(a), sample(b)],
            Indexed((values, indices)) => vec![sample(values), sample(indices)],
            Indices(indices) => vec![sample(indices)],
            Pieces(pieces) => pieces.into_iter().map(sample).collect(),
        }
        .into_iter()
        .collect()
    }
}

fn sample<const D: usize, K: Basic>(x: Tensor<D, K>) -> Result<Vec<f64>> {
    let length = x.shape().num_elements();
    let count = length.min(SAMPLES);
    let positions: Vec<_> = (0..count).map(|i| ((i + 1) * length / count - 1) as i32).collect();
    let positions = Tensor::<1, Int>::from_data(TensorData::new(positions, [count]), &x.device());
    Ok(x.reshape([length]).select(0, positions).try_into_vec_as::<f64>()?)
}

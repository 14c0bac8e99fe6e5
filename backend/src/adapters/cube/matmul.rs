//! The matrix product on a GPU: Burn's, and one pass of ours for factors, a bias or another dtype.

use burn_aten_kernels::buffer_size;
use burn_aten_ops::{
    Checked, DType, ErrorKind,
    operators::matmul::Matmul,
    shape::{Dims, Layout, Spec, View},
};
use burn_backend::ops::FloatTensorOps;
use burn_cubecl::{
    CubeBackend,
    kernel::matmul::{self, MatmulStrategy},
    tensor::CubeTensor,
};

use super::{
    layout::has_plain_rows,
    tensor::{
        layout_of, row_major, spec_of, tensor, transposed, weighted_sum, widest_vector, with_layout,
    },
};
use crate::dtype;

/// A product of fewer multiply-adds than this takes about as long as its launch, whichever kernel
/// does it. Burn would spend seconds on choosing one, so it gets the default.
const WORTH_TUNING: usize = 1 << 22;

/// The row-major result of `call`, on inputs that its rule has accepted and that are not empty.
pub(super) fn multiply(
    call: &Matmul,
    a: &CubeTensor,
    b: &CubeTensor,
    c: Option<&CubeTensor>,
) -> Checked<CubeTensor> {
    let oriented = |x: &CubeTensor, swap: bool| if swap { transposed(x) } else { x.clone() };
    let (a, b) = (oriented(a, call.transposed[0]), oriented(b, call.transposed[1]));
    // As in PyTorch, a NaN in `c` does not show if beta is 0.
    let c = c.filter(|_| call.beta != 0.0);
    let dtypes = || [&a, &b].into_iter().chain(c).map(|x| dtype::of(x.dtype));

    // Burn sums halves in f32. If anything follows the product, its sums stay in f32 until then.
    let is_plain = call.alpha == 1.0 && c.is_none();
    let is_uniform = dtypes().all(|dtype| dtype == call.dtype);
    let wide = compute_dtype(dtypes().chain([call.dtype]));
    let dtype = if is_plain && is_uniform { call.dtype } else { wide };
    let sums = product(&a, &b, dtype)?;
    if is_plain && dtype == call.dtype {
        return Ok(sums);
    }
    let mut terms = vec![(call.alpha, &sums)];
    terms.extend(c.map(|c| (call.beta, c)));
    weighted_sum(&sums, &terms, &Spec::new(sums.meta.shape(), call.dtype))
}

/// The dtype in which to compute with operands of these.
pub(super) fn compute_dtype(dtypes: impl IntoIterator<Item = DType>) -> DType {
    if dtypes.into_iter().any(|dtype| dtype == DType::F64) { DType::F64 } else { DType::F32 }
}

/// `a b` in `dtype`, which holds every value of both.
fn product(a: &CubeTensor, b: &CubeTensor, dtype: DType) -> Checked<CubeTensor> {
    let (left, right) = (spec_of(a), spec_of(b));
    let last = left.shape.len() - 1;
    let mut shape = left.shape.clone();
    shape[last] = right.shape[last];
    let bytes = buffer_size(&a.client, &Spec::new(&shape, dtype))?;

    // Burn takes two operands of one dtype, and can give the sums of halves as f32.
    let common = if left.dtype == right.dtype && dtype != DType::F64 { left.dtype } else { dtype };
    // It repeats a single matrix by itself, but the other operand must tell it how often.
    let (lhs, rhs) = match (repeated_matrix(a), repeated_matrix(b)) {
        (_, Some(one)) => (stack(a, common)?, stack(&one, common)?),
        (Some(one), None) => (stack(&one, common)?, stack(b, common)?),
        (None, None) => (stack(a, common)?, stack(b, common)?),
    };
    let (stored, layout) = (dtype::to_burn(dtype), Layout::contiguous(&stacked_shape(&shape)));
    let out = tensor(a, a.client.empty(bytes), &layout, stored);
    let work = layout.len().saturating_mul(left.shape[last]);
    let strategy =
        if work < WORTH_TUNING { MatmulStrategy::Cube } else { MatmulStrategy::default() };
    // This is what `float_matmul` calls. That has no choice of dtype, and panics at a refusal.
    let out = matmul::matmul(lhs, rhs, Some(out), strategy, stored).map_err(|refusal| {
        ErrorKind::Device { reason: format!("Burn cannot multiply these: {refusal:?}") }
    })?;
    Ok(with_layout(&out, &Layout::contiguous(&shape)))
}

/// The one matrix that fills every batch of `x`, if there is such.
fn repeated_matrix(x: &CubeTensor) -> Option<CubeTensor> {
    let Layout { shape, strides, .. } = layout_of(x);
    let batch = shape.len() - 2;
    let repeats = (0..batch).all(|dim| shape[dim] == 1 || strides[dim] == 0);
    repeats.then(|| with_layout(x, &Layout::new(&shape[batch..], &strides[batch..], 0)))
}

/// `shape` with exactly one batch dim.
fn stacked_shape(shape: &[usize]) -> Dims {
    let (batch, matrix) = shape.split_at(shape.len() - 2);
    Dims::from_slice(&[batch.iter().product::<usize>(), matrix[0], matrix[1]])
}

/// `x` as Burn's own tensors come to its product: matrices one after the other, each of rows or of
/// columns. Any other layout or dtype is copied.
fn stack(x: &CubeTensor, dtype: DType) -> Checked<CubeTensor> {
    let Layout { shape, strides, .. } = layout_of(x);
    // Burn may make a dense copy of its own.
    buffer_size(&x.client, &Spec::new(&shape, dtype))?;
    let (row, column) = (shape.len() - 2, shape.len() - 1);
    let by_columns = shape[row] > 1 && shape[column] > 1 && strides[row] < strides[column];
    let x = if by_columns { transposed(x) } else { x.clone() };

    let shape = stacked_shape(x.meta.shape());
    let fits =
        |layout: &Layout| dtype::of(x.dtype) == dtype && has_plain_rows(layout, widest_vector(&x));
    let mut rows = match layout_of(&x).viewed(&View::Reshape(shape.clone())).filter(fits) {
        Some(layout) => with_layout(&x, &layout),
        None => with_layout(&row_major(&x, dtype)?, &Layout::contiguous(&shape)),
    };
    // Burn may round `Flex32` to f16.
    rows.dtype = dtype::to_burn(dtype);
    Ok(if by_columns { CubeBackend::float_transpose(rows) } else { rows })
}

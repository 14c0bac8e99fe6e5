//! Operators on integer tensors.

use std::ops::Range;

use burn_aten_ops::operators::extrema::Side::{Max, Min};
use burn_backend::{
    BoolDType, Distribution, ExecutionError, FloatDType, IntDType, Scalar, Shape, Slice,
    TensorData, TensorMetadata,
    ops::{IntTensorOps, PadMode},
    tensor::{
        BoolTensor as Bool, Device, FloatTensor as Float, IndexingUpdateOp, IntTensor as Int,
    },
};

use crate::{
    decorator::{Aten, term::Term, translation},
    extension::AtenBackend,
};

/// Gives indices along `dim` the dtype of `x`, if it can hold them. Burn's remote client takes them
/// to have it, while Flex returns `i64`, and the next operator would fail on the difference.
fn retyper<B: AtenBackend>(x: &Int<B>, dim: usize) -> impl FnOnce(Int<B>) -> Int<B> + use<B> {
    let fits = Term::of(0, x).is_none_or(|x| translation::index_dtype(&x, dim, None).is_some());
    let dtype = x.dtype();
    move |indices| if fits { B::int_cast(indices, dtype.into()) } else { indices }
}

impl<B: AtenBackend> IntTensorOps<Self> for Aten<B> {
    take! {
        int_flip(x: Int; axes: &[usize]) -> Int = translation::flip(x, axes);
        int_reshape(x: Int; shape: Shape) -> Int = translation::reshape::<B>(x, &shape);
        int_slice(x: Int; slices: &[Slice]) -> Int = translation::slice::<B>(x, slices);

        int_max(x: Int) -> Int = translation::extremum(x, None, Max);
        int_max_dim(x: Int; dim: usize) -> Int = translation::extremum(x, Some(&[dim]), Max);
        int_max_dim_with_indices(x: Int; dim: usize) -> Int, Int
            = translation::indexed(x, dim, Max, None);
        int_argmax(x: Int; dim: usize) -> Int = translation::indices(x, dim, Max, None);

        int_min(x: Int) -> Int = translation::extremum(x, None, Min);
        int_min_dim(x: Int; dim: usize) -> Int = translation::extremum(x, Some(&[dim]), Min);
        int_min_dim_with_indices(x: Int; dim: usize) -> Int, Int
            = translation::indexed(x, dim, Min, None);
        int_argmin(x: Int; dim: usize) -> Int = translation::indices(x, dim, Min, None);
    }

    // Our norms take floats only, so the magnitudes are `B`'s.
    fn int_max_abs(x: Int<B>) -> Int<B> {
        Self::int_max(Self::int_abs(x))
    }

    fn int_max_abs_dim(x: Int<B>, dim: usize) -> Int<B> {
        Self::int_max_dim(Self::int_abs(x), dim)
    }

    fn int_argsort(x: Int<B>, dim: usize, descending: bool) -> Int<B> {
        retyper::<B>(&x, dim)(inner!(int_argsort(x, dim, descending)))
    }

    fn int_argtopk(x: Int<B>, dim: usize, k: usize) -> Int<B> {
        retyper::<B>(&x, dim)(inner!(int_argtopk(x, dim, k)))
    }

    fn int_sort_with_indices(x: Int<B>, dim: usize, descending: bool) -> (Int<B>, Int<B>) {
        let retype = retyper::<B>(&x, dim);
        let (values, indices) = inner!(int_sort_with_indices(x, dim, descending));
        (values, retype(indices))
    }

    fn int_topk_with_indices(x: Int<B>, dim: usize, k: usize) -> (Int<B>, Int<B>) {
        let retype = retyper::<B>(&x, dim);
        let (values, indices) = inner!(int_topk_with_indices(x, dim, k));
        (values, retype(indices))
    }

    to_device!(int_to_device: Int);

    forward! {
        (x: Int<B>) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send {
            int_into_data
        }
        (x: Int<B>) -> Int<B> {
            int_square int_neg int_sum int_prod int_mean int_abs int_transpose int_sign bitwise_not
        }
        (data: TensorData, device: &Device<B>) -> Int<B> { int_from_data }
        (x: Int<B>, out_dtype: FloatDType) -> Float<B> { int_into_float }
        (x: Int<B>, mask: Bool<B>) -> impl Future<Output = Int<B>> + 'static + Send {
            int_mask_select
        }
        (x: Int<B>, y: Int<B>) -> Int<B> {
            int_gather_nd int_add int_powi int_sub int_mul int_div int_remainder int_matmul
            bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift
        }
        (tensors: Vec<Int<B>>, dim: usize) -> Int<B> { int_cat }
        (x: Int<B>, scalar: Scalar) -> Int<B> {
            int_add_scalar int_powi_scalar int_powi_scalar_impl int_clamp_min int_clamp_max
            int_sub_scalar int_mul_scalar int_div_scalar int_remainder_scalar bitwise_and_scalar
            bitwise_or_scalar bitwise_xor_scalar bitwise_left_shift_scalar
            bitwise_right_shift_scalar
        }
        (x: Int<B>, dim: usize) -> Int<B> {
            int_sum_dim int_prod_dim int_mean_dim int_cumsum int_cumprod int_cummin int_cummax
        }
        (x: Int<B>, axes: &[usize]) -> Int<B> { int_permute }
        (x: Int<B>, out_dtype: BoolDType) -> Bool<B> { int_any int_all }
        (x: Int<B>, shape: Shape) -> Int<B> { int_expand }
        (x: Int<B>, dtype: IntDType) -> Int<B> { int_cast }
        (shape: Shape, device: &Device<B>, dtype: IntDType) -> Int<B> {
            int_empty int_zeros int_ones
        }
        (x: Int<B>, slices: &[Slice], value: Int<B>) -> Int<B> { int_slice_assign }
        (x: Int<B>, mask: Bool<B>, value: Int<B>) -> Int<B> { int_mask_where }
        (x: Int<B>, mask: Bool<B>, value: Scalar) -> Int<B> { int_mask_fill }
        (dim: usize, x: Int<B>, indices: Int<B>) -> Int<B> { int_gather }
        (x: Int<B>, dim: usize, indices: Int<B>) -> Int<B> { int_select }
        (x: Int<B>, dim: usize, n: usize) -> Int<B> {
            int_repeat_dim int_topk int_swap_dims
        }
        (x: Int<B>, y: Int<B>, out_dtype: BoolDType) -> Bool<B> {
            int_equal int_not_equal int_greater int_greater_equal int_lower int_lower_equal
        }
        (x: Int<B>, scalar: Scalar, out_dtype: BoolDType) -> Bool<B> {
            int_equal_elem int_not_equal_elem int_greater_elem int_greater_equal_elem int_lower_elem
            int_lower_equal_elem
        }
        (x: Int<B>, min: Scalar, max: Scalar) -> Int<B> { int_clamp }
        (range: Range<i64>, device: &Device<B>, dtype: IntDType) -> Int<B> { int_arange }
        (x: Int<B>, dim: usize, out_dtype: BoolDType) -> Bool<B> { int_any_dim int_all_dim }
        (x: Int<B>, dim: usize, descending: bool) -> Int<B> { int_sort }
        (x: Int<B>, padding: &[(usize, usize)], mode: PadMode) -> Int<B> { int_pad }
        (data: Int<B>, indices: Int<B>, values: Int<B>, reduction: IndexingUpdateOp) -> Int<B> {
            int_scatter_nd
        }
        (shape: Shape, fill_value: Scalar, device: &Device<B>, dtype: IntDType) -> Int<B> {
            int_full
        }
        (shape: Shape, distribution: Distribution, device: &Device<B>, dtype: IntDType) -> Int<B> {
            int_random
        }
        (range: Range<i64>, step: usize, device: &Device<B>, dtype: IntDType) -> Int<B> {
            int_arange_step
        }
        (x: Int<B>, dim: usize, size: usize, step: usize) -> Int<B> { int_unfold }
        (dim: usize, x: Int<B>, indices: Int<B>, value: Int<B>, update: IndexingUpdateOp)
         -> Int<B> { int_scatter }
        (x: Int<B>, dim: usize, indices: Int<B>, value: Int<B>, update: IndexingUpdateOp)
         -> Int<B> { int_select_assign }
    }
}

//! Operators on float tensors.

use burn_aten_ops::operators::{
    arithmetic::Binary::{Add, Div, Mul, Sub},
    extrema::Side::{Max, Min},
    tanh::Tanh,
};
use burn_backend::{
    BoolDType, Distribution, ExecutionError, FloatDType, IntDType, Scalar, Shape, Slice,
    TensorData,
    ops::{FloatTensorOps, GridSampleOptions, PadMode},
    tensor::{
        BoolTensor as Bool, Device, FloatTensor as Float, IndexingUpdateOp, IntTensor as Int,
    },
};

use crate::{
    decorator::{Aten, term::Term, translation},
    extension::{AtenBackend, Primitive},
};

impl<B: AtenBackend> FloatTensorOps<Self> for Aten<B> {
    take! {
        float_flip(x: Float; axes: &[usize]) -> Float = translation::flip(x, axes);
        float_reshape(x: Float; shape: Shape) -> Float = translation::reshape::<B>(x, &shape);
        float_slice(x: Float; slices: &[Slice]) -> Float = translation::slice::<B>(x, slices);

        float_max(x: Float) -> Float = translation::extremum(x, None, Max);
        float_max_dim(x: Float; dim: usize) -> Float = translation::extremum(x, Some(&[dim]), Max);
        float_max_dim_with_indices(x: Float; dim: usize, index: IntDType) -> Float, Int
            = translation::indexed(x, dim, Max, Some(index));
        float_argmax(x: Float; dim: usize, index: IntDType) -> Int
            = translation::indices(x, dim, Max, Some(index));

        float_min(x: Float) -> Float = translation::extremum(x, None, Min);
        float_min_dim(x: Float; dim: usize) -> Float = translation::extremum(x, Some(&[dim]), Min);
        float_min_dim_with_indices(x: Float; dim: usize, index: IntDType) -> Float, Int
            = translation::indexed(x, dim, Min, Some(index));
        float_argmin(x: Float; dim: usize, index: IntDType) -> Int
            = translation::indices(x, dim, Min, Some(index));

        float_max_abs(x: Float) -> Float = translation::max_abs(x, None);
        float_max_abs_dim(x: Float; dim: usize) -> Float = translation::max_abs(x, Some(&[dim]));
    }

    // On a GPU, Burn has tuned the products, and fuses the others with their neighbours.
    take! {
        if B::IS_CPU;
        float_matmul(a: Float, b: Float) -> Float = translation::product(a, b, None);

        float_sum(x: Float) -> Float = translation::sum(x, None);
        float_sum_dim(x: Float; dim: usize) -> Float = translation::sum(x, Some(&[dim]));
        float_sum_dims(x: Float; dims: &[usize]) -> Float = translation::sum(x, Some(dims));
        float_mean(x: Float) -> Float = translation::mean(x, None);
        float_mean_dim(x: Float; dim: usize) -> Float = translation::mean(x, Some(&[dim]));

        float_add(a: Float, b: Float) -> Float = translation::arithmetic(a, Add, b);
        float_sub(a: Float, b: Float) -> Float = translation::arithmetic(a, Sub, b);
        float_mul(a: Float, b: Float) -> Float = translation::arithmetic(a, Mul, b);
        float_div(a: Float, b: Float) -> Float = translation::arithmetic(a, Div, b);
        float_add_scalar(a: Float; b: Scalar) -> Float = translation::with_scalar(a, Add, b);
        float_sub_scalar(a: Float; b: Scalar) -> Float = translation::with_scalar(a, Sub, b);
        float_mul_scalar(a: Float; b: Scalar) -> Float = translation::with_scalar(a, Mul, b);
        float_div_scalar(a: Float; b: Scalar) -> Float = translation::with_scalar(a, Div, b);

        float_tanh(x: Float) -> Float = x.then(Tanh);
        float_mask_fill(x: Float, mask: Bool; value: Scalar) -> Float
            = translation::mask_fill(x, mask, value);
    }

    fn float_cat(tensors: Vec<Float<B>>, dim: usize) -> Float<B> {
        let pieces =
            tensors.iter().enumerate().map(|(at, x)| Term::of(at, x).filter(|_| B::IS_CPU));
        let pieces: Option<Vec<Term>> = pieces.collect();
        let Some(term) = pieces.and_then(|pieces| translation::cat(pieces, dim)) else {
            return inner!(float_cat(tensors, dim));
        };
        let inputs = tensors.into_iter().map(Primitive::<B>::Float).collect();
        counter!(Taken, float_cat).run_to_float(&term, inputs)
    }

    to_device!(float_to_device: Float);

    forward! {
        (x: Float<B>) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send {
            float_into_data
        }
        (x: Float<B>) -> Float<B> {
            float_neg float_recip float_transpose float_detach float_prod float_exp float_log
            float_log1p float_sqrt float_abs float_cos float_sin float_tan float_cosh float_sinh
            float_acos float_acosh float_asin float_asinh float_atan float_atanh float_round
            float_floor float_ceil float_trunc float_erf float_sign
        }
        (x: &Float<B>) -> bool { float_is_require_grad }
        (data: TensorData, device: &Device<B>) -> Float<B> { float_from_data }
        (x: Float<B>, out_dtype: IntDType) -> Int<B> { float_into_int }
        (x: Float<B>, y: Float<B>) -> Float<B> {
            float_remainder float_powf float_hypot float_atan2
        }
        (x: Float<B>, scalar: Scalar) -> Float<B> {
            float_clamp_min float_clamp_max float_remainder_scalar float_powi_scalar
            float_powi_scalar_impl float_powf_scalar float_powf_scalar_impl
        }
        (x: Float<B>, dims: &[usize]) -> Float<B> { float_permute }
        (x: Float<B>, y: Int<B>) -> Float<B> { float_gather_nd float_powi }
        (x: Float<B>, mask: Bool<B>) -> impl Future<Output = Float<B>> + 'static + Send {
            float_mask_select
        }
        (x: Float<B>, require_grad: bool) -> Float<B> { float_set_require_grad }
        (x: Float<B>, dim: usize) -> Float<B> {
            float_prod_dim float_cumsum float_cumprod float_cummin float_cummax
        }
        (x: Float<B>, dtype: FloatDType) -> Float<B> { float_cast }
        (x: Float<B>, out_dtype: BoolDType) -> Bool<B> {
            float_any float_all float_is_nan float_is_inf
        }
        (x: Float<B>, shape: Shape) -> Float<B> { float_expand }
        (shape: Shape, device: &Device<B>, dtype: FloatDType) -> Float<B> {
            float_zeros float_ones float_empty
        }
        (x: Float<B>, dim: usize, n: usize) -> Float<B> {
            float_repeat_dim float_swap_dims float_topk
        }
        (x: Float<B>, min: Scalar, max: Scalar) -> Float<B> { float_clamp }
        (x: Float<B>, y: Float<B>, dim: usize) -> Float<B> { float_cross }
        (dim: usize, x: Float<B>, indices: Int<B>) -> Float<B> { float_gather }
        (x: Float<B>, dim: usize, indices: Int<B>) -> Float<B> { float_select }
        (x: Float<B>, slices: &[Slice], value: Float<B>) -> Float<B> { float_slice_assign }
        (x: Float<B>, mask: Bool<B>, value: Float<B>) -> Float<B> { float_mask_where }
        (x: Float<B>, y: Float<B>, out_dtype: BoolDType) -> Bool<B> {
            float_equal float_not_equal float_greater float_greater_equal float_lower
            float_lower_equal
        }
        (x: Float<B>, scalar: Scalar, out_dtype: BoolDType) -> Bool<B> {
            float_equal_elem float_not_equal_elem float_greater_elem float_greater_equal_elem
            float_lower_elem float_lower_equal_elem
        }
        (x: Float<B>, dim: usize, out_dtype: BoolDType) -> Bool<B> { float_any_dim float_all_dim }
        (x: Float<B>, dim: usize, descending: bool) -> Float<B> { float_sort }
        (x: Float<B>, grid: Float<B>, options: GridSampleOptions) -> Float<B> {
            float_grid_sample_2d
        }
        (x: Float<B>, padding: &[(usize, usize)], mode: PadMode) -> Float<B> { float_pad }
        (shape: Shape, distribution: Distribution, device: &Device<B>, dtype: FloatDType)
         -> Float<B> { float_random }
        (shape: Shape, fill_value: Scalar, device: &Device<B>, dtype: FloatDType) -> Float<B> {
            float_full
        }
        (data: Float<B>, indices: Int<B>, values: Float<B>, reduction: IndexingUpdateOp)
         -> Float<B> { float_scatter_nd }
        (x: Float<B>, dim: usize, k: usize, out_dtype: IntDType) -> Int<B> { float_argtopk }
        (x: Float<B>, dim: usize, k: usize, out_dtype: IntDType) -> (Float<B>, Int<B>) {
            float_topk_with_indices
        }
        (x: Float<B>, dim: usize, descending: bool, indices_dtype: IntDType) -> (Float<B>, Int<B>) {
            float_sort_with_indices
        }
        (x: Float<B>, dim: usize, descending: bool, out_dtype: IntDType) -> Int<B> { float_argsort }
        (x: Float<B>, dim: usize, size: usize, step: usize) -> Float<B> { float_unfold }
        (dim: usize, x: Float<B>, indices: Int<B>, value: Float<B>, update: IndexingUpdateOp)
         -> Float<B> { float_scatter }
        (x: Float<B>, dim: usize, indices: Int<B>, value: Float<B>, update: IndexingUpdateOp)
         -> Float<B> { float_select_assign }
    }
}

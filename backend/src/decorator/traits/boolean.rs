//! Operators on bool tensors.

use burn_backend::{
    BoolDType, ExecutionError, FloatDType, IntDType, Scalar, Shape, Slice, TensorData,
    ops::BoolTensorOps,
    tensor::{BoolTensor as Bool, Device, FloatTensor as Float, IntTensor as Int},
};

use crate::{
    decorator::{Aten, translation},
    extension::AtenBackend,
};

impl<B: AtenBackend> BoolTensorOps<Self> for Aten<B> {
    take! {
        bool_flip(x: Bool; axes: &[usize]) -> Bool = translation::flip(x, axes);
        bool_reshape(x: Bool; shape: Shape) -> Bool = translation::reshape::<B>(x, &shape);
        bool_slice(x: Bool; slices: &[Slice]) -> Bool = translation::slice::<B>(x, slices);
    }

    to_device!(bool_to_device: Bool);

    forward! {
        (x: Bool<B>) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send {
            bool_into_data
        }
        (x: Bool<B>) -> Bool<B> { bool_not bool_transpose bool_any bool_all }
        (data: TensorData, device: &Device<B>) -> Bool<B> { bool_from_data }
        (x: Bool<B>, out_dtype: IntDType) -> Int<B> { bool_into_int }
        (x: Bool<B>, out_dtype: FloatDType) -> Float<B> { bool_into_float }
        (x: Bool<B>, mask: Bool<B>) -> impl Future<Output = Bool<B>> + 'static + Send {
            bool_mask_select
        }
        (tensors: Vec<Bool<B>>, dim: usize) -> Bool<B> { bool_cat }
        (x: Bool<B>, y: Bool<B>) -> Bool<B> { bool_equal bool_not_equal bool_and bool_or bool_xor }
        (x: Bool<B>, scalar: Scalar) -> Bool<B> { bool_equal_elem bool_not_equal_elem }
        (x: Bool<B>, axes: &[usize]) -> Bool<B> { bool_permute }
        (x: Bool<B>, dim: usize) -> Bool<B> { bool_any_dim bool_all_dim }
        (x: Bool<B>, out_dtype: IntDType) -> impl Future<Output = Int<B>> + 'static + Send {
            bool_argwhere
        }
        (x: Bool<B>, shape: Shape) -> Bool<B> { bool_expand }
        (shape: Shape, device: &Device<B>, dtype: BoolDType) -> Bool<B> {
            bool_empty bool_zeros bool_ones
        }
        (x: Bool<B>, slices: &[Slice], value: Bool<B>) -> Bool<B> { bool_slice_assign }
        (x: Bool<B>, mask: Bool<B>, value: Bool<B>) -> Bool<B> => B::labelled_bool {
            bool_mask_where
        }
        (x: Bool<B>, mask: Bool<B>, value: Scalar) -> Bool<B> => B::labelled_bool { bool_mask_fill }
        (dim: usize, x: Bool<B>, indices: Int<B>) -> Bool<B> => B::labelled_bool { bool_gather }
        (x: Bool<B>, dim: usize, indices: Int<B>) -> Bool<B> => B::labelled_bool { bool_select }
        (x: Bool<B>, dim: usize, n: usize) -> Bool<B> { bool_repeat_dim bool_swap_dims }
        (dim: usize, x: Bool<B>, indices: Int<B>, value: Bool<B>) -> Bool<B> { bool_scatter_or }
        (x: Bool<B>, dim: usize, indices: Int<B>, value: Bool<B>) -> Bool<B> { bool_select_or }
        (x: Bool<B>, dim: usize, size: usize, step: usize) -> Bool<B> { bool_unfold }
    }
}

//! Operators on quantized tensors: all `B`'s.

use burn_backend::{
    BoolDType, ExecutionError, FloatDType, IntDType, Scalar, Shape, Slice, TensorData,
    TensorPrimitive,
    ops::QTensorOps,
    quantization::{QuantScheme, QuantizationParametersPrimitive},
    tensor::{
        BoolTensor as Bool, Device, FloatTensor as Float, IntTensor as Int,
        QuantizedTensor as Quantized,
    },
};

use crate::{decorator::Aten, extension::AtenBackend};

impl<B: AtenBackend> QTensorOps<Self> for Aten<B> {
    fn quantize(
        x: Float<B>,
        scheme: &QuantScheme,
        parameters: QuantizationParametersPrimitive<Self>,
    ) -> Quantized<B> {
        let QuantizationParametersPrimitive { scales, global } = parameters;
        inner!(quantize(x, scheme, QuantizationParametersPrimitive::<B> { scales, global }))
    }

    fn q_matmul(x: TensorPrimitive<Self>, y: TensorPrimitive<Self>) -> TensorPrimitive<Self> {
        decorated(inner!(q_matmul(plain::<B>(x), plain::<B>(y))))
    }

    forward! {
        (x: Quantized<B>) -> impl Future<Output = Result<TensorData, ExecutionError>> + Send {
            q_into_data
        }
        (x: Quantized<B>) -> Quantized<B> { q_detach q_transpose q_abs q_max q_min q_max_abs }
        (x: &Quantized<B>) -> bool { q_is_require_grad }
        (x: Quantized<B>) -> TensorPrimitive<Self> => decorated {
            q_neg q_recip q_sum q_prod q_mean q_exp q_log q_log1p q_sqrt q_cos q_sin q_tan q_cosh
            q_sinh q_tanh q_erf
        }
        (data: TensorData, device: &Device<B>) -> Quantized<B> { q_from_data }
        (x: Float<B>, scheme: &QuantScheme) -> Quantized<B> { quantize_dynamic }
        (x: Quantized<B>, dtype: FloatDType) -> Float<B> { dequantize }
        (x: Quantized<B>, device: &Device<B>) -> Quantized<B> { q_to_device }
        (x: Quantized<B>, shape: Shape) -> Quantized<B> { q_reshape q_expand }
        (x: Quantized<B>, require_grad: bool) -> Quantized<B> { q_set_require_grad }
        (x: Quantized<B>, axes: &[usize]) -> Quantized<B> { q_permute q_flip }
        (x: Quantized<B>, slices: &[Slice]) -> Quantized<B> { q_slice }
        (x: Quantized<B>, y: Quantized<B>) -> TensorPrimitive<Self> => decorated {
            q_add q_sub q_mul q_div q_powf
        }
        (x: Quantized<B>, scalar: Scalar) -> TensorPrimitive<Self> => decorated {
            q_add_scalar q_clamp_min q_clamp_max q_sub_scalar q_mul_scalar q_div_scalar
            q_powi_scalar q_powf_scalar
        }
        (x: Quantized<B>, dim: usize) -> TensorPrimitive<Self> => decorated {
            q_sum_dim q_prod_dim q_mean_dim q_cumsum q_cumprod q_cummin q_cummax
        }
        (x: Quantized<B>, y: Int<B>) -> TensorPrimitive<Self> => decorated { q_powi }
        (tensors: Vec<Quantized<B>>, dim: usize) -> Quantized<B> { q_cat }
        (x: Quantized<B>, dim: usize) -> Quantized<B> { q_max_dim q_min_dim q_max_abs_dim }
        (x: Quantized<B>, out_dtype: BoolDType) -> Bool<B> { q_any q_all }
        (x: Quantized<B>, dim: usize, n: usize) -> Quantized<B> { q_swap_dims q_repeat_dim q_topk }
        (x: Quantized<B>, dim: usize, indices: Int<B>) -> Quantized<B> { q_select }
        (dim: usize, x: Quantized<B>, indices: Int<B>) -> Quantized<B> { q_gather }
        (x: Quantized<B>, min: Scalar, max: Scalar) -> TensorPrimitive<Self> => decorated {
            q_clamp
        }
        (x: Quantized<B>, dim: usize, out_dtype: IntDType) -> Int<B> { q_argmax q_argmin }
        (x: Quantized<B>, dim: usize, out_dtype: IntDType) -> (Quantized<B>, Int<B>) {
            q_max_dim_with_indices q_min_dim_with_indices
        }
        (x: Quantized<B>, dim: usize, out_dtype: BoolDType) -> Bool<B> { q_any_dim q_all_dim }
        (x: Quantized<B>, dim: usize, descending: bool) -> Quantized<B> { q_sort }
        (x: Quantized<B>, dim: usize, k: usize, out_dtype: IntDType) -> Int<B> { q_argtopk }
        (x: Quantized<B>, dim: usize, k: usize, out_dtype: IntDType) -> (Quantized<B>, Int<B>) {
            q_topk_with_indices
        }
        (x: Quantized<B>, dim: usize, descending: bool, out_dtype: IntDType)
         -> (Quantized<B>, Int<B>) { q_sort_with_indices }
        (x: Quantized<B>, dim: usize, descending: bool, out_dtype: IntDType) -> Int<B> { q_argsort }
    }
}

fn decorated<B: AtenBackend>(x: TensorPrimitive<B>) -> TensorPrimitive<Aten<B>> {
    match x {
        TensorPrimitive::Float(x) => TensorPrimitive::Float(x),
        TensorPrimitive::QFloat(x) => TensorPrimitive::QFloat(x),
    }
}

fn plain<B: AtenBackend>(x: TensorPrimitive<Aten<B>>) -> TensorPrimitive<B> {
    match x {
        TensorPrimitive::Float(x) => TensorPrimitive::Float(x),
        TensorPrimitive::QFloat(x) => TensorPrimitive::QFloat(x),
    }
}

//! The layers. Convolution and pooling are `B`'s.

use burn_backend::{
    IntDType,
    ops::{
        AttentionModuleOptions, BatchNormTrain, BatchNormTrainBackward, ConvOptions,
        ConvTransposeOptions, DeformConv2dBackward, DeformConvOptions, InterpolateOptions,
        MaxPool1dBackward, MaxPool1dWithIndices, MaxPool2dBackward, MaxPool2dWithIndices,
        ModuleOps, UnfoldOptions,
    },
    tensor::{BoolTensor as Bool, FloatTensor as Float, IntTensor as Int},
};

use crate::{
    decorator::{Aten, attention, term::Term, translation},
    extension::{AtenBackend, Primitive},
};

/// A term for each of the tensors that are there, or `None` if our kernels do not take one of them.
fn inputs<B: AtenBackend>(
    [x, weight]: [&Float<B>; 2],
    bias: Option<&Float<B>>,
) -> Option<(Term, Term, Option<Term>)> {
    let bias = bias.map_or(Some(None), |bias| Term::of(2, bias).map(Some))?;
    Some((Term::of(0, x)?, Term::of(1, weight)?, bias))
}

impl<B: AtenBackend> ModuleOps<Self> for Aten<B> {
    take! {
        if B::IS_CPU;
        linear_x_backward(weight: Float, grad: Float) -> Float
            = translation::product(grad, weight.transposed()?, None);
        linear_weight_backward(x: Float, grad: Float) -> Float
            = translation::weight_gradient(x, grad);
        linear_bias_backward(grad: Float) -> Float = translation::bias_gradient(grad);
    }

    fn linear(x: Float<B>, weight: Float<B>, bias: Option<Float<B>>) -> Float<B> {
        let terms = inputs::<B>([&x, &weight], bias.as_ref()).filter(|_| B::IS_CPU);
        let Some(term) = terms.and_then(|(x, weight, bias)| translation::product(x, weight, bias))
        else {
            return inner!(linear(x, weight, bias));
        };
        let inputs = [x, weight].into_iter().chain(bias).map(Primitive::<B>::Float).collect();
        counter!(Taken, linear).run_to_float(&term, inputs)
    }

    fn layer_norm(x: Float<B>, gamma: Float<B>, beta: Option<Float<B>>, epsilon: f64) -> Float<B> {
        let Some(term) = inputs::<B>([&x, &gamma], beta.as_ref())
            .and_then(|(x, gamma, beta)| translation::layer_norm(x, Some(gamma), beta, epsilon))
        else {
            return inner!(layer_norm(x, gamma, beta, epsilon));
        };
        let inputs = [x, gamma].into_iter().chain(beta).map(Primitive::<B>::Float).collect();
        counter!(Taken, layer_norm).run_to_float(&term, inputs)
    }

    fn attention(
        query: Float<B>,
        key: Float<B>,
        value: Float<B>,
        mask: Option<Bool<B>>,
        bias: Option<Float<B>>,
        options: AttentionModuleOptions,
    ) -> Float<B> {
        let Some(term) =
            attention::whole::<B>([&query, &key, &value], mask.as_ref(), bias.as_ref(), &options)
        else {
            return inner!(attention(query, key, value, mask, bias, options));
        };
        let visible = mask.map(|hidden| Primitive::Bool(attention::visible::<B>(hidden)));
        let floats = [query, key, value].into_iter().chain(bias).map(Primitive::<B>::Float);
        counter!(Taken, attention).run_to_float(&term, floats.chain(visible).collect())
    }

    forward! {
        (x: Float<B>, gamma: Float<B>, beta: Float<B>, mean: Float<B>, variance: Float<B>,
         epsilon: f64) -> Float<B> { batch_norm }
        (x: Float<B>, gamma: Float<B>, beta: Float<B>, epsilon: f64)
         -> BatchNormTrain<Self> => normalized { batch_norm_train }
        (x: Float<B>, gamma: Float<B>, mean: Float<B>, variance: Float<B>, epsilon: f64,
         output_grad: Float<B>) -> BatchNormTrainBackward<Self> => normalized_grads {
            batch_norm_train_backward
        }
        (weights: Float<B>, indices: Int<B>) -> Float<B> { embedding }
        (weights: Float<B>, output_grad: Float<B>, indices: Int<B>) -> Float<B> {
            embedding_backward
        }
        (x: Float<B>, y: Float<B>) -> Float<B> {
            adaptive_avg_pool1d_backward adaptive_avg_pool2d_backward adaptive_avg_pool3d_backward
        }
        (x: Float<B>, weight: Float<B>, bias: Option<Float<B>>, options: ConvOptions<1>)
         -> Float<B> { conv1d }
        (x: Float<B>, weight: Float<B>, output_grad: Float<B>, options: ConvOptions<1>)
         -> Float<B> { conv1d_x_backward conv1d_weight_backward }
        (x: Float<B>, bias: Float<B>, output_grad: Float<B>) -> Float<B> {
            conv1d_bias_backward conv2d_bias_backward conv3d_bias_backward
            conv_transpose1d_bias_backward conv_transpose2d_bias_backward
            conv_transpose3d_bias_backward
        }
        (x: Float<B>, weight: Float<B>, bias: Option<Float<B>>, options: ConvOptions<2>)
         -> Float<B> { conv2d }
        (x: Float<B>, weight: Float<B>, output_grad: Float<B>, options: ConvOptions<2>)
         -> Float<B> { conv2d_x_backward conv2d_weight_backward }
        (x: Float<B>, offset: Float<B>, weight: Float<B>, mask: Option<Float<B>>,
         bias: Option<Float<B>>, options: DeformConvOptions<2>) -> Float<B> { deform_conv2d }
        (x: Float<B>, offset: Float<B>, weight: Float<B>, mask: Option<Float<B>>,
         bias: Option<Float<B>>, output_grad: Float<B>, options: DeformConvOptions<2>)
         -> DeformConv2dBackward<Self> => deformed_grads { deform_conv2d_backward }
        (x: Float<B>, weight: Float<B>, bias: Option<Float<B>>, options: ConvOptions<3>)
         -> Float<B> { conv3d }
        (x: Float<B>, weight: Float<B>, output_grad: Float<B>, options: ConvOptions<3>)
         -> Float<B> { conv3d_x_backward conv3d_weight_backward }
        (x: Float<B>, weight: Float<B>, bias: Option<Float<B>>, options: ConvTransposeOptions<1>)
         -> Float<B> { conv_transpose1d }
        (weight: Float<B>, output_grad: Float<B>, options: ConvTransposeOptions<1>) -> Float<B> {
            conv_transpose1d_x_backward
        }
        (x: Float<B>, weight: Float<B>, output_grad: Float<B>, options: ConvTransposeOptions<1>)
         -> Float<B> { conv_transpose1d_weight_backward }
        (x: Float<B>, weight: Float<B>, bias: Option<Float<B>>, options: ConvTransposeOptions<2>)
         -> Float<B> { conv_transpose2d }
        (weight: Float<B>, output_grad: Float<B>, options: ConvTransposeOptions<2>) -> Float<B> {
            conv_transpose2d_x_backward
        }
        (x: Float<B>, weight: Float<B>, output_grad: Float<B>, options: ConvTransposeOptions<2>)
         -> Float<B> { conv_transpose2d_weight_backward }
        (x: Float<B>, weight: Float<B>, bias: Option<Float<B>>, options: ConvTransposeOptions<3>)
         -> Float<B> { conv_transpose3d }
        (weight: Float<B>, output_grad: Float<B>, options: ConvTransposeOptions<3>) -> Float<B> {
            conv_transpose3d_x_backward
        }
        (x: Float<B>, weight: Float<B>, output_grad: Float<B>, options: ConvTransposeOptions<3>)
         -> Float<B> { conv_transpose3d_weight_backward }
        (x: Float<B>, kernel_size: [usize; 2], options: UnfoldOptions) -> Float<B> { unfold4d }
        (x: Float<B>, output_size: [usize; 2], kernel_size: [usize; 2], options: UnfoldOptions)
         -> Float<B> { fold4d }
        (x: Float<B>, kernel_size: usize, stride: usize, padding: usize, count_include_pad: bool,
         ceil_mode: bool) -> Float<B> { avg_pool1d }
        (x: Float<B>, grad: Float<B>, kernel_size: usize, stride: usize, padding: usize,
         count_include_pad: bool, ceil_mode: bool) -> Float<B> { avg_pool1d_backward }
        (x: Float<B>, kernel_size: [usize; 2], stride: [usize; 2], padding: [usize; 2],
         count_include_pad: bool, ceil_mode: bool) -> Float<B> { avg_pool2d }
        (x: Float<B>, grad: Float<B>, kernel_size: [usize; 2], stride: [usize; 2],
         padding: [usize; 2], count_include_pad: bool, ceil_mode: bool) -> Float<B> {
            avg_pool2d_backward
        }
        (x: Float<B>, output_size: [usize; 2]) -> Float<B> { adaptive_avg_pool2d }
        (x: Float<B>, output_size: [usize; 3]) -> Float<B> { adaptive_avg_pool3d }
        (x: Float<B>, output_size: usize) -> Float<B> { adaptive_avg_pool1d }
        (x: Float<B>, kernel_size: usize, stride: usize, padding: usize, dilation: usize,
         ceil_mode: bool) -> Float<B> { max_pool1d }
        (x: Float<B>, kernel_size: usize, stride: usize, padding: usize, dilation: usize,
         ceil_mode: bool, indices_dtype: IntDType) -> MaxPool1dWithIndices<Self> => pooled1d {
            max_pool1d_with_indices
        }
        (x: Float<B>, kernel_size: usize, stride: usize, padding: usize, dilation: usize,
         ceil_mode: bool, output_grad: Float<B>, indices: Int<B>)
         -> MaxPool1dBackward<Self> => pooled1d_grad { max_pool1d_with_indices_backward }
        (x: Float<B>, kernel_size: [usize; 2], stride: [usize; 2], padding: [usize; 2],
         dilation: [usize; 2], ceil_mode: bool) -> Float<B> { max_pool2d }
        (x: Float<B>, kernel_size: [usize; 2], stride: [usize; 2], padding: [usize; 2],
         dilation: [usize; 2], ceil_mode: bool, indices_dtype: IntDType)
         -> MaxPool2dWithIndices<Self> => pooled2d { max_pool2d_with_indices }
        (x: Float<B>, kernel_size: [usize; 2], stride: [usize; 2], padding: [usize; 2],
         dilation: [usize; 2], ceil_mode: bool, output_grad: Float<B>, indices: Int<B>)
         -> MaxPool2dBackward<Self> => pooled2d_grad { max_pool2d_with_indices_backward }
        (x: Float<B>, output_size: [usize; 2], options: InterpolateOptions) -> Float<B> {
            interpolate
        }
        (x: Float<B>, grad: Float<B>, output_size: [usize; 2], options: InterpolateOptions)
         -> Float<B> { interpolate_backward }
        (log_probs: Float<B>, targets: Int<B>, input_lengths: Int<B>, target_lengths: Int<B>,
         blank: usize) -> Float<B> { ctc_loss }
        () -> bool { has_ctc_loss_backward }
        (log_probs: Float<B>, targets: Int<B>, input_lengths: Int<B>, target_lengths: Int<B>,
         grad_loss: Float<B>, blank: usize) -> Float<B> { ctc_loss_backward }
    }
}

/// Functions that turn a struct of `B`'s tensors into the same struct of the decorator's.
macro_rules! relabel {
    ($($function:ident: $type:ident { $($field:ident),* })*) => {$(
        fn $function<B: AtenBackend>(result: $type<B>) -> $type<Aten<B>> {
            $type { $($field: result.$field),* }
        }
    )*};
}

relabel! {
    normalized: BatchNormTrain { output, mean, variance }
    normalized_grads: BatchNormTrainBackward { x_grad, gamma_grad, beta_grad }
    deformed_grads: DeformConv2dBackward { x_grad, offset_grad, weight_grad, mask_grad, bias_grad }
    pooled1d: MaxPool1dWithIndices { output, indices }
    pooled1d_grad: MaxPool1dBackward { x_grad }
    pooled2d: MaxPool2dWithIndices { output, indices }
    pooled2d_grad: MaxPool2dBackward { x_grad }
}

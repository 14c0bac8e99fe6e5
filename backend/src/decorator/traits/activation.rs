//! Activations.

use burn_aten_ops::operators::{activation::Activation, softmax::SoftmaxForm};
use burn_backend::{
    Scalar,
    ops::{ActivationOps, FloatTensorOps},
    tensor::FloatTensor as Float,
};

use crate::{
    decorator::{Aten, translation},
    extension::AtenBackend,
};

impl<B: AtenBackend> ActivationOps<Self> for Aten<B> {
    take! {
        gelu(x: Float) -> Float = translation::activation(x, Activation::Gelu);
        gelu_backward(x: Float, grad: Float) -> Float = translation::gelu_backward(x, grad);
        softmax(x: Float; dim: usize) -> Float = translation::softmax(x, dim, SoftmaxForm::Plain);
        log_softmax(x: Float; dim: usize) -> Float = translation::softmax(x, dim, SoftmaxForm::Log);
    }

    take! {
        if B::IS_CPU;
        sigmoid(x: Float) -> Float = translation::activation(x, Activation::Sigmoid);
    }

    // `B`'s own would call `B`'s softmax.
    fn softmin(x: Float<B>, dim: usize) -> Float<B> {
        Self::softmax(Self::float_neg(x), dim)
    }

    forward! {
        (x: Float<B>) -> Float<B> { relu log_sigmoid }
        (x: Float<B>, negative_slope: Scalar) -> Float<B> { leaky_relu }
        (x: Float<B>, y: Float<B>) -> Float<B> {
            relu_backward prelu sigmoid_backward log_sigmoid_backward
        }
        (x: Float<B>, alpha: Scalar, beta: Scalar) -> Float<B> { hard_sigmoid }
    }
}

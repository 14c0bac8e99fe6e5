//! Activations.

use burn_aten_ops::operators::softmax::SoftmaxForm;
use burn_backend::{
    Scalar,
    ops::{ActivationOps, FloatTensorOps},
    tensor::FloatTensor as Float,
};

use crate::{
    decorator::{Aten, translation},
    extension::{AtenBackend, Primitive},
};

impl<B: AtenBackend> ActivationOps<Self> for Aten<B> {
    take! {
        gelu(x: Float) -> Float = translation::gelu(&x);
        softmax(x: Float, dim: usize) -> Float = translation::softmax(&x, dim, SoftmaxForm::Plain);
        log_softmax(x: Float, dim: usize) -> Float = translation::softmax(&x, dim, SoftmaxForm::Log);
    }

    // `B`'s own would call `B`'s softmax.
    fn softmin(x: Float<B>, dim: usize) -> Float<B> {
        Self::softmax(Self::float_neg(x), dim)
    }

    fn gelu_backward(x: Float<B>, grad: Float<B>) -> Float<B> {
        let specs = translation::spec(&x).zip(translation::spec(&grad));
        let Some(translation) = specs.and_then(|(x, grad)| translation::gelu_backward(&x, &grad))
        else {
            return inner!(gelu_backward(x, grad));
        };
        let inputs = [grad, x].map(Primitive::<B>::Float);
        match translation.run(counter!(Taken, gelu_backward), inputs).next() {
            Some(Primitive::Float(result)) => result,
            _ => unreachable!("a translation gives its method's results"),
        }
    }

    forward! {
        (x: Float<B>) -> Float<B> { relu sigmoid log_sigmoid }
        (x: Float<B>, negative_slope: Scalar) -> Float<B> { leaky_relu }
        (x: Float<B>, y: Float<B>) -> Float<B> {
            relu_backward prelu sigmoid_backward log_sigmoid_backward
        }
        (x: Float<B>, alpha: Scalar, beta: Scalar) -> Float<B> { hard_sigmoid }
    }
}

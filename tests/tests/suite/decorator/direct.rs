//! `Aten<B>` as a type, with no server in between.

use burn::{
    backend::{
        Autodiff, AutodiffBackend, Backend, Flex, FlexDevice, TensorMetadata,
        ops::{ActivationOps, FloatTensorOps, ModuleOps},
        read_sync,
        tensor::FloatTensor,
    },
    tensor::{Shape, TensorData},
};
use burn_aten::decorator::{Aten, counters};

use super::{assert_same, scattered};

type Decorated = Aten<Flex>;

fn read(x: FloatTensor<Flex>) -> TensorData {
    read_sync(Flex::float_into_data(x)).unwrap()
}

// Other tests count too, so these can only ask for at least their own calls.
#[test]
fn it_shares_the_inner_tensors_and_counts_its_calls() {
    let before = counters();
    let x = Flex::float_from_data(TensorData::from([[1.0f32, 3.0]]), &FlexDevice);
    let y = Decorated::softmax(Decorated::float_log(x), 1);
    assert_same("softmax", &read(y), &TensorData::from([[0.25f32, 0.75]]));
    assert!(Decorated::name(&FlexDevice).starts_with("aten<"));

    let calls = counters().since(&before);
    assert!(calls.taken("softmax") >= 1 && calls.forwarded("float_log") >= 1, "{calls}");
    assert_eq!(calls.taken("float_log"), 0);
    assert!(calls.to_string().contains("  softmax"), "{calls}");
}

#[test]
fn it_takes_linear_and_its_backward_pass() {
    let [x, weight, bias, grad] = [&[2, 3, 4][..], &[4, 5], &[5], &[2, 3, 5]]
        .map(|shape| move || Flex::float_from_data(scattered(shape), &FlexDevice));
    let before = counters();
    macro_rules! compare {
        ($($method:ident($($argument:expr),*);)*) => {$(
            let (found, expected) = (Decorated::$method($($argument),*), Flex::$method($($argument),*));
            assert_same(stringify!($method), &read(found), &read(expected));
            assert!(counters().since(&before).taken(stringify!($method)) >= 1);
        )*};
    }
    compare! {
        linear(x(), weight(), Some(bias()));
        linear_x_backward(weight(), grad());
        linear_weight_backward(x(), grad());
        linear_bias_backward(grad());
        layer_norm(grad(), bias(), Some(bias()), 1e-5);
    }
}

#[test]
fn an_empty_tensor_goes_to_the_inner_backend() {
    let before = counters();
    let x = Flex::float_from_data(scattered(&[0, 3]), &FlexDevice);
    assert_eq!(Decorated::float_max_dim(x, 1).shape(), Shape::new([0, 1]));
    assert!(counters().since(&before).forwarded("float_max_dim") >= 1);
}

#[test]
fn autodiff_over_it_gets_the_gradient_of_the_erf_form() {
    type Trained = Autodiff<Decorated>;

    let before = counters();
    let x = Trained::float_from_data(TensorData::from([-3.0f32, 0.0, 1.0]), &FlexDevice);
    let x = Trained::float_set_require_grad(x, true);
    let gradients = Trained::backward(Trained::float_sum(Trained::gelu(x.clone())));
    // Φ(x) + x φ(x). The tanh form gives -0.01158 and 1.08296 at the ends.
    let expected = TensorData::from([-0.011_946f32, 0.5, 1.083_315]);
    assert_same("gradient", &read(Trained::grad(&x, &gradients).unwrap()), &expected);
    assert!(counters().since(&before).taken("gelu_backward") >= 1);
}

//! Burn's own operators on our results and gradients, which may be views or lie in the pool.

use burn::tensor::{Device, Tensor, TensorData};
use burn_aten::{self as aten, KeepDim};
use burn_aten_tests::{assert_is, on_every_cpu, on_every_device, scattered, values};

use crate::catalog::Operator;

/// Ours, each of which keeps the shape.
const OURS: [(&str, Operator); 4] = [
    ("tanh", aten::tanh),
    ("transposed sigmoid", |x| {
        let columns_first = aten::contiguous(aten::transpose(x, 1, 2));
        aten::sigmoid(aten::transpose(columns_first, 1, 2))
    }),
    // These two are broadcast views.
    ("gradient of sum", |x| gradient(x, |x| aten::sum(x, &[0, 2], KeepDim))),
    ("gradient of mean", |x| gradient(x, |x| aten::mean(x, &[1], KeepDim))),
];

/// Burn's operators. Most write over their input, if they have its last handle.
const BURNS: [(&str, Operator); 8] = [
    ("add_scalar", |x| x.add_scalar(1.5)),
    ("exp", |x| x.exp()),
    ("add", |x| {
        let other = scattered(x.dims(), &x.device());
        x + other
    }),
    ("slice_assign", |x| {
        let corner = scattered([1, 2, 2], &x.device());
        x.slice_assign([0..1, 1..3, 0..2], corner)
    }),
    ("mask_fill", |x| {
        let mask = scattered(x.dims(), &x.device()).greater_scalar(0.0);
        x.mask_fill(mask, -1.0)
    }),
    ("max_dim", |x| x.max_dim(1)),
    ("reshape", |x| x.reshape([1, 2, -1]).mul_scalar(2.0)),
    ("cat", |x| Tensor::cat(vec![x.clone(), x], 2)),
];

/// The gradient of a weighted sum of what `reduction` gives.
fn gradient(x: Tensor<3>, reduction: Operator) -> Tensor<3> {
    let device = x.device().autodiff();
    let x = Tensor::<3>::from_data(x.into_data(), &device).require_grad();
    let y = reduction(x.clone());
    let weights = scattered(y.dims(), &device);
    x.grad(&(y * weights).sum().backward()).unwrap()
}

fn check(shape: [usize; 3], device: &Device) {
    for (ours, make) in OURS {
        let make = || make(scattered(shape, device));
        // Our copy reads any layout, which the cases from PyTorch show.
        let elements: Vec<f32> =
            values(aten::contiguous(make())).iter().map(|&x| x as f32).collect();
        assert!(make().into_data().try_into_vec::<f32>().unwrap() == elements, "{ours}");
        for (burns, operator) in BURNS {
            println!("{burns} of {ours}");
            let want =
                operator(Tensor::from_data(TensorData::new(elements.clone(), shape), device));
            let (dims, want) = (want.dims(), values(want));
            assert_is(operator(make()), dims, &want);

            let shared = make();
            assert_is(operator(shared.clone()), dims, &want);
            assert!(
                shared.into_data().try_into_vec::<f32>().unwrap() == elements,
                "it was changed"
            );
        }
    }
}

#[test]
fn small_ones() {
    on_every_device(|_, device| check([2, 3, 4], device));
}

#[test]
fn those_large_enough_for_the_pool() {
    on_every_cpu(|_, device| check([2, 66, 130], device));
}

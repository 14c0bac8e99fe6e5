//! Gradients against finite differences.

use burn::tensor::{DType, Device, Tensor, TensorData};
use burn_aten_tests::{has_f64, on_every_device, values};

use crate::catalog::{KERNELS, Operator, VIEWS};

const SHAPE: [usize; 3] = [2, 3, 4];

/// No two magnitudes are close and none is near zero, so a small step crosses no kink.
fn point(at: usize) -> f64 {
    0.13 * ((7 * at % 24) as f64 - 11.3)
}

fn weight(at: usize) -> f64 {
    (1.7 * at as f64 + 0.3).cos()
}

fn check(name: &str, operator: Operator, device: &Device) {
    let (dtype, step, tolerance) = match has_f64(device) {
        true => (DType::F64, 1e-5, 1e-7),
        false => (DType::F32, 1e-2, 2e-2),
    };
    let tensor = |shape: [usize; 3], device: &Device, f: &dyn Fn(usize) -> f64| {
        let elements: Vec<f64> = (0..shape.iter().product::<usize>()).map(f).collect();
        Tensor::<3>::from_data(TensorData::new(elements, shape), (device, dtype))
    };
    let dot = |x: Tensor<3>, with: &dyn Fn(usize) -> f64| -> f64 {
        values(x).into_iter().enumerate().map(|(at, value)| value * with(at)).sum()
    };
    let autodiff = device.clone().autodiff();
    let gradients = [autodiff.clone(), autodiff.gradient_checkpointing()].map(|device| {
        // The product before the operator is what checkpointing recomputes rather than keeps.
        let x = tensor(SHAPE, &device, &point).require_grad();
        let y = operator(x.clone().mul_scalar(1.0));
        let weights = tensor(y.dims(), &device, &weight);
        x.grad(&(y * weights).sum().backward()).unwrap_or_else(|| panic!("{name}: no gradient"))
    });
    for frequency in [0.9, 2.3, 4.1] {
        let direction = |at: usize| (frequency * at as f64 + 1.0).sin();
        let loss = |step: f64| {
            dot(operator(tensor(SHAPE, device, &|at| point(at) + step * direction(at))), &weight)
        };
        let want = (loss(step) - loss(-step)) / (2.0 * step);
        for (gradient, how) in gradients.iter().zip(["without", "with"]) {
            let got = dot(gradient.clone(), &direction);
            let near = (got - want).abs() <= tolerance * (1.0 + want.abs());
            assert!(near, "{name}, {how} checkpointing: want a slope of {want}, got {got}");
        }
    }
}

#[test]
fn of_views() {
    on_every_device(|_, device| VIEWS.iter().for_each(|&(name, view)| check(name, view, device)));
}

#[test]
fn of_kernels() {
    on_every_device(|_, device| KERNELS.iter().for_each(|&(name, f)| check(name, f, device)));
}

//! The decorator must not change what Burn computes, so here the plain backend is the reference.

mod chains;
mod deferred;
mod differential;
mod direct;
mod hosted;
mod moves;
mod random_graphs;

use burn::tensor::TensorData;
use burn_aten_cli::device::compiled;

/// The names of the devices of this build that can be decorated.
fn inner_devices() -> impl Iterator<Item = &'static str> {
    compiled().into_iter().filter(|&name| name != "decorated")
}

/// Distinct values of both signs, in no order.
fn scattered(shape: &[usize]) -> TensorData {
    let values = (0..shape.iter().product::<usize>()).map(|at| 2.0 * (1.7 * at as f32 + 0.3).sin());
    TensorData::new(values.collect::<Vec<f32>>(), shape.to_vec())
}

#[track_caller]
fn assert_same(name: &str, found: &TensorData, expected: &TensorData) {
    assert_near(name, found, expected, 1e-4);
}

#[track_caller]
fn assert_near(name: &str, found: &TensorData, expected: &TensorData, tolerance: f64) {
    assert_eq!(found.shape(), expected.shape(), "{name}");
    for (at, (a, b)) in found.iter::<f64>().zip(expected.iter::<f64>()).enumerate() {
        let same =
            a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() < tolerance * (1.0 + b.abs());
        assert!(same, "{name}: element {at} is {a}, not {b}");
    }
}

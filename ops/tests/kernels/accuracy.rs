//! Bounds on the kernels' errors over fixed random rows. `--nocapture` prints what is measured.
//!
//! The tables of `docs/accuracy.md` come from a wider sweep, which `bench` tests.

use burn_aten_ops::{
    DType, cpu,
    operator::Call,
    operators::{
        activation::{Activate, Activation},
        norm::Norm,
        rms_norm::RmsNorm,
        softmax::{Softmax, SoftmaxForm},
        tanh::Tanh,
    },
    shape::{DimSet, Layout},
};
use burn_aten_samples::{Case, generate::Rng, host::Host};

/// The worst error at any SIMD level, over rows of `len` values in `-range..range`. It is in units in
/// the last place of the true value, or of `least` if that is larger.
fn worst_error(call: &Call, len: usize, range: f64, least: f32) -> f64 {
    let (mut rng, layout) = (Rng(0), Layout::contiguous(&[(1 << 18) / len, len]));
    let values: Vec<f64> = (0..layout.len()).map(|_| range * rng.signed()).collect();
    let case = Case::new(call.clone(), [Host::new(DType::F32, layout, values)]);
    let wants = case.wants().remove(0);
    let mut worst = 0f64;
    for level in cpu::levels() {
        let found = cpu::with_level(level, || case.on_cpu())[0].values();
        for (found, want) in found.into_iter().zip(wants.iter().map(|want| want.value())) {
            let size = least.max(want.abs() as f32);
            let error = (found - want).abs() / f64::from(size.next_up() - size);
            assert!(error.is_finite(), "{call:?} gave {found}, not {want}");
            worst = worst.max(error);
        }
    }
    worst
}

#[test]
fn f32_errors_stay_within_their_bounds() {
    let (dims, dtype) = (DimSet::one(1), DType::F32);
    let softmax = |form| Call::from(Softmax { dim: 1, form, dtype });
    for (call, bounds) in [
        (Call::from(Norm { dims, p: 2.0, dtype }), [1.0, 2.0]),
        (softmax(SoftmaxForm::Log), [2.0, 2.0]),
        (Call::from(RmsNorm { dims, eps: 1e-5 }), [3.0, 3.0]),
        (Call::from(Norm { dims, p: 3.0, dtype }), [5.0, 6.0]),
        (Call::from(Activate(Activation::Silu)), [5.0, 5.0]),
        (Call::from(Activate(Activation::Sigmoid)), [4.0, 4.0]),
        (Call::from(Tanh), [4.0, 4.0]),
        (softmax(SoftmaxForm::Plain), [8.0, 22.0]),
        (Call::from(Activate(Activation::Gelu)), [17.0, 38.0]),
        (Call::from(Activate(Activation::GeluTanh)), [21.0, 185.0]),
    ] {
        let errors = [4.0, 10.0].map(|range| worst_error(&call, 1024, range, 0.0));
        println!("{call:?}: {errors:.1?}");
        assert!(errors[0] <= bounds[0] && errors[1] <= bounds[1], "{call:?}: {errors:?}");
    }
}

#[test]
fn log_softmax_near_zero_has_a_small_absolute_error() {
    let call = Call::from(Softmax { dim: 1, form: SoftmaxForm::Log, dtype: DType::F32 });
    let error = worst_error(&call, 2, 10.0, 1.0);
    println!("{call:?} of pairs: {error:.1}");
    assert!(error <= 2.0, "{error}");
}

//! The accuracy that the manual states. `--nocapture` prints what is measured.

use std::slice;

use burn_aten_ops::{
    DType, cpu,
    plan::{Activation, Call, DimSet, Layout, SoftmaxForm},
};

use crate::{generate::Rng, harness::run, host::Host, reference};

/// The worst error at any SIMD level, in units in the last place, over rows of `-range..range`.
fn worst_error(call: &Call, range: f64) -> f64 {
    let (mut rng, layout) = (Rng(0), Layout::contiguous(&[256, 1024]));
    let values: Vec<f64> = (0..layout.len()).map(|_| range * rng.signed()).collect();
    let x = Host::new(DType::F32, layout, values);
    let wants = reference::run(call, slice::from_ref(&x)).remove(0);
    let mut worst = 0f64;
    for level in cpu::levels() {
        let found = cpu::with_level(level, || run(call, slice::from_ref(&x)))[0].values();
        for (found, want) in found.into_iter().zip(wants.iter().map(|want| want.value())) {
            let size = want.abs() as f32;
            let error = (found - want).abs() / f64::from(size.next_up() - size);
            assert!(error.is_finite(), "{call:?} gave {found}, not {want}");
            worst = worst.max(error);
        }
    }
    worst
}

#[test]
fn f32_is_as_accurate_as_the_manual_says() {
    let (dims, dtype) = (DimSet::one(1), DType::F32);
    let softmax = |form| Call::Softmax { dim: 1, form, dtype };
    for (call, bounds) in [
        (Call::Norm { dims, p: 2.0, dtype }, [4.0, 4.0]),
        (softmax(SoftmaxForm::Log), [4.0, 4.0]),
        (Call::RmsNorm { dims, eps: 1e-5 }, [4.0, 4.0]),
        (Call::Norm { dims, p: 3.0, dtype }, [8.0, 8.0]),
        (Call::Activate(Activation::Silu), [8.0, 8.0]),
        (softmax(SoftmaxForm::Plain), [10.0, 25.0]),
        (Call::Activate(Activation::Gelu), [20.0, 50.0]),
        (Call::Activate(Activation::GeluTanh), [25.0, 250.0]),
    ] {
        let errors = [4.0, 10.0].map(|range| worst_error(&call, range));
        println!("{call:?}: {errors:.1?}");
        assert!(errors[0] <= bounds[0] && errors[1] <= bounds[1], "{call:?}: {errors:?}");
    }
}

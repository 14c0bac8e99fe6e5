//! Answers that are known by hand, at the edges of each dtype.

use burn_aten_ops::{
    DType, cpu,
    operator::Call,
    operators::{
        activation::{Activate, Activation},
        arg_extremum::ArgExtremum,
        extrema::Side,
        layer_norm::LayerNorm,
        norm::Norm,
        softmax::{Softmax, SoftmaxForm},
    },
    shape::{DimSet, Layout},
};
use burn_aten_samples::{Case, host::Host};

/// Asserts, at every SIMD level, that the result starts with `want` to three digits.
#[track_caller]
fn assert_gives(call: Call, dtype: DType, x: &[f64], want: &[f64]) {
    let x = Host::new(dtype, Layout::contiguous(&[x.len()]), x.iter().copied());
    for level in cpu::levels() {
        let name = format!("{level:?}");
        let got =
            cpu::with_level(level, || Case::new(call.clone(), [x.clone()]).on_cpu())[0].values();
        for (got, want) in got.iter().zip(want) {
            let near = got == want || (got / want - 1.0).abs() < 1e-3;
            assert!(near, "{call:?} of {dtype} at level {name}: want {want:?}, got {got:?}");
        }
    }
}

#[test]
fn norms_neither_overflow_nor_underflow() {
    use DType::{F16, F32, F64};
    let units = [(F32, 1e19), (F32, 5e37), (F32, 1e-30), (F64, 3e307), (F64, 1e-300), (F16, 100.0)];
    for (dtype, unit) in units {
        let x = [3.0 * unit, -4.0 * unit];
        for (p, norm) in [(2.0, 5.0), (3.0, 91f64.cbrt()), (-1.0, 12.0 / 7.0), (200.0, 4.0)] {
            assert_gives(
                Call::from(Norm { dims: DimSet::one(0), p, dtype }),
                dtype,
                &x,
                &[norm * unit],
            );
        }
    }
}

#[test]
fn layer_norm_neither_cancels_nor_overflows() {
    let norm = |eps| Call::from(LayerNorm::new(&[4], &[4], eps).unwrap());
    let (pattern, root) = ([3.0, -1.0, -3.0, 1.0], 5f64.sqrt());
    for (mean, unit) in [(1e7, 1.0), (0.0, 1e38), (2e38, 4e37), (0.0, 1e-30)] {
        let x = pattern.map(|step| mean + step * unit);
        assert_gives(norm(0.0), DType::F32, &x, &pattern.map(|step| step / root));
    }
    assert_gives(norm(1e-5), DType::F32, &[1e30; 4], &[0.0; 4]);
}

#[test]
fn activations_keep_the_largest_values() {
    for f in [Activation::Silu, Activation::Gelu, Activation::GeluTanh] {
        for (dtype, top) in [(DType::F32, 3e38), (DType::F64, 1.7e308), (DType::F16, 65504.0)] {
            let x = [top, f64::INFINITY, -top];
            assert_gives(Call::from(Activate(f)), dtype, &x, &[top, f64::INFINITY, 0.0]);
        }
    }
}

#[test]
fn softmax_spans_the_whole_range() {
    let call = Call::from(Softmax { dim: 0, form: SoftmaxForm::Plain, dtype: DType::F32 });
    assert_gives(call, DType::F32, &[3e38, -3e38, 3e38], &[0.5, 0.0, 0.5]);
}

#[test]
fn halves_are_summed_in_single_precision() {
    let call = Call::from(Softmax { dim: 0, form: SoftmaxForm::Log, dtype: DType::F16 });
    assert_gives(call, DType::F16, &vec![0.0; 70_000], &[-(70_000f64.ln())]);
}

#[test]
fn wide_integers_compare_exactly() {
    for (dtype, top) in [(DType::I64, i64::MAX as u64), (DType::U64, u64::MAX)] {
        let mut x = Host::blank(dtype, Layout::contiguous(&[100]));
        x.write((0..100).map(|at| match at {
            41 => top,
            77 => top - 2,
            _ => top - 1,
        }));
        for (side, want) in [(Side::Max, [top, 41]), (Side::Min, [top - 2, 77])] {
            let call = Call::from(ArgExtremum { dims: DimSet::one(0), side, index: DType::I64 });
            for level in cpu::levels() {
                let outputs =
                    cpu::with_level(level, || Case::new(call.clone(), [x.clone()]).on_cpu());
                assert_eq!(
                    outputs.iter().flat_map(Host::bits).collect::<Vec<_>>(),
                    want,
                    "{dtype}"
                );
            }
        }
    }
}

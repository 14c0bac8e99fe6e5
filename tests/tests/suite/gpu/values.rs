//! Every dtype, and the values at which arithmetic fails.

use burn_aten::{
    __private::plan::{Call, DimSet, Layout, Side, SoftmaxForm},
    registry::DType,
};

use super::harness::{Host, compare, folds, maps, on_gpu, own_limits, some_folds, tiny_limits};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

fn matrix<const N: usize>(rows: &[[f64; N]], dtype: DType) -> Host {
    Host::new(rows.concat(), Layout::contiguous(&[rows.len(), N]), dtype)
}

#[test]
fn folds_follow_pytorch_at_nan_infinity_zero_and_extreme_sizes() {
    for (dtype, huge) in [(DType::F32, 1e30), (DType::F64, 1e200)] {
        let rows = [
            [1.0, -2.0, 0.0, 2.0],
            [0.0, -0.0, 0.0, -0.0],
            [1.0, NAN, 3.0, NAN],
            [1.0, INF, -3.0, 2.0],
            [-INF, 2.0, -INF, 1.0],
            [-INF; 4],
            [3.0 * huge, -4.0 * huge, huge, 2.0 * huge],
            [3.0 / huge, -4.0 / huge, 1.0 / huge, 2.0 / huge],
        ];
        for (call, inputs) in folds(&matrix(&rows, dtype)) {
            compare(&own_limits(), &call, &inputs);
        }
    }
}

// Software Vulkan has no fused multiply-add, so only a real GPU can fail this.
#[test]
fn equal_logits_get_equal_probabilities() {
    let call = Call::Softmax { dim: 1, form: SoftmaxForm::Plain, dtype: DType::F32 };
    let logits: Vec<f64> = (0..64 * 256).map(|at| f64::from(at * at % 61) / 7.0).collect();
    let x = [Host::new(logits.clone(), Layout::contiguous(&[64, 256]), DType::F32)];
    for limits in [own_limits(), tiny_limits(true)] {
        let probabilities = on_gpu(&limits, &call, &x)[0].values();
        for (logits, probabilities) in logits.chunks(256).zip(probabilities.chunks(256)) {
            for (logit, probability) in logits.iter().zip(probabilities) {
                let first = logits.iter().position(|other| other == logit).unwrap();
                assert_eq!(*probability, probabilities[first]);
            }
        }
    }
}

#[test]
fn the_gradient_of_a_norm_holds_for_a_large_p() {
    // Neighbouring floats, two of which tie.
    let top = 1.3f32;
    let row = [top, -top, top.next_down(), top.next_down().next_down()].map(f64::from);
    let inputs = [matrix(&[[1.0]], DType::F32), matrix(&[row], DType::F32)];
    for p in [1e4, 1e7, 1e9] {
        let ratios = row.map(|x| x.abs() / row[0]);
        let sum: f64 = ratios.iter().map(|ratio| ratio.powf(p)).sum();
        let call = Call::NormBackward { dims: DimSet::one(1), p };
        for (at, got) in on_gpu(&own_limits(), &call, &inputs)[0].values().into_iter().enumerate() {
            let want = (ratios[at].powf(p - 1.0) / sum.powf(1.0 - 1.0 / p)).copysign(row[at]);
            assert!((got - want).abs() < 1e-5, "p = {p}: element {at} is {got}, not {want}");
        }
    }
}

#[test]
fn activations_hold_in_both_tails() {
    let row = [-1e30, -40.0, -14.0, -5.5, -0.75, 0.0, 1e-3, 0.5, 3.0, 10.5, 300.0, NAN];
    for dtype in [DType::F32, DType::F64] {
        for (call, inputs) in maps(&matrix(&[row], dtype)) {
            compare(&own_limits(), &call, &inputs);
        }
    }
}

#[test]
fn halves_and_doubles_take_vectors() {
    for dtype in [DType::F16, DType::F64] {
        let x = Host::seeded(Layout::contiguous(&[3, 120]), dtype, 1);
        let widening = Call::Softmax { dim: 1, form: SoftmaxForm::Log, dtype: DType::F32 };
        for (call, inputs) in some_folds(&x).into_iter().chain([(widening, vec![x.clone()])]) {
            compare(&tiny_limits(true), &call, &inputs);
        }
    }
}

#[test]
fn integers_are_compared_exactly() {
    // No f32 tells the first two apart.
    let rows =
        [[2_147_483_646.0, 2_147_483_647.0, -5.0], [-2_147_483_647.0, -2_147_483_648.0, -9.0]];
    let dims = DimSet::one(1);
    for dtype in [DType::I32, DType::I64] {
        let run = |call| on_gpu(&own_limits(), &call, &[matrix(&rows, dtype)]);
        let extrema = run(Call::Extrema { dims, side: None, nans_tie: false });
        assert_eq!(extrema[0].values(), [-5.0, -2_147_483_648.0]);
        assert_eq!(extrema[1].values(), [2_147_483_647.0, -9.0]);
        let argmax = run(Call::ArgExtremum { dims, side: Side::Max, index: DType::I64 });
        assert_eq!(argmax[1].values(), [1.0, 2.0]);
    }
}

#[test]
fn a_norm_of_nothing_is_zero_or_infinite() {
    let x = [Host::seeded(Layout::contiguous(&[2, 0]), DType::F32, 1)];
    for (p, norm) in [(2.0, 0.0), (INF, 0.0), (-1.0, INF)] {
        let call = Call::Norm { dims: DimSet::one(1), p, dtype: DType::F32 };
        assert_eq!(on_gpu(&own_limits(), &call, &x)[0].values(), [norm; 2]);
    }
}

//! Every dtype, and the values at which arithmetic fails.

use burn_aten_ops::{
    DType,
    operator::Call,
    operators::{
        activation::{Activate, Activation},
        arg_extremum::ArgExtremum,
        cross_entropy::{CrossEntropyBackward, Loss, Reduction},
        extrema::{Extrema, Side},
        logsumexp::LogSumExp,
        norm::{Norm, NormBackward},
        rms_norm::RmsNorm,
        softmax::{Softmax, SoftmaxForm},
    },
    shape::{DimSet, Layout},
};
use burn_aten_samples::{Case, host::Host};

use super::harness::{
    check, folds, on_gpu, own_limits, samples, seeded, some_folds, supported, tiny_limits,
};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

fn matrix<const N: usize>(rows: &[[f64; N]], dtype: DType) -> Host {
    Host::new(dtype, Layout::contiguous(&[rows.len(), N]), rows.concat())
}

#[test]
fn folds_follow_pytorch_at_nan_infinity_zero_and_extreme_sizes() {
    for dtype in supported([DType::F32, DType::F64]) {
        let huge = if dtype == DType::F64 { 1e200 } else { 1e30 };
        let rows = [
            [1.0, -2.0, 0.0, 2.0],
            [0.0, -0.0, 0.0, -0.0],
            [1.0, NAN, 3.0, NAN],
            [1.0, INF, -3.0, 2.0],
            [-INF, 2.0, -INF, 1.0],
            [-INF; 4],
            [3.0 * huge, -4.0 * huge, huge, 2.0 * huge],
            [1e6 + 1.0, 1e6 + 0.5, 1e6 - 2.0, 1e6],
            [3.0 / huge, -4.0 / huge, 1.0 / huge, 2.0 / huge],
        ];
        let x = matrix(&rows, dtype);
        // In `f64`, one sample stands for all of an operator's, unless they differ in their formulas.
        let is_wanted = |case: &Case| {
            dtype == DType::F32 || matches!(case.call, Call::Norm(_) | Call::NormBackward(_))
        };
        let others = samples(&x).into_iter().filter(folds).filter(is_wanted);
        check(&own_limits(), some_folds(&x).into_iter().chain(others));
    }
}

// Software Vulkan has no fused multiply-add, so only a real GPU can fail this.
#[test]
fn equal_logits_get_equal_probabilities() {
    let call = Softmax { dim: 1, form: SoftmaxForm::Plain, dtype: DType::F32 };
    let logits: Vec<f64> = (0..64 * 256).map(|at| f64::from(at * at % 61) / 7.0).collect();
    let case =
        Case::new(call, [Host::new(DType::F32, Layout::contiguous(&[64, 256]), logits.clone())]);
    for limits in [own_limits(), tiny_limits(true)] {
        let probabilities = on_gpu(&limits, &case)[0].values();
        for (logits, probabilities) in logits.chunks(256).zip(probabilities.chunks(256)) {
            for (logit, probability) in logits.iter().zip(probabilities) {
                let first = logits.iter().position(|other| other == logit).unwrap();
                assert_eq!(*probability, probabilities[first]);
            }
        }
    }
}

#[test]
fn a_repeated_infinity_past_the_end_of_a_lane_does_not_count() {
    // A unit whose share of a lane ends early loads the last chunk again, and must leave it out.
    let mut row = [0.5; 36];
    row[35] = INF;
    let x = matrix(&[row; 4], DType::F32);
    let dims = DimSet::one(1);
    let norms =
        [2.0, 3.0, 4.0].map(|p| Case::new(Norm { dims, p, dtype: DType::F32 }, [x.clone()]));
    let rms = Case::new(RmsNorm { dims, eps: 1e-5 }, [x.clone()]);
    check(&tiny_limits(false), norms.into_iter().chain([rms, Case::new(LogSumExp { dims }, [x])]));
}

#[test]
fn an_extremum_keeps_the_sign_of_its_first_zero_and_takes_a_nan_of_either_sign() {
    let x = matrix(
        &[[-0.0, 0.0, -0.0], [0.0, -0.0, -0.0], [INF, -NAN, -INF], [-INF, NAN, -NAN]],
        DType::F32,
    );
    for side in [Side::Min, Side::Max] {
        let call = ArgExtremum { dims: DimSet::one(1), side, index: DType::I32 };
        let results = on_gpu(&own_limits(), &Case::new(call, [x.clone()]));
        assert_eq!(results[0].bits()[..2], [0x8000_0000, 0]);
        assert!(results[0].values()[2..].iter().all(|value| value.is_nan()));
        assert_eq!(results[1].values(), [0.0, 0.0, 1.0, 1.0]);
    }
}

#[test]
fn an_ignored_target_takes_nothing_from_the_weight_of_a_class() {
    let loss = Loss { reduction: Reduction::Sum, ignore_index: -100, smoothing: 0.0 };
    let tensor = |shape: &[usize], dtype, values: &[f64]| {
        Host::new(dtype, Layout::contiguous(shape), values.to_vec())
    };
    let inputs = [
        tensor(&[1; 3], DType::F32, &[1.0]),
        tensor(&[1, 3, 1], DType::F32, &[1.0, 2.0, 3.0]),
        tensor(&[1; 3], DType::I32, &[-100.0]),
        tensor(&[1; 3], DType::F32, &[1.0]),
        tensor(&[3, 1], DType::F32, &[INF, 1.0, 1.0]),
    ];
    let case = Case::new(CrossEntropyBackward { loss }, inputs);
    assert_eq!(on_gpu(&own_limits(), &case)[0].bits(), [0; 3]);
}

#[test]
fn a_sigmoid_is_exact_at_zero_and_far_from_it() {
    let case = Case::new(
        Activate(Activation::Sigmoid),
        [matrix(&[[-INF, -200.0, 0.0, 20.0, INF]], DType::F32)],
    );
    assert_eq!(on_gpu(&own_limits(), &case)[0].values(), [0.0, 0.0, 0.5, 1.0, 1.0]);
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
        let case = Case::new(NormBackward { dims: DimSet::one(1), p }, inputs.clone());
        for (at, got) in on_gpu(&own_limits(), &case)[0].values().into_iter().enumerate() {
            let want = (ratios[at].powf(p - 1.0) / sum.powf(1.0 - 1.0 / p)).copysign(row[at]);
            assert!((got - want).abs() < 1e-5, "p = {p}: element {at} is {got}, not {want}");
        }
    }
}

#[test]
fn activations_hold_in_both_tails() {
    let row = [-1e30, -40.0, -14.0, -5.5, -0.75, 0.0, 1e-3, 0.5, 3.0, 10.5, 300.0, NAN];
    let maps =
        |dtype: DType| samples(&matrix(&[row], dtype)).into_iter().filter(|case| !folds(case));
    // Only these have polynomials of their own in `f64`. The gates share those of the activations.
    let has_series = |case: &Case| {
        matches!(case.call, Call::Activate(_) | Call::ActivateBackward(_) | Call::Tanh(_))
    };
    let doubles = supported([DType::F64]).into_iter().flat_map(maps).filter(has_series);
    check(&own_limits(), maps(DType::F32).chain(doubles));
}

#[test]
fn halves_and_doubles_take_vectors() {
    for (turn, dtype) in supported([DType::F16, DType::F64]).into_iter().enumerate() {
        let x = seeded(Layout::contiguous(&[3, 120]), dtype);
        let widening = Softmax { dim: 1, form: SoftmaxForm::Log, dtype: DType::F32 };
        let cases = some_folds(&x).into_iter().skip(turn).step_by(2);
        check(&tiny_limits(true), cases.chain([Case::new(widening, [x])]));
    }
}

#[test]
fn integers_are_compared_exactly() {
    // No f32 tells the first two apart.
    let rows =
        [[2_147_483_646.0, 2_147_483_647.0, -5.0], [-2_147_483_647.0, -2_147_483_648.0, -9.0]];
    let dims = DimSet::one(1);
    for dtype in supported([DType::I32, DType::I64]) {
        let run = |call: Call| on_gpu(&own_limits(), &Case::new(call, [matrix(&rows, dtype)]));
        let extrema = run(Extrema { dims, side: None, nans_tie: false }.into());
        assert_eq!(extrema[0].values(), [-5.0, -2_147_483_648.0]);
        assert_eq!(extrema[1].values(), [2_147_483_647.0, -9.0]);
        let argmax = run(ArgExtremum { dims, side: Side::Max, index: DType::I64 }.into());
        assert_eq!(argmax[1].values(), [1.0, 2.0]);
    }
}

#[test]
fn an_empty_input_gives_the_value_over_nothing() {
    for shape in [[2, 0], [0, 2]] {
        check(&own_limits(), samples(&seeded(Layout::contiguous(&shape), DType::F32)));
    }
}

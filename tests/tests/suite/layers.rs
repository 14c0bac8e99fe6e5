//! What the cases from PyTorch cannot show of the layers: typed functions, refusals and chance.

use burn::tensor::{DType, Device, Int, Tensor};
use burn_aten::{
    self as aten, ALL_DIMS, AttentionOptions, CrossEntropyOptions, DropDim, Error, ErrorKind,
    KeepDim, checked,
};
use burn_aten_cli::device::is_local_cpu;
use burn_aten_tests::{assert_is, counting, on_every_cpu, on_every_device, scattered, values};

fn indices<const N: usize>(values: [i32; N], device: &Device) -> Tensor<1, Int> {
    Tensor::from_data(values, device)
}

#[test]
fn the_products_of_each_rank() {
    on_every_cpu(|_, device| {
        let (a, b) = (|| counting([2, 3], device), || counting([3, 2], device));
        let product = [10., 13., 28., 40.];
        assert_is(aten::mm(a(), b()), [2, 2], &product);
        let stacks = (counting([1, 2, 3], device), counting([1, 3, 2], device));
        assert_is(aten::bmm(stacks.0.clone(), stacks.1), [1, 2, 2], &product);
        assert_is::<3, _>(aten::matmul(stacks.0, b()), [1, 2, 2], &product);
        assert_is::<1, _>(aten::matmul(a(), counting([3], device)), [2], &[5., 14.]);
        let sum = aten::addmm(counting([2], device), a(), b(), 3.0, 2.0);
        assert_is(sum, [2, 2], &[20., 29., 56., 83.]);
    });
}

#[test]
fn linear_sums_half_weights_in_single_precision() {
    on_every_device(|_, device| {
        for dtype in
            [DType::F16, DType::BF16].into_iter().filter(|&half| device.supports_dtype(half))
        {
            // No half can hold this input, or the results.
            let x = Tensor::<2>::from_data([[4097.0f32, 1.0]], device);
            let weight = Tensor::<2>::from_data([[1.0f32, 2.0], [-3.0, 0.5]], (device, dtype));
            let bias = Tensor::<1>::from_data([0.25f32, 1.0], (device, dtype));
            let y = aten::linear(x, weight, Some(bias));
            assert_eq!((y.dtype(), values(y)), (DType::F32, vec![4099.25, -12289.5]));
        }
    });
}

#[test]
fn integers_are_summed() {
    on_every_device(|_, device| {
        // No `f32` can hold this sum.
        let x = indices([16_777_216, 3, -2], device);
        assert_eq!(values(aten::sum(x, ALL_DIMS, KeepDim)), [16_777_217.]);
        let rows = aten::reshape(indices([1, 2, 3, 5], device), [2, 2]);
        assert_is::<1, _>(aten::sum(rows, &[1], DropDim), [2], &[3., 8.]);
    });
}

#[test]
fn cross_entropy_has_three_reductions() {
    on_every_device(|_, device| {
        // The probabilities are a quarter and three quarters.
        let x = || Tensor::<2>::from_data([[0.0, 3f32.ln()]; 3], device);
        let target = || indices([0, 1, 7], device);
        let weight = Tensor::<1>::from_data([2.0f32, 0.5], device);
        let options = CrossEntropyOptions::new().with_weight(weight).with_ignore_index(7);
        let each = [-2.0 * 0.25f64.ln(), -0.5 * 0.75f64.ln(), 0.0];
        let sum = each[0] + each[1];
        assert_is(aten::cross_entropy_each(x(), target(), options.clone()), [3], &each);
        assert_is(aten::cross_entropy_sum(x(), target(), options.clone()), [1], &[sum]);
        assert_is(aten::cross_entropy(x(), target(), options), [1], &[sum / 2.5]);
    });
}

#[track_caller]
fn assert_mismatch<T>(result: Result<T, Error>, operator: &str, name: &str) {
    let refusal = result.err().expect("it was accepted");
    assert_eq!(refusal.operator(), operator);
    assert!(
        matches!(refusal.kind(), ErrorKind::ShapeMismatch { argument, .. } if *argument == name),
        "{refusal}"
    );
}

#[test]
fn mismatched_shapes_are_typed_errors() {
    on_every_device(|_, device| {
        let (x, turned) = (|| counting([2, 3], device), || counting([3, 2], device));
        let five = || Some(counting([5], device));
        assert_mismatch(checked::linear(x(), turned(), None), "linear", "weight");
        assert_mismatch(checked::mm(x(), x()), "mm", "mat2");
        assert_mismatch(checked::matmul::<2, 2, 2>(x(), x()), "matmul", "other");
        assert_mismatch(checked::addmm(counting([3], device), x(), x(), 1.0, 1.0), "addmm", "mat2");
        let stacks = [[2, 2, 3], [3, 3, 2]].map(|shape| counting(shape, device));
        assert_mismatch(checked::bmm(stacks[0].clone(), stacks[1].clone()), "bmm", "mat2");
        assert!(checked::linear(x(), x(), five()).is_err());

        let attend =
            |key, value, options| checked::scaled_dot_product_attention(x(), key, value, options);
        let (name, plain) = ("scaled_dot_product_attention", AttentionOptions::new);
        assert_mismatch(attend(turned(), turned(), plain()), name, "key");
        assert_mismatch(attend(x(), turned(), plain()), name, "value");
        assert!(attend(x(), x(), plain().with_mask(x())).is_err());

        assert_mismatch(checked::group_norm(x(), 3, five(), None, 1e-5), "group_norm", "weight");
        let loss = checked::cross_entropy(x(), indices([0; 3], device), CrossEntropyOptions::new());
        assert_mismatch(loss, "cross_entropy", "target");
    });
}

#[test]
fn a_class_out_of_range_is_refused_on_a_cpu_and_nan_elsewhere() {
    on_every_device(|name, device| {
        let losses = |second: i32| {
            let (x, target) = (Tensor::<2>::zeros([2, 3], device), indices([0, second], device));
            checked::cross_entropy_each(x, target, CrossEntropyOptions::new())
        };
        for wrong in [3, -1, i32::MAX] {
            if is_local_cpu(name) {
                let refusal = losses(wrong).map(drop).unwrap_err();
                let index = i64::from(wrong);
                assert_eq!(
                    refusal.kind(),
                    &ErrorKind::IndexOutOfRange { argument: "target", index, size: 3 }
                );
            } else {
                let found = values(losses(wrong).unwrap());
                assert!((found[0] - 3f64.ln()).abs() < 1e-5 && found[1].is_nan(), "{found:?}");
            }
        }
        // The device goes on working.
        assert_is(losses(2).unwrap(), [2], &[3f64.ln(); 2]);
    });
}

#[test]
fn dropout_zeroes_some_weights_and_scales_the_rest() {
    const LEN: usize = 64;
    on_every_device(|_, device| {
        let device = &device.clone().autodiff();
        // Queries of zero weigh all keys alike, and these values make the weights the result.
        let query = Tensor::<2>::zeros([LEN, LEN], device).require_grad();
        let value = Tensor::<2>::eye(LEN, device).require_grad();
        let attend = |chance| {
            let options = AttentionOptions::new().with_dropout(chance);
            let key = scattered([LEN, LEN], device);
            aten::scaled_dot_product_attention(query.clone(), key, value.clone(), options)
        };
        assert!(values(attend(1.0)).iter().all(|&weight| weight == 0.0));

        let y = attend(0.25);
        let (weights, kept) = (values(y.clone()), 1.0 / (0.75 * LEN as f64));
        assert!(weights.iter().all(|&weight| weight == 0.0 || (weight - kept).abs() < 1e-4));
        // The bound is seven standard deviations.
        let dropped = weights.iter().filter(|&&weight| weight == 0.0).count() as f64;
        assert!((dropped / weights.len() as f64 - 0.25).abs() < 0.05, "{dropped} were dropped");

        // The backward pass drops the same weights.
        let gradients = y.sum().backward();
        for (key, row) in values(value.grad(&gradients).unwrap()).chunks(LEN).enumerate() {
            let want: f64 = weights.iter().skip(key).step_by(LEN).sum();
            assert!(row.iter().all(|got| (got - want).abs() < 2e-3), "want {want}, got {row:?}");
        }
        let dquery = values(query.grad(&gradients).unwrap());
        assert!(dquery.iter().all(|x| x.is_finite()) && dquery.iter().any(|x| x.abs() > 1e-3));
    });
}

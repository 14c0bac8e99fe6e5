//! Calls as people write them. These must compile with no cast and no annotation but those here.

use burn::tensor::{Device, Float, Tensor, s};
use burn_aten::{self as aten, AttentionOptions, checked, sizes};
use burn_aten_tests::{assert_is, counting, on_every_device};

#[test]
fn ranges_take_sizes_as_their_bounds() {
    on_every_device(|_, device| {
        let x = || counting([2, 4], device);
        let [rows, columns] = x().dims();
        assert_is(aten::slice_range(x(), 1, rows..columns), [2, 2], &[2., 3., 6., 7.]);
        assert_is(aten::slice_range(x(), 0, ..rows - 1), [1, 4], &[0., 1., 2., 3.]);
        assert_is(aten::slice_range(x(), 1, rows..usize::MAX), [2, 2], &[2., 3., 6., 7.]);
        assert_is(aten::slice_range(x(), -1, -1..), [2, 1], &[3., 7.]);
        assert_is(aten::slice_range(x(), 1, s![1..99;2]), [2, 2], &[1., 3., 5., 7.]);
        assert_eq!(aten::slice_range(x(), 1, columns..rows).dims(), [2, 0]);
    });
    let refusal = checked::slice_range(counting([3], &Device::flex()), 0, s![..;-1]).unwrap_err();
    assert_eq!(refusal.to_string(), "slice_range: step must be positive, but is -1");
}

#[test]
fn sizes_mix_with_minus_one() {
    let x = counting([2, 6], &Device::flex());
    let [rows, _] = x.dims();
    assert_eq!(aten::view(x.clone(), sizes![rows, -1, 2]).dims(), [2, 3, 2]);
    assert_eq!(aten::expand(x, sizes![rows + 1, -1, -1]).dims(), [3, 2, 6]);
}

#[test]
fn a_padding_mask_gains_its_dims_in_one_call() {
    on_every_device(|_, device| {
        let real = counting([1, 3], device).lower_elem(1.5);
        let options = AttentionOptions::new().with_mask(aten::unsqueeze_each(real, [1, 1]));
        let (zeros, values) = (Tensor::zeros([1, 1, 3, 1], device), counting([1, 1, 3, 1], device));
        let mean = aten::scaled_dot_product_attention(zeros.clone(), zeros, values, options);
        assert_is(mean, [1, 1, 3, 1], &[0.5; 3]);
    });
    let x = || counting([2, 3], &Device::flex());
    assert_eq!(aten::unsqueeze_each(x(), [2, 0]).dims(), [1, 2, 3, 1]);
    assert_eq!(aten::unsqueeze_each(aten::unsqueeze_each(x(), [-1]), [1]).dims(), [2, 1, 3, 1]);
    let refusal = checked::unsqueeze_each(x(), [0, 4]).unwrap_err().to_string();
    assert!(refusal.starts_with("unsqueeze_each: dim 4 is out of range"), "{refusal}");
}

#[test]
fn patterns_take_splits_apart() {
    on_every_device(|_, device| {
        let x = counting([2, 3], &device.clone().autodiff()).require_grad();
        let [q, k, v] = aten::chunk_array(x.clone(), -1);
        let y = q * k + v;
        assert_is(x.grad(&y.clone().sum().backward()).unwrap(), [2, 3], &[1., 0., 1., 4., 3., 1.]);
        assert_is(y, [2, 1], &[2., 17.]);

        let [head, tail] = aten::split_array(counting([3], device), [1, 2], 0);
        assert_is(head + tail, [2], &[1., 2.]);
        let [first, second]: [Tensor<1>; _] = aten::unbind_array(counting([2, 2], device), 0);
        assert_is(first * second, [2], &[0., 3.]);
    });
    // PyTorch cuts four elements into two chunks when it is asked for three.
    let x = || counting([4], &Device::flex());
    let refusal = checked::chunk_array::<3, _, _>(x(), 0).unwrap_err();
    assert_eq!(refusal.to_string(), "chunk_array: the number of pieces must be 3, but is 2");
    assert!(checked::unbind_array::<3, _, 1, _>(x(), 0).is_err());
}

/// These are the calls that a more lenient signature would break.
#[test]
fn generic_callers_of_the_first_release_compile() {
    fn from(x: Tensor<1>, start: impl Into<Option<i64>>) -> Tensor<1> {
        aten::slice::<1, Float>(x, 0, start, 9_223_372_036_854_775_807, 1)
    }
    fn lifted<const D: usize, const R: usize>(x: Tensor<D>) -> Tensor<R> {
        aten::unsqueeze(x, 0)
    }
    let row: Tensor<2> = lifted(from(counting([3], &Device::flex()), 1));
    let column: Tensor<2> = aten::reshape(row, vec![2, 1].try_into().unwrap());
    assert_is(column, [2, 1], &[1., 2.]);
}

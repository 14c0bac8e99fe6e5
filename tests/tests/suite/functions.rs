//! Each typed function once, with an answer that can be worked out by hand.

use std::f64::consts::LN_2;

use burn::tensor::{Bool, DType, Device, FloatDType, Int, Tensor};
use burn_aten::{
    self as aten, ALL_DIMS, Approximate, DropDim, ErrorKind, KeepDim, SlicePlan, WithLod, checked,
};
use burn_aten_tests::{assert_is, counting, on_every_device};

/// The normal distribution's Φ(1), and its tanh approximation.
const PHI: f64 = 0.841_344_746_068_543;
const TANH_PHI: f64 = 0.841_191_990_608_277;

fn vector<const N: usize>(values: [f64; N], device: &Device) -> Tensor<1> {
    Tensor::from_data(values, device)
}

#[test]
fn views_pick_and_reorder() {
    on_every_device(|_, device| {
        let x = || counting([2, 3], device);
        let (by_columns, tail) = ([0., 3., 1., 4., 2., 5.], [1., 2., 4., 5.]);
        assert_is(aten::slice(x(), -1, None, None, 2), [2, 2], &[0., 2., 3., 5.]);
        assert_is(aten::slice(x(), 1, -2, 99, 1), [2, 2], &tail);
        assert_is(aten::slice_axes(x(), &[0, 1], &[1, 0], &[2, -1]), [1, 2], &[3., 4.]);
        let plan = SlicePlan::new(&[2, 3], &[1], &[1], &[3]).unwrap();
        assert_is(aten::slice_planned(x(), &plan), [2, 2], &tail);
        assert_is(aten::select(x(), 1, -1), [2], &[2., 5.]);
        assert_is(aten::narrow(x(), 1, -2, 2), [2, 2], &tail);
        assert_is(aten::narrow_at(x(), 1, Tensor::from_data([1], device), 2), [2, 2], &tail);
        assert_is(aten::permute(x(), [-1, 0]), [3, 2], &by_columns);
        assert_is(aten::transpose(x(), 0, 1), [3, 2], &by_columns);
        assert_is(aten::contiguous(aten::t(x())), [3, 2], &by_columns);
        assert_is(aten::reshape(aten::t(x()), [-1]), [6], &by_columns);
        assert_is(aten::flatten(aten::t(x()), 0, 1), [6], &by_columns);
        assert_is(aten::flip(x(), &[1]), [2, 3], &[2., 1., 0., 5., 4., 3.]);
        assert_is(aten::reverse(x(), &[0, 0]), [2, 3], &[3., 4., 5., 0., 1., 2.]);
        assert_is(aten::expand(counting([2, 1], device), [-1, 2]), [2, 2], &[0., 0., 1., 1.]);

        let pair = || counting([1, 2], device);
        assert_is(aten::view(pair(), [2, 1, -1]), [2, 1, 1], &[0., 1.]);
        assert_is(aten::unsqueeze(pair(), -1), [1, 2, 1], &[0., 1.]);
        assert_is(aten::squeeze(pair(), 0), [2], &[0., 1.]);
        assert_eq!(aten::reshape(aten::narrow(x(), 1, 3, 0), [0, 7]).dims(), [0, 7]);
    });
}

#[test]
fn splits_keep_every_piece() {
    on_every_device(|_, device| {
        let x = || counting([5], device);
        let sizes = |pieces: Vec<Tensor<1>>| pieces.iter().map(|x| x.dims()[0]).collect::<Vec<_>>();
        assert_eq!(sizes(aten::split(x(), 2, 0)), [2, 2, 1]);
        assert_eq!(sizes(aten::split_with_sizes(x(), &[2, 0, 3], 0)), [2, 0, 3]);
        assert_eq!(sizes(aten::tensor_split(x(), 4, 0)), [2, 1, 1, 1]);
        assert_eq!(sizes(aten::chunk(x(), 4, -1)), [2, 2, 1]);
        assert_is(aten::split(x(), 2, 0).remove(1), [2], &[2., 3.]);
        let mut columns: Vec<Tensor<1>> = aten::unbind(counting([2, 3], device), -1);
        assert_eq!(columns.len(), 3);
        assert_is(columns.remove(1), [2], &[1., 4.]);
    });
}

#[test]
fn a_reversed_list_keeps_each_tensors_offsets() {
    on_every_device(|_, device| {
        let item = |len: usize| WithLod::new(counting([len], device), vec![vec![0, len]]);
        let list = aten::reverse_list(vec![item(1), item(2)]);
        assert_eq!(list[0].lod, [[0, 2]]);
        assert_eq!(list[1].lod, [[0, 1]]);
        assert_is(list[0].data.clone(), [2], &[0., 1.]);
    });
}

#[test]
fn scalars_come_back_by_kind() {
    on_every_device(|_, device| {
        assert_eq!(aten::item(vector([0.5], device)), 0.5);
        assert_eq!(aten::item(Tensor::<2, Int>::from_data([[-7]], device)), -7);
        assert!(aten::item(Tensor::<1, Bool>::from_data([true], device)));
        assert_eq!(aten::sym_size(&counting([2, 3], device), 1), 3);
    });
}

#[test]
fn extrema_take_the_first_tie() {
    on_every_device(|_, device| {
        let x = || Tensor::<2>::from_data([[1., 7., 7.], [4., -3., -3.]], device);
        assert_is(aten::max(x()), [1], &[7.]);
        assert_is(aten::min(x().int()), [1], &[-3.]);
        let (values, indices) = aten::max_dim(x(), -1, KeepDim);
        assert_is(values, [2, 1], &[7., 4.]);
        assert_is(indices, [2, 1], &[1., 0.]);
        let (values, indices) = aten::min_dim(x(), 0, DropDim);
        assert_is(values, [3], &[1., -3., -3.]);
        assert_is(indices, [3], &[0., 1., 1.]);
        assert_is(aten::amax(x(), &[0], DropDim), [3], &[4., 7., 7.]);
        assert_is(aten::amin(x(), ALL_DIMS, KeepDim), [1, 1], &[-3.]);
        let (min, max) = aten::aminmax(x(), &[1], DropDim);
        assert_is(min, [2], &[1., -3.]);
        assert_is(max, [2], &[7., 4.]);
        assert_is(aten::argmin(x(), 1, DropDim), [2], &[0., 1.]);
        assert_is(aten::argmax_all(x()), [1], &[1.]);
        assert_is(aten::argmin_all(x()), [1], &[4.]);

        let labels = Tensor::<1, Int>::from_data([1, 2], device);
        let best: Tensor<1, Int> = aten::argmax(x(), 1, DropDim);
        assert_eq!(best.dtype(), labels.dtype());
        assert_is(best.equal(labels), [2], &[1., 0.]);
    });
}

#[test]
fn norms() {
    on_every_device(|_, device| {
        let x = || Tensor::<2>::from_data([[3., -4.], [0., 12.]], device);
        assert_is(aten::norm(x(), 2.0), [1], &[13.]);
        assert_is(aten::norm_dims(x(), 1.0, &[0], KeepDim), [1, 2], &[3., 16.]);
        assert_is(aten::vector_norm(x(), f64::NEG_INFINITY, &[1], DropDim), [2], &[3., 0.]);
        let (re, im) = (vector([3., 0.], device), vector([4., -2.], device));
        assert_is(aten::complex_norm(re, im, 1.0, ALL_DIMS, DropDim), [1], &[7.]);
        let (x, weight) = (vector([1., -7.], device), vector([10., 1.], device));
        assert_is(aten::rms_norm(x, [2], Some(weight), Some(0.0)), [2], &[2., -1.4]);
    });
}

#[test]
fn activations() {
    on_every_device(|_, device| {
        let (one, out) = (|| vector([1.], device), || vector([9., 9., 9.], device));
        let (ln_3, two) = (3f64.ln(), || vector([2.], device));
        assert_is(aten::gelu(one(), Approximate::None), [1], &[PHI]);
        assert_is(aten::gelu_out(one(), Approximate::Tanh, out()), [1], &[TANH_PHI]);
        assert_is(aten::geglu(one(), two(), Approximate::None), [1], &[2. * PHI]);
        assert_is(aten::silu(vector([ln_3], device)), [1], &[0.75 * ln_3]);
        assert_is(aten::swiglu(vector([ln_3], device), two()), [1], &[1.5 * ln_3]);
        assert_is(aten::glu(vector([8., ln_3], device), 0), [1], &[6.]);
        assert_is(aten::glu_out(vector([8., ln_3], device), 0, out()), [1], &[6.]);
    });
}

#[test]
fn softmaxes() {
    on_every_device(|_, device| {
        let (x, out) = (|| vector([0., LN_2, 0.], device), || vector([9., 9., 9.], device));
        let (shares, logs) = ([0.25, 0.5, 0.25], [-2. * LN_2, -LN_2, -2. * LN_2]);
        assert_is(aten::softmax(x(), 0), [3], &shares);
        assert_is(aten::softmax_out(x(), 0, out()), [3], &shares);
        assert_is(aten::log_softmax(x(), -1), [3], &logs);
        assert_is(aten::log_softmax_out(x(), -1, out()), [3], &logs);
        assert_is(aten::safe_softmax(vector([f64::NEG_INFINITY; 2], device), 0), [2], &[0., 0.]);

        let (float, dtype) = match burn_aten_tests::has_f64(device) {
            true => (FloatDType::F64, DType::F64),
            false => (FloatDType::F32, DType::F32),
        };
        let (y, log_y) = (aten::softmax_as(x(), 0, float), aten::log_softmax_as(x(), 0, float));
        assert_eq!([y.dtype(), log_y.dtype()], [dtype; 2]);
        assert_is(y, [3], &shares);
        assert_is(log_y, [3], &logs);
    });
}

#[test]
fn refusals_are_typed_and_name_the_operator() {
    on_every_device(|_, device| {
        let x = || counting([2, 3], device);
        let refusal = checked::softmax(x(), -3).unwrap_err();
        assert_eq!(refusal.operator(), "softmax");
        assert!(matches!(refusal.kind(), ErrorKind::DimOutOfRange { dim: -3, rank: 2, .. }));
        let refusal = checked::max(aten::narrow(x(), 1, 0, 0)).unwrap_err();
        assert!(matches!(refusal.kind(), ErrorKind::EmptyReduction { dim: 1, .. }));
        let refusal = checked::swiglu(x(), aten::t(x())).unwrap_err();
        assert!(matches!(refusal.kind(), ErrorKind::ShapeMismatch { argument: "up", .. }));
        let refusal = checked::select::<2, 2, _>(x(), 0, 0).unwrap_err();
        assert!(refusal.to_string().contains("rank"), "{refusal}");
    });
}

#[test]
#[should_panic(expected = "glu: the size of dim 1 must be even, but is 3")]
fn the_plain_form_panics_with_the_refusal() {
    let _ = aten::glu(counting([2, 3], &Device::flex()), 1);
}

//! `CubeBackend` itself: which views share a buffer, and that Burn's kernels read them rightly.

use burn::{
    backend::DispatchDevice,
    tensor::{Device, FloatDType, Tensor, TensorData},
};
use burn_aten::{
    __private::{
        AtenBackend, Primitive,
        operator::Call,
        operators::{
            copy::RowMajorCopy,
            extrema::{Extrema, Side},
            scale::Scale,
        },
        shape::{DimSet, View},
    },
    ErrorKind, KeepDim, checked,
};
use burn_aten_tests::{assert_is, assert_out_of_memory};
use burn_backend::ops::FloatTensorOps;
use burn_cubecl::{CubeBackend, ops::into_data_sync};

use super::harness::{client, gpu, gpu_name};

type Gpu = Primitive<CubeBackend>;

const SHAPE: [usize; 2] = [4, 512];

/// Each element is its own position.
fn counting() -> Gpu {
    let data = TensorData::new((0..2048u16).map(f32::from).collect::<Vec<_>>(), SHAPE);
    Primitive::new(CubeBackend::float_from_data(data, &gpu()))
}

fn shares(a: &Gpu, b: &Gpu) -> bool {
    let id = |x: &Gpu| x.inner().handle.memory.descriptor().id;
    id(a) == id(b)
}

/// The elements, by way of one of Burn's kernels.
fn read(x: Gpu) -> Vec<f32> {
    into_data_sync(CubeBackend::float_abs(x.into_inner())).iter::<f32>().collect()
}

#[test]
fn the_tests_run_on_the_gpu_that_was_named() {
    // For wgpu this has the compiler too, such as `wgpu<spirv>`.
    let runtime = client().name();
    let plane = client().properties().hardware.plane_size_min;
    println!("the runtime is {runtime}, with planes of {plane}");
    assert!(runtime.starts_with(&gpu_name()), "{runtime} is not {}", gpu_name());
}

#[test]
fn views_share_their_buffer_where_burn_can_read_them() {
    type Position = fn(usize) -> usize;
    let cases: [(_, bool, Position); 7] = [
        (View::t(&SHAPE), true, |at| at % 4 * 512 + at / 4),
        (View::reshape(&SHAPE, &[8, 1, 256]), true, |at| at),
        (View::narrow(&SHAPE, 0, 1, 2), true, |at| at + 512),
        (View::narrow(&SHAPE, 1, 256, 6), true, |at| at / 6 * 512 + 256 + at % 6),
        (View::narrow(&SHAPE, 1, 1, 6), false, |at| at / 6 * 512 + 1 + at % 6),
        (View::slice(&SHAPE, 1, None, None, 2), false, |at| at * 2),
        (View::flip(&SHAPE, &[0, 1]), false, |at| 2047 - at),
    ];
    let x = counting();
    for (view, shared, position) in cases {
        let view = view.unwrap();
        let y = CubeBackend::view(&view, x.clone()).unwrap();
        assert_eq!(shares(&x, &y), shared, "{view:?}");
        let len = view.shape(&SHAPE).iter().product::<usize>();
        let expected: Vec<_> = (0..len).map(|at| position(at) as f32).collect();
        assert_eq!(read(y), expected, "{view:?}");
    }
}

#[test]
fn a_permutation_is_copied_only_if_burn_would_misread_it() {
    let x = CubeBackend::view(&View::reshape(&SHAPE, &[2, 8, 4, 32]).unwrap(), counting()).unwrap();
    // Heads first, channels last, channels first, and the last two dims swapped.
    for (order, shared) in
        [([0, 2, 1, 3], true), ([0, 2, 3, 1], true), ([0, 3, 1, 2], true), ([0, 1, 3, 2], false)]
    {
        let y = CubeBackend::view(&View::permute(&x.shape(), &order).unwrap(), x.clone()).unwrap();
        assert_eq!(shares(&x, &y), shared, "{order:?}");
    }
}

#[test]
fn a_call_reads_a_view_in_place() {
    let window = CubeBackend::view(&View::narrow(&SHAPE, 1, 256, 6).unwrap(), counting()).unwrap();
    let call = Call::from(Extrema { dims: DimSet::one(1), side: Some(Side::Max), nans_tie: false });
    let mut results = CubeBackend::call(&call, [window].into_iter().collect(), None).unwrap();
    assert_eq!(read(results.remove(0)), [261.0, 773.0, 1285.0, 1797.0]);
}

#[test]
fn a_call_overwrites_only_an_input_that_has_no_other_owner() {
    let id = |x: &Gpu| x.inner().handle.memory.descriptor().id;
    let doubled =
        |x: Gpu| CubeBackend::call(&Scale { factor: 2.0 }.into(), vec![x], None).unwrap().remove(0);
    let times = |factor: f32| (0..2048u16).map(|at| factor * f32::from(at)).collect::<Vec<_>>();

    let x = counting();
    let y = doubled(x.clone());
    assert!(!shares(&x, &y));
    let buffer = id(&y);
    let z = doubled(y);
    assert_eq!(id(&z), buffer);
    assert_eq!(read(z), times(4.0));

    // A view is another owner too.
    let row = CubeBackend::view(&View::narrow(&SHAPE, 0, 0, 1).unwrap(), x.clone()).unwrap();
    assert_eq!(read(doubled(x)), times(2.0));
    assert_eq!(read(row), times(1.0)[..512]);
}

#[test]
fn under_fusion_the_refusal_comes_from_the_call_itself() {
    let device = Device::new(DispatchDevice::Cube(gpu()));
    let pair = Tensor::<2>::from_floats([[1.0, 2.0]], &device) + 1.0;
    let vast: Tensor<2> = checked::expand(pair.clone(), [1i64 << 44, 2]).unwrap();
    for result in [
        checked::silu(vast.clone()),
        checked::flip(vast.clone(), &[1]),
        checked::reshape(vast.clone(), [2, -1]),
        checked::amax(vast.clone(), &[1], KeepDim),
        checked::softmax_as(checked::narrow(vast.clone(), 1, 0, 1).unwrap(), 0, FloatDType::F16),
    ] {
        assert_out_of_memory(result);
    }
    // Nothing was left in the stream, and a small part of the view is still a tensor.
    let part = checked::narrow(checked::t(vast).unwrap(), 1, 5, 2).unwrap();
    assert_is(part + checked::t(pair).unwrap(), [2, 2], &[4., 4., 6., 6.]);
}

#[test]
fn a_result_beyond_the_device_is_refused() {
    let vast = View::expand(&SHAPE, &[1i64 << 36, 4, 512]).unwrap();
    let x = CubeBackend::view(&vast, counting()).unwrap();
    let refusal =
        CubeBackend::call(&RowMajorCopy.into(), [x].into_iter().collect(), None).unwrap_err();
    assert_eq!(refusal, ErrorKind::OutOfMemory { bytes: 1 << 49 });
}

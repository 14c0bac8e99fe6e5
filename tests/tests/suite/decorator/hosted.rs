//! The decorator as a `Device`, and the server behind it.

use std::net::{Ipv4Addr, TcpStream};

use burn::{
    prelude::*,
    tensor::{DType, FloatDType, activation::softmax, module::conv2d, ops::ConvOptions},
};
use burn_aten::{
    decorator::counters,
    host::{ServeOptions, connect, decorate, serve},
};
use burn_aten_cli::device::{is_local_cpu, open};
use burn_aten_tests::{alone, assert_is, counting};

use super::{assert_same, inner_devices};

fn loopback() -> ServeOptions {
    ServeOptions::new((Ipv4Addr::LOCALHOST, 0).into())
}

#[test]
fn every_local_device_can_be_decorated() {
    for name in inner_devices() {
        let before = counters();
        let hosted = decorate(&open(name).unwrap()).unwrap();
        let x = Tensor::<2>::from_floats([[1.0, 3.0]], &hosted.device()).log();
        let expected = TensorData::from([[0.25f32, 0.75]]);
        assert_same(name, &softmax(x.clone(), 1).into_data(), &expected);
        assert_same(name, &burn_aten::softmax(x, -1).into_data(), &expected);

        let calls = counters().since(&before);
        assert!(calls.taken("softmax") >= 1 && calls.taken("aten_call") >= 1, "{name}: {calls}");
    }
}

#[test]
fn indices_of_integers_combine_with_other_integers() {
    let hosted = decorate(&Device::flex()).unwrap();
    let x = || Tensor::<1, Int>::from_ints([30, 10, 20], &hosted.device());
    let orders = [x().argsort(0), x().sort_with_indices(0).1];
    for order in orders {
        assert_same("sort", &(order + x()).into_data(), &TensorData::from([31, 12, 20]));
    }
    let best = x().topk_with_indices(1, 0).1 + x().argmin(0);
    assert_same("topk", &best.into_data(), &TensorData::from([1]));
}

#[test]
fn burns_other_operators_take_our_views() {
    for name in inner_devices().filter(|name| is_local_cpu(name)) {
        let inner = open(name).unwrap();
        let hosted = decorate(&inner).unwrap();
        let device = hosted.device();
        let columns = counting([3, 4], &device).slice(s![.., 1..3]);
        let corner: Tensor<1> = columns.gather_nd(Tensor::<2, Int>::from_ints([[2, 1]], &device));
        assert_same(name, &corner.into_data(), &TensorData::from([10.0f32]));

        let bias = burn_aten::slice(counting([64], &inner), 0, None, None, 2);
        let (x, weight) =
            (Tensor::zeros([1, 1, 1, 1], &inner), Tensor::zeros([32, 1, 1, 1], &inner));
        let y = conv2d(x, weight, Some(bias), ConvOptions::new([1, 1], [0, 0], [1, 1], 1));
        let evens: Vec<f64> = (0..32).map(|channel| f64::from(2 * channel)).collect();
        assert_is(y, [1, 32, 1, 1], &evens);
    }
}

#[test]
fn autodiff_carries_over_from_the_inner_device() {
    let hosted = decorate(&Device::flex().autodiff()).unwrap();
    let x = Tensor::<1>::from_floats([6.0, 0.0], &hosted.device()).require_grad();
    let gradients = burn_aten::glu(x.clone(), 0).sum().backward();
    let expected = TensorData::from([0.5f32, 1.5]);
    assert_same("glu", &x.grad(&gradients).unwrap().into_data(), &expected);
}

#[test]
fn a_decorated_device_cannot_be_decorated_again() {
    let message = decorate(&open("decorated").unwrap()).unwrap_err().to_string();
    assert!(message.starts_with("decorate: inner must be a local device"), "{message}");
}

#[test]
fn the_device_works_without_its_host() {
    let device = decorate(&Device::flex()).unwrap().device();
    assert_is(counting([2], &device) + 1.0, [2], &[1., 2.]);
}

#[cfg(target_os = "linux")]
#[test]
fn decorating_again_leaves_no_thread_and_no_descriptor() {
    let held = || {
        ["/proc/self/task", "/proc/self/fd"].map(|list| std::fs::read_dir(list).unwrap().count())
    };
    alone(|| {
        let once = || {
            let hosted = decorate(&Device::flex()).unwrap();
            assert_is(counting([2], &hosted.device()), [2], &[0., 1.]);
        };
        once();
        let before = held();
        (0..50).for_each(|_| once());
        // The server's pool of threads may still grow by a few.
        let after = held();
        assert!(
            after[0] < before[0] + 10 && after[1] < before[1] + 10,
            "{before:?}, then {after:?}"
        );
    });
}

#[test]
fn integers_can_be_cast() {
    let cast = |device: &Device, from: DType, to: DType| {
        let x = Tensor::<1, Int>::from_data([0, 7, 127], (device, from)).mul_scalar(3);
        x.cast(to).into_data()
    };
    let dtypes = [DType::I8, DType::U8, DType::I16, DType::I32, DType::U32, DType::I64, DType::U64];
    let decorated = open("decorated").unwrap();
    for (from, to) in dtypes.iter().flat_map(|&from| dtypes.map(|to| (from, to))) {
        assert_eq!(
            cast(&decorated, from, to),
            cast(&Device::flex(), from, to),
            "{from:?} to {to:?}"
        );
    }
}

#[test]
fn decorating_again_gives_the_dtypes_that_the_inner_device_has_now() {
    let decorated = || decorate(&Device::flex()).unwrap().device();
    let default_float = |device: &Device| Tensor::<1>::ones([1], device).dtype();
    alone(|| {
        let mut first = decorated();
        first.configure(FloatDType::F16).unwrap();
        assert_eq!(decorated().settings().float_dtype, FloatDType::F32);
        Device::flex().configure(FloatDType::F64).unwrap();
        assert_eq!(default_float(&decorated()), DType::F64);
        assert_eq!(default_float(&first), DType::F16);
    });
}

#[test]
fn a_dropped_server_closes_its_port() {
    let server = serve(&Device::flex(), loopback()).unwrap();
    let address = server.address().to_owned();
    assert!(TcpStream::connect(address.strip_prefix("ws://").unwrap()).is_ok());
    drop(server);
    let message = connect(&address, None).unwrap_err().to_string();
    assert!(message.contains("no server at"), "{message}");
}

#[test]
fn a_taken_port_is_an_error() {
    let first = serve(&Device::flex(), loopback()).unwrap();
    let taken = first.address().strip_prefix("ws://").unwrap().parse().unwrap();
    let message = serve(&Device::flex(), ServeOptions::new(taken)).unwrap_err().to_string();
    assert!(message.contains("cannot listen on"), "{message}");
}

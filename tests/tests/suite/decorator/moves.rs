//! Tensors that move to and from hosted devices.

use std::net::Ipv4Addr;

use burn::{
    backend::{BackendTensor, DispatchTensorKind},
    prelude::*,
};
use burn_aten::host::{ServeOptions, Server, connect, decorate, serve};
use burn_aten_cli::device::open;
use burn_aten_tests::{alone, assert_is, counting};

use super::inner_devices;

fn address_of(x: Tensor<1>) -> *const u8 {
    match x.into_dispatch().kind {
        DispatchTensorKind::Flex(BackendTensor::Float(x)) => x.bytes().as_ptr(),
        other => panic!("{other:?} is not on Flex"),
    }
}

#[test]
fn a_tensor_moves_in_and_out_in_its_own_buffer() {
    let hosted = decorate(&Device::flex()).unwrap();
    let x = counting([3], &Device::flex());
    let before = address_of(x.clone());
    let y = hosted.move_out(hosted.move_in(x).unwrap() * 2.0).unwrap();
    assert_eq!(address_of(y.clone()), before);
    assert_is(y + 1.0, [3], &[1., 3., 5.]);
}

#[test]
fn every_kind_moves_on_every_device_and_a_clone_keeps_its_values() {
    for inner in inner_devices() {
        let inner = open(inner).unwrap();
        let hosted = decorate(&inner).unwrap();
        let x = counting([2, 2], &inner).transpose();
        let floats = hosted.move_in(x.clone()).unwrap() * 2.0;
        let ints = hosted.move_in(x.clone().int()).unwrap() + 1;
        let bools = hosted
            .move_in(x.clone().greater_elem(1.5).select(0, Tensor::from_ints([1, 0], &inner)));
        let floats = hosted.move_out(floats).unwrap() + hosted.move_out(ints).unwrap().float();
        let bools = hosted.move_out(bools.unwrap().bool_not()).unwrap();
        assert_is(floats.mask_fill(bools, -1.0), [2, 2], &[-1., 7., -1., 10.]);
        assert_is(x, [2, 2], &[0., 2., 1., 3.]);
    }
}

#[test]
fn a_moved_tensor_has_the_devices_autodiff_and_no_history() {
    let inner = Device::flex().autodiff();
    let hosted = decorate(&inner).unwrap();
    let x = hosted.move_in(counting([2], &inner).require_grad() + 1.0).unwrap().require_grad();
    let gradients = x.clone().square().sum().backward();
    let gradient = hosted.move_out(x.grad(&gradients).unwrap()).unwrap();
    assert!(gradient.device().is_autodiff());
    assert_is(gradient, [2], &[2., 4.]);
}

#[test]
fn a_move_that_cannot_be_made_names_the_cause() {
    alone(|| {
        let hosted = decorate(&Device::flex()).unwrap();
        let (plain, decorated) = (counting([2], &Device::flex()), counting([2], &hosted.device()));
        let failed = decorated.clone().select(0, Tensor::from_ints([99], &hosted.device()));
        for (outcome, cause) in [
            (hosted.move_in(decorated), "must be on the inner device"),
            (hosted.move_out(plain), "must be on the decorated device"),
            (hosted.move_out(failed), "99"),
        ] {
            let message = outcome.unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
        hosted.device().sync().expect("the failure has been reported");
    });
}

/// Over WebSocket it admits any token, and each token is a session.
fn server(iroh: bool) -> Server {
    let mut options = ServeOptions::new((Ipv4Addr::LOCALHOST, 0).into());
    (options.iroh, options.token) = (iroh, iroh.then(|| "first".into()));
    serve(&Device::flex(), options).unwrap()
}

#[test]
fn a_tensor_or_its_failure_moves_between_servers_and_between_sessions() {
    for iroh in [false, true] {
        let (first, second) = (server(iroh), server(iroh));
        let source = connect(first.address(), Some("first")).unwrap();
        let sibling =
            connect(first.address(), Some(if iroh { "first" } else { "second" })).unwrap();
        for target in [sibling, connect(second.address(), Some("first")).unwrap()] {
            let x = counting([2], &source) + 1.0;
            assert_is((x.clone().to_device(&target) * 2.0).to_device(&source), [2], &[2., 4.]);
            let failed = x.select(0, Tensor::from_ints([99], &source)).to_device(&target);
            let message = failed.try_into_data().unwrap_err().to_string();
            assert!(message.contains("99"), "{message}");
        }
    }
}

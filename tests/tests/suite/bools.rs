//! Tensors of bools stay such, whatever dtype Burn's operators have labelled them with.

use burn::{
    backend::{
        Flex, FlexDevice,
        ops::{BoolTensorOps, IntTensorOps},
    },
    tensor::{Bool, Device, IndexingUpdateOp, Int, Tensor, TensorData, s},
};
use burn_aten::{
    self as aten, KeepDim,
    decorator::Aten,
    registry::{AnyTensor, DType},
};
use burn_aten_tests::{assert_is, on_every_device};

type Mask = Tensor<2, Bool>;

fn mask(rows: [[bool; 2]; 2], device: &Device) -> Mask {
    Tensor::from_data(rows, device)
}

/// `[[false, true], [false, false]]`, by way of each of Burn's operators that only moves elements.
fn moved(device: &Device) -> Vec<(&'static str, Mask)> {
    let (wanted, swapped) = ([[false, true], [false, false]], [[true, false], [false, false]]);
    let (x, none) = (mask(wanted, device), mask([[false; 2]; 2], device));
    let order = Tensor::<1, Int>::from_ints([1, 0], device);
    let orders = Tensor::<2, Int>::from_ints([[1, 0], [1, 0]], device);
    let (swapped, add) = (mask(swapped, device), IndexingUpdateOp::Add);
    // A strided tensor that is still held takes another path than a plain one.
    let turned = mask([[false, false], [true, false]], device);
    vec![
        ("select", swapped.clone().select(1, order.clone())),
        ("gather", swapped.clone().gather(1, orders.clone())),
        ("select_assign", none.clone().select_assign(1, order, swapped.clone(), add)),
        ("scatter", none.clone().scatter(1, orders, swapped, add)),
        ("mask_fill", turned.clone().transpose().mask_fill(none.clone(), true)),
        ("mask_where", turned.clone().transpose().mask_where(none.clone(), x.clone())),
        ("slice_assign", none.slice_assign(s![.., ..], x.clone())),
        ("cat", Tensor::cat(x.clone().chunk(2, 0), 0)),
        ("repeat_dim", x.repeat_dim(0, 2).slice(s![2..])),
    ]
}

fn check(x: Mask) {
    assert_is(aten::flip(x.clone(), &[1]).int(), [2, 2], &[1., 0., 0., 0.]);
    assert_is(aten::amax(x.clone(), &[1], KeepDim).bool_not().int(), [2, 1], &[0., 1.]);
    assert_is(x.clone().reshape([4]).flip([0]).slice(s![1..]).int(), [3], &[0., 1., 0.]);
    assert_is(x.clone().transpose(), [2, 2], &[0., 0., 1., 0.]);
    assert_eq!(AnyTensor::from_tensor(x).unwrap().dtype(), DType::Bool);
}

#[test]
fn what_burn_has_moved_is_still_bool() {
    on_every_device(|_, device| {
        for device in [device.clone(), device.clone().autodiff()] {
            for (name, x) in moved(&device) {
                println!("after {name}");
                check(x);
            }
        }
    });
}

#[cfg(feature = "remote")]
#[test]
fn a_wrong_label_may_travel_to_a_decorated_device() {
    let decorated = aten::host::decorate(&Device::flex()).unwrap().device();
    for (name, x) in moved(&Device::flex()) {
        println!("after {name}");
        check(x.to_device(&decorated));
    }
}

#[test]
fn the_decorator_takes_a_tensor_that_its_inner_backend_mislabelled() {
    let x = Flex::bool_from_data(TensorData::from([true, false]), &FlexDevice);
    let picked = Flex::bool_select(x, 0, Flex::int_from_data([0, 1, 1].into(), &FlexDevice));
    let flipped = Aten::<Flex>::bool_flip(picked, &[0]);
    assert!(flipped.dtype().is_bool());
    assert_eq!(flipped.into_data().as_bytes(), [0, 0, 1]);
}

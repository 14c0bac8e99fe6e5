//! Absurd arguments are refused before anything is allocated or launched.

use burn::tensor::{Device, Float, Tensor};
use burn_aten::{
    self as aten, Error, ErrorKind, KeepDim, MAX_PIECES, checked,
    registry::{AnyTensor, Registry, Value},
};
use burn_aten_tests::{assert_is, assert_out_of_memory, counting, on_every_device};

const HUGE: i64 = 1 << 62;

#[track_caller]
fn assert_too_large<T>(result: Result<T, Error>) {
    let refusal = result.err().expect("it was accepted");
    assert!(matches!(refusal.kind(), ErrorKind::TooLarge { .. }), "{refusal}");
}

#[test]
fn counts_and_shapes_beyond_the_limits() {
    on_every_device(|_, device| {
        let (x, one) = (|| counting([5], device), || counting([1], device));
        assert_too_large(checked::tensor_split(x(), HUGE, 0));
        assert_too_large(checked::tensor_split(x(), MAX_PIECES + 1, 0));
        assert_too_large(checked::chunk(aten::narrow(x(), 0, 0, 0), HUGE, 0));
        assert_too_large(checked::reshape(x(), [HUGE, 4, 5]));
        assert_too_large(checked::reshape(aten::narrow(x(), 0, 0, 0), [HUGE, HUGE, 0]));
        assert_too_large(checked::expand(one(), [1i64 << 32, 1 << 32]));
        assert_too_large(checked::reshape(one(), [1; 17]));
    });
}

#[test]
fn extreme_integers_do_not_wrap() {
    on_every_device(|_, device| {
        let x = || counting([5], device);
        assert!(checked::split_with_sizes(x(), &[i64::MAX, i64::MAX, 7], 0).is_err());
        assert!(checked::narrow(x(), 0, 1, i64::MAX).is_err());
        for extreme in [i64::MIN, i64::MAX, 1 << 32] {
            assert!(checked::narrow(x(), 0, extreme, 1).is_err());
            assert!(checked::select::<1, 1, _>(x(), 0, extreme).is_err());
            assert!(checked::softmax(x(), extreme).is_err());
        }
        assert!(checked::softmax(x(), usize::MAX).is_err());
        assert_is(aten::slice(x(), 0, i64::MIN, i64::MAX, i64::MAX), [1], &[0.]);
        assert_eq!(aten::split(x(), i64::MAX, 0).len(), 1);
    });
}

#[test]
fn a_view_may_be_larger_than_memory_but_a_result_may_not() {
    let vast: Tensor<2> = aten::expand(counting([1, 2], &Device::flex()), [1i64 << 56, 2]);
    assert_is(aten::narrow(vast.clone(), 0, -1, 1), [1, 2], &[0., 1.]);
    for result in [
        checked::silu(vast.clone()),
        checked::contiguous(vast.clone()),
        checked::softmax(vast.clone(), 0),
        checked::amax(vast.clone(), &[1], KeepDim),
    ] {
        assert_out_of_memory(result);
    }
    assert_too_large(checked::split(vast, 1, 0));
}

#[test]
fn attention_refuses_scratch_memory_that_it_cannot_have() {
    let one = counting([1, 1], &Device::flex());
    for size in [1i64 << 45, 1 << 58] {
        let vast: Tensor<2> = aten::expand(one.clone(), [1, size]);
        let result = checked::scaled_dot_product_attention(
            vast.clone(),
            vast,
            one.clone(),
            Default::default(),
        );
        assert_out_of_memory(result);
    }
}

#[test]
fn a_gradient_larger_than_memory_is_refused() {
    let registry = Registry::new();
    let call = |name, args| match registry.resolve(name).unwrap().call(args).unwrap().pop() {
        Some(Value::Tensor(result)) => result,
        other => panic!("{name} gave {other:?}"),
    };
    let one = || AnyTensor::from_tensor(Tensor::<1>::ones([1], &Device::flex())).unwrap();
    let gradient = |len: i64| {
        let leaf = one().require_grad().unwrap();
        let repeated = call("expand", vec![leaf.clone().into(), vec![Value::Int(len)].into()]);
        call("amax", vec![repeated.into(), Value::Int(0), true.into()]).weighted_grad(one(), &leaf)
    };
    assert_out_of_memory(gradient(1 << 56));
    assert_is::<1, Float>(gradient(4).unwrap().into_tensor().unwrap(), [1], &[1.]);
}

#[test]
fn a_deeply_nested_value_does_not_overflow_the_stack() {
    let deep = (0..100_000).fold(Value::None, |inner, _| Value::List(vec![inner]));
    let refusal = Registry::new().resolve("silu").unwrap().call(vec![deep]).unwrap_err();
    assert!(refusal.to_string().contains("self must be of type Tensor"), "{refusal}");
}

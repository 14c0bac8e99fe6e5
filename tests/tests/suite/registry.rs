//! Names, schemas and boxed arguments.

use burn::tensor::{Device, Float, Int, Tensor, TensorData, bf16};
use burn_aten::{
    Error, ErrorKind,
    registry::{AnyTensor, DType, Parameter, Registry, Schema, Type, Value},
};
use burn_aten_tests::{assert_is, counting, on_every_device, values};

fn call(name: &str, args: Vec<Value>) -> Result<Vec<Value>, Error> {
    Registry::new().resolve(name)?.call(args)
}

fn matrix(device: &Device) -> Value {
    AnyTensor::from_tensor(counting([2, 3], device)).unwrap().into()
}

fn tensor(value: Value) -> AnyTensor {
    match value {
        Value::Tensor(tensor) => tensor,
        other => panic!("{other:?} is not a tensor"),
    }
}

#[test]
fn every_listed_name_resolves_to_itself() {
    let registry = Registry::new();
    for operator in registry.operators() {
        assert_eq!(registry.resolve(operator.name()).unwrap().name(), operator.name());
    }
    assert_eq!(
        registry.resolve("torch.ops.aten.slice.Tensor").unwrap().schema().to_string(),
        "torch.ops.aten.slice.Tensor(Tensor self, int dim=0, int? start=None, int? end=None, \
         int step=1)"
    );
}

#[test]
fn an_unknown_name_suggests_the_nearest() {
    for (name, nearest) in [
        ("torch.ops.aten.sofmax.int", "torch.ops.aten.softmax.int"),
        ("torch.ops.aten.max.dims", "torch.ops.aten.max.dim"),
        ("burn_aten.swigul", "burn_aten.swiglu"),
        ("paddle.slcie", "paddle.slice"),
        ("swiglu", "burn_aten.swiglu"),
    ] {
        let message = call(name, vec![]).unwrap_err().to_string();
        assert_eq!(message, format!("{name}: no such operator; did you mean {nearest}?"));
    }
}

#[test]
fn a_name_that_is_like_none_gets_no_suggestion() {
    for name in ["unfold", "torch.ops.aten.topk.default", "cumprod", "einsum", "burn_aten.rope", ""]
    {
        assert_eq!(
            call(name, vec![]).unwrap_err().to_string(),
            format!("{name}: no such operator")
        );
    }
}

#[test]
fn a_users_operator_keeps_a_name_that_the_first_release_left_free() {
    let mut registry = Registry::new();
    let mut register = |name: &str| registry.register(Schema::new(name, []), |_| Ok(Vec::new()));
    assert!(register("torch.ops.aten.select.int").is_err());
    assert!(register("torch.ops.aten.unbind.int").is_ok());
    assert!(register("torch.ops.aten.unbind.int").is_err());
    // This one is another way to read the short name of a later built-in.
    assert!(register("torch.ops.squeeze.dims").is_ok());
    for name in ["unbind.int", "squeeze.dims"] {
        assert!(registry.resolve(name).unwrap().schema().parameters().is_empty(), "{name}");
    }
}

#[test]
fn only_the_first_releases_names_are_refused() {
    let builtins = Registry::new();
    let is_taken =
        |name: &str| builtins.clone().register(Schema::new(name, []), |_| Ok(Vec::new())).is_err();
    // That release has 55 names.
    assert_eq!(builtins.operators().filter(|operator| is_taken(operator.name())).count(), 55);
}

#[test]
fn a_wrong_argument_is_named_with_its_type() {
    let x = || matrix(&Device::flex());
    for (name, args, complaint) in [
        ("select.int", vec![x(), Value::Float(1.0), Value::Int(0)], "dim must be of type int"),
        ("select.int", vec![x(), Value::Int(0)], "index must be of type int, but is missing"),
        ("permute", vec![x(), Value::List(vec![Value::None])], "dims must be of type int[]"),
        ("norm.Scalar", vec![x(), Value::Bool(true)], "p must be of type float?"),
        ("sym_size.int", vec![x(), Value::Int(-1)], "dim must be 0 or more, but is -1"),
        ("silu", vec![Value::Int(1)], "self must be of type Tensor"),
        ("silu", vec![x(), x()], "the number of arguments must be at most 1"),
        ("gelu", vec![x(), "fast".into()], r#"approximate must be "none" or "tanh""#),
    ] {
        let refusal = call(name, args).unwrap_err();
        assert!(refusal.operator().starts_with(&format!("torch.ops.aten.{name}")), "{refusal}");
        assert!(refusal.to_string().contains(complaint), "{refusal}");
    }
}

#[test]
fn a_users_operator_gets_defaults_and_checks() {
    let schema = || {
        let times = Parameter::new("times", Type::Int).with_default(2i64);
        Schema::new("mine.copies", [Parameter::new("x", Type::Tensor), times])
    };
    let kernel = |args: Vec<Value>| match &args[..] {
        [x, Value::Int(times @ 0..=9)] => Ok(vec![x.clone(); *times as usize]),
        _ => Err(Error::new("copies", ErrorKind::invalid("times", "a digit", "not"))),
    };
    let mut registry = Registry::new();
    registry.register(schema(), kernel).unwrap();
    assert!(registry.register(schema(), kernel).is_err());

    let (copies, x) = (registry.resolve("mine.copies").unwrap(), || matrix(&Device::flex()));
    assert_eq!(copies.call(vec![x()]).unwrap().len(), 2);
    assert_eq!(copies.call(vec![x(), Value::Int(3)]).unwrap().len(), 3);
    for wrong in [Value::Int(10), Value::None] {
        assert_eq!(copies.call(vec![x(), wrong]).unwrap_err().operator(), "mine.copies");
    }
}

#[test]
fn boxed_results_go_back_to_typed_tensors() {
    on_every_device(|_, device| {
        let y = tensor(call("max", vec![matrix(device)]).unwrap().remove(0));
        assert_eq!((y.shape(), y.dtype()), (vec![], DType::F32));
        assert!(y.clone().into_tensor::<2, Float>().is_err());
        assert!(y.clone().into_tensor::<1, Int>().is_err());
        assert_is(y.into_tensor::<1, Float>().unwrap(), [1], &[5.]);
    });
}

#[test]
fn a_dtype_is_kept_or_refused_and_never_cast() {
    on_every_device(|name, device| {
        let data = TensorData::from([1.5f32]).convert::<bf16>();
        match AnyTensor::from_data(data, device) {
            Ok(x) => assert_eq!(x.dtype(), DType::BF16),
            Err(refusal) => {
                assert_ne!(name, "flex");
                assert_eq!(refusal.kind(), &ErrorKind::UnsupportedDType { dtype: DType::BF16 });
            }
        }
    });
}

#[test]
fn random_numbers_have_their_means_and_variances() {
    on_every_device(|_, device| {
        const LEN: usize = 20_000;
        let ones = || AnyTensor::from_tensor(Tensor::<1>::ones([LEN], device)).unwrap().into();
        let size = || Value::List(vec![Value::Int(LEN as i64)]);
        for (name, args, mean, variance) in [
            ("rand", vec![size()], 0.5, 1.0 / 12.0),
            ("rand_like", vec![ones()], 0.5, 1.0 / 12.0),
            ("randn", vec![size()], 0.0, 1.0),
            ("randn_like", vec![ones()], 0.0, 1.0),
            ("dropout", vec![ones(), 0.75.into(), true.into()], 1.0, 3.0f64),
        ] {
            let y = Registry::new().resolve(name).unwrap().call_on(device, args).unwrap().remove(0);
            let drawn = values(y.into_tensor::<1, Float>().unwrap());
            let moment =
                |power| drawn.iter().map(|x| (x - mean).powi(power)).sum::<f64>() / LEN as f64;
            // Each bound is seven standard deviations or more.
            assert!(moment(1).abs() < 0.05 * variance.sqrt(), "{name}: {}", moment(1));
            assert!((moment(2) / variance - 1.0).abs() < 0.07, "{name}: {}", moment(2));
        }
    });
}

//! What a program computes, and with which operators.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use burn::tensor::{Device, Tensor};
use burn_aten::{
    export::Options,
    registry::{AnyTensor, Parameter, Registry, Schema, Type, Value},
};
use burn_aten_tests::on_every_device;

use super::*;

#[test]
fn every_archive_gives_pytorchs_outputs_with_rewrites_and_without() {
    on_every_device(|_, device| {
        for fixture in [AWKWARD, BERT, FUNCTIONALIZED, LLAMA, SPELLED, STATEFUL] {
            for rewrites in [true, false] {
                let options = Options::new().with_rewrites(rewrites);
                fixture.check_runs(&load(fixture.archive, device, &options).unwrap(), device);
            }
        }
    });
}

/// How often a run calls each of these operators.
fn calls<const N: usize>(fixture: Fixture, options: &Options, names: [&str; N]) -> [usize; N] {
    let device = Device::flex();
    let program = load(fixture.archive, &device, options).unwrap();
    let timings = program.profile(fixture.inputs(0, &device)).unwrap();
    names.map(|name| {
        let is_named = |operator: &str| operator.split('.').any(|part| part == name);
        timings.iter().filter(|timing| is_named(&timing.operator)).map(|timing| timing.calls).sum()
    })
}

#[test]
fn rewrites_bring_a_llama_onto_our_kernels() {
    let (fused, spelled) = (
        ["rms_norm", "swiglu", "rotary_whole_tables", "simplify_mask"],
        ["pow", "silu", "neg", "_assert_tensor_metadata"],
    );
    let (on, off) = (Options::new(), Options::new().with_rewrites(false));
    assert_eq!(calls(LLAMA, &on, fused), [3, 1, 2, 1]);
    assert_eq!(calls(LLAMA, &on, spelled), [0; 4]);
    assert_eq!(calls(LLAMA, &off, fused), [0; 4]);
    assert!(!calls(LLAMA, &off, spelled).contains(&0));
    // The keys and the values are no longer repeated.
    assert_eq!(calls(LLAMA, &on, ["expand"])[0] + 2, calls(LLAMA, &off, ["expand"])[0]);
    assert_eq!(calls(BERT, &on, ["dropout"]), [0]);
}

#[test]
fn what_only_looks_like_a_pattern_stays() {
    let names = ["rms_norm", "geglu", "swiglu", "rotary_whole_tables", "rsqrt", "tanh", "expand"];
    assert_eq!(calls(SPELLED, &Options::new(), names), [1, 1, 0, 0, 2, 1, 1]);
}

fn tensors(names: &[&str]) -> Vec<Parameter> {
    names.iter().map(|&name| Parameter::new(name, Type::Tensor)).collect()
}

#[test]
fn a_user_adds_what_we_lack() {
    let device = Device::flex();
    let Err(Error::Unsupported { missing_operators, .. }) =
        load(CUSTOM.archive, &device, &Options::new())
    else {
        panic!("it has an operator that we lack")
    };
    assert_eq!(missing_operators, ["torch.ops.aten.lerp.Scalar"]);

    let parameters =
        [tensors(&["self", "end"]), vec![Parameter::new("weight", Type::Float)]].concat();
    let with_lerp = |dtype: burn::tensor::DType| {
        let mut registry = Registry::new();
        let kernel = move |args: Vec<Value>| {
            let Ok([start, end, Value::Float(weight)]) = <[Value; 3]>::try_from(args) else {
                unreachable!()
            };
            let (start, end): (Tensor<1>, Tensor<1>) = (start.into_tensor()?, end.into_tensor()?);
            Ok(vec![
                AnyTensor::from_tensor((start.clone() + (end - start) * weight).cast(dtype))?
                    .into(),
            ])
        };
        registry.register(Schema::new(&missing_operators[0], parameters.clone()), kernel).unwrap();
        load(CUSTOM.archive, &device, &Options::new().with_registry(registry)).unwrap()
    };
    CUSTOM.check_runs(&with_lerp(burn::tensor::DType::F32), &device);
    let refusal = with_lerp(burn::tensor::DType::F64).run(CUSTOM.inputs(0, &device)).unwrap_err();
    assert!(
        refusal
            .to_string()
            .starts_with("node lerp: torch.ops.aten.lerp.Scalar: the result must be of float32"),
        "{refusal}"
    );
}

#[test]
fn no_rewrite_goes_round_a_users_operator() {
    let (mut registry, count) = (Registry::new(), Arc::new(AtomicUsize::new(0)));
    let (ours, counter) = (registry.resolve("rsqrt").unwrap(), count.clone());
    let kernel = move |args| {
        counter.fetch_add(1, Ordering::Relaxed);
        ours.call(args)
    };
    registry
        .register(Schema::new("torch.ops.aten.rsqrt.default", tensors(&["self"])), kernel)
        .unwrap();
    let device = Device::flex();
    let program = load(LLAMA.archive, &device, &Options::new().with_registry(registry)).unwrap();
    LLAMA.check_run(&program, 0, &device);
    assert_eq!(count.load(Ordering::Relaxed), 3);
}

#[test]
fn threads_share_a_program() {
    let device = Device::flex();
    let program = LLAMA.load(&device);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| LLAMA.check_runs(&program, &device));
        }
    });
}

#[test]
fn a_clone_has_its_own_buffers() {
    let device = Device::flex();
    let program = STATEFUL.load(&device);
    STATEFUL.check_run(&program, 0, &device);
    let clone = program.clone();
    for each in [program, clone] {
        STATEFUL.check_run(&each, 1, &device);
    }
}

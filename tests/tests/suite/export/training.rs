//! A program as a Burn module.

use std::collections::BTreeMap;

use burn::{
    module::{Module, ModuleVisitor, Param},
    optim::{GradientsParams, ModuleOptimizer},
    store::ModuleRecord,
    tensor::{Device, Gradients, Int, Tensor},
};
use burn_aten::{CrossEntropyOptions, registry::Registry};
use burn_aten_tests::{on_every_device, values};

use super::*;

/// The gradient of each parameter that has one, by its path.
struct Collector<'a> {
    gradients: &'a Gradients,
    path: Vec<String>,
    found: BTreeMap<String, Vec<f64>>,
}

impl ModuleVisitor for Collector<'_> {
    fn enter_module(&mut self, name: &str, _: &str) {
        self.path.push(name.to_owned());
    }

    fn exit_module(&mut self, _: &str, _: &str) {
        self.path.pop();
    }

    fn visit_float<const D: usize>(&mut self, param: &Param<Tensor<D>>) {
        self.found
            .extend(param.val().grad(self.gradients).map(|x| (self.path.join("."), values(x))));
    }
}

#[test]
fn each_parameter_gets_pytorchs_gradient() {
    let flatten = Registry::new().resolve("flatten.using_ints").unwrap();
    on_every_device(|_, device| {
        let device = device.clone().autodiff();
        for fixture in [AWKWARD, BERT, LLAMA, SPELLED, STATEFUL] {
            let program = fixture.load(&device);
            let y = program.run(fixture.inputs(0, &device)).unwrap().remove(0);
            let y: Tensor<1> = flatten.call(vec![y]).unwrap().remove(0).into_tensor().unwrap();
            let gradients = &(y.clone() * y).sum().backward();
            let mut collector = Collector { gradients, path: Vec::new(), found: BTreeMap::new() };
            program.visit(&mut collector);

            let wanted = fixture.tensors("gradient/", &Device::flex());
            assert!(
                collector.found.keys().eq(wanted.iter().map(|(name, _)| name)),
                "{:?}",
                collector.found.keys()
            );
            // Those that are zero in exact arithmetic hold only rounding errors, so all are compared as one.
            let wanted: Vec<f64> = wanted.into_iter().flat_map(|(_, x)| numbers(x)).collect();
            assert_close(
                &collector.found.into_values().flatten().collect::<Vec<_>>(),
                &wanted,
                fixture.name,
            );
        }
    });
}

fn loss(program: &Program, device: &Device) -> Tensor<1> {
    let labels: Tensor<1, Int> = BERT.tensors("labels", device).remove(0).1.into_tensor().unwrap();
    let logits: Tensor<2> =
        program.run(BERT.inputs(0, device)).unwrap().remove(0).into_tensor().unwrap();
    burn_aten::cross_entropy(logits, labels, CrossEntropyOptions::new())
}

fn pytorchs_losses() -> Vec<f64> {
    numbers(BERT.tensors("losses", &Device::flex()).remove(0).1)
}

/// The program after `steps`, and the loss before each.
fn fine_tune(
    mut program: Program,
    mut optimizer: ModuleOptimizer,
    steps: usize,
    device: &Device,
) -> (Program, Vec<f64>) {
    let mut losses = Vec::new();
    for _ in 0..steps {
        let loss = loss(&program, device);
        let gradients = GradientsParams::from_grads(loss.backward(), &program);
        losses.push(burn_aten::item(loss));
        program = optimizer.step(3e-3, program, gradients);
    }
    (program, losses)
}

fn our_adam_w() -> ModuleOptimizer {
    burn_aten::optim::AdamWConfig::new().with_epsilon(1e-8).with_weight_decay(0.01).init()
}

#[test]
fn ten_steps_give_pytorchs_losses() {
    on_every_device(|_, device| {
        let training = device.clone().autodiff();
        let (_, losses) = fine_tune(BERT.load(&training), our_adam_w(), 10, &training);
        assert_close(&losses, &pytorchs_losses(), "our AdamW");
    });
}

#[test]
fn burns_optimizer_trains_a_program_that_was_loaded_for_inference() {
    let device = Device::flex();
    let optimizer =
        burn::optim::AdamWConfig::new().with_epsilon(1e-8).with_weight_decay(0.01).init();
    let (_, losses) = fine_tune(BERT.load(&device).train(), optimizer, 10, &device);
    assert_close(&losses, &pytorchs_losses(), "Burn's AdamW");
}

fn saved_and_loaded(from: Program, into: Program) -> Program {
    into.load_record(ModuleRecord::from_bytes(from.into_record().into_bytes().unwrap()).unwrap())
}

#[test]
fn a_record_holds_the_parameters_and_the_buffers() {
    let (device, training) = (Device::flex(), Device::flex().autodiff());
    let (trained, _) = fine_tune(BERT.load(&training), our_adam_w(), 9, &training);
    let restored = saved_and_loaded(trained.valid(), BERT.load(&device));
    assert_close(&values(loss(&restored, &device)), &pytorchs_losses()[9..], "the last loss");

    let program = STATEFUL.load(&device);
    STATEFUL.check_run(&program, 0, &device);
    STATEFUL.check_run(&saved_and_loaded(program, STATEFUL.load(&device)), 1, &device);
    AWKWARD.check_runs(&saved_and_loaded(AWKWARD.load(&device), AWKWARD.load(&device)), &device);
}

#[test]
fn tied_weights_are_one_parameter() {
    // The embedding, attention, the feed-forward layers and three norms.
    let count = 40 * 16 + (2 * 16 + 2 * 8) * 16 + 3 * 24 * 16 + 3 * 16;
    assert_eq!(LLAMA.load(&Device::flex()).num_params(), count);
}

#[test]
fn a_program_is_a_part_of_a_users_module_and_moves_with_it() {
    #[derive(Module, Debug)]
    struct Wrapper {
        inner: Program,
    }
    let wrapper = Wrapper { inner: AWKWARD.load(&Device::flex()) };
    assert!(wrapper.to_string().contains("pair_doubled"), "{wrapper}");
    on_every_device(|name, device| {
        let moved = wrapper.clone().fork(device);
        AWKWARD.check_runs(&moved.inner, device);
        if name != "flex" {
            let refusal = moved.inner.run(AWKWARD.inputs(0, &Device::flex())).unwrap_err();
            assert!(refusal.to_string().starts_with("input x: it must be on"), "{refusal}");
        }
    });
}

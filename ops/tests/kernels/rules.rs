//! What holds for the rule and the gradient of every operator.

use std::collections::BTreeSet;

use burn_aten_ops::{
    DType,
    operator::{Call, Operation, Pass, Saved},
    shape::{Layout, Spec},
};
use burn_aten_samples::{
    Case, Problem, Sample,
    generate::{FLOATS, Rng},
    host::Host,
};

fn samples(shape: &[usize], dims: &[usize]) -> Vec<(Call, Vec<Spec>)> {
    seeded_samples(shape, dims, 0)
}

fn seeded_samples(shape: &[usize], dims: &[usize], seed: u64) -> Vec<(Call, Vec<Spec>)> {
    let specs = |Sample { call, inputs }| (call, inputs.into_iter().map(|x| x.spec).collect());
    Problem::plain(shape, dims).samples(&mut Rng(seed)).into_iter().map(specs).collect()
}

#[test]
fn every_operator_has_a_sample() {
    let sampled: BTreeSet<_> =
        samples(&[3, 4], &[1]).iter().map(|(call, _)| call.variant()).collect();
    assert_eq!(sampled, Call::VARIANTS.iter().copied().collect());
}

/// Whether an input is one that no gradient reaches.
fn is_constant(call: &Call, at: usize, spec: &Spec) -> bool {
    !spec.dtype.is_float() || matches!((call, at), (Call::CrossEntropy(_) | Call::Rotary(_), 1..))
}

/// The specs of what a pass gives for the gradient of the first output.
fn results(pass: &Pass, inputs: &[Spec], outputs: &[Spec]) -> Vec<Spec> {
    let saved = pass.saved.iter().map(|saved| match *saved {
        Saved::Input(at) => &inputs[at],
        Saved::Output(at) => &outputs[at],
        Saved::ThisOutput => &outputs[0],
    });
    let mut specs: Vec<Spec> = saved.cloned().collect();
    specs.insert(pass.grad_at, outputs[0].clone());
    pass.operations.iter().fold(specs, |specs, operation| match (operation, &specs[..]) {
        (Operation::Call(call), _) => call.outputs(&specs).unwrap().to_vec(),
        (Operation::View(view), [x]) if view.fits(&x.shape) => {
            vec![Spec::new(&view.shape(&x.shape), x.dtype)]
        }
        _ => panic!("{operation:?} does not take {specs:?}"),
    })
}

#[test]
fn a_gradient_has_the_spec_of_its_input() {
    // Some operators draw their options, so one seed does not give them all.
    for (call, inputs) in (0..12).flat_map(|seed| seeded_samples(&[3, 4, 6], &[1], seed)) {
        let outputs = call.outputs(&inputs).unwrap();
        for chosen in 1..1 << inputs.len() {
            let wanted: Vec<bool> = (0..inputs.len()).map(|at| chosen >> at & 1 == 1).collect();
            let Some(gradient) = call.gradient(&inputs, &wanted) else { continue };
            for pass in &gradient.passes {
                let of_inputs: Vec<Spec> =
                    pass.of_inputs.iter().map(|&at| inputs[at].clone()).collect();
                assert_eq!(results(pass, &inputs, &outputs), of_inputs, "{call:?} for {wanted:?}");
            }
            for at in (0..inputs.len()).filter(|&at| wanted[at]) {
                let serving = gradient.passes.iter().filter(|pass| pass.of_inputs.contains(&at));
                assert_eq!(serving.count(), 1, "{call:?} for {wanted:?}");
                assert!(!is_constant(&call, at, &inputs[at]), "{call:?} for {wanted:?}");
            }
        }
    }
}

/// A server gets calls with any tensors, and has only the rule to keep them from the kernel.
#[test]
fn the_kernel_runs_on_whatever_the_rule_accepts() {
    let rng = &mut Rng(0);
    let shapes: [&[usize]; 9] =
        [&[], &[0], &[4], &[1, 1], &[3, 1], &[3, 0], &[3, 2], &[3, 4], &[2, 3, 4]];
    let dtypes = [&FLOATS[..], &[DType::I64, DType::Bool]].concat();
    let (mut accepted, mut refused) = (0, 0);
    for (call, inputs) in samples(&[3, 4], &[1]) {
        for _ in 0..200 {
            let mut specs = inputs.clone();
            let at = rng.below(specs.len());
            match rng.below(5) {
                0 => specs.truncate(at),
                1 => specs.push(specs[at].clone()),
                2 => specs[at].dtype = rng.pick(&dtypes),
                3 => specs[at].shape = rng.pick(&shapes).into(),
                _ => specs = vec![Spec::new(rng.pick(&shapes), rng.pick(&dtypes)); specs.len()],
            }
            let Ok(outputs) = call.outputs(&specs) else {
                refused += 1;
                continue;
            };
            let zeros =
                |x: &Spec| Host::new(x.dtype, Layout::contiguous(&x.shape), std::iter::repeat(0.0));
            let results = Case::new(call.clone(), specs.iter().map(zeros)).on_cpu();
            assert!(results.iter().map(Host::spec).eq(outputs), "{call:?} of {specs:?}");
            accepted += 1;
        }
    }
    assert!(accepted > 1000 && refused > 1000, "{accepted} accepted, {refused} refused");
}

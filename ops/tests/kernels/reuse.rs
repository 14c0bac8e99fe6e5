//! Results that are written over an input or into `out`.

use burn_aten_ops::{
    DType,
    cpu::{self, Produced, Source},
    operator::Call,
    operators::activation::{Activate, Activation},
    shape::Layout,
};
use burn_aten_samples::{
    Case, Problem,
    generate::{Arrangement, Rng},
    host::Host,
};

use crate::{
    harness::check_with,
    sweeps::{SMALL, each_kind},
};

fn cases() -> impl Iterator<Item = Case> {
    let small = (0..120).flat_map(|seed| {
        let mut rng = Rng(seed);
        let (shape, dims) = rng.pick(&SMALL);
        Problem::random(shape, dims, &mut rng).cases(rng)
    });
    let threaded = |rng: &mut Rng| {
        let shape = rng.pick(&[[2, 270_001], [701, 769]]);
        Problem::plain(&shape, &[rng.below(2)])
    };
    let long = |rng: &mut Rng| Problem::random(&[3, 9001], &[rng.below(2)], rng);
    small.chain((0..6).flat_map(move |seed| each_kind(long, seed))).chain(each_kind(threaded, 0))
}

/// Asserts that `after` differs from `before` in its elements alone.
fn assert_gaps_intact(before: &Host, after: &Host) {
    let mut expected = before.clone();
    expected.write(after.bits());
    assert!(expected == *after, "bytes between the elements changed");
}

#[test]
fn uniquely_owned_inputs_give_right_results() {
    check_with(cases(), |case| {
        let mut inputs = case.inputs.clone();
        let sources: Vec<_> = inputs.iter_mut().map(|x| Source::Unique(x.output())).collect();
        let produced = cpu::run(&case.call, &sources, None).unwrap();
        let reused = match produced[0] {
            Produced::Input(slot) => Some(slot),
            _ => None,
        };
        for (slot, (before, after)) in case.inputs.iter().zip(&inputs).enumerate() {
            assert!(reused == Some(slot) || before == after, "input {slot} changed");
        }
        let mut outputs = Vec::new();
        if let Some(slot) = reused {
            assert!(inputs[slot].layout.is_disjoint(), "an input that overlaps itself was reused");
            assert_gaps_intact(&case.inputs[slot], &inputs[slot]);
            outputs.push(inputs[slot].clone());
        }
        outputs.extend(produced.into_iter().skip(reused.iter().len()).map(Host::from_fresh));
        outputs
    });
}

#[test]
fn a_contiguous_input_is_reused_when_the_call_allows_it() {
    let rng = &mut Rng(0);
    let problem = Problem::plain(&[5, 70], &[1]);
    for sample in problem.samples(rng).into_iter().filter(|sample| sample.call.placement().in_place)
    {
        let case = problem.case(sample, None, rng);
        let dense = |x: &Host| Host::new(x.dtype, Layout::contiguous(&x.layout.shape), x.values());
        let mut inputs: Vec<Host> = case.inputs.iter().map(dense).collect();
        let sources: Vec<_> = inputs.iter_mut().map(|x| Source::Unique(x.output())).collect();
        let produced = cpu::run(&case.call, &sources, None).unwrap();
        assert!(matches!(produced[0], Produced::Input(_)), "{case}");
    }
}

#[test]
fn a_fitting_out_takes_the_first_result_if_that_is_a_float() {
    check_with(cases(), |case| {
        let spec = case.specs().remove(0);
        let rng = &mut Rng(case.inputs[0].layout.strides.iter().sum::<isize>() as u64);
        let layout = rng.pick(&Arrangement::ALL).disjoint().layout(&spec.shape, rng);
        let blank = Host::blank(spec.dtype, layout);
        let mut out = blank.clone();
        let sources: Vec<_> = case.inputs.iter().map(|x| Source::Shared(x.input())).collect();
        let produced = cpu::run(&case.call, &sources, Some(out.output())).unwrap();
        if !spec.dtype.is_float() {
            assert!(out == blank, "an out of {} was written to", out.dtype);
            return produced.into_iter().map(Host::from_fresh).collect();
        }
        assert!(matches!(produced[0], Produced::Out), "out was not used: {:?}", out.layout);
        assert_gaps_intact(&blank, &out);
        [out].into_iter().chain(produced.into_iter().skip(1).map(Host::from_fresh)).collect()
    });
}

#[test]
fn an_out_that_does_not_fit_is_left_alone() {
    let x = Host::new(DType::F32, Layout::contiguous(&[2, 3]), [0.0; 6]);
    for blank in [
        Host::blank(DType::F32, Layout::contiguous(&[3, 2])),
        Host::blank(DType::F64, Layout::contiguous(&[2, 3])),
        Host::blank(DType::F32, Layout::new(&[2, 3], &[0, 1], 0)),
        Host::blank(DType::F32, Layout::new(&[2, 3], &[2, 1], 0)),
    ] {
        let (call, mut out) = (Call::from(Activate(Activation::Sigmoid)), blank.clone());
        let mut produced =
            cpu::run(&call, &[Source::Shared(x.input())], Some(out.output())).unwrap();
        assert_eq!(Host::from_fresh(produced.remove(0)).values(), [0.5; 6]);
        assert!(out == blank, "{} {:?} was written to", out.dtype, out.layout);
    }
}

//! The ways that only tensors far larger than the caches take.
//!
//! An input repeats a few rows, so the reference of those says what every row must be.

use burn_aten_ops::{
    DType::{self, BF16, F16, F32},
    cpu::{self, Input, Memory, Produced, Source},
    operator::Call,
    operators::{
        activation::{Activate, Activation},
        copy::RowMajorCopy,
        gate::GateBackward,
        matmul::Matmul,
        softmax::{Softmax, SoftmaxForm},
        tanh::Tanh,
    },
    shape::{DimSet, Layout, View},
};
use burn_aten_samples::{
    Case,
    generate::{Arrangement, Rng},
    host::Host,
};

use crate::harness::{check, check_with, ordinary};

/// Runs `case` on inputs that are repeated until the first result has `bytes`. Asserts that its
/// repeats are alike, and gives one of them.
fn repeated(case: &Case, bytes: usize) -> Vec<Host> {
    let first = &case.inputs[0];
    let count = bytes.div_ceil(first.layout.len() * first.dtype.size());
    let sources = case.inputs.iter().map(|x| {
        let mut layout = x.layout.clone();
        (layout.shape[0], layout.strides[0]) = (count, 0);
        Source::Shared(Input::new(x.bytes(), x.dtype, layout))
    });
    // Only the pool's buffers start on a cache line, as streamed stores need.
    let outputs = cpu::run_in(Memory::Pool, &case.call, &sources.collect::<Vec<_>>(), None);
    let one = |produced| {
        let Produced::Fresh(buffer) = produced else { panic!("no buffer was on offer") };
        let (dtype, lease) = (buffer.dtype(), buffer.into_lease());
        // SAFETY: every byte of a buffer's lease is written.
        let all = unsafe { lease.memory().assume_init_ref() };
        let mut repeats = all.chunks(all.len() / count);
        let bytes = repeats.next().unwrap();
        assert!(repeats.all(|repeat| repeat == bytes), "the repeats differ");
        Host::from_bytes(dtype, Layout::contiguous(&first.layout.shape), bytes)
    };
    outputs.unwrap().into_iter().map(one).collect()
}

fn rows(len: usize, dtype: DType, seed: u64) -> Host {
    ordinary(&[1, 7, len], dtype, Arrangement::Contiguous, &mut Rng(seed))
}

#[test]
fn outputs_that_are_stored_past_the_caches() {
    let softmax = Softmax { dim: 2, form: SoftmaxForm::Plain, dtype: F32 };
    let copy = |view: View| {
        let mut x = rows(2048, F32, 0);
        x.layout = x.layout.viewed(&view).unwrap();
        Case::new(RowMajorCopy, [x])
    };
    let cases = [
        Case::new(softmax, [rows(1024, F32, 0)]),
        // These rows are not whole cache lines.
        Case::new(softmax, [rows(1031, F32, 0)]),
        Case::new(GateBackward(Activation::Silu), [0, 1, 2].map(|seed| rows(1024, F32, seed))),
        copy(View::Flip(DimSet::one(1))),
        copy(View::Flip(DimSet::one(2))),
        copy(View::slice(&[1, 7, 2048], 2, Some(1), None, 2).unwrap()),
    ];
    check_with(cases, |case| repeated(case, 32 << 20));
}

#[test]
fn halves_that_are_looked_up_in_a_table() {
    let calls = [Call::from(Activate(Activation::Gelu)), Tanh.into()];
    let cases =
        calls.into_iter().zip([BF16, F16]).map(|(f, dtype)| Case::new(f, [rows(1031, dtype, 0)]));
    check_with(cases, |case| repeated(case, 2 << 20));
}

#[test]
fn long_sums_lose_no_terms() {
    let tenths = |shape: &[usize], strides: &[isize]| {
        let mut x = Host::new(F32, Layout::contiguous(&[2 << 16]), std::iter::repeat(0.1));
        x.layout = Layout::new(shape, strides, 0);
        x
    };
    let (k, product) = (1 << 16, Matmul::new(F32));
    let narrow = [tenths(&[2, 1, k], &[0, 0, 1]), tenths(&[2, k, 2], &[0, 2, 1])];
    check([Case::new(product, narrow)]);

    // The last part of this sum is shorter than a vector.
    let k = (1 << 24) + 1;
    let ones = vec![1f32; k];
    let zero_then_ones = [&[0.0], &ones[1..]].concat();
    let operands = [(&ones, [2, 1, k], [0, 0, 1]), (&zero_then_ones, [2, k, 1], [0, 1, 0])];
    let sources = operands.map(|(values, shape, strides)| {
        Source::Shared(Input::new(
            bytemuck::cast_slice(values),
            F32,
            Layout::new(&shape, &strides, 0),
        ))
    });
    let sums = Host::from_fresh(cpu::run(&product.into(), &sources, None).unwrap().remove(0));
    assert_eq!(sums.values(), [f64::from(1 << 24); 2]);
}

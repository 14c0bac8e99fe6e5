//! The engine under kernels of the tests' own: what it can feed them, and what it keeps them from.

#![forbid(unsafe_code)]

use burn_aten_ops::{
    DType,
    cpu::{
        self, Add, Buffer, Floats, moves,
        walk::{Cost, FloatKernel, Group, In, LaneOut, Nest, Out},
    },
    shape::{DimSet, Layout},
};
use burn_aten_samples::{
    generate::{Arrangement, FLOATS, Fill, OTHERS, Rng},
    host::Host,
};
use fearless_simd::Simd;

/// Writes the sum of its inputs to `y`, and each lane's total of the first input to `totals`.
#[derive(Clone, Copy)]
struct Adder {
    inputs: [In; 6],
    y: Option<Out>,
    totals: Option<LaneOut>,
}

impl Adder {
    fn of(x: In, y: Option<Out>, totals: Option<LaneOut>) -> Self {
        Self { inputs: [x; 6], y, totals }
    }
}

impl FloatKernel for Adder {
    fn run<S: Simd, V: Floats<S>>(&self, group: &mut Group<'_, S, V>) {
        if let Some(slot) = self.totals {
            let [totals] = group.fold(Add, [self.inputs[0]], [], |x, []| x);
            group.write(slot, &totals);
        }
        if let Some(y) = self.y {
            group.map(self.inputs, [], [y], |[a, b, c, d, e, f], []| [a + b + c + d + e + f]);
        }
    }
}

const SHAPE: [usize; 2] = [5, 70];

fn zeros(layout: Layout) -> Host {
    Host::new(DType::F32, layout, std::iter::repeat(0.0))
}

fn matrix() -> Host {
    zeros(Layout::contiguous(&SHAPE))
}

fn scratch() -> Buffer {
    Buffer::scratch(DType::F32, &SHAPE).unwrap()
}

#[test]
fn eight_slots_hold_any_dtype_positions_and_constants() {
    let rng = &mut Rng(0);
    for (dtype, dim) in OTHERS.into_iter().flat_map(|dtype| [(dtype, 0), (dtype, 1)]) {
        let dims = DimSet::one(dim);
        let mut draw = |dtype| {
            let layout = rng.pick(&Arrangement::ALL).layout(&SHAPE, rng);
            let values = Fill::Ties.values(dtype, layout.len(), rng);
            Host::new(dtype, layout, values.into_iter().map(f64::abs))
        };
        let hosts = [DType::F32, dtype, DType::Bool, FLOATS[dtype.size() % 4]].map(&mut draw);
        let values = hosts.each_ref().map(Host::values);
        let index = |at: usize| [at / SHAPE[1], at % SHAPE[1]][dim] as f64;
        let sum = |at: usize| values.iter().map(|x| x[at]).sum::<f64>() + index(at) + 0.5;
        for level in cpu::levels() {
            let (mut y, mut totals) = (matrix(), zeros(Layout::contiguous(&dims.collapse(&SHAPE))));
            let (inputs, counting) =
                (hosts.each_ref().map(Host::input), Layout::counting(&SHAPE, dims));
            let (mut output, mut lane_output) = (y.output(), totals.output());
            let mut nest = Nest::along(dims);
            let [a, b, c, d] = inputs.each_ref().map(|x| nest.input(x));
            let kernel = Adder {
                inputs: [a, b, c, d, nest.positions(&counting), nest.input_or(None, &0.5)],
                y: Some(nest.output(&mut output)),
                totals: Some(nest.lane_output(&mut lane_output)),
            };
            cpu::with_level(level, || nest.run_floats(Cost::Light, kernel));
            assert_eq!(y.values(), (0..350).map(sum).collect::<Vec<_>>(), "{dtype} at {level}");
            assert_eq!(totals.values().iter().sum::<f64>(), values[0].iter().sum());
        }
    }
}

#[test]
fn positions_that_f32_cannot_count_are_f64() {
    for (len, dtype) in [(1 << 24, DType::F32), ((1 << 24) + 2, DType::F64)] {
        let (counting, mut nest) = (Layout::contiguous(&[len]), Nest::elementwise());
        nest.positions(&counting);
        assert_eq!(nest.float_dtype(), dtype);
    }
}

#[test]
#[should_panic = "must be of this nest, and be Output"]
fn a_kernel_cannot_write_to_an_input() {
    let (x, mut y) = (matrix(), matrix());
    // Slot 0 is an output in another nest, and an input in this one.
    let stolen = Nest::elementwise().output(&mut y.output());
    let (input, mut nest) = (x.input(), Nest::elementwise());
    let kernel = Adder::of(nest.input(&input), Some(stolen), None);
    nest.run_floats(Cost::Light, kernel);
}

#[test]
#[should_panic = "must be of this nest, and be Input"]
fn a_kernel_cannot_read_an_output() {
    let (stolen, mut buffer) = (Nest::elementwise().input(&matrix().input()), scratch());
    let (mut output, mut nest) = (buffer.output(), Nest::elementwise());
    let kernel = Adder::of(stolen, Some(nest.output(&mut output)), None);
    nest.run_floats(Cost::Light, kernel);
}

/// Runs an [`Adder`] along the rows of a matrix, with `y` as an output of either kind.
fn add_into(mut y: Host, per_lane: bool) {
    let x = matrix();
    let (input, mut output, mut nest) = (x.input(), y.output(), Nest::along(DimSet::one(1)));
    let kernel = match (nest.input(&input), per_lane) {
        (x, true) => Adder::of(x, None, Some(nest.lane_output(&mut output))),
        (x, false) => Adder::of(x, Some(nest.output(&mut output)), None),
    };
    nest.run_floats(Cost::Light, kernel);
}

#[test]
#[should_panic = "must not overlap itself"]
fn an_output_cannot_repeat_an_element() {
    add_into(zeros(Layout::new(&SHAPE, &[0, 1], 0)), false);
}

#[test]
#[should_panic = "must have an element for each"]
fn an_output_cannot_be_broadcast() {
    add_into(zeros(Layout::contiguous(&[70])), false);
}

#[test]
#[should_panic = "must have an element for each"]
fn lanes_cannot_share_an_output() {
    add_into(zeros(Layout::contiguous(&[1, 1])), true);
}

#[test]
#[should_panic = "must write every output"]
fn a_kernel_cannot_skip_an_output() {
    let (x, mut buffer) = (matrix(), scratch());
    let (input, mut output, mut nest) = (x.input(), buffer.output(), Nest::elementwise());
    let kernel = Adder::of(nest.input(&input), None, None);
    nest.output(&mut output);
    nest.run_floats(Cost::Light, kernel);
}

#[test]
#[should_panic = "must be written before it is read"]
fn one_half_written_twice_is_not_the_whole() {
    let mut buffer = scratch();
    let [mut left, _] = buffer.output().split_at(1, 35);
    moves::fill(&mut left, 1.0);
    moves::fill(&mut left, 1.0);
    buffer.into_vec::<f32>();
}

use std::collections::HashSet;

use burn_aten_ops::{
    ErrorKind,
    operators::{
        activation::{Activate, Activation},
        arg_extremum::ArgExtremum,
        copy::RowMajorCopy,
        extrema::Side,
        norm::Norm,
        rms_norm::RmsNormBackward,
        softmax::{Softmax, SoftmaxForm},
    },
    shape::{DimSet, Span, View},
};
use burn_aten_samples::{Problem, Sample, generate::Rng};

use super::*;
use crate::is_ours;

// The slots of a call with one input and one output.
const X: usize = 0;
const Y: usize = 1;
const COPY: Call = Call::RowMajorCopy(RowMajorCopy);
const DEVICES: [Limits; 2] = [Limits::WEBGPU, Limits::H100];

fn floats(shape: &[usize]) -> Tensor {
    Tensor::dense(shape, DType::F32)
}

fn viewed(x: Tensor, view: &View) -> Tensor {
    Tensor { layout: x.layout.viewed(view).unwrap(), ..x }
}

fn softmax(dim: usize) -> Call {
    Softmax { dim, form: SoftmaxForm::Plain, dtype: DType::F32 }.into()
}

fn argmax(dim: usize) -> Call {
    ArgExtremum { dims: DimSet::one(dim), side: Side::Max, index: DType::I64 }.into()
}

/// The samples that have a plan.
fn samples(problem: &Problem) -> Vec<Sample> {
    problem.samples(&mut Rng(0)).into_iter().filter(|sample| is_ours(&sample.call)).collect()
}

fn plan_of(sample: &Sample, limits: &Limits) -> Checked<Plan> {
    let inputs: Vec<_> =
        sample.inputs.iter().map(|x| Tensor::dense(&x.spec.shape, x.spec.dtype)).collect();
    Plan::new(&sample.call, &inputs, limits)
}

fn launches(call: &Call, x: Tensor, limits: &Limits) -> Vec<Launch> {
    Plan::new(call, &[x], limits).unwrap().launches
}

fn only(call: &Call, x: Tensor, limits: &Limits) -> Launch {
    let [launch] = launches(call, x, limits).try_into().unwrap();
    launch
}

fn traversals(call: &Call, x: Tensor, limits: &Limits) -> Vec<Traversal> {
    launches(call, x, limits).iter().map(|launch| launch.program.traversal).collect()
}

fn access(launch: &Launch, slot: usize) -> Access {
    launch.program.bound(slot).access
}

#[test]
fn teams_are_as_small_as_keeps_the_device_busy() {
    let team = |rows, len| only(&argmax(1), floats(&[rows, len]), &Limits::H100).team;
    assert_eq!([4, 128, 2048, 16_384].map(|len| team(65_536, len)), [1, 8, 32, 256]);
    assert_eq!([65_536, 8192, 64].map(|rows| team(rows, 2048)), [32, 64, 128]);
}

#[test]
fn rows_stay_in_registers_while_they_fit() {
    for (limits, longest) in [(Limits::WEBGPU, 8192), (Limits::H100, 32_768)] {
        for len in [256, 4097, longest] {
            assert_eq!(
                traversals(&softmax(1), floats(&[1024, len]), &limits),
                [Traversal::Resident]
            );
        }
        assert_eq!(
            traversals(&softmax(1), floats(&[1024, longest + 4]), &limits),
            [Traversal::Streamed]
        );
    }
}

#[test]
fn a_resident_row_fills_two_thirds_of_its_tiles() {
    for len in (256..=32_768).step_by(124) {
        let Launch { program, team, .. } = only(&softmax(1), floats(&[4096, len]), &Limits::H100);
        assert!(3 * len >= 2 * team * program.depth * program.width, "{len}");
    }
}

#[test]
fn longer_rows_stay_in_shared_memory_while_a_third_fits() {
    let plan = |len| {
        let program =
            only(&softmax(1), Tensor::dense(&[1024, len], DType::BF16), &Limits::H100).program;
        (program.units, (program.cached_steps * program.width).min(len))
    };
    assert_eq!([50_257, 100_000].map(plan), [(512, 50_257), (1024, 100_000)]);
    assert_eq!([262_144, 400_000].map(plan), [(1024, 222 << 9), (256, 0)]);
}

#[test]
fn odd_rows_have_aligned_vectors_where_the_device_allows() {
    let launch = only(&softmax(1), floats(&[1024, 4099]), &Limits::H100);
    assert_eq!((launch.program.ragged, launch.program.width), (Some(Y), 4));
    assert_eq!([X, Y].map(|slot| access(&launch, slot)), [Access::Vector; 2]);
    // The rows of a padded input and of its dense result are not in step.
    let padded = Tensor { layout: Layout::new(&[1024, 4099], &[4224, 1], 0), dtype: DType::F32 };
    let launch = only(&softmax(1), padded, &Limits::H100);
    assert_eq!([X, Y].map(|slot| access(&launch, slot)), [Access::Strided, Access::Vector]);
}

#[test]
fn a_result_overwrites_an_input_only_where_that_is_safe() {
    let overwrites = |call: &Call, inputs: &[Tensor], input: usize| {
        let mut plan = Plan::new(call, inputs, &Limits::H100).unwrap();
        plan.overwrite(input, &inputs[input]);
        let shared = plan.output_buffers[0] == input;
        assert_eq!(shared, plan.allocations[0] == 0);
        shared
    };
    let x = || floats(&[1001, 1001]);
    assert!(overwrites(&Activate(Activation::Silu).into(), &[x()], 0));
    assert!(overwrites(&softmax(1), &[x()], 0));
    // Another dtype, another layout, a lane in several parts, and an input that is read again.
    assert!(!overwrites(&softmax(1), &[Tensor::dense(&[1001, 1001], DType::F16)], 0));
    assert!(!overwrites(&COPY, &[viewed(x(), &View::Permute([1, 0][..].into()))], 0));
    assert!(!overwrites(&softmax(0), &[floats(&[1 << 24])], 0));
    for weight_grad in [false, true] {
        let call = RmsNormBackward { dims: DimSet::one(1), eps: 0.0, weight_grad }.into();
        assert_eq!(overwrites(&call, &[x(), x(), floats(&[1001])], 0), !weight_grad);
    }
}

#[test]
fn few_long_lanes_are_split_among_cubes() {
    for limits in DEVICES {
        for call in [softmax(0), argmax(0)] {
            let [partial, finish] =
                launches(&call, floats(&[1 << 24]), &limits).try_into().unwrap();
            assert_eq!(
                [partial.program.traversal, finish.program.traversal],
                [Traversal::Partial, Traversal::Finish]
            );
            assert!(partial.parts * partial.program.units > limits.busy_units / 2);
            assert_eq!(finish.stored, partial.parts);
        }
    }
}

#[test]
fn an_outer_dim_is_read_across_columns() {
    for limits in DEVICES {
        let launch = &launches(&argmax(0), floats(&[4096, 4096]), &limits)[0];
        assert_eq!((launch.program.lanes, launch.spacing, launch.team), (4, 32, 8));
        assert_eq!(access(launch, X), Access::Vector);
    }
}

#[test]
fn loads_have_128_bits_where_aligned_and_as_many_values_where_not() {
    let limits = Limits { reinterprets: false, ..Limits::H100 };
    for (dtype, len, width, values) in [
        (DType::F32, 8192, 4, 16),
        (DType::BF16, 8192, 8, 32),
        (DType::F64, 8192, 2, 16),
        (DType::U8, 8192, 16, 32),
        (DType::F32, 8190, 2, 16),
        (DType::F32, 8191, 1, 16),
    ] {
        let program = only(&argmax(1), Tensor::dense(&[4096, len], dtype), &limits).program;
        assert_eq!((program.width, program.width * program.depth), (width, values));
    }
    let silu = Activate(Activation::Silu).into();
    let [tail, body] = launches(&silu, floats(&[1001, 1001]), &Limits::H100).try_into().unwrap();
    assert_eq!((tail.extent, tail.offsets[X], body.program.width), (1, 1_002_000, 4));
}

#[test]
fn copies_are_tiled_or_vectorised() {
    let copy = |view: View| only(&COPY, viewed(floats(&[512, 512]), &view), &Limits::H100);
    let turned = copy(View::Permute([1, 0][..].into())).program;
    assert_eq!(
        (turned.traversal, turned.square_side(), turned.width),
        (Traversal::Transpose, 64, 4)
    );
    let flip = copy(View::Flip(DimSet::one(1)));
    assert_eq!([X, Y].map(|slot| access(&flip, slot)), [Access::Reversed, Access::Vector]);
    let stepped = copy(View::along(&[512, 512], 1, Span { start: 1, len: 256, step: 2 }));
    assert_eq!([X, Y].map(|slot| access(&stepped, slot)), [Access::Strided, Access::Vector]);
}

#[test]
fn a_device_without_narrow_addresses_gets_wide_ones() {
    let flipped = || viewed(floats(&[6]), &View::Flip(DimSet::one(0)));
    assert!(!only(&COPY, flipped(), &Limits::H100).wide);
    assert!(only(&COPY, flipped(), &Limits { narrow_addresses: false, ..Limits::H100 }).wide);
}

#[test]
fn addresses_are_wide_only_where_they_must_be() {
    let bytes = |len| Tensor::dense(&[len], DType::U8);
    assert!(!launches(&argmax(0), bytes(1 << 31), &Limits::H100)[0].wide);
    assert!(launches(&argmax(0), bytes(1 << 33), &Limits::H100)[0].wide);
    let refusal = Plan::new(&argmax(0), &[bytes(1 << 33)], &Limits::WEBGPU);
    assert!(matches!(refusal, Err(ErrorKind::TooLarge { .. })));
}

#[test]
fn a_result_beyond_the_largest_buffer_is_refused() {
    let x = viewed(floats(&[1]), &View::Expand([1 << 26][..].into()));
    let refusal = Plan::new(&COPY, &[x], &Limits::WEBGPU);
    assert_eq!(refusal, Err(ErrorKind::OutOfMemory { bytes: 1 << 28 }));
}

#[test]
fn what_surely_fits_is_never_refused() {
    let limits = Limits::WEBGPU;
    let most = (0..40).map(|power| 1 << power).rfind(|&len| limits.surely_fit(len)).unwrap();
    // Lanes of one element have the most statistics for their size.
    let problem = Problem { dtype: DType::F64, ..Problem::plain(&[most, 1], &[1]) };
    for sample in samples(&problem) {
        let specs: Vec<_> = sample.inputs.iter().map(|x| x.spec.clone()).collect();
        let outputs = sample.call.outputs(&specs).unwrap();
        let fits =
            specs.iter().chain(&outputs).all(|x| limits.surely_fit(x.shape.iter().product()));
        assert!(!fits || plan_of(&sample, &limits).is_ok(), "{:?}", sample.call);
    }
}

#[test]
fn only_the_products_are_left_to_burn() {
    for sample in Problem::plain(&[4, 6], &[1]).samples(&mut Rng(0)) {
        let planned = plan_of(&sample, &Limits::WEBGPU).is_ok();
        assert_eq!(planned, is_ours(&sample.call), "{:?}", sample.call);
    }
}

#[test]
fn empty_results_launch_nothing_and_empty_norms_are_filled() {
    assert_eq!(traversals(&softmax(1), floats(&[3, 0]), &Limits::WEBGPU), []);
    for (p, value) in [(2.0, 0.0), (-1.0, f64::INFINITY)] {
        let norm = Norm { dims: DimSet::one(1), p, dtype: DType::F32 }.into();
        let launch = only(&norm, floats(&[3, 0]), &Limits::WEBGPU);
        assert_eq!((launch.program.inputs, launch.parameters), (0, vec![value]));
    }
}

#[test]
fn a_growing_row_needs_few_programs() {
    for limits in DEVICES {
        let program = |len| only(&softmax(1), floats(&[9, len]), &limits).program;
        assert_eq!((1..=256).map(program).collect::<HashSet<_>>().len(), 1);
        assert!((1..=8192).map(program).collect::<HashSet<_>>().len() <= 20);
        let program = |len| only(&softmax(1), floats(&[1024, len]), &limits).program;
        assert!((1..=8192).map(program).collect::<HashSet<_>>().len() <= 40);
    }
}

#[test]
fn every_launch_covers_its_task_within_the_limits() {
    let lens = [1, 3, 32, 257, 4096, 70_001, 1 << 22];
    let shapes = lens.iter().flat_map(|&rows| lens.map(|len| [rows, len]));
    let mut folded = false;
    for shape in shapes.filter(|[rows, len]| rows * len < 1 << 30) {
        for (device, dim) in DEVICES.into_iter().flat_map(|device| [(device, 0), (device, 1)]) {
            let limits = Limits { buffer_bytes: u64::MAX, ..device };
            for sample in samples(&Problem::plain(&shape, &[dim])) {
                for launch in plan_of(&sample, &limits).unwrap().launches {
                    check(&launch, &limits);
                    folded |= launch.grid[1] > 1;
                }
            }
        }
    }
    assert!(folded, "some grid must be past 65,535 cubes");
}

fn check(launch: &Launch, limits: &Limits) {
    let Program { units, depth, width, traversal, outputs, .. } = launch.program;
    assert!(units <= limits.units && width * depth <= limits.registers, "{launch:?}");
    assert!(launch.team * launch.spacing <= units, "{launch:?}");
    // WebGPU has 8 storage bindings, and CubeCL takes one for the scalar arguments.
    assert!(launch.reads.len() + launch.writes.len() < 8, "{launch:?}");
    assert!(launch.grid.iter().zip(limits.grid).all(|(&cubes, most)| cubes <= most), "{launch:?}");
    let cubes: usize = launch.grid.iter().map(|&cubes| cubes as usize).product();
    assert!(
        cubes / launch.parts * (units / launch.team) >= walk::count(&launch.kept),
        "{launch:?}"
    );
    let steps = launch.parts * launch.rounds * depth * launch.team;
    let only_merges = traversal == Traversal::Finish && outputs == 0;
    assert!(
        only_merges || traversal == Traversal::Scatter || steps >= walk::count(&launch.reduced),
        "{launch:?}"
    );
}

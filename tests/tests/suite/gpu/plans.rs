//! Every way of walking a task.

use burn_aten::{
    __private::plan::{Activation, Call, DimSet, Layout, Side, SoftmaxForm, Span, View},
    registry::DType,
};
use burn_aten_kernels::plan::{Limits, Stage};
use burn_aten_tests::alone;
use burn_cubecl::cubecl::launched::LaunchedKernels;

use super::harness::{
    Host, compare, folds, maps, on_gpu, own_limits, plan, some_folds, tiny_limits,
};

fn floats(layout: Layout) -> Host {
    Host::seeded(layout, DType::F32, 1)
}

fn rows(lanes: usize, len: usize) -> Host {
    floats(Layout::contiguous(&[lanes, len]))
}

fn columns(lanes: usize, len: usize) -> Host {
    floats(Layout::new(&[lanes, len], &[1, lanes as isize], 0))
}

fn softmax() -> Call {
    Call::Softmax { dim: 1, form: SoftmaxForm::Plain, dtype: DType::F32 }
}

#[test]
fn every_plan_folds_with_planes_and_without() {
    // The input, then its softmax's first stage, team, elements per chunk and lanes per chunk.
    let cases = [
        (rows(9, 4), Stage::Resident, 1, 4, 1),
        (rows(9, 16), Stage::Resident, 4, 4, 1),
        (rows(5, 124), Stage::Resident, 32, 4, 1),
        (rows(5, 600), Stage::Streamed, 32, 4, 1),
        (rows(5, 301), Stage::Streamed, 32, 1, 1),
        (rows(1, 4000), Stage::Partial, 32, 4, 1),
        (columns(40, 2), Stage::Resident, 2, 4, 4),
        (columns(40, 7), Stage::Streamed, 2, 4, 4),
        (columns(8, 300), Stage::Partial, 16, 4, 4),
    ];
    for limits in [true, false].map(tiny_limits) {
        for (x, stage, team, width, lanes) in &cases {
            let launch = plan(&limits, &softmax(), std::slice::from_ref(x)).launches.remove(0);
            let program = launch.program;
            assert_eq!(
                (program.stage, launch.team, program.width, program.lanes, program.planes),
                (*stage, *team, *width, *lanes, limits.plane > 1)
            );
            for (call, inputs) in some_folds(x) {
                compare(&limits, &call, &inputs);
            }
        }
    }
}

#[test]
fn every_fold_merges_its_parts() {
    for (call, inputs) in folds(&rows(2, 1100)) {
        compare(&tiny_limits(true), &call, &inputs);
    }
}

#[test]
fn a_late_extremum_rescales_what_came_before() {
    let ramp = (0..2200).map(|at| f64::from(at % 1100 + 1) / 32.0).collect();
    let x = Host::new(ramp, Layout::contiguous(&[2, 1100]), DType::F32);
    for (call, inputs) in folds(&x) {
        compare(&tiny_limits(true), &call, &inputs);
    }
}

#[test]
fn folds_take_several_dims_of_any_layout() {
    // Reversed, stepped, broadcast and offset, with indices that run against memory.
    let x = [floats(Layout::new(&[5, 3, 4, 6], &[-2, 0, 11, 50], 9))];
    for dims in [&[0, 3][..], &[1, 2], &[0, 1, 2, 3]] {
        let dims: DimSet = dims.iter().copied().collect();
        let argmax = Call::ArgExtremum { dims, side: Side::Max, index: DType::I64 };
        for call in [argmax, Call::Norm { dims, p: 2.0, dtype: DType::F32 }] {
            compare(&tiny_limits(true), &call, &x);
        }
    }
}

#[test]
fn every_map_takes_vectors() {
    for (call, inputs) in maps(&rows(7, 88)) {
        compare(&tiny_limits(false), &call, &inputs);
    }
}

#[test]
fn an_odd_run_is_a_body_and_a_tail() {
    let (limits, call, x) = (tiny_limits(false), Call::Activate(Activation::Silu), [rows(7, 89)]);
    assert_eq!(plan(&limits, &call, &x).launches.len(), 2);
    compare(&limits, &call, &x);
}

#[test]
fn copies_transpose_flip_and_step() {
    let shape = [3, 37, 72];
    for (view, stage) in [
        (View::permute(&shape, &[0, 2, 1]).unwrap(), Stage::Transpose),
        (View::permute(&shape, &[2, 1, 0]).unwrap(), Stage::Map),
        (View::flip(&shape, &[0, 2]).unwrap(), Stage::Map),
        (View::slice(&shape, 2, Some(1), None, 3).unwrap(), Stage::Map),
    ] {
        let x = [floats(Layout::contiguous(&shape).viewed(&view).unwrap())];
        for limits in [tiny_limits(false), own_limits()] {
            assert_eq!(plan(&limits, &Call::Copy, &x).launches[0].program.stage, stage);
            compare(&limits, &Call::Copy, &x);
        }
    }
}

#[test]
fn scatter_and_pad_zero_the_rest() {
    let limits = tiny_limits(false);
    let indices = (0..50).map(|lane| f64::from(lane * 7 % 9)).collect();
    let indices = Host::new(indices, Layout::contiguous(&[50, 1]), DType::I32);
    compare(&limits, &Call::Scatter { dim: 1, len: 9 }, &[rows(50, 1), indices]);
    let spans = [Span { start: 1, len: 3, step: 2 }, Span::run(4, 8)].into_iter().collect();
    compare(&limits, &Call::Pad { shape: [7, 16].into_iter().collect(), spans }, &[rows(3, 8)]);
}

#[test]
fn a_grid_can_have_more_than_65535_cubes() {
    let limits = Limits { units: 1, grid: Limits::WEBGPU.grid, ..tiny_limits(false) };
    let call = Call::ArgExtremum { dims: DimSet::one(1), side: Side::Max, index: DType::I32 };
    let x = [rows(70_001, 3)];
    assert_eq!(plan(&limits, &call, &x).launches[0].grid, [35_001, 2, 1]);
    compare(&limits, &call, &x);
}

#[test]
fn the_same_input_gives_the_same_bits() {
    let x = [rows(2, 300_001)];
    let run = || on_gpu(&own_limits(), &softmax(), &x)[0].values();
    assert_eq!(plan(&own_limits(), &softmax(), &x).launches[0].program.stage, Stage::Partial);
    assert!(run() == run());
    compare(&own_limits(), &softmax(), &x);
}

#[test]
fn a_growing_row_reuses_its_kernel() {
    // CubeCL counts the kernels of every thread.
    alone(|| {
        let kernels = LaunchedKernels::new();
        for len in 1..=200 {
            compare(&own_limits(), &softmax(), &[rows(9, len)]);
        }
        assert_eq!(kernels.finish().len(), 1);
    });
}

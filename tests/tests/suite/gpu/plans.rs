//! Every way of walking a task.

use burn_aten_kernels::plan::{Limits, Traversal};
use burn_aten_ops::{
    DType,
    operators::{
        activation::{Activate, Activation},
        arg_extremum::ArgExtremum,
        copy::RowMajorCopy,
        extrema::Side,
        norm::Norm,
        softmax::{Softmax, SoftmaxForm},
    },
    shape::{DimSet, Layout, View},
};
use burn_aten_samples::{Case, host::Host};
use burn_aten_tests::alone;
use burn_cubecl::cubecl::launched::LaunchedKernels;

use super::harness::{
    Inputs, check, check_with, folds, gpu_name, on_gpu, own_limits, plan, samples, seeded,
    some_folds, some_samples, supported, tiny_limits,
};

fn floats(layout: Layout) -> Host {
    seeded(layout, DType::F32)
}

fn rows(lanes: usize, len: usize) -> Host {
    floats(Layout::contiguous(&[lanes, len]))
}

fn columns(lanes: usize, len: usize) -> Host {
    floats(Layout::new(&[lanes, len], &[1, lanes as isize], 0))
}

fn softmax(x: Host) -> Case {
    Case::new(Softmax { dim: 1, form: SoftmaxForm::Plain, dtype: DType::F32 }, [x])
}

#[test]
fn every_plan_folds_with_planes_and_without() {
    // The input, then its softmax's first traversal, team, lanes per chunk and whether it is cached.
    let cases = [
        (rows(9, 4), Traversal::Resident, 1, 1, false),
        (rows(9, 16), Traversal::Resident, 4, 1, false),
        (rows(5, 124), Traversal::Resident, 16, 1, false),
        (rows(3, 300), Traversal::Streamed, 32, 1, true),
        (rows(3, 1000), Traversal::Streamed, 32, 1, true),
        (rows(5, 301), Traversal::Streamed, 32, 1, true),
        (rows(5, 2400), Traversal::Streamed, 32, 1, false),
        (rows(1, 4000), Traversal::Partial, 32, 1, false),
        (columns(40, 2), Traversal::Resident, 1, 4, false),
        (columns(40, 7), Traversal::Streamed, 2, 4, false),
        (columns(8, 300), Traversal::Partial, 16, 4, false),
    ];
    for (pass, limits) in [true, false].map(tiny_limits).into_iter().enumerate() {
        for (at, (x, traversal, team, lanes, cached)) in cases.iter().enumerate() {
            let launch = plan(&limits, &softmax(x.clone())).launches.remove(0);
            let program = launch.program;
            assert_eq!(
                (
                    program.traversal,
                    launch.team,
                    program.lanes,
                    program.cached_steps > 0,
                    program.plane
                ),
                (*traversal, *team, *lanes, *cached, limits.plane)
            );
            // Compiling is slow, so each plan gets a quarter of the operators. The start shifts: an
            // operator runs under a quarter of the plans with planes, and under another without.
            check(&limits, some_folds(x).into_iter().skip((2 * pass + at) % 4).step_by(4));
        }
    }
}

#[test]
fn every_operator_merges_its_parts_and_takes_vectors() {
    check(&tiny_limits(true), samples(&rows(2, 1104)));
}

#[test]
fn every_operator_may_overwrite_its_inputs() {
    check_with(Inputs::Owned, &tiny_limits(true), some_samples(&rows(3, 40)));
    check_with(
        Inputs::Owned,
        &tiny_limits(false),
        some_folds(&rows(3, 1000)).into_iter().step_by(2),
    );
}

/// The fixtures are too small for these plans, which are the ones that models get.
#[test]
fn large_inputs_take_vectors_under_the_devices_own_limits() {
    let limits = own_limits();
    let (len, lanes) = (limits.busy_units / 64, 129);
    let layouts = [
        Layout::contiguous(&[lanes, len]),
        Layout::contiguous(&[lanes, len + 3]),
        Layout::new(&[lanes, len + 3], &[len as isize + 256, 1], 0),
    ];
    // Software Vulkan takes a second to compile each, so there each input gets some of the operators.
    let stride = if gpu_name() == "cuda" { 1 } else { 6 };
    let dtypes = supported([DType::F32, DType::F16, DType::BF16]);
    let inputs =
        dtypes.iter().flat_map(|&dtype| layouts.clone().map(|layout| seeded(layout, dtype)));
    for (turn, x) in inputs.enumerate() {
        let program = plan(&limits, &softmax(x.clone())).launches[0].program;
        assert!(program.width >= 4 || x.layout.shape[1] != len && !limits.reinterprets);
        check(&limits, some_samples(&x).into_iter().skip(turn % stride).step_by(stride));
    }
}

#[test]
fn a_long_row_is_cached_in_all_of_the_devices_shared_memory() {
    let own = own_limits();
    // With fewer registers, a row that fills the shared memory is too long for them on any device.
    let limits = Limits { busy_units: 1024, registers: 4, ..own };
    let case = softmax(rows(2, own.shared_bytes / 3 + 5));
    let program = plan(&limits, &case).launches[0].program;
    assert!(program.cached_steps * program.width * 4 > own.shared_bytes * 3 / 4);
    check(&limits, [case]);
}

#[test]
fn a_late_extremum_rescales_what_came_before() {
    let ramp = (0..2208).map(|at| f64::from(at % 1104 + 1) / 32.0);
    let x = Host::new(DType::F32, Layout::contiguous(&[2, 1104]), ramp);
    check(&tiny_limits(true), samples(&x).into_iter().filter(folds));
}

#[test]
fn folds_take_several_dims_of_any_layout() {
    // Reversed, stepped, broadcast and offset, with indices that run against memory.
    let x = floats(Layout::new(&[5, 3, 4, 6], &[-2, 0, 11, 50], 9));
    for dims in [&[0, 3][..], &[1, 2], &[0, 1, 2, 3]] {
        let dims: DimSet = dims.iter().copied().collect();
        let argmax = ArgExtremum { dims, side: Side::Max, index: DType::I64 };
        let norm = Norm { dims, p: 2.0, dtype: DType::F32 };
        check(&tiny_limits(true), [Case::new(argmax, [x.clone()]), Case::new(norm, [x.clone()])]);
    }
}

#[test]
fn an_odd_run_is_a_body_and_a_tail() {
    let (limits, case) = (tiny_limits(false), Case::new(Activate(Activation::Silu), [rows(7, 89)]));
    assert_eq!(plan(&limits, &case).launches.len(), 2);
    check(&limits, [case]);
}

#[test]
fn copies_transpose_flip_and_step() {
    for dtype in supported([DType::F32, DType::F16]) {
        let layout = Layout::new(&[2, 136, 200], &[136 * 200, 1, 136], 0);
        let copy = Case::new(RowMajorCopy, [seeded(layout, dtype)]);
        let program = plan(&own_limits(), &copy).launches[0].program;
        assert!(program.traversal == Traversal::Transpose && program.width >= 4);
        check(&own_limits(), [copy]);
    }
    let shape = [3, 37, 72];
    for (view, traversal) in [
        (View::permute(&shape, &[0, 2, 1]).unwrap(), Traversal::Transpose),
        (View::permute(&shape, &[2, 1, 0]).unwrap(), Traversal::Map),
        (View::flip(&shape, &[0, 2]).unwrap(), Traversal::Map),
        (View::slice(&shape, 2, Some(1), None, 3).unwrap(), Traversal::Map),
    ] {
        let copy =
            Case::new(RowMajorCopy, [floats(Layout::contiguous(&shape).viewed(&view).unwrap())]);
        for limits in [tiny_limits(false), own_limits()] {
            assert_eq!(plan(&limits, &copy).launches[0].program.traversal, traversal);
            check(&limits, [copy.clone()]);
        }
    }
}

#[test]
fn a_grid_can_have_more_than_65535_cubes() {
    let limits = Limits { units: 1, grid: Limits::WEBGPU.grid, ..tiny_limits(false) };
    let call = ArgExtremum { dims: DimSet::one(1), side: Side::Max, index: DType::I32 };
    let case = Case::new(call, [rows(70_001, 3)]);
    assert_eq!(plan(&limits, &case).launches[0].grid, [35_001, 2, 1]);
    check(&limits, [case]);
}

#[test]
fn the_same_input_gives_the_same_bits() {
    let case = softmax(rows(2, 300_001));
    let run = || on_gpu(&own_limits(), &case)[0].values();
    assert_eq!(plan(&own_limits(), &case).launches[0].program.traversal, Traversal::Partial);
    assert!(run() == run());
    check(&own_limits(), [case]);
}

#[test]
fn a_growing_row_reuses_its_kernel() {
    // CubeCL counts the kernels of every thread.
    alone(|| {
        let kernels = LaunchedKernels::new();
        check(&own_limits(), (1..=200).map(|len| softmax(rows(9, len))));
        assert_eq!(kernels.finish().len(), 1);
    });
}

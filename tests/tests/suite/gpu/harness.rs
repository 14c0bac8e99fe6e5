//! Runs sample calls on the GPU.

use burn::backend::DispatchDevice;
use burn_aten_cli::device;
use burn_aten_kernels::{
    buffer_size, is_ours,
    plan::{Limits, Plan, Tensor, Traversal},
};
use burn_aten_ops::{
    DType,
    shape::{Layout, Spec, View},
};
use burn_aten_samples::{
    Case, Problem, Sample,
    generate::{Fill, Rng},
    host::Host,
    reference::Want,
};
use burn_aten_tests::{devices_under_test, not_run};
use burn_cubecl::{CubeDevice, cubecl::client::Client};

/// How many times a CPU's rounding error a GPU may have: its exponential and its division are coarser.
pub const LEEWAY: f64 = 10.0;

/// The name of the first GPU among the devices under test, or else of the first that is compiled in.
pub fn gpu_name() -> String {
    let compiled = device::compiled().into_iter().map(String::from);
    let mut names = devices_under_test().into_iter().chain(compiled);
    names.find(|name| name == "wgpu" || name == "cuda").expect("this build has a GPU")
}

pub fn gpu() -> CubeDevice {
    match device::open(&gpu_name()).unwrap_or_else(|error| panic!("{error:#}")).as_dispatch() {
        DispatchDevice::Cube(device) => device.clone(),
        other => panic!("{other:?} is no GPU"),
    }
}

pub fn client() -> Client {
    gpu().client()
}

/// Those of `dtypes` that the GPU has. The others are reported as not run.
pub fn supported<const N: usize>(dtypes: [DType; N]) -> Vec<DType> {
    let has = |&dtype: &DType| buffer_size(&client(), &Spec::new(&[1], dtype)).is_ok();
    let (present, absent): (Vec<_>, Vec<_>) = dtypes.into_iter().partition(has);
    if !absent.is_empty() {
        not_run(format!("the cases in {absent:?}, which {} lacks", gpu_name()));
    }
    present
}

pub fn own_limits() -> Limits {
    burn_aten_kernels::limits(&client())
}

/// A device so small that a few thousand elements need every plan, and most grids are folded.
/// Software Vulkan does not advertise its plane operations, but has them.
pub fn tiny_limits(planes: bool) -> Limits {
    let plane = if planes { client().properties().hardware.plane_size_min as usize } else { 1 };
    let grid = [3, 2, 65_535];
    let (units, shared_bytes) = (plane.max(32), 4 << 10);
    Limits {
        units,
        plane,
        grid,
        shared_bytes,
        vector: 4,
        registers: 8,
        busy_units: 128,
        ..own_limits()
    }
}

/// Seeded, ordinary values.
pub fn seeded(layout: Layout, dtype: DType) -> Host {
    let values = Fill::Ordinary.values(dtype, layout.len(), &mut Rng(1));
    Host::new(dtype, layout, values)
}

fn tensor(x: &Host) -> Tensor {
    Tensor { layout: x.layout.clone(), dtype: x.dtype }
}

pub fn plan(limits: &Limits, case: &Case) -> Plan {
    Plan::new(&case.call, &case.inputs.iter().map(tensor).collect::<Vec<_>>(), limits).unwrap()
}

/// Whether the results of a call may overwrite its inputs.
#[derive(Clone, Copy, PartialEq)]
pub enum Inputs {
    Shared,
    Owned,
}

pub fn on_gpu(limits: &Limits, case: &Case) -> Vec<Host> {
    run(limits, case, Inputs::Shared)
}

fn run(limits: &Limits, case: &Case, inputs: Inputs) -> Vec<Host> {
    let client = client();
    let upload = |x: &Host| (client.create_from_slice(x.bytes()), tensor(x));
    let uploaded: Vec<_> = case.inputs.iter().map(upload).collect();
    let _other_owner = (inputs == Inputs::Shared).then(|| uploaded.clone());
    let results = burn_aten_kernels::run(&client, limits, &case.call, uploaded);
    let download = |(handle, Tensor { layout, dtype })| match layout.is_empty() {
        true => Host::blank(dtype, layout),
        false => Host::from_bytes(dtype, layout, &client.read_one(handle).unwrap()),
    };
    results.unwrap().into_iter().map(download).collect()
}

/// Asserts that the GPU gives what the reference does. Where that leaves a value open, the GPU must
/// agree with the CPU.
pub fn check(limits: &Limits, cases: impl IntoIterator<Item = Case>) {
    check_with(Inputs::Shared, limits, cases);
}

pub fn check_with(inputs: Inputs, limits: &Limits, cases: impl IntoIterator<Item = Case>) {
    let verdict = |case: Case| {
        let mut wants = case.wants();
        for (wants, output) in wants.iter_mut().zip(case.on_cpu()) {
            for (want, value) in wants.iter_mut().zip(output.values()) {
                if let Want::Any = want {
                    *want = Want::Near(value, value.abs());
                }
            }
        }
        case.compare(&run(limits, &case, inputs), &wants, LEEWAY)
            .map_err(|fault| format!("{case}\n    {fault}"))
    };
    let verdicts: Vec<_> = cases.into_iter().map(verdict).collect();
    assert!(!verdicts.is_empty(), "there are no cases");
    let faults: Vec<_> = verdicts.into_iter().filter_map(Result::err).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Every sample that our kernels run, on the matrix `x`, along dim 1.
pub fn samples(x: &Host) -> Vec<Case> {
    let problem =
        Problem { dtype: x.dtype, strays: false, ..Problem::plain(&x.layout.shape, &[1]) };
    let rng = &mut Rng(2);
    let ours = problem.samples(rng).into_iter().filter(|sample| is_ours(&sample.call));
    let case = |sample: Sample| {
        let x = reshaped_for(&sample, x);
        problem.case(sample, Some(&x), rng)
    };
    ours.map(case).collect()
}

/// `x` at the rank that `sample` takes it in, such as cross entropy's three dims.
fn reshaped_for(sample: &Sample, x: &Host) -> Host {
    let mut shapes = sample.inputs.iter().map(|input| &input.spec.shape);
    let mut x = x.clone();
    if let Some(shape) = shapes.find(|shape| shape.iter().product::<usize>() == x.layout.len())
        && let Some(layout) = x.layout.viewed(&View::Reshape(shape.clone()))
    {
        x.layout = layout;
    }
    x
}

/// Whether a case reduces its lanes, as a softmax does, and is not merely element-wise.
pub fn folds(case: &Case) -> bool {
    use Traversal::{Partial, Resident, Streamed};
    let launches = plan(&Limits::WEBGPU, case).launches;
    launches.iter().any(|launch| matches!(launch.program.traversal, Resident | Streamed | Partial))
}

/// The last case of each operator. Compiling a kernel takes far longer than running it.
fn one_of_each(cases: impl DoubleEndedIterator<Item = Case>) -> Vec<Case> {
    let mut cases: Vec<_> = cases.rev().collect();
    cases.dedup_by_key(|case| case.call.variant());
    cases
}

/// One sample of each operator.
pub fn some_samples(x: &Host) -> Vec<Case> {
    one_of_each(samples(x).into_iter())
}

/// One sample of each operator that folds.
pub fn some_folds(x: &Host) -> Vec<Case> {
    one_of_each(samples(x).into_iter().filter(folds))
}

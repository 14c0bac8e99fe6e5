//! Executes a plan on a device.

use burn_aten_ops::{Checked, DType, ErrorKind, operator::Call, shape::Spec};
use cubecl::{
    features::Plane,
    prelude::{AddressType, Client, CubeCount, CubeDim},
    server::Handle,
};

use crate::{
    engine::{aten, geometry::arguments},
    number::elem_type,
    plan::{Binding, Declaration, Launch, Limits, Plan, Tensor},
};

/// The limits of the client's device.
pub fn limits(client: &Client) -> Limits {
    let properties = client.properties();
    let hardware = &properties.hardware;
    let shuffles = properties.features.plane.contains(Plane::Ops);
    let (x, y, z) = hardware.max_cube_count;
    let size = hardware.num_streaming_multiprocessors.map(|count| count as usize);
    Limits {
        units: hardware.max_units_per_cube.min(hardware.max_cube_dim.0) as usize,
        plane: if shuffles { hardware.plane_size_min.max(1) as usize } else { 1 },
        grid: [x, y, z],
        shared_bytes: hardware.max_shared_memory_size,
        vector: 1 << hardware.max_vector_size.max(1).ilog2(),
        reinterprets: properties.features.memory_reinterpret,
        busy_units: size
            .map_or(Limits::WEBGPU.busy_units, |count| count * Limits::UNITS_PER_MULTIPROCESSOR),
        buffer_bytes: properties.memory.max_page_size,
        // CubeCL's CPU runtime offers them, but computes every address in 64 bits.
        narrow_addresses: hardware.num_cpu_cores.is_none(),
        wide_addresses: properties.supports_address(AddressType::U64),
        ..Limits::WEBGPU
    }
}

/// Queues `call` on tensors that start at their handles, and gives its results. One may lie in the
/// buffer of an input that has no other handle.
///
/// `limits` are the device's own, or smaller. Every refusal comes before any allocation.
pub fn run(
    client: &Client,
    limits: &Limits,
    call: &Call,
    inputs: Vec<(Handle, Tensor)>,
) -> Checked<Vec<(Handle, Tensor)>> {
    execute(client, call.name(), inputs, |tensors| Plan::new(call, tensors, limits))
}

/// Queues the sum of up to two float `terms`, each times its factor.
///
/// They broadcast to `output`, which is dense. With one term this is a cast, and with none zeros.
pub fn weighted_sum(
    client: &Client,
    limits: &Limits,
    factors: &[f64],
    terms: Vec<(Handle, Tensor)>,
    output: Tensor,
) -> Checked<Handle> {
    let plan = |terms: &[Tensor]| Plan::weighted_sum(factors, terms, output, limits);
    Ok(execute(client, "weighted_sum", terms, plan)?.remove(0).0)
}

/// The bytes of a dense tensor, or its refusal if the device's kernels could not take it.
pub fn buffer_size(client: &Client, Spec { shape, dtype }: &Spec) -> Checked<usize> {
    let (limits, len) = (limits(client), shape.iter().product::<usize>());
    check_dtype(client, *dtype)?;
    let bytes = limits.buffer_size(len, *dtype)?;
    limits.needs_wide_addresses(len as u128)?;
    Ok(bytes)
}

fn execute(
    client: &Client,
    name: &str,
    inputs: Vec<(Handle, Tensor)>,
    plan: impl FnOnce(&[Tensor]) -> Checked<Plan>,
) -> Checked<Vec<(Handle, Tensor)>> {
    inputs.iter().try_for_each(|(handle, tensor)| check_bounds(handle, tensor))?;
    let (mut handles, tensors): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
    let mut plan = plan(&tensors)?;
    for (input, tensor) in tensors.iter().enumerate() {
        if handles[input].can_mut() {
            plan.overwrite(input, tensor);
        }
    }
    tracing::debug!(call = name, inputs = ?tensors, ?plan, "planned");
    tensors.iter().chain(&plan.outputs).try_for_each(|x| check_dtype(client, x.dtype))?;

    handles.extend(plan.allocations.iter().map(|&bytes| client.empty(bytes)));
    for launch in &plan.launches {
        let bound = |bindings: &[Binding], declarations: Vec<Declaration>| {
            bindings.iter().map(|each| handles[each.buffer].clone()).zip(declarations).collect()
        };
        let [reads, writes] = launch.declarations();
        let [x, y, z] = launch.grid;
        // SAFETY: every input's layout lies within its buffer, and the plan sized the others.
        // Kernels clamp each position to its nest, and loop only up to the launch's counts.
        unsafe {
            aten::launch_unchecked(
                client,
                CubeCount::Static(x, y, z),
                CubeDim::new_1d(launch.program.units as u32),
                address_type(launch),
                bound(&launch.reads, reads),
                bound(&launch.writes, writes),
                arguments(launch),
                launch.program,
                launch.kernel.clone(),
            );
        }
    }
    Ok(plan
        .output_buffers
        .iter()
        .map(|&buffer| handles[buffer].clone())
        .zip(plan.outputs)
        .collect())
}

/// Whether [`run`] could refuse a valid call with these inputs and outputs, in some layout.
pub fn may_refuse(client: &Client, tensors: &[Spec]) -> bool {
    let limits = limits(client);
    tensors.iter().any(|Spec { shape, dtype }| {
        let usable = *dtype == DType::Bool || check_dtype(client, *dtype).is_ok();
        !usable || !limits.surely_fit(shape.iter().product())
    })
}

pub(crate) fn address_type(launch: &Launch) -> AddressType {
    if launch.wide { AddressType::U64 } else { AddressType::U32 }
}

fn check_bounds(handle: &Handle, tensor: &Tensor) -> Checked<()> {
    let len = i128::from(handle.size_in_used() / tensor.dtype.size() as u64);
    match tensor.layout.reach() {
        Some(reach) if *reach.start() < 0 || *reach.end() >= len => Err(ErrorKind::invalid(
            "the layout",
            format!("within a buffer of {len} elements"),
            format!("{:?}", tensor.layout),
        )),
        _ => Ok(()),
    }
}

fn check_dtype(client: &Client, dtype: DType) -> Checked<()> {
    let supports = |dtype| client.properties().supports_type(elem_type(dtype));
    // Kernels tell an f64 by its bits.
    let usable = supports(dtype) && (dtype != DType::F64 || supports(DType::I64));
    if usable { Ok(()) } else { Err(ErrorKind::UnsupportedDType { dtype }) }
}

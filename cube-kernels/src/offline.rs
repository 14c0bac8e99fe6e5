//! A launch as CubeCL's CUDA runtime would compile and start it on an H100, with no GPU and no driver.

use std::sync::Arc;

use cubecl::{
    Compiler, InfoBuilder, ScalarBuilder,
    features::Plane,
    ir::{HardwareProperties, MemoryDeviceProperties},
    prelude::*,
    profile::TimingMethod,
};
use cubecl_cpp::{
    register_supported_types,
    shared::{CompilationOptions, CppCompiler, CppSupportedFeatures},
    target::Cuda,
};

use crate::{
    engine::{
        aten::Aten,
        geometry::{Geometry, GeometryLaunch, NestLaunch, arguments},
    },
    number::elem_type,
    plan::{Launch, Limits},
    run::address_type,
};

/// A compiled kernel.
pub struct Code {
    /// CUDA C++ or PTX.
    pub text: String,
    /// The name of the kernel's function.
    pub entry: String,
    /// The dynamic shared memory that a launch must reserve.
    pub shared_bytes: usize,
}

fn h100() -> DeviceProperties {
    let limits = Limits::H100;
    let hardware = HardwareProperties {
        load_width: 128,
        vector_register_count: None,
        plane_size_min: 32,
        plane_size_max: 32,
        max_bindings: 1024,
        max_shared_memory_size: limits.shared_bytes,
        max_cube_count: limits.grid.into(),
        max_units_per_cube: 1024,
        max_cube_dim: (1024, 1024, 64),
        num_streaming_multiprocessors: Some(132),
        num_cpu_cores: None,
        last_level_cache_size: None,
        num_tensor_cores: None,
        min_tensor_cores_dim: None,
        max_vector_size: limits.vector,
        cube_mma_reserved_shared_memory: 0,
    };
    let memory = MemoryDeviceProperties::new(limits.buffer_bytes, 512);
    let (features, identity) = (Default::default(), Default::default());
    let mut properties =
        DeviceProperties::new(features, memory, hardware, TimingMethod::System, identity);
    register_supported_types(&mut properties);
    properties.features.plane.insert(Plane::Ops);
    properties.features.memory_reinterpret = true;
    properties.features.alignment = true;
    properties
}

/// What either of CubeCL's CUDA compilers starts from.
pub fn definition(launch: &Launch) -> KernelDefinition {
    let cube = CubeDim::new_1d(launch.program.units as u32);
    let settings = KernelSettings::new(cube.into(), ExecutionMode::Unchecked, address_type(launch));
    let mut launcher = KernelLauncher::new(settings.clone());
    let geometry = <Geometry as LaunchArg>::register(arguments(launch), &mut launcher);
    launcher.discard();
    let [reads, writes] = launch.declarations();
    let kernel = Aten::new(
        settings,
        Arc::new(h100()),
        Arc::default(),
        reads.into_iter().collect(),
        writes.into_iter().collect(),
        geometry,
        launch.program,
        launch.kernel.clone(),
    );
    kernel.define()
}

/// The kernel as CUDA C++.
pub fn cpp(launch: &Launch) -> Code {
    let supports_features = CppSupportedFeatures {
        grid_constants: true,
        clusters: true,
        fast_math: true,
        fast_tanh: true,
        elect_sync: true,
        dp4a: true,
    };
    let options = CompilationOptions { supports_features, ..Default::default() };
    let definition = definition(launch);
    let entry = definition.settings.kernel_name.clone();
    let kernel = CppCompiler::<Cuda>::default().compile(definition, &options);
    let kernel = kernel.unwrap_or_else(|error| panic!("{:?}: {error}", launch.kernel));
    Code { text: kernel.source, entry, shared_bytes: kernel.shared_memory_size }
}

/// The kernel's last parameter, which follows the pointers: its scalars, and the lengths of its
/// buffers. `bytes` has the size of each buffer of the plan.
pub fn parameters(launch: &Launch, bytes: &[usize]) -> Vec<u8> {
    let mut info = InfoBuilder::default();
    push_arguments(launch, &mut info.scalars);
    for binding in launch.arguments() {
        let vectors =
            bytes[binding.buffer] / (binding.storage.dtype.size() * binding.storage.width);
        info.metadata.register_buffer(vectors as u64, address_type(launch));
    }
    info.finish(address_type(launch)).data.into_iter().flat_map(u64::to_le_bytes).collect()
}

/// Pushes the scalars of a launch, in the order of [`Geometry`]'s fields. CubeCL's launcher does so
/// too, but shows them only to a device.
fn push_arguments(launch: &Launch, scalars: &mut ScalarBuilder) {
    let GeometryLaunch {
        kept,
        reduced,
        offsets,
        pitches,
        team,
        spacing,
        cubes,
        parts,
        stored,
        rounds,
        extent,
        parameters,
        ..
    } = arguments(launch);
    let flat = |NestLaunch { lens, strides, count, .. }| {
        lens.values.into_iter().chain(strides.values).chain([count])
    };
    let sizes = flat(kept).chain(flat(reduced)).chain(offsets.values).chain(pitches.values);
    for size in sizes.chain([cubes, parts, stored, rounds, extent]) {
        scalars.push_raw(&size.to_le_bytes()[..address_type(launch).size()], ElemType::Index);
    }
    for count in [team, spacing] {
        scalars.push(count);
    }
    for parameter in parameters.values {
        scalars.push_raw(parameter.as_bytes(), elem_type(launch.program.parameter_dtype()));
    }
}

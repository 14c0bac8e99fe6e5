//! Compiles the kernels' CUDA form to PTX for an H100, with no GPU and no driver.

use std::{env, sync::Arc};

use burn_aten_ops::{
    DType,
    plan::{Activation, Call, DimSet, Layout, Side, SoftmaxForm, View},
};
use cubecl::{
    Compiler,
    ir::{HardwareProperties, MemoryDeviceProperties},
    prelude::*,
    profile::TimingMethod,
};
use cubecl_cpp::{register_supported_types, shared::CppCompiler, target::Cuda};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts, sys};

use crate::{
    kernels::{
        aten::Aten,
        geometry::{Geometry, arguments},
    },
    launch::address_type,
    plan::{Launch, Limits, Plan, Stage, Tensor},
};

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
    properties.features.plane.insert(cubecl::features::Plane::Ops);
    properties
}

fn source(launch: &Launch) -> String {
    let cube = CubeDim::new_1d(launch.program.units as u32);
    let settings = KernelSettings::new(cube.into(), ExecutionMode::Unchecked, address_type(launch));
    let mut launcher = KernelLauncher::new(settings.clone());
    let geometry = <Geometry as LaunchArg>::register(arguments(launch), &mut launcher);
    launcher.discard();
    let kernel = Aten::new(
        settings,
        Arc::new(h100()),
        Arc::default(),
        launch.reads.iter().map(|binding| binding.storage).collect(),
        launch.writes.iter().map(|binding| binding.storage).collect(),
        geometry,
        launch.program,
    );
    CppCompiler::<Cuda>::default().compile(kernel.define(), &Default::default()).unwrap().source
}

fn ptx(launch: &Launch) -> String {
    // SAFETY: this only loads NVIDIA's compiler library.
    let present = unsafe { sys::is_culib_present() };
    assert!(present, "NVRTC is not on LD_LIBRARY_PATH: docs/gpu.md says how to get it");
    let root = env::var("CUDA_PATH").expect("CUDA_PATH must name the folder with CUDA's include/");
    let options = CompileOptions {
        arch: Some("compute_90"),
        include_paths: vec![format!("{root}/include"), format!("{root}/include/cccl")],
        ..Default::default()
    };
    let compiled = compile_ptx_with_opts(source(launch), options);
    compiled.unwrap_or_else(|error| panic!("{:?}: {error}", launch.program)).to_src()
}

/// Whether an instruction that starts with `prefix` moves 128 bits.
fn moves_128_bits(ptx: &str, prefix: &str) -> bool {
    let forms = ["v4.f32", "v4.u32", "v4.b32", "v2.f64", "v2.u64", "v2.b64"];
    let mut instructions = ptx.split_whitespace().filter(|word| word.starts_with(prefix));
    instructions.any(|instruction| forms.iter().any(|form| instruction.ends_with(form)))
}

fn dense(shape: &[usize], dtype: DType) -> Tensor {
    Tensor { layout: Layout::contiguous(shape), dtype }
}

fn launches(call: &Call, inputs: &[Tensor]) -> Vec<Launch> {
    Plan::new(call, inputs, &Limits::H100).unwrap().launches
}

/// Compiles `call` on dense inputs, and checks that their accesses are wide and in registers.
fn check_wide(call: &Call, inputs: &[Tensor]) {
    for launch in launches(call, inputs) {
        let (ptx, program) = (ptx(&launch), launch.program);
        let only_merges = program.stage == Stage::Finish && program.op.reduces();
        let writes_elements = program.stage != Stage::Partial && !program.op.reduces();
        assert!(only_merges || moves_128_bits(&ptx, "ld.global"), "narrow loads: {program:?}");
        assert!(
            !writes_elements || moves_128_bits(&ptx, "st.global"),
            "narrow stores: {program:?}"
        );
        assert!(!ptx.contains("st.local"), "an array left the registers: {program:?}");
    }
}

#[test]
fn every_operator_moves_128_bits_at_a_time() {
    for dtype in [DType::F32, DType::BF16] {
        let (dim, dims, side) = (1, DimSet::one(1), Side::Max);
        let [x, lane, weight, half] = [&[4096, 4096][..], &[4096, 1], &[4096], &[4096, 2048]]
            .map(|shape| dense(shape, dtype));
        let check = |call: Call, inputs: &[&Tensor]| {
            check_wide(&call, &inputs.iter().copied().cloned().collect::<Vec<_>>());
        };
        for f in [Activation::Silu, Activation::Gelu, Activation::GeluTanh] {
            check(Call::Gate(f), &[&x, &x]);
            check(Call::GateBackward(f), &[&x, &x, &x]);
        }
        check(Call::Glu { dim, dtype }, &[&x]);
        check(Call::GluBackward { dim }, &[&half, &x]);
        for form in [SoftmaxForm::Plain, SoftmaxForm::Safe, SoftmaxForm::Log] {
            check(Call::Softmax { dim, form, dtype }, &[&x]);
            check(Call::SoftmaxBackward { dim, form, dtype }, &[&x, &x]);
        }
        check(Call::RmsNorm { dims, eps: 1e-5 }, &[&x, &weight]);
        check(Call::RmsNormBackward { dims, eps: 1e-5, weight_grad: true }, &[&x, &x, &weight]);
        check(Call::Extrema { dims, side: Some(side), nans_tie: false }, &[&x]);
        check(Call::Extrema { dims, side: None, nans_tie: false }, &[&x]);
        check(Call::ExtremaBackward { dims, nans_tie: false }, &[&lane, &x, &lane]);
        check(Call::ArgExtremum { dims, side, index: DType::I64 }, &[&x]);
        for p in [0.0, 1.0, 2.0, 3.0, f64::INFINITY] {
            check(Call::Norm { dims, p, dtype }, &[&x]);
        }
        for p in [1.0, 2.0, 3.0, f64::INFINITY] {
            check(Call::NormBackward { dims, p }, &[&lane, &x, &x]);
        }
    }
}

#[test]
fn every_traversal_moves_128_bits_at_a_time() {
    // Resident in the largest cube, streamed, split, across columns, and with 64-bit addresses.
    let walks = [
        ([512, 32_768], 1),
        ([2048, 49_152], 1),
        ([1, 1 << 24], 1),
        ([4096; 2], 0),
        ([2, 1 << 31], 1),
    ];
    for dtype in [DType::F32, DType::F16, DType::F64] {
        for (shape, dim) in walks {
            let (x, dims) = ([dense(&shape, dtype)], DimSet::one(dim));
            check_wide(&Call::Softmax { dim, form: SoftmaxForm::Plain, dtype }, &x);
            check_wide(&Call::ArgExtremum { dims, side: Side::Min, index: DType::I64 }, &x);
        }
    }
    let flipped = Layout::contiguous(&[1 << 20]).viewed(&View::Flip(DimSet::one(0))).unwrap();
    check_wide(&Call::Copy, &[Tensor { layout: flipped, dtype: DType::F32 }]);
}

#[test]
fn the_kernels_without_vectors_compile() {
    for dtype in [DType::F32, DType::U8, DType::I64] {
        let transposed = Tensor { layout: Layout::new(&[512, 512], &[1, 512], 0), dtype };
        assert!(ptx(&launches(&Call::Copy, &[transposed])[0]).contains("st.shared"));
        let call = Call::Extrema { dims: DimSet::one(1), side: None, nans_tie: false };
        assert!(ptx(&launches(&call, &[dense(&[4096, 1001], dtype)])[0]).contains("ld.global"));
    }
    let inputs = [DType::F32, DType::I64].map(|dtype| dense(&[4096, 1], dtype));
    for launch in launches(&Call::Scatter { dim: 1, len: 4096 }, &inputs) {
        assert!(ptx(&launch).contains("st.global"));
    }
}

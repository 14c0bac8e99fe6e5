//! CubeCL's LLVM compiler, which the plain `cuda` feature uses.

use burn_aten_kernels::{
    offline::{Code, definition},
    plan::Launch,
};
use cubecl::{Compiler as _, ir::nvidia::SmArch};
use cubecl_llvm::{
    LlvmTarget, PlironArtifact, PlironCompiler, PlironOptions, nvptx::ptx_version::PtxVersion,
};

use crate::write::Compiler;

pub const COMPILER: Compiler = Compiler { extension: "ptx", compile: ptx };

/// The kernel as PTX, for an H100 with a driver of CUDA 13.0.
fn ptx(launch: &Launch) -> Code {
    let options = PlironOptions {
        sm_arch: Some(SmArch::new(90, true)),
        ptx_version: PtxVersion::for_driver(13_000),
        grid_constants: true,
        ..Default::default()
    };
    let artifact =
        PlironCompiler { target: LlvmTarget::Nvptx }.compile(definition(launch), &options);
    let artifact = artifact.unwrap_or_else(|error| panic!("{:?}: {error}", launch.kernel));
    let PlironArtifact::NvptxCode(module) = artifact else { unreachable!("the target is NVPTX") };
    let text = module.ptx.iter().take_while(|&&byte| byte != 0).map(|&byte| byte as u8 as char);
    Code { text: text.collect(), entry: module.entrypoint, shared_bytes: module.shared_memory_size }
}

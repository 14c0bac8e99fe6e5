//! The files of one case. `docs/gpu-testing.md` describes them.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use burn_aten_kernels::{
    offline::{Code, parameters},
    plan::{Launch, Tensor},
};
use burn_aten_ops::DType;
use serde_json::{Value, json};

use crate::case::{Case, name_of};

/// One of CubeCL's CUDA compilers.
pub struct Compiler {
    /// The extension of the source files that it makes.
    pub extension: &'static str,
    pub compile: fn(&Launch) -> Code,
}

pub fn case(case: &Case, compiler: &Compiler, folder: &Path) -> Result<()> {
    let write = |name: &str, text: &str| {
        let path = folder.join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
    };
    let plan = case.plan();
    let span = |x: &Tensor| x.layout.reach().map_or(0, |reach| *reach.end() as usize + 1);
    let mut sizes: Vec<usize> = case.inputs.iter().map(|x| span(x) * x.dtype.size()).collect();
    sizes.extend(&plan.allocations);
    let dtype = |buffer: usize| {
        let mut bindings =
            plan.launches.iter().flat_map(|each| each.reads.iter().chain(&each.writes));
        bindings.find(|each| each.buffer == buffer).map_or(DType::U8, |each| each.storage.dtype)
    };

    let mut launches = Vec::new();
    for (at, launch) in plan.launches.iter().enumerate() {
        let code = (compiler.compile)(launch);
        let source = format!("{}.{at}.{}", case.name, compiler.extension);
        write(&source, &code.text)?;
        let params = parameters(launch, &sizes).into_iter().map(|byte| format!("{byte:02x}"));
        launches.push(json!({
            "source": source,
            "entry": code.entry,
            "grid": launch.grid,
            "block": [launch.program.units, 1, 1],
            "shared": code.shared_bytes,
            "pointers": launch.arguments().map(|each| each.buffer).collect::<Vec<_>>(),
            "params": params.collect::<String>(),
        }));
    }

    let tensors = || case.inputs.iter().chain(&plan.outputs);
    let inputs: Vec<Value> = case.inputs.iter().enumerate().map(describe).collect();
    let outputs = plan.output_buffers.iter().copied().zip(&plan.outputs);
    let outputs: Vec<Value> = outputs.map(describe).collect();
    let buffers = sizes.iter().enumerate();
    let buffers = buffers.map(|(at, bytes)| json!({"dtype": name_of(dtype(at)), "bytes": bytes}));
    let description = json!({
        "name": case.name,
        "elements": case.inputs.iter().map(|x| x.layout.len()).max(),
        "bytes": tensors().map(|x| x.layout.len() * x.dtype.size()).sum::<usize>(),
        "buffers": buffers.collect::<Vec<_>>(),
        "launches": launches,
        "call": case.call,
        "inputs": inputs,
        "outputs": outputs,
    });
    write(&format!("{}.json", case.name), &format!("{description}\n"))
}

fn describe((buffer, Tensor { layout, dtype }): (usize, &Tensor)) -> Value {
    json!({
        "buffer": buffer,
        "dtype": name_of(*dtype),
        "shape": layout.shape,
        "strides": layout.strides,
        "offset": layout.offset,
    })
}

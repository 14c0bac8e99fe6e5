//! A model that PyTorch has exported, run as a `Program`.

use anyhow::{Context, Result};
use burn::tensor::Device;
use burn_aten::{
    export::Program,
    registry::{AnyTensor, Operator, Registry, Value},
};
use burn_aten_bench::torch::Torch;
use burn_aten_cli::exported::tensor_file;

use super::protocol::{Job, Role, Weights};

/// About this many elements of the output are compared.
const SAMPLE: usize = 4096;

/// Has PyTorch write the files of the job's export.
pub fn write(torch: &Torch, job: &Job) -> Result<()> {
    let mut worker = torch.spawn(&torch.allocators()[0])?;
    worker.greeting()?;
    worker.ask::<Option<Weights>>(job.with_role(Role::Exporter)).map(drop)
}

pub struct Exported {
    program: Program,
    inputs: Vec<(String, AnyTensor)>,
    flatten: Operator,
}

impl Exported {
    pub fn load(job: &Job, device: &Device) -> Result<Self> {
        let folder = &job.export.as_ref().context("the job has no export")?.folder;
        Ok(Self {
            program: Program::load(folder.join("model.pt2"), device)?,
            inputs: tensor_file::read(&folder.join("inputs.safetensors"), device)?,
            flatten: Registry::new().resolve("flatten.using_ints")?,
        })
    }

    /// Computes all outputs, and gives evenly spaced elements of the first.
    pub fn run(&self) -> Result<Vec<f32>> {
        let first: Value = self.program.run(self.inputs.clone())?.swap_remove(0);
        let all: burn::Tensor<1> = self.flatten.call(vec![first])?.swap_remove(0).into_tensor()?;
        let step = (all.dims()[0] / SAMPLE).max(1);
        Ok(burn_aten::slice(all, 0, None, None, step).try_into_vec_as::<f32>()?)
    }
}

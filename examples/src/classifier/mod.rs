//! An exported text classifier: it takes `input_ids` and `attention_mask`, and gives logits.

mod data;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::{DType, Device, Tensor};
use burn_aten::{export::Program, registry::AnyTensor};

pub use self::data::{Example, SAMPLE, parse_examples};
use crate::bert::pad;

/// Loads an archive, and gives the number of its classes too.
pub fn load(path: &Path, device: &Device) -> Result<(Program, usize)> {
    let program = Program::load(path, device).with_context(|| path.display().to_string())?;
    let shape = program.outputs().first().and_then(|logits| logits.shape());
    let Some(&[_, Some(classes)]) = shape.as_deref() else {
        bail!("{} is no classifier: its first output is not [batch, classes]", path.display());
    };
    ensure!(classes > 1, "{} has only one class", path.display());
    Ok((program, classes))
}

/// A row of scores for each example.
pub fn logits(program: &Program, batch: &[Example], device: &Device) -> Result<Tensor<2>> {
    let sentences: Vec<&[u32]> = batch.iter().map(|example| &example.tokens[..]).collect();
    let (ids, mask) = pad(&sentences, device);
    // PyTorch's integers have 64 bits, and a program takes exactly the dtypes that it was traced with.
    let inputs = [
        ("input_ids", AnyTensor::from_tensor(ids.cast(DType::I64))?),
        ("attention_mask", AnyTensor::from_tensor(mask.int().cast(DType::I64))?),
    ];
    Ok(program.run(inputs)?.swap_remove(0).into_tensor()?)
}

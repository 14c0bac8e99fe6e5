//! Named tensors in a safetensors file.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use burn::tensor::{BoolStore, DType, Device, TensorData};
use burn_aten::registry::AnyTensor;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

const DTYPES: [(Dtype, DType); 10] = [
    (Dtype::F64, DType::F64),
    (Dtype::F32, DType::F32),
    (Dtype::F16, DType::F16),
    (Dtype::BF16, DType::BF16),
    (Dtype::I64, DType::I64),
    (Dtype::I32, DType::I32),
    (Dtype::I16, DType::I16),
    (Dtype::I8, DType::I8),
    (Dtype::U8, DType::U8),
    (Dtype::BOOL, DType::Bool(BoolStore::Native)),
];

/// Puts the file's tensors on `device`, in the order of their names.
pub fn read(path: &Path, device: &Device) -> Result<Vec<(String, AnyTensor)>> {
    let tensors = fs::read(path).map_err(Into::into).and_then(|bytes| parse(&bytes, device));
    tensors.with_context(|| format!("cannot read {}", path.display()))
}

/// The same for the bytes of a file.
pub fn parse(bytes: &[u8], device: &Device) -> Result<Vec<(String, AnyTensor)>> {
    let mut views = SafeTensors::deserialize(bytes)
        .context("it is damaged, or is no safetensors file")?
        .tensors();
    views.sort_by(|a, b| a.0.cmp(&b.0));
    let load = |(name, view): (String, TensorView<'_>)| {
        let tensor = tensor_of(&view, device).with_context(|| format!("tensor {name:?}"))?;
        Ok((name, tensor))
    };
    views.into_iter().map(load).collect()
}

fn tensor_of(view: &TensorView<'_>, device: &Device) -> Result<AnyTensor> {
    let known = DTYPES.iter().find(|(theirs, _)| *theirs == view.dtype());
    let &(_, dtype) =
        known.with_context(|| format!("no model takes its dtype, {}", view.dtype()))?;
    ensure!(
        !dtype.is_bool() || view.data().iter().all(|&byte| byte < 2),
        "a bool is neither 0 nor 1"
    );
    let data = TensorData::from_bytes_vec(view.data().to_vec(), view.shape().to_vec(), dtype);
    Ok(AnyTensor::from_data(data, device)?)
}

/// Writes `tensors` to a file, which takes the place of an old one only when it is whole.
pub fn write<'a>(
    path: &Path,
    tensors: impl Iterator<Item = (String, &'a TensorData)>,
) -> Result<()> {
    let view = |(name, data): (String, &'a TensorData)| {
        let known = DTYPES.iter().find(|(_, ours)| *ours == data.dtype());
        let &(dtype, _) =
            known.with_context(|| format!("output {name} has dtype {:?}", data.dtype()))?;
        Ok((name, TensorView::new(dtype, data.shape().to_vec(), data.as_bytes())?))
    };
    let views: Vec<_> = tensors.map(view).collect::<Result<_>>()?;
    safetensors::serialize_to_file(views, None, path)
        .with_context(|| format!("cannot write {}", path.display()))
}

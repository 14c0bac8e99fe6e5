//! Reads a model's configuration and weights from its files.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use burn::tensor::{Device, TensorData};
use burn_store::{ModuleStore, SafetensorsStore, bridge};
use serde::Deserialize;

use super::{Llama, LlamaConfig};
use crate::hub::ModelFiles;

const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

/// Says which shard holds each tensor.
#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

impl LlamaConfig {
    /// Reads `config.json`, and refuses a model that [`Llama`] would compute wrongly.
    pub fn load(files: &ModelFiles) -> Result<Self> {
        read(&files.get("config.json")?, Self::from_hub_json)
    }
}

impl Llama {
    /// Loads safetensors of any float type, whole or in shards, as f32.
    pub fn load(files: &ModelFiles, config: &LlamaConfig, device: &Device) -> Result<Self> {
        let mut tensors = BTreeMap::new();
        for path in shards(files)? {
            let mut store = SafetensorsStore::from_file(&path);
            let mapped = store.get_all_tensors().with_context(|| {
                format!("cannot read {}, which may be truncated or damaged", path.display())
            })?;
            tensors.extend(mapped.clone());
        }
        let mut source = |name: &str, shape: &[usize]| -> Result<TensorData> {
            let tensor =
                tensors.remove(name).with_context(|| format!("the weights have no {name}"))?;
            let (found, dtype) = (tensor.shape.to_vec(), tensor.dtype);
            ensure!(found == shape, "{name} has shape {found:?}, but config.json says {shape:?}");
            ensure!(dtype.is_float(), "{name} must hold floats, but holds {dtype:?}");
            Ok(bridge::into_data(tensor)?.convert::<f32>())
        };
        Self::build(config, &mut source, device)
    }
}

fn shards(files: &ModelFiles) -> Result<Vec<PathBuf>> {
    let path = files.first_of(&[WEIGHTS, INDEX])?;
    if path.ends_with(WEIGHTS) {
        return Ok(vec![path]);
    }
    let index = read(&path, |text| Ok(serde_json::from_str::<Index>(text)?))?;
    let names: BTreeSet<String> = index.weight_map.into_values().collect();
    names.iter().map(|name| files.get(name)).collect()
}

fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let text = fs::read_to_string(path).map_err(anyhow::Error::from);
    text.and_then(|text| parse(&text)).with_context(|| format!("cannot use {}", path.display()))
}

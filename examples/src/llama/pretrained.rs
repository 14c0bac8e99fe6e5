//! Reads a model's configuration and weights from its files.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::{Device, TensorData};
use burn_aten_cli::text_file;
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
        let model = Self::build(config, &mut source, device)?;
        // Older files hold each layer's rotary frequencies, which are computed here.
        let is_needed =
            |name: &&String| name.starts_with("model.layers.") && !name.ends_with("inv_freq");
        if let Some(name) = tensors.keys().find(is_needed) {
            bail!(
                "the weights hold {name}, which config.json leaves out: it gives num_hidden_layers \
                 {}, attention_bias {} and mlp_bias {}",
                config.layers,
                config.attention_bias,
                config.mlp_bias
            );
        }
        Ok(model)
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

/// Parses one of a model's text files. An error names it.
pub(super) fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let text = text_file::read(path);
    text.and_then(|text| parse(&text)).with_context(|| format!("cannot use {}", path.display()))
}

//! Reads a model's tensors from one safetensors file, or from shards and their index.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use burn::tensor::TensorData;
use burn_store::{ModuleStore, SafetensorsStore, bridge};
use serde::Deserialize;

use crate::hub::{ModelFiles, read_json};

const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

/// Says which shard holds each tensor.
#[derive(Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

/// The tensors of a model that are yet to be read.
pub(crate) struct Safetensors {
    /// By the name that the model asks for: the file, and the name in that file.
    unread: BTreeMap<String, (PathBuf, String)>,
}

impl Safetensors {
    /// Lists the tensors. `rename` turns a name in the files into the one that the model asks for.
    pub fn open(files: &ModelFiles, rename: fn(&str) -> String) -> Result<Self> {
        let mut unread = BTreeMap::new();
        for path in weight_files(files)?.into_iter().filter(|path| !path.ends_with(INDEX)) {
            let mut store = SafetensorsStore::from_file(&path);
            for name in store.get_all_tensors().with_context(|| unreadable(&path))?.keys() {
                unread.insert(rename(name), (path.clone(), name.clone()));
            }
        }
        Ok(Self { unread })
    }

    /// Reads a tensor, which must have this shape, in the float type that it is stored in.
    pub fn take(&mut self, name: &str, shape: &[usize]) -> Result<TensorData> {
        let missing = || format!("the weights have no {name}");
        let (path, stored_name) = self.unread.remove(name).with_context(missing)?;
        // The file is mapped anew for each tensor. One lasting map would keep every page that was
        // read, which is a second copy of the model in the process's memory.
        let mut store = SafetensorsStore::from_file(&path);
        let tensor = store.get_tensor(&stored_name).with_context(|| unreadable(&path))?;
        let tensor = tensor.with_context(missing)?;
        let (found, dtype) = (tensor.shape.to_vec(), tensor.dtype);
        ensure!(found == shape, "{name} has shape {found:?}, but config.json says {shape:?}");
        ensure!(dtype.is_float(), "{name} must hold floats, but holds {dtype:?}");
        Ok(bridge::into_data(tensor.clone())?)
    }

    /// The names of the tensors that nothing has taken.
    pub fn unread(&self) -> impl Iterator<Item = &str> {
        self.unread.keys().map(String::as_str)
    }
}

/// The one file of weights, or else an index and the shards that it names.
pub(crate) fn weight_files(files: &ModelFiles) -> Result<Vec<PathBuf>> {
    let first = files.first_of(&[WEIGHTS, INDEX])?;
    let mut shards = BTreeSet::<String>::new();
    if !first.ends_with(WEIGHTS) {
        shards.extend(read_json::<Index>(&first)?.weight_map.into_values());
    }
    std::iter::once(Ok(first)).chain(shards.iter().map(|name| files.get(name))).collect()
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}, which may be truncated or damaged", path.display())
}

//! Reads a model's configuration and weights from its files.

use anyhow::{Result, bail};
use burn::tensor::Device;

use super::{Llama, LlamaConfig, Ops};
use crate::{
    hub::{ModelFiles, parse_file},
    safetensors::Safetensors,
    weights::{Precision, Weights},
};

impl LlamaConfig {
    /// Reads `config.json`, and refuses a model that [`Llama`] would compute wrongly.
    pub fn load(files: &ModelFiles) -> Result<Self> {
        parse_file(&files.get("config.json")?, Self::from_hub_json)
    }
}

impl Llama {
    /// Loads safetensors of any float type, whole or in shards, laid out as is fastest for `ops`.
    /// In f32 the model runs on either [`Ops`], and with halves on [`Ops::Ours`] only.
    pub fn load(
        files: &ModelFiles,
        config: &LlamaConfig,
        ops: Ops,
        precision: Precision,
        device: &Device,
    ) -> Result<Self> {
        let mut tensors = Safetensors::open(files, str::to_owned)?;
        let mut source = |name: &str, shape: &[usize]| tensors.take(name, shape);
        let model = Self::build(config, Weights { source: &mut source, ops, precision, device })?;
        // Older files hold each layer's rotary frequencies, which are computed here.
        let is_needed =
            |name: &&str| name.starts_with("model.layers.") && !name.ends_with("inv_freq");
        if let Some(name) = tensors.unread().find(is_needed) {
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

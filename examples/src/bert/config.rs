//! The shape of a model, and the files that state it.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    config_json,
    hub::{ModelFiles, parse_file},
};

/// Everything about a model but its weights.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct BertConfig {
    /// The number of tokens in the vocabulary.
    #[serde(rename = "vocab_size")]
    pub vocabulary: usize,
    /// The size of a token's state, and of an embedding.
    #[serde(rename = "hidden_size")]
    pub hidden: usize,
    /// The size between a layer's last two products.
    #[serde(rename = "intermediate_size")]
    pub intermediate: usize,
    /// The number of layers.
    #[serde(rename = "num_hidden_layers")]
    pub layers: usize,
    /// The number of attention heads, which divides `hidden`.
    #[serde(rename = "num_attention_heads")]
    pub heads: usize,
    /// The most tokens that the model can take in.
    #[serde(rename = "max_position_embeddings")]
    pub positions: usize,
    /// The number of token types. Every token here is of the first.
    #[serde(rename = "type_vocab_size", default = "default_token_types")]
    pub token_types: usize,
    /// What each norm adds to the variance.
    #[serde(rename = "layer_norm_eps", default = "default_epsilon")]
    pub norm_epsilon: f64,
}

fn default_token_types() -> usize {
    2
}

fn default_epsilon() -> f64 {
    1e-12
}

impl BertConfig {
    /// Reads `config.json`, and refuses a model that [`Bert`](super::Bert) would compute wrongly.
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let config = parse_file(&files.get("config.json")?, Self::from_hub_json)?;
        // A sentence-transformers model says in these two what it does after the encoder.
        if let Some(path) = files.optional("modules.json")? {
            parse_file(&path, check_modules)?;
        }
        if let Some(path) = files.optional("1_Pooling/config.json")? {
            parse_file(&path, check_pooling)?;
        }
        Ok(config)
    }

    fn from_hub_json(text: &str) -> Result<Self> {
        let json = config_json::parse(text, "bert")?;
        // Each of these is also what `transformers` takes a missing value for.
        for (name, wanted) in [
            ("hidden_act", Value::from("gelu")),
            ("position_embedding_type", Value::from("absolute")),
            ("is_decoder", Value::from(false)),
        ] {
            let found = &json[name];
            ensure!(found.is_null() || *found == wanted, "{name} must be {wanted}, but is {found}");
        }
        let config: Self = serde_json::from_value(json)?;
        config.check()?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        let Self { hidden, heads, norm_epsilon, .. } = *self;
        for (name, size) in [
            ("vocab_size", self.vocabulary),
            ("hidden_size", hidden),
            ("intermediate_size", self.intermediate),
            ("num_hidden_layers", self.layers),
            ("num_attention_heads", heads),
            ("max_position_embeddings", self.positions),
            ("type_vocab_size", self.token_types),
        ] {
            config_json::check_size(name, size)?;
        }
        ensure!(
            hidden.is_multiple_of(heads),
            "{heads} attention heads cannot share a hidden_size of {hidden} evenly"
        );
        ensure!(norm_epsilon > 0.0, "layer_norm_eps must be above 0, but is {norm_epsilon}");
        Ok(())
    }
}

fn check_modules(text: &str) -> Result<()> {
    for module in serde_json::from_str::<Vec<Value>>(text)? {
        let kind = module["type"].as_str().and_then(|path| path.rsplit('.').next());
        if !matches!(kind, Some("Transformer" | "Pooling" | "Normalize")) {
            bail!("the module {} is not supported", module["type"]);
        }
    }
    Ok(())
}

fn check_pooling(text: &str) -> Result<()> {
    for (name, value) in serde_json::from_str::<serde_json::Map<String, Value>>(text)? {
        // Older files have a flag for each mode, and newer ones name the mode.
        let is_other = match name.as_str() {
            "pooling_mode" => value.as_str() != Some("mean"),
            "pooling_mode_mean_tokens" => value.as_bool() == Some(false),
            _ => name.starts_with("pooling_mode_") && value.as_bool() == Some(true),
        };
        ensure!(!is_other, "only mean pooling is supported, but {name} is {value}");
    }
    Ok(())
}

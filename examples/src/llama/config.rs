//! The shape of a model, and the hub's `config.json` that states it.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config_json;

/// Everything about a model but its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LlamaConfig {
    /// The number of tokens in the vocabulary.
    pub vocabulary: usize,
    /// The size of a token's state.
    pub hidden: usize,
    /// The size inside the gated layer.
    pub intermediate: usize,
    /// The number of blocks.
    pub layers: usize,
    /// The number of query heads, a multiple of `kv_heads`.
    pub heads: usize,
    /// The number of key and value heads.
    pub kv_heads: usize,
    /// The size of a head, an even number.
    pub head_size: usize,
    /// The most tokens that the model takes in.
    pub context: usize,
    /// What each norm adds to the mean square.
    pub norm_epsilon: f64,
    /// The base of the rotary frequencies.
    pub rope_theta: f64,
    /// How those frequencies are slowed for a longer context.
    pub rope_scaling: Option<RopeScaling>,
    /// Whether the embedding serves as the output layer too.
    pub tied: bool,
    /// Whether attention's linear layers have biases.
    pub attention_bias: bool,
    /// Whether the gated layer's linear layers have biases.
    pub mlp_bias: bool,
    /// The tokens that end a text.
    pub end_tokens: Vec<u32>,
}

/// A way to slow the rotary frequencies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RopeScaling {
    /// Slows them all.
    Linear {
        /// What they are divided by.
        factor: f64,
    },
    /// Slows those that turn seldom within the original context, and keeps those that turn often.
    Llama3 {
        /// What the slow ones are divided by.
        factor: f64,
        /// The number of turns below which a frequency is slowed in full.
        low_turns: f64,
        /// The number of turns above which it is kept.
        high_turns: f64,
        /// The context length that the model was first trained on.
        original_context: f64,
    },
}

/// `config.json`, under the names of `transformers`.
#[derive(Deserialize)]
struct HubConfig {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: Option<usize>,
    rms_norm_eps: Option<f64>,
    hidden_act: Option<String>,
    tie_word_embeddings: Option<bool>,
    attention_bias: Option<bool>,
    mlp_bias: Option<bool>,
    eos_token_id: Option<OneOrMany>,
    /// From `transformers` 5 on, this holds what the next two held before.
    rope_parameters: Option<Value>,
    rope_scaling: Option<Value>,
    rope_theta: Option<f64>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(u32),
    Many(Vec<u32>),
}

impl LlamaConfig {
    /// Reads the text of a `config.json`. What it leaves out defaults as in `transformers`.
    pub(super) fn from_hub_json(text: &str) -> Result<Self> {
        let json = config_json::parse(text, "llama")?;
        let hub: HubConfig = serde_json::from_value(json)?;
        let activation = hub.hidden_act.as_deref().unwrap_or("silu");
        ensure!(activation == "silu", "hidden_act must be \"silu\", but is {activation:?}");

        let rope = hub.rope_scaling.or(hub.rope_parameters).unwrap_or_default();
        let heads = hub.num_attention_heads;
        let config = Self {
            vocabulary: hub.vocab_size,
            hidden: hub.hidden_size,
            intermediate: hub.intermediate_size,
            layers: hub.num_hidden_layers,
            heads,
            kv_heads: hub.num_key_value_heads.unwrap_or(heads),
            head_size: hub.head_dim.unwrap_or(hub.hidden_size / heads.max(1)),
            context: hub.max_position_embeddings.unwrap_or(2048),
            norm_epsilon: hub.rms_norm_eps.unwrap_or(1e-6),
            rope_theta: rope["rope_theta"].as_f64().or(hub.rope_theta).unwrap_or(10_000.0),
            rope_scaling: RopeScaling::from_hub_json(&rope)?,
            tied: hub.tie_word_embeddings.unwrap_or(false),
            attention_bias: hub.attention_bias.unwrap_or(false),
            mlp_bias: hub.mlp_bias.unwrap_or(false),
            end_tokens: match hub.eos_token_id {
                None => Vec::new(),
                Some(OneOrMany::One(token)) => vec![token],
                Some(OneOrMany::Many(tokens)) => tokens,
            },
        };
        config.check()?;
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        let Self { heads, kv_heads, head_size, norm_epsilon, rope_theta, .. } = *self;
        for (name, size) in [
            ("vocab_size", self.vocabulary),
            ("hidden_size", self.hidden),
            ("intermediate_size", self.intermediate),
            ("num_hidden_layers", self.layers),
            ("num_attention_heads", heads),
            ("num_key_value_heads", kv_heads),
            ("head_dim", head_size),
            ("max_position_embeddings", self.context),
        ] {
            config_json::check_size(name, size)?;
        }
        ensure!(
            heads.is_multiple_of(kv_heads),
            "{heads} attention heads cannot share {kv_heads} key and value heads evenly"
        );
        ensure!(head_size.is_multiple_of(2), "head_dim must be even, but is {head_size}");
        for (name, value) in [("rms_norm_eps", norm_epsilon), ("rope_theta", rope_theta)] {
            ensure!(value.is_normal() && value > 0.0, "{name} must be above 0, but is {value}");
        }
        Ok(())
    }
}

impl RopeScaling {
    fn from_hub_json(rope: &Value) -> Result<Option<Self>> {
        let number = |name: &str| {
            let value = rope[name].as_f64().filter(|value| *value > 0.0);
            value.with_context(|| format!("rope scaling needs a {name} above 0"))
        };
        Ok(match rope["rope_type"].as_str().or(rope["type"].as_str()) {
            None | Some("default") => None,
            Some("linear") => Some(Self::Linear { factor: number("factor")? }),
            Some("llama3") => Some(Self::Llama3 {
                factor: number("factor")?,
                low_turns: number("low_freq_factor")?,
                high_turns: number("high_freq_factor")?,
                original_context: number("original_max_position_embeddings")?,
            }),
            Some(other) => bail!("rope_type must be default, linear or llama3, but is {other:?}"),
        })
    }
}

//! BERT with mean pooling, beside the PyTorch lines that it is ported from.
//!
//! Each `ops` call is one burn-aten function or its match in stock Burn: `ops.rs` shows both.
//! Between layers the tokens of a batch are the rows of one `[batch * length, hidden]` matrix.

use anyhow::{Result, bail};
use burn::{
    module::Module,
    nn::Embedding,
    tensor::{Bool, Device, Int, Tensor},
};
use burn_aten::nn::Linear;

use super::BertConfig;
use crate::{
    Ops,
    hub::ModelFiles,
    safetensors::Safetensors,
    weights::{LayerNorm, Precision, Weights},
};

/// The encoder of `transformers`' `BertModel`, in f32, without dropout or the pooler.
#[derive(Module, Debug)]
pub struct Bert {
    words: Embedding,
    positions: Embedding,
    token_types: Embedding,
    norm: LayerNorm,
    layers: Vec<Layer>,
    heads: usize,
    #[module(skip)]
    pub(super) ops: Ops,
}

#[derive(Module, Debug)]
struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    down: Linear,
    output_norm: LayerNorm,
}

impl Bert {
    /// The `[batch, hidden]` unit vectors of `[batch, length]` tokens. `mask` is false on padding.
    pub fn embed(&self, ids: Tensor<2, Int>, mask: Tensor<2, Bool>) -> Tensor<2> {
        let ops = self.ops;
        let [batch, length] = ids.dims();
        let [_, hidden] = self.words.weight.val().dims();

        // x = norm(words(ids) + positions(arange(length)) + token_types(0))
        let places = self.positions.weight.val().narrow(0, 0, length)
            + self.token_types.weight.val().narrow(0, 0, 1);
        let x = self.words.forward(ids) + places.unsqueeze::<3>();
        let mut x = ops.layer_norm(&self.norm, ops.reshape(x, [batch * length, hidden]));

        let padding = ops.padding_mask(mask.clone(), self.heads);
        let by_head = [batch, length, self.heads, hidden / self.heads];
        for layer in &self.layers {
            x = layer.forward(ops, x, by_head, padding.clone());
        }

        // F.normalize((mask / mask.sum(1, keepdim=True))[:, None] @ x)
        let real = mask.float().reshape([batch, 1, length]);
        let shares = real.clone() / real.sum_dim(2).clamp_min(1.0);
        let mean = ops.bmm(shares, ops.reshape(x, [batch, length, hidden]));
        ops.normalize(ops.reshape(mean, [batch, hidden]))
    }

    /// Loads safetensors of any float type, whole or in shards. The model then runs on `ops`.
    pub fn load(
        files: &ModelFiles,
        config: &BertConfig,
        ops: Ops,
        device: &Device,
    ) -> Result<Self> {
        let BertConfig { hidden, norm_epsilon, .. } = *config;
        let mut tensors = Safetensors::open(files, usual_name)?;
        let mut source = |name: &str, shape: &[usize]| tensors.take(name, shape);
        let mut weights = Weights { source: &mut source, ops, precision: Precision::F32, device };
        let mut table = |name: &str, rows: usize| {
            weights.embedding(&format!("embeddings.{name}_embeddings"), [rows, hidden])
        };
        let model = Self {
            words: table("word", config.vocabulary)?,
            positions: table("position", config.positions)?,
            token_types: table("token_type", config.token_types)?,
            norm: weights.layer_norm("embeddings.LayerNorm", hidden, norm_epsilon)?,
            layers: (0..config.layers)
                .map(|number| Layer::load(config, &mut weights, number))
                .collect::<Result<Vec<_>>>()?,
            heads: config.heads,
            ops,
        };
        if let Some(name) = tensors.unread().find(|name| name.starts_with("encoder.")) {
            bail!(
                "the weights hold {name}, which config.json leaves out: it gives {} layers",
                config.layers
            );
        }
        Ok(model)
    }

    /// The device that the weights are on.
    pub fn device(&self) -> Device {
        self.words.weight.val().device()
    }
}

impl Layer {
    /// `by_head` is `[batch, length, heads, head_size]`.
    fn forward(
        &self,
        ops: Ops,
        x: Tensor<2>,
        by_head: [usize; 4],
        mask: Tensor<4, Bool>,
    ) -> Tensor<2> {
        // q = query(x).view(batch, length, heads, -1).transpose(1, 2), and so k and v
        let project = |layer: &Linear| {
            ops.permute(ops.view(ops.linear(layer, x.clone()), by_head), [0, 2, 1, 3])
        };
        let qkv = [&self.query, &self.key, &self.value].map(project);

        // y = F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).reshape(x.shape)
        let y = ops.reshape(ops.permute(ops.attention(qkv, mask), [0, 2, 1, 3]), x.dims());

        // x = attention_norm(attention_output(y) + x)
        let x = ops.layer_norm(&self.attention_norm, ops.linear(&self.attention_output, y) + x);

        // output_norm(down(F.gelu(up(x))) + x)
        let y = ops.gelu(ops.linear(&self.up, x.clone()));
        ops.layer_norm(&self.output_norm, ops.linear(&self.down, y) + x)
    }

    fn load(config: &BertConfig, weights: &mut Weights, number: usize) -> Result<Self> {
        let BertConfig { hidden, intermediate, norm_epsilon: epsilon, .. } = *config;
        let name = |part: &str| format!("encoder.layer.{number}.{part}");
        let square = [hidden, hidden];
        Ok(Self {
            query: weights.linear(&[name("attention.self.query")], square, true)?,
            key: weights.linear(&[name("attention.self.key")], square, true)?,
            value: weights.linear(&[name("attention.self.value")], square, true)?,
            attention_output: weights.linear(&[name("attention.output.dense")], square, true)?,
            attention_norm: weights.layer_norm(
                &name("attention.output.LayerNorm"),
                hidden,
                epsilon,
            )?,
            up: weights.linear(&[name("intermediate.dense")], [hidden, intermediate], true)?,
            down: weights.linear(&[name("output.dense")], [intermediate, hidden], true)?,
            output_norm: weights.layer_norm(&name("output.LayerNorm"), hidden, epsilon)?,
        })
    }
}

/// A model saved with a task's head has a prefix, and an old one has other names for its norms.
fn usual_name(name: &str) -> String {
    let name = name.strip_prefix("bert.").unwrap_or(name);
    name.replace(".gamma", ".weight").replace(".beta", ".bias")
}

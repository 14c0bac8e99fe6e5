//! The model: an embedding, a stack of blocks and an output layer.
//!
//! Between layers the tokens of a batch are the rows of one matrix, so that every linear layer is a
//! plain two-dimensional product with its weight as it lies in memory.

use anyhow::Result;
use burn::{
    module::{Module, Param},
    nn::{Embedding, RmsNorm},
    tensor::{DType, Device, Distribution, Int, Tensor, TensorData},
};
use burn_aten::nn::Linear;
use rand::{SeedableRng, rngs::StdRng};

use super::{Cache, LlamaConfig, Ops, attention::Attention, cache::Seen, positions::Positions};
use crate::weights::{Precision, Weights};

/// A decoder-only transformer with rotary positions, RMS norms and a SwiGLU layer in each block.
#[derive(Module, Debug)]
pub struct Llama {
    embedding: Embedding,
    blocks: Vec<Block>,
    norm: RmsNorm,
    /// `[vocabulary, hidden]`, like the embedding, which stands in for it in a tied model.
    head: Option<Param<Tensor<2>>>,
    #[module(skip)]
    config: LlamaConfig,
}

impl Llama {
    /// An untrained model. A seed gives the same weights on every device.
    pub(crate) fn random(config: &LlamaConfig, seed: u64, device: &Device) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut source = |name: &str, shape: &[usize]| -> Result<TensorData> {
            let shape = shape.to_vec();
            Ok(if name.ends_with("norm.weight") {
                TensorData::ones::<f32, _>(shape)
            } else {
                TensorData::random::<f32, _, _>(shape, Distribution::Normal(0.0, 0.02), &mut rng)
            })
        };
        // Burn's own layout, which a model that is restored from a checkpoint has too.
        let (ops, precision) = (Ops::Stock, Precision::F32);
        Self::build(config, Weights { source: &mut source, ops, precision, device })
            .expect("no random tensor is missing")
    }

    pub(super) fn build(config: &LlamaConfig, mut weights: Weights) -> Result<Self> {
        let table = [config.vocabulary, config.hidden];
        let embedding = weights.embedding("model.embed_tokens", table)?;
        let blocks = (0..config.layers)
            .map(|layer| Block::build(config, &mut weights, &format!("model.layers.{layer}")))
            .collect::<Result<Vec<_>>>()?;
        let head = (!config.tied).then(|| weights.tensor("lm_head.weight", table)).transpose()?;
        Ok(Self {
            embedding,
            blocks,
            norm: weights.rms_norm("model.norm", config.hidden, config.norm_epsilon)?,
            head: head.map(Param::from_tensor),
            config: config.clone(),
        })
    }

    /// The model's shape.
    pub fn config(&self) -> &LlamaConfig {
        &self.config
    }

    /// Token ids as a tensor on the model's device.
    pub fn ids(&self, ids: Vec<u32>, shape: [usize; 2]) -> Tensor<2, Int> {
        let data = TensorData::new(ids, shape).convert::<i32>();
        Tensor::from_data(data, &self.embedding.weight.val().device())
    }

    /// The `[batch * length, hidden]` states of `[batch, length]` tokens that follow the cache's.
    pub fn forward(&self, ops: Ops, tokens: Tensor<2, Int>, cache: &mut Cache) -> Tensor<2> {
        let [batch, length] = tokens.dims();
        // The table may hold halves, but the states are always f32.
        let x = self.embedding.forward(tokens).cast(DType::F32);
        let mut x = ops.reshape(x, [batch * length, self.config.hidden]);
        let start = cache.tokens;
        let positions = Positions::new(&self.config, ops, start..start + length, &x.device());
        cache.tokens += length;
        cache.layers.resize_with(self.blocks.len(), Default::default);
        for (block, seen) in self.blocks.iter().zip(&mut cache.layers) {
            x = block.forward(ops, x, [batch, length], &positions, seen);
        }
        x
    }

    /// The `[rows, vocabulary]` scores of the token that comes after each state.
    pub fn logits(&self, ops: Ops, states: Tensor<2>) -> Tensor<2> {
        let head = self.head.as_ref().unwrap_or(&self.embedding.weight).val();
        ops.row_products(ops.rms_norm(&self.norm, states), head)
    }
}

#[derive(Module, Debug)]
struct Block {
    attention_norm: RmsNorm,
    attention: Attention,
    mlp_norm: RmsNorm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

impl Block {
    fn build(config: &LlamaConfig, weights: &mut Weights, prefix: &str) -> Result<Self> {
        let LlamaConfig { hidden, intermediate, norm_epsilon, mlp_bias, .. } = *config;
        let name = |layer: &str| format!("{prefix}.{layer}");
        Ok(Self {
            attention_norm: weights.rms_norm(&name("input_layernorm"), hidden, norm_epsilon)?,
            attention: Attention::build(config, weights, &name("self_attn"))?,
            mlp_norm: weights.rms_norm(&name("post_attention_layernorm"), hidden, norm_epsilon)?,
            gate: weights.linear(&[name("mlp.gate_proj")], [hidden, intermediate], mlp_bias)?,
            up: weights.linear(&[name("mlp.up_proj")], [hidden, intermediate], mlp_bias)?,
            down: weights.linear(&[name("mlp.down_proj")], [intermediate, hidden], mlp_bias)?,
        })
    }

    fn forward(
        &self,
        ops: Ops,
        x: Tensor<2>,
        shape: [usize; 2],
        positions: &Positions,
        seen: &mut [Seen; 2],
    ) -> Tensor<2> {
        let normed = ops.rms_norm(&self.attention_norm, x.clone());
        let x = self.attention.forward(ops, normed, shape, positions, seen) + x;
        let normed = ops.rms_norm(&self.mlp_norm, x.clone());
        let gated =
            ops.swiglu(ops.linear(&self.gate, normed.clone()), ops.linear(&self.up, normed));
        ops.linear(&self.down, gated) + x
    }
}

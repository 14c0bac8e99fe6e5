//! Causal attention, in which a group of query heads shares one head of keys and values.

use anyhow::Result;
use burn::{module::Module, nn::Linear, tensor::Tensor};

use super::{LlamaConfig, Ops, positions::Positions, weights::Weights};

/// The keys and values of the tokens seen so far, each `[batch * kv_heads, seen, head_size]`.
pub(super) type Seen = Option<(Tensor<3>, Tensor<3>)>;

#[derive(Module, Debug)]
pub(super) struct Attention {
    query: Linear,
    key_value: Linear,
    output: Linear,
    heads: usize,
    kv_heads: usize,
    head_size: usize,
}

impl Attention {
    pub fn build(config: &LlamaConfig, weights: &mut Weights, prefix: &str) -> Result<Self> {
        let LlamaConfig { hidden, heads, kv_heads, head_size, attention_bias: bias, .. } = *config;
        let name = |layer: &str| format!("{prefix}.{layer}_proj");
        let (width, kv_width) = (heads * head_size, kv_heads * head_size);
        Ok(Self {
            query: weights.linear(&[name("q")], [hidden, width], bias)?,
            key_value: weights.linear(&[name("k"), name("v")], [hidden, kv_width], bias)?,
            output: weights.linear(&[name("o")], [width, hidden], bias)?,
            heads,
            kv_heads,
            head_size,
        })
    }

    /// Maps `[batch * length, hidden]` to the same shape, and adds these tokens to `seen`.
    pub fn forward(
        &self,
        ops: Ops,
        x: Tensor<2>,
        [batch, length]: [usize; 2],
        positions: &Positions,
        seen: &mut Seen,
    ) -> Tensor<2> {
        let Self { heads, kv_heads, head_size, .. } = *self;
        let by_head = |x: Tensor<2>, heads: usize| {
            ops.permute(ops.view(x, [batch, length, heads, head_size]), [0, 2, 1, 3])
        };
        // The queries of a group become the rows of one product, so no key or value is repeated.
        let by_group = |x: Tensor<4>| {
            let rows = x.dims()[1] / kv_heads * length;
            ops.reshape(x, [batch * kv_heads, rows, head_size])
        };

        let queries = self.query.forward(x.clone()).mul_scalar((head_size as f64).sqrt().recip());
        let queries = by_group(positions.rotate(ops, by_head(queries, heads)));
        let [keys, values] = ops.halves(by_head(self.key_value.forward(x), 2 * kv_heads), 1);
        let (mut keys, mut values) = (by_group(positions.rotate(ops, keys)), by_group(values));
        if let Some((earlier_keys, earlier_values)) = seen.take() {
            keys = Tensor::cat(vec![earlier_keys, keys], 1);
            values = Tensor::cat(vec![earlier_values, values], 1);
        }
        *seen = Some((keys.clone(), values.clone()));

        let scores = positions.mask(queries.matmul(ops.permute(keys, [0, 2, 1])));
        let mixed = ops.softmax(scores).matmul(values);
        let mixed = ops.reshape(mixed, [batch, heads, length, head_size]);
        let mixed = ops.permute(mixed, [0, 2, 1, 3]);
        self.output.forward(ops.reshape(mixed, [batch * length, heads * head_size]))
    }
}

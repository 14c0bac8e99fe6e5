//! Causal attention, in which a group of query heads shares one head of keys and values.

use anyhow::Result;
use burn::{
    module::Module,
    tensor::{Tensor, activation::softmax},
};
use burn_aten::{AttentionOptions, nn::Linear, scaled_dot_product_attention};

use super::{
    LlamaConfig,
    cache::Seen,
    positions::{Mask, Positions},
};
use crate::{Ops, weights::Weights};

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

    /// Maps `[batch * length, hidden]` to the same shape, and adds these tokens to those seen.
    pub fn forward(
        &self,
        ops: Ops,
        x: Tensor<2>,
        [batch, length]: [usize; 2],
        positions: &Positions,
        [seen_keys, seen_values]: &mut [Seen; 2],
    ) -> Tensor<2> {
        let Self { heads, kv_heads, head_size, .. } = *self;
        let swap_heads_and_tokens = |x: Tensor<4>| ops.permute(x, [0, 2, 1, 3]);

        let queries = ops.linear(&self.query, x.clone());
        let queries = swap_heads_and_tokens(ops.view(queries, [batch, length, heads, head_size]));
        let both = ops.linear(&self.key_value, x);
        let both = ops.view(both, [batch, length, 2 * kv_heads, head_size]);
        let [keys, values] = ops.halves(both, 2).map(swap_heads_and_tokens);

        let queries = positions.rotate(ops, queries);
        let keys = seen_keys.append(ops, positions.start, positions.rotate(ops, keys));
        let values = seen_values.append(ops, positions.start, values);
        let mixed = match ops {
            Ops::Ours => attend(queries, keys, values, &positions.mask),
            Ops::Stock => attend_by_products(queries, keys, values, &positions.mask),
        };
        let mixed = ops.reshape(swap_heads_and_tokens(mixed), [batch * length, heads * head_size]);
        ops.linear(&self.output, mixed)
    }
}

/// Gives the shape of `queries`, which is `[batch, heads, length, head_size]`.
fn attend(queries: Tensor<4>, keys: Tensor<4>, values: Tensor<4>, mask: &Mask) -> Tensor<4> {
    let options = AttentionOptions::new().with_gqa(true);
    let options = match mask {
        Mask::None => options,
        Mask::Causal => options.with_causal(true),
        Mask::Visible(visible) => options.with_mask(visible.clone()),
        Mask::Added(_) => unreachable!("only stock Burn is given this mask"),
    };
    scaled_dot_product_attention(queries, keys, values, options)
}

/// The same in stock Burn.
fn attend_by_products(
    queries: Tensor<4>,
    keys: Tensor<4>,
    values: Tensor<4>,
    mask: &Mask,
) -> Tensor<4> {
    let shape @ [batch, _, _, head_size] = queries.dims();
    let kv_heads = keys.dims()[1];
    // The queries of a group become the rows of one product, so no key or value is repeated.
    let by_group = |x: Tensor<4>| -> Tensor<3> {
        let [_, heads, length, _] = x.dims();
        x.reshape([batch * kv_heads, heads / kv_heads * length, head_size])
    };
    let queries = by_group(queries).mul_scalar((head_size as f64).sqrt().recip());
    let mut scores = queries.matmul(by_group(keys).permute([0, 2, 1]));
    if let Mask::Added(mask) = mask {
        scores = scores + mask.clone();
    }
    softmax(scores, -1).matmul(by_group(values)).reshape(shape)
}

//! `scaled_dot_product_attention`.

mod kernel;
mod softmax;

use super::{masked_softmax::MaskedSoftmax, prelude::*};

/// `query, key, value, [mask] → y`
///
/// Each is `[batch, heads, length, size]`. The query's heads are in equal groups, one for each head
/// of the key and the value. The mask broadcasts to `[batch, heads, queries, keys]`. It holds
/// floats to add to the scores, or bools that are true where a query may attend.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attention {
    pub scale: f64,
    /// Whether query `i` attends only to the keys `0..=i`.
    pub causal: bool,
}

/// `grad, query, key, value, [mask] → dquery, dkey, dvalue, [dmask]`
///
/// It computes the weights again, so the forward pass keeps nothing but its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttentionBackward {
    pub scale: f64,
    pub causal: bool,
    /// Whether the mask gets a gradient. It must then have an element for each score.
    pub mask_grad: bool,
}

/// The shape of the scores, for inputs that the rule has accepted.
pub fn scores_shape(query: &Spec, key: &Spec) -> [usize; 4] {
    [query.shape[0], query.shape[1], query.shape[2], key.shape[2]]
}

impl Operator for Attention {
    const NAME: &'static str = "attention";
    const PLACEMENT: Placement = Placement { order_of: Some(0), in_place: false };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let ([query, key, value] | [query, key, value, _]) = inputs else {
            return Err(check::wrong_count("3 or 4", inputs));
        };
        let dtype = check::float("query", query.dtype)?;
        let [batch, heads, queries, size] = check::sizes("query", query)?;
        let ([_, groups, keys, _], [.., value_size]) =
            (check::sizes::<4>("key", key)?, check::sizes::<4>("value", value)?);
        check::matching("key", key, &[batch, groups, keys, size], dtype)?;
        check::matching("value", value, &[batch, groups, keys, value_size], dtype)?;
        if !heads.is_multiple_of(groups) {
            return Err(ErrorKind::invalid(
                "the key's heads",
                format!("a divisor of the query's {heads}"),
                groups,
            ));
        }
        if let Some(mask) = inputs.get(3) {
            check::sizes::<4>("attn_mask", mask)?;
            let weights = MaskedSoftmax {
                scale: self.scale,
                causal: self.causal,
                bool_mask: mask.dtype == DType::Bool,
            };
            weights.outputs(&[Spec::new(&scores_shape(query, key), dtype), mask.clone()])?;
        }
        Ok(smallvec![Spec::new(&[batch, heads, queries, value_size], dtype)])
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(0.0)
    }

    fn gradient(&self, inputs: &[Spec], wanted: &[bool]) -> Option<Gradient> {
        let mask_grad = wanted.get(3) == Some(&true);
        let is_whole = |mask: &Spec| mask.shape[..] == scores_shape(&inputs[0], &inputs[1]);
        if mask_grad && !(inputs[3].dtype.is_float() && is_whole(&inputs[3])) {
            return None;
        }
        let backward = AttentionBackward { scale: self.scale, causal: self.causal, mask_grad };
        Some(Gradient::new(
            backward,
            (0..inputs.len()).map(Saved::Input),
            0..3 + usize::from(mask_grad),
        ))
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        kernel::forward(*self, inputs, &mut outputs[0])
    }
}

impl Operator for AttentionBackward {
    const NAME: &'static str = "attention_backward";
    const PLACEMENT: Placement = Placement { order_of: Some(1), in_place: false };

    fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        let [grad, operands @ ..] = inputs else {
            return Err(check::wrong_count("4 or 5", inputs));
        };
        let y = &Attention { scale: self.scale, causal: self.causal }.outputs(operands)?[0];
        check::matching("grad", grad, &y.shape, y.dtype)?;
        if self.mask_grad {
            let [query, key, _, mask] = check::exactly(operands)?;
            check::floats_of_shape("attn_mask", mask, &scores_shape(query, key))?;
        }
        Ok(operands[..3 + usize::from(self.mask_grad)].iter().cloned().collect())
    }

    fn value_over_nothing(&self) -> Option<f64> {
        Some(0.0)
    }

    fn gradient(&self, _: &[Spec], _: &[bool]) -> Option<Gradient> {
        None
    }

    fn cpu(&self, inputs: &[&Input<'_>], outputs: &mut [Output<'_>]) -> Checked<()> {
        let attention = Attention { scale: self.scale, causal: self.causal };
        kernel::backward(attention, inputs[0], &inputs[1..], outputs)
    }
}

//! What attention needs to know of where its tokens stand: rotary angles and the causal mask.

use std::{f64::consts::TAU, ops::Range};

use burn::tensor::{Device, Tensor, TensorData};

use super::{LlamaConfig, Ops, RopeScaling};

/// Finite, since shader compilers may assume that no value is infinite.
const MASKED: f32 = -1e9;

/// Made once for a forward pass and used by every layer.
pub(super) struct Positions {
    /// `[1, 1, length, head_size]`
    cos: Tensor<4>,
    /// The same shape, negated in the first half of each row.
    sin: Tensor<4>,
    /// `[1, group * length, seen]`. A single token may look at all that was seen, and needs none.
    mask: Option<Tensor<3>>,
}

impl Positions {
    pub fn new(config: &LlamaConfig, positions: Range<usize>, device: &Device) -> Self {
        let (length, seen) = (positions.len(), positions.end);
        let frequencies = frequencies(config);
        let table = |wave: fn(f64) -> f64, first_sign: f64| {
            let mut values = Vec::with_capacity(length * config.head_size);
            for position in positions.clone() {
                for sign in [first_sign, 1.0] {
                    let angles = frequencies.iter().map(|frequency| frequency * position as f64);
                    values.extend(angles.map(|angle| (sign * wave(angle)) as f32));
                }
            }
            Tensor::<4>::from_data(
                TensorData::new(values, [1, 1, length, config.head_size]),
                device,
            )
        };
        let mask = (length > 1).then(|| {
            let group = config.heads / config.kv_heads;
            let row =
                |query: usize| (0..seen).map(move |key| if key > query { MASKED } else { 0.0 });
            let values = positions.clone().flat_map(row).collect::<Vec<f32>>().repeat(group);
            Tensor::<3>::from_data(TensorData::new(values, [1, group * length, seen]), device)
        });
        Self { cos: table(f64::cos, 1.0), sin: table(f64::sin, -1.0), mask }
    }

    /// Turns each pair `(i, i + head_size / 2)` of a `[batch, heads, length, head_size]` tensor.
    pub fn rotate(&self, ops: Ops, x: Tensor<4>) -> Tensor<4> {
        ops.swap_halves(x.clone()) * self.sin.clone() + x * self.cos.clone()
    }

    /// Hides later tokens in `[batch * kv_heads, group * length, seen]` scores.
    pub fn mask(&self, scores: Tensor<3>) -> Tensor<3> {
        match &self.mask {
            Some(mask) => scores + mask.clone(),
            None => scores,
        }
    }
}

/// Radians per position, for each pair.
fn frequencies(config: &LlamaConfig) -> Vec<f64> {
    let pairs = config.head_size / 2;
    let scale = |frequency: f64| match config.rope_scaling {
        None => frequency,
        Some(RopeScaling::Linear { factor }) => frequency / factor,
        Some(RopeScaling::Llama3 { factor, low_turns, high_turns, original_context }) => {
            let turns = frequency * original_context / TAU;
            let kept = ((turns - low_turns) / (high_turns - low_turns)).clamp(0.0, 1.0);
            frequency * (kept + (1.0 - kept) / factor)
        }
    };
    (0..pairs).map(|pair| scale(config.rope_theta.powf(-(pair as f64) / pairs as f64))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn linear_scaling_in_the_older_layout_divides_every_frequency() {
        let config = LlamaConfig::from_hub_json(
            r#"{"model_type": "llama", "vocab_size": 8, "hidden_size": 8, "intermediate_size": 8,
                "num_hidden_layers": 1, "num_attention_heads": 2,
                "rope_theta": 16, "rope_scaling": {"type": "linear", "factor": 2}}"#,
        );
        assert_eq!(frequencies(&config.unwrap()), [0.5, 0.125]);
    }
}

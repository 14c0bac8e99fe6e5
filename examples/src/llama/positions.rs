//! What attention needs to know of where its tokens stand: rotary angles and the causal mask.

use std::{f64::consts::TAU, ops::Range};

use burn::tensor::{Bool, Device, Tensor, TensorData};

use super::{LlamaConfig, Ops, RopeScaling};

/// Finite, since shader compilers may assume that no value is infinite.
const MASKED: f32 = -1e9;

/// Made once for a forward pass and used by every layer.
pub(super) struct Positions {
    /// The number of tokens that came before these.
    pub start: usize,
    pub mask: Mask,
    /// `[1, 1, length, head_size / 2]`, a value for each pair. For stock Burn each row comes twice.
    cos: Tensor<4>,
    /// The same shape. For stock Burn the first half of each row is negated.
    sin: Tensor<4>,
}

/// How each token is kept from looking at later ones.
pub(super) enum Mask {
    /// A single token may look at all that was seen.
    None,
    /// PyTorch's `is_causal`. It lines the first query up with the first key, so it suits only the
    /// first tokens of a text.
    Causal,
    /// `[length, seen]`, true where a token may look.
    Visible(Tensor<2, Bool>),
    /// `[1, group * length, seen]`, which stock Burn adds to its scores.
    Added(Tensor<3>),
}

impl Positions {
    pub fn new(config: &LlamaConfig, ops: Ops, positions: Range<usize>, device: &Device) -> Self {
        let frequencies = frequencies(config);
        // A row holds the wave's values once for each of the signs.
        let table = |wave: fn(f64) -> f64, signs: &[f64]| {
            let shape = [1, 1, positions.len(), signs.len() * frequencies.len()];
            let mut values = Vec::with_capacity(shape.iter().product());
            for position in positions.clone() {
                for sign in signs {
                    let angles = frequencies.iter().map(|frequency| frequency * position as f64);
                    values.extend(angles.map(|angle| (sign * wave(angle)) as f32));
                }
            }
            Tensor::<4>::from_data(TensorData::new(values, shape), device)
        };
        let (cos, sin) = match ops {
            Ops::Ours => (table(f64::cos, &[1.0]), table(f64::sin, &[1.0])),
            Ops::Stock => (table(f64::cos, &[1.0, 1.0]), table(f64::sin, &[-1.0, 1.0])),
        };
        let start = positions.start;
        Self { start, mask: Mask::new(config, ops, positions, device), cos, sin }
    }

    /// Turns each pair `(i, i + head_size / 2)` of a `[batch, heads, length, head_size]` tensor.
    pub fn rotate(&self, ops: Ops, x: Tensor<4>) -> Tensor<4> {
        let (cos, sin) = (self.cos.clone(), self.sin.clone());
        match ops {
            Ops::Ours => burn_aten::rotary(x, cos, sin),
            Ops::Stock => {
                let [first, second] = ops.halves(x.clone(), 3);
                Tensor::cat(vec![second, first], 3) * sin + x * cos
            }
        }
    }
}

impl Mask {
    fn new(config: &LlamaConfig, ops: Ops, positions: Range<usize>, device: &Device) -> Self {
        let (length, seen) = (positions.len(), positions.end);
        let row = |query: usize| (0..seen).map(move |key| key <= query);
        let visible = positions.flat_map(row);
        match ops {
            _ if length == 1 => Self::None,
            Ops::Ours if length == seen => Self::Causal,
            Ops::Ours => {
                let data = TensorData::new(visible.collect::<Vec<bool>>(), [length, seen]);
                Self::Visible(Tensor::from_data(data, device))
            }
            Ops::Stock => {
                let group = config.heads / config.kv_heads;
                let values: Vec<f32> = visible.map(|may| if may { 0.0 } else { MASKED }).collect();
                let data = TensorData::new(values.repeat(group), [1, group * length, seen]);
                Self::Added(Tensor::from_data(data, device))
            }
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

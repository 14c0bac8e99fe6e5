//! Chooses the next token from a model's scores.

use anyhow::{Context, Result, ensure};
use burn::tensor::Tensor;
use rand::{RngExt, SeedableRng, distr::weighted::WeightedIndex, rngs::StdRng};

use crate::Ops;

/// Below this the choice is greedy, since scores divided by less could overflow.
const LEAST_TEMPERATURE: f64 = 1e-6;
/// Above this, rounding would blur which tokens are the likeliest.
const MOST_TEMPERATURE: f64 = 1000.0;

/// Takes the likeliest token, or draws one.
#[derive(Debug)]
pub struct Sampler {
    temperature: f64,
    top_k: usize,
    rng: StdRng,
}

impl Sampler {
    /// Always takes the likeliest token.
    pub fn greedy() -> Self {
        Self { temperature: 0.0, top_k: 1, rng: StdRng::seed_from_u64(0) }
    }

    /// Draws among the `top_k` likeliest tokens, or among all. A temperature of 0 is greedy.
    pub fn new(temperature: f64, top_k: Option<usize>, seed: u64) -> Result<Self> {
        ensure!(
            (0.0..=MOST_TEMPERATURE).contains(&temperature),
            "--temperature must be from 0 to {MOST_TEMPERATURE}, but is {temperature}"
        );
        ensure!(top_k != Some(0), "--top-k must be at least 1");
        Ok(Self {
            temperature,
            top_k: top_k.unwrap_or(usize::MAX),
            rng: StdRng::seed_from_u64(seed),
        })
    }

    /// Chooses by `[1, vocabulary]` scores.
    pub fn pick(&mut self, ops: Ops, logits: Tensor<2>) -> Result<u32> {
        if self.temperature < LEAST_TEMPERATURE {
            return Ok(u32::try_from(ops.argmax(logits)?)?);
        }
        let chances = ops.softmax(logits.div_scalar(self.temperature)).try_into_vec_as::<f32>()?;
        let mut candidates: Vec<(u32, f32)> = (0..).zip(chances).collect();
        if self.top_k < candidates.len() {
            candidates.select_nth_unstable_by(self.top_k, |a, b| b.1.total_cmp(&a.1));
            candidates.truncate(self.top_k);
            // So that a seed's draw does not hang on the order that the selection leaves.
            candidates.sort_unstable_by_key(|&(token, _)| token);
        }
        let weights = candidates.iter().map(|&(_, chance)| f64::from(chance));
        let draw =
            WeightedIndex::<f64>::new(weights).context("the model's scores are not finite")?;
        let index: usize = self.rng.sample(&draw);
        Ok(candidates[index].0)
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;

    const DRAWS: usize = 1000;

    /// Draws from tokens whose chances are as 1 : 4 : 16 : 0.25 at a temperature of 1.
    fn draws(ops: Ops, temperature: f64, top_k: Option<usize>, seed: u64) -> Vec<u32> {
        let logits =
            Tensor::<2>::from_data([[1f32, 4.0, 16.0, 0.25].map(f32::ln)], &Device::flex());
        let mut sampler = Sampler::new(temperature, top_k, seed).unwrap();
        (0..DRAWS).map(|_| sampler.pick(ops, logits.clone()).unwrap()).collect()
    }

    #[test]
    fn draws_follow_the_tempered_chances_of_the_top_k() {
        for ops in Ops::BOTH {
            let tokens = draws(ops, 2.0, Some(3), 1);
            // A temperature of 2 takes square roots. The margin is four standard deviations.
            for (token, sevenths) in [(0, 1.0), (1, 2.0), (2, 4.0)] {
                let share = tokens.iter().filter(|&&t| t == token).count() as f64 / DRAWS as f64;
                assert!((share - sevenths / 7.0).abs() < 0.063, "{ops:?}: {token} has {share}");
            }
            assert!(!tokens.contains(&3));
        }
    }

    #[test]
    fn the_seed_decides_the_draws() {
        let with_seed = |seed| draws(Ops::Ours, 1.0, None, seed);
        assert_eq!(with_seed(7), with_seed(7));
        assert_ne!(with_seed(7), with_seed(8));
    }

    #[test]
    fn no_temperature_or_one_candidate_is_greedy() {
        for (temperature, top_k) in [(0.0, None), (1e-300, None), (5.0, Some(1))] {
            assert_eq!(draws(Ops::Ours, temperature, top_k, 0), [2; DRAWS]);
        }
    }

    #[test]
    fn bad_settings_name_their_flag() {
        for temperature in [-1.0, f64::NAN, f64::INFINITY] {
            let message = Sampler::new(temperature, None, 0).unwrap_err().to_string();
            assert!(message.starts_with("--temperature"), "{message}");
        }
        assert!(Sampler::new(1.0, Some(0), 0).unwrap_err().to_string().starts_with("--top-k"));
    }
}

//! A text as tokens, one for each character.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::StdRng};

/// A text to learn.
pub struct Corpus {
    alphabet: Vec<char>,
    tokens: Vec<u32>,
}

impl Corpus {
    /// Numbers the characters of `text` in their sorted order.
    pub(super) fn new(text: &str) -> Self {
        let alphabet: Vec<char> = text.chars().collect::<BTreeSet<_>>().into_iter().collect();
        let token = |character: char| alphabet.partition_point(|&other| other < character) as u32;
        let tokens = text.chars().map(token).collect();
        Self { alphabet, tokens }
    }

    /// The character of each token.
    pub(super) fn alphabet(&self) -> &[char] {
        &self.alphabet
    }

    pub(super) fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// `count` stretches of `length` tokens, which are the same for the same seed and step.
    pub(super) fn windows(&self, seed: u64, step: u64, count: usize, length: usize) -> Vec<&[u32]> {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        key[8..16].copy_from_slice(&step.to_le_bytes());
        let mut rng = StdRng::from_seed(key);
        let window = |_| {
            let start: usize = rng.random_range(0..=self.tokens.len() - length);
            &self.tokens[start..start + length]
        };
        (0..count).map(window).collect()
    }
}

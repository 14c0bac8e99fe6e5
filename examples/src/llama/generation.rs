//! Continues a prompt, one token at a time.

use anyhow::{Result, ensure};

use super::{Cache, Llama, LlamaConfig, Ops};
use crate::sampling::Sampler;

/// A long prompt goes in by pieces, which bounds the memory that its activations take.
const PIECE: usize = 256;

/// The tokens that follow a prompt, until the model ends the text or its context is full.
pub struct Generation<'a> {
    model: &'a Llama,
    ops: Ops,
    sampler: &'a mut Sampler,
    cache: Cache,
    /// The tokens that the model has yet to see. Empty once the text has ended.
    unseen: Vec<u32>,
}

impl LlamaConfig {
    /// Refuses a prompt that a model of this shape cannot continue.
    pub fn check_prompt(&self, prompt: &[u32]) -> Result<()> {
        let (length, Self { context, vocabulary, .. }) = (prompt.len(), self);
        let largest = prompt.iter().max().map_or(0, |&token| token as usize);
        ensure!(length > 0, "the prompt is empty");
        ensure!(
            length <= *context,
            "the prompt has {length} tokens, but the model's context length is {context}"
        );
        ensure!(
            largest < *vocabulary,
            "the prompt has token {largest}, but the model knows only {vocabulary} tokens"
        );
        Ok(())
    }
}

impl<'a> Generation<'a> {
    /// Does no work until the first token is asked for.
    pub fn new(
        model: &'a Llama,
        ops: Ops,
        sampler: &'a mut Sampler,
        prompt: &[u32],
    ) -> Result<Self> {
        model.config().check_prompt(prompt)?;
        Ok(Self { model, ops, sampler, cache: Cache::default(), unseen: prompt.to_vec() })
    }

    /// Whether there is no room for another token.
    pub fn context_is_full(&self) -> bool {
        self.cache.tokens + self.unseen.len() > self.model.config().context
    }
}

impl Iterator for Generation<'_> {
    type Item = Result<u32>;

    fn next(&mut self) -> Option<Result<u32>> {
        if self.context_is_full() {
            return None;
        }
        let (model, ops) = (self.model, self.ops);
        let mut states = None;
        for piece in std::mem::take(&mut self.unseen).chunks(PIECE) {
            let tokens = model.ids(piece.to_vec(), [1, piece.len()]);
            states = Some(model.forward(ops, tokens, &mut self.cache));
        }
        let logits = model.logits(ops, ops.last_row(states?));
        match self.sampler.pick(ops, logits) {
            Ok(token) if model.config().end_tokens.contains(&token) => None,
            Ok(token) => {
                self.unseen.push(token);
                Some(Ok(token))
            }
            Err(error) => Some(Err(error)),
        }
    }
}

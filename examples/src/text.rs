//! Between text and tokens.

use anyhow::{Error, Result};

use crate::hub::{ModelFiles, parse_file};

/// A model's `tokenizer.json`.
pub struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    /// Reads the file, and turns off any padding or cutting that it asks for.
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let parse = |text: &str| text.parse::<tokenizers::Tokenizer>().map_err(Error::from_boxed);
        let mut inner = parse_file(&files.get("tokenizer.json")?, parse)?;
        inner.with_padding(None).with_truncation(None).map_err(Error::from_boxed)?;
        Ok(Self(inner))
    }

    /// The tokens of `text` alone: no start token is added.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.0.encode(text, false).map_err(Error::from_boxed)?.get_ids().to_vec())
    }

    /// The tokens of `text` between the model's own marks, such as BERT's `[CLS]` and `[SEP]`.
    pub(crate) fn encode_with_marks(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.0.encode(text, true).map_err(Error::from_boxed)?.get_ids().to_vec())
    }

    /// Starts the text that follows `prompt`.
    pub fn stream(&self, prompt: &[u32]) -> TextStream<'_> {
        TextStream { tokenizer: self, tokens: prompt.to_vec(), given: prompt.len() }
    }

    fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.0.decode(tokens, false).map_err(Error::from_boxed)
    }
}

/// Turns tokens into text as they come.
///
/// A token cannot be decoded alone: it may hold part of a character, and some tokenizers drop a
/// space at the start of a text. So new tokens are decoded behind the ones given out last.
pub struct TextStream<'a> {
    tokenizer: &'a Tokenizer,
    tokens: Vec<u32>,
    /// How many of `tokens` have been given out as text.
    given: usize,
}

impl TextStream<'_> {
    /// The text that `token` completes, which is empty in the middle of a character.
    pub fn push(&mut self, token: u32) -> Result<String> {
        self.tokens.push(token);
        let text = self.held()?;
        if text.ends_with(char::REPLACEMENT_CHARACTER) {
            return Ok(String::new());
        }
        self.tokens.drain(..self.given);
        self.given = self.tokens.len();
        Ok(text)
    }

    /// What was held back for a character that never ended.
    pub fn finish(self) -> Result<String> {
        self.held()
    }

    fn held(&self) -> Result<String> {
        let (given, held) = self.tokens.split_at(self.given);
        let before = self.tokenizer.decode(given)?;
        match self.tokenizer.decode(&self.tokens)?.strip_prefix(before.as_str()) {
            Some(text) => Ok(text.to_owned()),
            // A broken run of byte tokens is replaced whole, the part already given out included.
            None => self.tokenizer.decode(held),
        }
    }
}

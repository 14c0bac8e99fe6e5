//! From a sentence to the tokens that the model is given.

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use super::BertConfig;
use crate::{
    hub::{ModelFiles, read_json},
    text::Tokenizer,
};

/// `sentence_bert_config.json`.
#[derive(Default, Deserialize)]
struct Settings {
    max_seq_length: Option<usize>,
    do_lower_case: Option<bool>,
}

/// Tokenizes as sentence-transformers does.
pub struct SentenceTokenizer {
    tokenizer: Tokenizer,
    max_length: usize,
    lower_case: bool,
    vocabulary: usize,
}

/// A sentence as the model takes it.
pub struct Sentence {
    /// From `[CLS]` to `[SEP]`.
    pub tokens: Vec<u32>,
    /// How many tokens were left out at the end, to fit the model's limit.
    pub cut: usize,
}

impl SentenceTokenizer {
    /// The limit is `max_seq_length` if the model states one, and else its number of positions.
    pub fn load(files: &ModelFiles, config: &BertConfig) -> Result<Self> {
        let settings = match files.optional("sentence_bert_config.json")? {
            Some(path) => read_json::<Settings>(&path)?,
            None => Settings::default(),
        };
        let max_length = settings.max_seq_length.unwrap_or(usize::MAX).min(config.positions);
        ensure!(max_length > 2, "a limit of {max_length} tokens leaves no room for a sentence");
        Ok(Self {
            tokenizer: Tokenizer::load(files)?,
            max_length,
            lower_case: settings.do_lower_case.unwrap_or(false),
            vocabulary: config.vocabulary,
        })
    }

    /// Refuses a text whose tokens the model does not know.
    pub fn encode(&self, text: &str) -> Result<Sentence> {
        let text = if self.lower_case { text.to_lowercase() } else { text.to_owned() };
        let mut tokens = self.tokenizer.encode_with_marks(text.trim())?;
        let cut = tokens.len().saturating_sub(self.max_length);
        let Some(last) = tokens.pop() else { bail!("it has no tokens") };
        // The closing `[SEP]` stays.
        tokens.truncate(self.max_length - 1);
        tokens.push(last);
        if let Some(token) = tokens.iter().find(|&&token| token as usize >= self.vocabulary) {
            bail!("it has token {token}, but the model knows only {} tokens", self.vocabulary);
        }
        Ok(Sentence { tokens, cut })
    }
}

//! Texts with their classes.

use anyhow::{Context, Result, ensure};

use crate::{hub::ModelFiles, text::Tokenizer};

/// Short reviews, bad (0) and good (1). They were written and labelled by a language model.
pub const SAMPLE: &str = include_str!("reviews.tsv");

/// A text as the model takes it.
#[derive(Clone)]
pub struct Example {
    /// From the opening mark to the closing one.
    pub tokens: Vec<u32>,
    /// Its class.
    pub label: usize,
    /// Whether the text was too long, and has lost its end.
    pub is_cut: bool,
}

/// Reads lines of a class below `classes`, a tab and a text. `files` have the tokenizer.
pub fn parse_examples(
    lines: &str,
    files: &ModelFiles,
    classes: usize,
    max_tokens: usize,
) -> Result<Vec<Example>> {
    let tokenizer = Tokenizer::load(files)?;
    let example = |line: &str| {
        let (label, text) =
            line.split_once('\t').context("it must be a class, a tab and a text")?;
        let number = label.trim().parse().ok().filter(|&label| label < classes);
        let label = number.with_context(|| {
            format!("the class must be from 0 to {}, but is {label:.40?}", classes - 1)
        })?;
        let mut tokens = tokenizer.encode_with_marks(text)?;
        ensure!(!tokens.is_empty(), "it has no tokens");
        let is_cut = tokens.len() > max_tokens;
        if is_cut {
            // The closing mark stays.
            tokens.drain(max_tokens.saturating_sub(1)..tokens.len() - 1);
        }
        Ok(Example { tokens, label, is_cut })
    };
    let numbered = (1..).zip(lines.lines()).filter(|(_, line)| !line.trim().is_empty());
    numbered.map(|(number, line)| example(line).with_context(|| format!("line {number}"))).collect()
}

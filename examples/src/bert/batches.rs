//! Embeds and compares any number of sentences, a bounded batch at a time.

use anyhow::{Result, ensure};
use burn::tensor::{Bool, Device, Int, Tensor, TensorData};

use super::Bert;
use crate::Ops;

/// The most tokens in a batch, padding included. More would take memory and gain no speed.
const BATCH_TOKENS: usize = 2048;
/// The most rows of the table of similarities that are held at once.
const BATCH_ROWS: usize = 256;

/// The ids and the mask that [`Bert::embed`] takes, for sentences of any lengths.
pub fn pad(sentences: &[&[u32]], device: &Device) -> (Tensor<2, Int>, Tensor<2, Bool>) {
    let length = sentences.iter().map(|tokens| tokens.len()).max().unwrap_or(0);
    let (mut ids, mut mask) = (Vec::<u32>::new(), Vec::<bool>::new());
    for tokens in sentences {
        ids.extend((0..length).map(|at| tokens.get(at).copied().unwrap_or(0)));
        mask.extend((0..length).map(|at| at < tokens.len()));
    }
    let shape = [sentences.len(), length];
    let ids = Tensor::from_data(TensorData::new(ids, shape).convert::<i32>(), device);
    (ids, Tensor::from_data(TensorData::new(mask, shape), device))
}

impl Bert {
    /// The embedding of each sentence, in their order. None of them may be empty.
    pub fn embed_all(&self, sentences: &[&[u32]]) -> Result<Vec<Vec<f32>>> {
        // Longest first, so that a batch's sentences are alike in length and need little padding.
        let mut order: Vec<usize> = (0..sentences.len()).collect();
        order.sort_by_key(|&index| std::cmp::Reverse(sentences[index].len()));

        let mut embeddings = vec![Vec::new(); sentences.len()];
        let mut rest = order.as_slice();
        while let Some(&longest) = rest.first() {
            let count = (BATCH_TOKENS / sentences[longest].len().max(1)).clamp(1, rest.len());
            let (batch, later) = rest.split_at(count);
            let tokens: Vec<&[u32]> = batch.iter().map(|&index| sentences[index]).collect();
            let (ids, mask) = pad(&tokens, &self.device());
            let values = self.embed(ids, mask).try_into_vec_as::<f32>()?;
            ensure!(values.iter().all(|x| x.is_finite()), "the model's embeddings are not finite");
            for (&index, row) in batch.iter().zip(values.chunks(values.len() / count)) {
                embeddings[index] = row.to_vec();
            }
            rest = later;
        }
        Ok(embeddings)
    }
}

/// Gives `each` the index of every sentence in turn, and its cosine similarity to all of them.
pub fn similarities(
    embeddings: &[Vec<f32>],
    ops: Ops,
    device: &Device,
    mut each: impl FnMut(usize, &[f32]) -> Result<()>,
) -> Result<()> {
    let Some(first) = embeddings.first() else { return Ok(()) };
    let matrix = |rows: &[Vec<f32>]| {
        Tensor::<2>::from_data(TensorData::new(rows.concat(), [rows.len(), first.len()]), device)
    };
    let all = matrix(embeddings);
    for (number, batch) in embeddings.chunks(BATCH_ROWS).enumerate() {
        // The embeddings have unit length, so a dot product is a cosine.
        let cosines = ops.row_products(matrix(batch), all.clone()).try_into_vec_as::<f32>()?;
        for (index, row) in cosines.chunks(embeddings.len()).enumerate() {
            each(number * BATCH_ROWS + index, row)?;
        }
    }
    Ok(())
}

//! Splits on CubeCL's devices.
//!
//! A piece that starts where the device cannot bind it must be copied. CubeCL's pool searches all
//! its buffers for each new one, so a buffer for each of many small pieces would take quadratic
//! time. Such pieces are copied together instead, each to its own aligned part of one buffer.

use burn_aten_ops::{
    Checked, MAX_RANK,
    operators::pad::Pad,
    shape::{Layout, Span, Split, View},
};
use burn_cubecl::tensor::CubeTensor;

use super::{
    tensor::{copied, launch, layout_of, tensor},
    view::{shared, viewed, window},
};

/// A split has many pieces from this number on.
pub(super) const MANY_PIECES: usize = 32;

/// The most pieces in one buffer, and the most bytes in each. Their product is half of WebGPU's
/// least limit on a buffer.
const MOST_TOGETHER: usize = 1024;
const MOST_BYTES: usize = 64 << 10;

pub(super) fn pieces(split: &Split, x: &CubeTensor) -> Checked<Vec<CubeTensor>> {
    let (dim, shape) = (split.dim(), x.meta.shape());
    let spans: Vec<Span> = split.spans().collect();
    let of_one_size = spans.chunk_by(|a, b| a.len == b.len);
    let mut pieces = Vec::with_capacity(spans.len());
    for batch in of_one_size.flat_map(|run| run.chunks(MOST_TOGETHER)) {
        let mut views = batch.iter().map(|&span| View::along(shape, dim, span));
        let piece_bytes = View::along(shape, dim, batch[0]).shape(shape).iter().product::<usize>()
            * x.dtype.size();
        let together = batch.len() >= MANY_PIECES
            && shape.len() < MAX_RANK
            && (1..=MOST_BYTES).contains(&piece_bytes)
            // The pieces are evenly spaced, so if two can be bound then all can.
            && views.clone().take(2).any(|view| shared(&view, x).is_none());
        if together {
            pieces.extend(copied_together(x, dim, batch)?);
        } else {
            views.try_for_each(|view| viewed(&view, x).map(|piece| pieces.push(piece)))?;
        }
    }
    Ok(pieces)
}

/// Row-major copies of consecutive pieces of one size, in one new buffer.
fn copied_together(x: &CubeTensor, dim: usize, spans: &[Span]) -> Checked<Vec<CubeTensor>> {
    let source = layout_of(x);
    let mut stacked =
        source.viewed(&View::along(&source.shape, dim, spans[0])).expect("a slice never copies");
    let piece = Layout::contiguous(&stacked.shape);
    stacked.shape.insert(0, spans.len());
    stacked.strides.insert(0, source.strides[dim] * spans[0].len as isize);
    let mut rows = copied(x, stacked, &[spans.len(), piece.len()])?;

    let alignment = x.client.properties().memory.alignment as usize;
    let pitch = (piece.len() * x.dtype.size()).next_multiple_of(alignment) / x.dtype.size();
    if pitch > piece.len() {
        let spans_kept = [spans.len(), piece.len()].map(|len| Span::run(0, len));
        let pad = Pad { shape: [spans.len(), pitch][..].into(), spans: spans_kept[..].into() };
        rows = launch(&pad.into(), vec![rows])?.remove(0);
        rows.dtype = x.dtype;
    }
    let row = |at: usize| {
        let handle = window(&rows, &Layout { offset: at * pitch, ..piece.clone() });
        tensor(x, handle.expect("each row is aligned"), &piece, x.dtype)
    };
    Ok((0..spans.len()).map(row).collect())
}

//! Which rows are run.

use super::row::{Class, Layout, Op, Op::*, Precision, Row};

type Call = (Op, &'static [usize]);

const SQUARE: &[usize] = &[4096, 4096];
const IMAGES: &[usize] = &[64, 64, 56, 56];
/// A GPU's inputs have at least this size, so that neither its cache nor the cost of a launch counts.
const GPU_BYTES: usize = 256 << 20;
/// The most elements of an input under `--quick`.
const QUICK_ELEMENTS: usize = 1 << 14;

/// The rows for a CPU or a GPU. Rows with the same input are adjacent, so it is made once.
pub fn rows(gpu: bool, quick: bool) -> Vec<Row> {
    let mut rows = [square(), model_shapes(), strided()].concat();
    if gpu {
        let lengths = [256, 1024, 8192, 16_384, 32_768];
        rows.extend(lengths.map(|length| Row::new(Softmax, &[1], &[1024, length])));
        rows.iter_mut().for_each(grow);
    } else {
        rows.extend([small(), scaling()].concat());
    }
    if quick {
        rows.iter_mut().for_each(shrink);
    }
    rows
}

fn group(shape: &[usize], calls: &[Call], edit: impl Fn(&mut Row)) -> Vec<Row> {
    let mut rows: Vec<_> = calls.iter().map(|&(op, dims)| Row::new(op, dims, shape)).collect();
    rows.iter_mut().for_each(edit);
    rows
}

fn plain(shape: &[usize], calls: &[Call]) -> Vec<Row> {
    group(shape, calls, |_| {})
}

#[rustfmt::skip]
fn square() -> Vec<Row> {
    let halves: &[Call] = &[
        (MaxWithIndices, &[0]), (Aminmax, &[1]), (Norm2, &[1]), (Gelu, &[]), (Swiglu, &[]),
        (RmsNorm, &[]),
    ];
    let of_bf16: &[Call] = &[(Softmax, &[1]), (MaxWithIndices, &[1])];
    [
        group(SQUARE, &[
            (Aminmax, &[]), (Aminmax, &[1]), (Aminmax, &[0]),
            (MaxWithIndices, &[1]), (MaxWithIndices, &[0]),
            (Norm2, &[1]), (Norm2, &[0]), (Norm1, &[1]), (Norm3, &[1]), (NormInf, &[1]),
            (Softmax, &[1]), (Softmax, &[0]), (LogSoftmax, &[1]),
            (Glu, &[1]), (Gelu, &[]), (GeluTanh, &[]), (Swiglu, &[]), (RmsNorm, &[]),
            (CopyOfFlip, &[1]), (CopyOfStep2, &[1]),
        ], |row| row.headline = true),
        plain(SQUARE, &[
            (Max, &[]), (MinWithIndices, &[1]), (Amax, &[1]), (Amin, &[0]), (Norm1, &[0]),
            (NormInf, &[0]), (Silu, &[]), (Geglu, &[]), (CopyOfFlip, &[0]),
        ]),
        group(SQUARE, &[(Glu, &[1]), (LogSoftmax, &[1])], |row| {
            (row.backward, row.headline) = (true, true)
        }),
        group(SQUARE, &[
            (Softmax, &[1]), (Gelu, &[]), (Swiglu, &[]), (RmsNorm, &[]), (Norm2, &[1]),
            (Amax, &[1]), (MaxWithIndices, &[1]),
        ], |row| row.backward = true),
        group(SQUARE, &[(Contiguous, &[])], |row| {
            (row.layout, row.headline) = (Layout::Transposed, true)
        }),
        group(SQUARE, of_bf16, |row| (row.dtype, row.headline) = (Precision::Bf16, true)),
        group(SQUARE, halves, |row| row.dtype = Precision::Bf16),
        group(SQUARE, &[(Softmax, &[1])], |row| {
            (row.dtype, row.backward) = (Precision::Bf16, true)
        }),
        group(SQUARE, &[of_bf16, halves].concat(), |row| row.dtype = Precision::F16),
    ]
    .concat()
}

fn model_shapes() -> Vec<Row> {
    let along_rows: &[Call] = &[(Softmax, &[1]), (MaxWithIndices, &[1]), (Norm2, &[1])];
    [
        // Attention scores, and logits over a vocabulary.
        plain(&[96, 512, 512], &[(Softmax, &[2]), (Amax, &[2])]),
        plain(&[512, 49_152], &[(Softmax, &[1]), (LogSoftmax, &[1]), (Argmax, &[1])]),
        // One long row, many short ones, and odd lengths.
        plain(&[1, 1 << 24], along_rows),
        plain(&[1 << 22, 4], along_rows),
        plain(&[4093, 4099], along_rows),
        plain(&[4093, 4099], &[(Aminmax, &[0]), (Gelu, &[])]),
        plain(IMAGES, &[(Softmax, &[1]), (MaxWithIndices, &[1]), (Glu, &[1])]),
        plain(IMAGES, &[(Norm2, &[0, 2, 3]), (Amax, &[2, 3])]),
    ]
    .concat()
}

fn strided() -> Vec<Row> {
    let calls: &[Call] = &[(Softmax, &[1]), (MaxWithIndices, &[1]), (Norm2, &[1]), (Gelu, &[])];
    [
        group(SQUARE, calls, |row| row.layout = Layout::Transposed),
        group(&[4096, 2048], calls, |row| row.layout = Layout::Stepped),
        group(IMAGES, &[(Contiguous, &[]), (Softmax, &[1]), (Amax, &[2, 3])], |row| {
            row.layout = Layout::ChannelsLast
        }),
    ]
    .concat()
}

#[rustfmt::skip]
fn small() -> Vec<Row> {
    let calls: &[Call] = &[
        (Softmax, &[1]), (LogSoftmax, &[1]), (Gelu, &[]), (Glu, &[1]), (Swiglu, &[]),
        (RmsNorm, &[]), (MaxWithIndices, &[1]), (MaxWithIndices, &[0]), (Aminmax, &[]),
        (Norm2, &[1]),
    ];
    let views: &[Call] = &[(Narrow, &[1]), (Transpose, &[]), (View, &[]), (Split, &[1])];
    let in_cache = |row: &mut Row| row.class = Class::InCache;
    [
        group(&[256, 1024], calls, in_cache),
        group(&[256, 1024], &[(Contiguous, &[])], |row| {
            (row.class, row.layout) = (Class::InCache, Layout::Transposed)
        }),
        group(&[256, 1024], &[(Softmax, &[1]), (Swiglu, &[])], |row| {
            (row.class, row.dtype) = (Class::InCache, Precision::Bf16)
        }),
        group(&[256, 1024], &[(Softmax, &[1]), (Swiglu, &[])], |row| {
            (row.class, row.backward) = (Class::InCache, true)
        }),
        group(&[1, 49_152], &[(Softmax, &[1]), (LogSoftmax, &[1]), (Argmax, &[1])], in_cache),
        group(&[8, 8], calls, |row| row.class = Class::Tiny),
        group(&[16, 16], views, |row| row.class = Class::View),
        group(SQUARE, views, |row| row.class = Class::View),
    ]
    .concat()
}

/// A tenth of these rows is 128 MiB, which is still beyond most caches.
fn scaling() -> Vec<Row> {
    let calls: &[Call] = &[(Softmax, &[1]), (Gelu, &[]), (MaxWithIndices, &[0]), (Norm2, &[1])];
    group(&[81_920, 4096], calls, |row| row.class = Class::Scaling)
}

/// Brings a row up to `GPU_BYTES` along its first dim that is longer than 1. An odd dim stays odd.
fn grow(row: &mut Row) {
    let factor = GPU_BYTES.div_ceil(row.elements() * row.dtype.dtype().size());
    if let Some(size) = row.shape.iter_mut().find(|size| **size > 1) {
        *size *= factor | (*size % 2);
    }
}

/// Halves the longest dim until the row is small. Even dims stay even, and odd ones odd.
fn shrink(row: &mut Row) {
    while row.elements() > QUICK_ELEMENTS {
        if let Some(size) = row.shape.iter_mut().max() {
            *size = *size / 4 * 2 + *size % 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_row_has_its_own_label() {
        let rows = rows(false, false);
        assert_eq!(rows.iter().map(Row::label).collect::<HashSet<_>>().len(), rows.len());
    }

    #[test]
    fn gpu_rows_are_large_and_quick_rows_are_small() {
        for row in rows(true, false) {
            assert!(row.elements() * row.dtype.dtype().size() >= GPU_BYTES, "{}", row.label());
        }
        for row in [rows(true, true), rows(false, true)].concat() {
            assert!((1..=QUICK_ELEMENTS).contains(&row.elements()), "{}", row.label());
        }
    }
}

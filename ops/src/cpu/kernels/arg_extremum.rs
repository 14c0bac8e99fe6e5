//! An extremum with its index, and the gradient that goes back to that index.

use std::sync::OnceLock;

use fearless_simd::prelude::*;

use super::{copy::fill, extrema::Encoding, first_of, without_repeats};
use crate::{
    DType, ErrorKind,
    cpu::{
        simd::{
            block::Block,
            combine::{Ends, Key, Keys, join},
            mask, prefetch,
        },
        tensor::Operand,
        walk::{BAND, Cost, Group, KeyKernel, Lanes, LanesAre, Nest, Tile},
    },
    plan::{Checked, DimSet, Layout, Side},
};

const X: usize = 0;
const VALUES: usize = 1;
const INDICES: usize = 2;
/// A stand-in whose position is an element's index.
const INDEX: usize = 3;

/// The vectors in each stretch of a row. Only the best stretch is searched for the index.
const STRETCH: usize = 32;

pub fn forward(
    dims: DimSet,
    side: Side,
    x: &Operand<'_>,
    values: &Operand<'_>,
    indices: &Operand<'_>,
) {
    let shape = &x.layout.shape;
    let mut counting = Layout::contiguous(&dims.complement(shape.len()).collapse(shape));
    let (x, _) = without_repeats(x, dims);
    for (counted, &size) in counting.shape.iter_mut().zip(&x.layout.shape) {
        *counted = size.min(*counted);
    }
    let kernel = Kernel { side, encoding: Encoding::of(x.dtype) };
    Nest::new(
        [&x, values, indices, &Operand::counter(counting)],
        Some(dims),
        x.dtype,
        Cost::Stream,
    )
    .run_keys(kernel);
}

struct Kernel {
    side: Side,
    encoding: Encoding,
}

/// For each lane, the highest rank so far and the first index that has it.
struct Leaders<S: Simd, V: Keys<S>> {
    ranks: Lanes<S, V>,
    indices: Vec<isize>,
}

impl KeyKernel for Kernel {
    fn run<S: Simd, V: Keys<S>>(&self, group: &mut Group<'_, S, V>) {
        let Encoding { sign, bias, infinity } = self.encoding;
        let least = self.side == Side::Min;
        let simd = group.simd;
        let find = |tile: &mut Tile<'_, S, V>| match infinity {
            // Every NaN has the top rank, and both zeros have rank 0.
            Some(infinity) if size_of::<V::Element>() > 1 => {
                let negation = if least { sign } else { 0 };
                with!(leaders(tile, bias), move |x| {
                    let (zero, size) = (x.full(0), x & x.full(!sign));
                    let rank = (x ^ x.full(negation)).simd_lt(zero).select(zero - size, size);
                    size.simd_gt(x.full(infinity)).select(x.full(!sign), rank)
                })
            }
            _ => {
                let flips = if least { !bias } else { bias };
                with!(leaders(tile, bias), move |x| x ^ x.full(flips))
            }
        };
        let Leaders { ranks: mut values, indices } = group.reduce(find, |a, b| merge(simd, a, b));

        // Ranks forget a zero's sign and a NaN's bits, so the values come from the input.
        let heads = group.nest.block(X, &group.heads).cast::<V::Element>();
        let axes = &group.nest.axes.reduced[..];
        for (lane, (value, &index)) in values.iter_mut().zip(&indices).enumerate() {
            let distance = match axes {
                [axis] if axis.strides[INDEX] == 1 => index * axis.strides[X],
                _ => axes
                    .iter()
                    .map(|a| index / a.strides[INDEX].max(1) % a.len as isize * a.strides[X])
                    .sum(),
            };
            // SAFETY: the index is that of an element of this lane.
            *value = unsafe { heads.at(0, lane).offset(distance).read() };
        }
        group.write(VALUES, &values);
        let to = group.nest.block_mut(INDICES, &group.heads);
        // SAFETY: the output has an integer of this size for each lane, and is this group's alone.
        unsafe {
            match group.nest.operands[INDICES].dtype.size() {
                1 => write_indices::<i8>(&indices, to.cast()),
                2 => write_indices::<i16>(&indices, to.cast()),
                4 => write_indices::<i32>(&indices, to.cast()),
                _ => write_indices::<i64>(&indices, to.cast()),
            }
        }
    }
}

/// # Safety
/// The first row of `to` may be written, for as many elements as there are indices.
unsafe fn write_indices<T: Key>(indices: &[isize], to: Block<T>) {
    for (lane, &index) in indices.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { to.at(0, lane).write(T::of(index as i64)) };
    }
}

#[inline(never)]
fn merge<S: Simd, V: Keys<S>>(simd: S, mut a: Leaders<S, V>, b: Leaders<S, V>) -> Leaders<S, V> {
    with!(simd.vectorize(), || {
        let lanes = a.indices.len();
        let (ranks, other_ranks, other_indices) =
            (&mut a.ranks[..lanes], &b.ranks[..lanes], &b.indices[..lanes]);
        for (lane, index) in a.indices.iter_mut().enumerate() {
            let (rank, other) = (ranks[lane], other_ranks[lane]);
            let wins = (other > rank) | ((other == rank) & (other_indices[lane] < *index));
            *index = std::hint::select_unpredictable(wins, other_indices[lane], *index);
            ranks[lane] = rank.max(other);
        }
    });
    a
}

#[inline(never)]
fn leaders<S: Simd, V: Keys<S>>(
    tile: &mut Tile<'_, S, V>,
    bias: i64,
    rank: impl Fn(V) -> V,
) -> Leaders<S, V> {
    let (simd, lanes_are, region) = (tile.simd, tile.lanes_are, *tile.region());
    let (first, row_step, col_step) =
        (region.at[INDEX], region.rows.strides[INDEX], region.cols.strides[INDEX]);
    let lanes = lanes_are.axis(&region).len;
    let mut ranks = Lanes::full(simd, lanes, V::Element::LEAST);
    let mut indices = vec![isize::MAX; lanes];
    let row = tile.rows(X);
    with!(simd.vectorize(), || {
        if lanes_are == LanesAre::Cols {
            let rows = down_columns(simd, region.rows.len, &row, &rank, &mut ranks);
            for (index, &row) in indices.iter_mut().zip(rows.iter()) {
                *index = first + row.into() as isize * row_step;
            }
            return;
        }
        for r in 0..region.rows.len {
            let (best, col) =
                along_row(simd, row(r), region.cols.len, V::splat(simd, Key::of(bias)), &rank);
            let (lane, index) =
                (r.min(lanes - 1), first + r as isize * row_step + col as isize * col_step);
            if (best > ranks[lane]) | ((best == ranks[lane]) & (index < indices[lane])) {
                (ranks[lane], indices[lane]) = (best, index);
            }
        }
    });
    Leaders { ranks, indices }
}

/// Raises `ranks` to each column's highest, and returns the first row that has it.
#[inline(always)]
fn down_columns<'a, S: Simd, V: Keys<S>>(
    simd: S,
    rows: usize,
    row: &impl Fn(usize) -> &'a [V::Element],
    rank: &impl Fn(V) -> V,
    ranks: &mut Lanes<S, V>,
) -> Lanes<S, V> {
    let (len, n) = (ranks.len(), V::LEN);
    let mut found = Lanes::full(simd, len, Key::of(0));
    for first in (0..rows).step_by(BAND) {
        let band: [_; BAND] = std::array::from_fn(|r| &row((first + r).min(rows - 1))[..len]);
        let height = BAND.min(rows - first);
        for at in (0..len).step_by(n).map(|at| at.min(len - n)) {
            let mut best = V::from_slice(simd, &ranks[at..at + n]);
            let mut best_row = V::from_slice(simd, &found[at..at + n]);
            for (r, row) in band.iter().enumerate().take(height) {
                let rank = rank(V::from_slice(simd, &row[at..at + n]));
                best_row = rank.simd_gt(best).select(rank.full((first + r) as i64), best_row);
                best = best.max(rank);
            }
            best.store_slice(&mut ranks[at..at + n]);
            best_row.store_slice(&mut found[at..at + n]);
        }
    }
    found
}

/// The highest rank among the first `cols` of `row`, and the first column that has it.
#[inline(always)]
fn along_row<S: Simd, V: Keys<S>>(
    simd: S,
    row: &[V::Element],
    cols: usize,
    bias: V,
    rank: &impl Fn(V) -> V,
) -> (V::Element, usize) {
    let n = V::LEN;
    if cols < n {
        let ranks = mask::<S, V>(simd, 0, cols)
            .select(rank(V::from_slice(simd, row)), V::splat(simd, Key::LEAST));
        let best = ranks.reduce_max();
        return (best, ranks.simd_eq(V::splat(simd, best)).to_bitmask().trailing_zeros() as usize);
    }
    let (mut best, mut start, mut end) = (V::Element::LEAST, 0, 0);
    for stretch in row.chunks(STRETCH * n) {
        let first = end;
        end += stretch.len();
        // Ranking is the dear part, and only the ends can have the highest rank.
        let mut ends = [V::from_slice(simd, &row[end - n..end]) ^ bias; 3];
        for elements in stretch.chunks_exact(n) {
            prefetch(elements.as_ptr(), n);
            ends = join(Ends, ends, [V::from_slice(simd, elements) ^ bias; 3]);
        }
        let peak =
            rank(ends[0] ^ bias).max(rank(ends[1] ^ bias)).max(rank(ends[2] ^ bias)).reduce_max();
        start = std::hint::select_unpredictable(peak > best, first, start);
        best = best.max(peak);
    }
    // A word of matches at a time, so that short rows take no branch that depends on their data.
    loop {
        let first = start.min(cols - n);
        let mut found = 0;
        for vector in 0..(cols - first).min(64).div_ceil(n) {
            let at = (first + vector * n).min(cols - n);
            let ranks = rank(V::from_slice(simd, &row[at..at + n]));
            found |= ranks.simd_eq(V::splat(simd, best)).to_bitmask() << (at - first);
        }
        if found != 0 {
            return (best, first + found.trailing_zeros() as usize);
        }
        start += 64;
    }
}

/// Writes each element of `grad` at its index along `dim`, and zero elsewhere.
pub fn scatter(
    dim: usize,
    grad: &Operand<'_>,
    indices: &Operand<'_>,
    dx: &Operand<'_>,
) -> Checked<()> {
    fill(dx, 0.0);
    let (size, stride) = (dx.layout.shape[dim], dx.layout.strides[dim]);
    let heads = first_of(dx, DimSet::one(dim));
    let nest = Nest::new([&heads, grad, indices], None, dx.dtype, Cost::Heavy);
    let refused = OnceLock::new();
    nest.each_group(&|region| {
        let [to, from, at] =
            [nest.block_mut(0, &region), nest.block(1, &region), nest.block(2, &region)];
        for (r, c) in (0..region.rows.len).flat_map(|r| (0..region.cols.len).map(move |c| (r, c))) {
            macro_rules! read {
                ($($dtype:ident $type:ty),*) => {
                    match indices.dtype {
                        // SAFETY: the block holds elements of this dtype.
                        $(DType::$dtype => unsafe { at.cast::<$type>().at(r, c).read() as i64 },)*
                        dtype => unreachable!("{dtype} is no index"),
                    }
                };
            }
            let index = read!(I64 i64, I32 i32, I16 i16, I8 i8, U64 u64, U32 u32, U16 u16, U8 u8);
            if !(0..size as i64).contains(&index) {
                refused.get_or_init(|| index);
                return;
            }
            // SAFETY: the index is within the lane, which no other element of `grad` writes to.
            unsafe {
                match dx.dtype.size() {
                    2 => place::<u16>(from, to, [r, c], index as isize * stride),
                    4 => place::<u32>(from, to, [r, c], index as isize * stride),
                    _ => place::<u64>(from, to, [r, c], index as isize * stride),
                }
            }
        }
    });
    refused
        .get()
        .map_or(Ok(()), |&index| Err(ErrorKind::IndexOutOfRange { argument: "index", index, size }))
}

/// # Safety
/// The element may be read from `from`, and written `distance` elements beyond its place in `to`.
unsafe fn place<T>(from: Block, to: Block, [r, c]: [usize; 2], distance: isize) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<T>().at(r, c).offset(distance).write(from.cast::<T>().at(r, c).read()) }
}

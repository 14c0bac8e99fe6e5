//! Finds each lane's first extremum, in any dtype.
//!
//! An element's *rank* is a signed integer of its size that is highest for the extremum sought.

use fearless_simd::prelude::*;

use crate::{
    DType,
    cpu::{
        simd::{
            combine::{BitExtrema, Key, Keys, join},
            mask, prefetch,
        },
        walk::{BAND, Group, In, Lanes, LanesAre, Tile, with},
    },
    operators::extrema::Side,
};

/// The vectors in each stretch of a row. Only the best stretch is searched for the index.
const STRETCH: usize = 32;

/// What the bits of a dtype mean.
#[derive(Clone, Copy)]
pub struct Encoding {
    /// The sign bit, extended.
    pub sign: i64,
    /// What to flip for the signed order to be the dtype's: the top bit of an unsigned type.
    pub bias: i64,
    /// The bits of infinity, for a float. A greater magnitude is a NaN.
    pub infinity: Option<i64>,
}

impl Encoding {
    pub fn of(dtype: DType) -> Self {
        let sign = -1 << (8 * dtype.size() - 1);
        let infinity = match dtype {
            DType::F64 => Some(f64::INFINITY.to_bits() as i64),
            DType::F32 => Some(f32::INFINITY.to_bits().into()),
            DType::F16 => Some(half::f16::INFINITY.to_bits().into()),
            DType::BF16 => Some(half::bf16::INFINITY.to_bits().into()),
            _ => None,
        };
        let signed = dtype.is_float() || dtype.is_signed_integer();
        Self { sign, bias: if signed { 0 } else { sign }, infinity }
    }
}

/// For each lane, the highest rank so far and the first index that has it.
struct Best<S: Simd, V: Keys<S>> {
    ranks: Lanes<S, V>,
    indices: Vec<isize>,
}

/// Each lane's first extremum, and its position in the slot `positions`.
pub fn first_extremum<S: Simd, V: Keys<S>>(
    group: &mut Group<'_, S, V>,
    x: In,
    positions: In,
    side: Side,
    Encoding { sign, bias, infinity }: Encoding,
) -> (Lanes<S, V>, Vec<isize>) {
    let (least, simd) = (side == Side::Min, group.simd());
    let find = |tile: &mut Tile<'_, S, V>| match infinity {
        // Every NaN has the top rank, and both zeros have rank 0.
        Some(infinity) if size_of::<V::Element>() > 1 => {
            let negation = if least { sign } else { 0 };
            with!(best_in(tile, x, positions, bias), move |x| {
                let (zero, size) = (x.full(0), x & x.full(!sign));
                let rank = (x ^ x.full(negation)).simd_lt(zero).select(zero - size, size);
                size.simd_gt(x.full(infinity)).select(x.full(!sign), rank)
            })
        }
        _ => {
            let flips = if least { !bias } else { bias };
            with!(best_in(tile, x, positions, bias), move |x| x ^ x.full(flips))
        }
    };
    let Best { ranks: mut values, indices } = group.reduce(find, |a, b| merge(simd, a, b));

    // Ranks forget a zero's sign and a NaN's bits, so the values come from the input.
    group.read_at(x, positions, &indices, &mut values);
    (values, indices)
}

#[inline(never)]
fn merge<S: Simd, V: Keys<S>>(simd: S, mut a: Best<S, V>, b: Best<S, V>) -> Best<S, V> {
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
fn best_in<S: Simd, V: Keys<S>>(
    tile: &mut Tile<'_, S, V>,
    x: In,
    positions: In,
    bias: i64,
    rank: impl Fn(V) -> V,
) -> Best<S, V> {
    let (simd, lanes_are, lanes) = (tile.simd(), tile.lanes_are(), tile.lanes());
    let ([rows, cols], [first, row_step, col_step]) = (tile.shape(), tile.positions(positions));
    let mut ranks = Lanes::full(simd, lanes, V::Element::LEAST);
    let mut indices = vec![isize::MAX; lanes];
    let row = tile.rows(x);
    with!(simd.vectorize(), || {
        if lanes_are == LanesAre::Cols {
            let rows = down_columns(simd, rows, &row, &rank, &mut ranks);
            for (index, &row) in indices.iter_mut().zip(rows.iter()) {
                *index = first + row.into() as isize * row_step;
            }
            return;
        }
        for r in 0..rows {
            let (best, col) = along_row(simd, row(r), cols, V::splat(simd, Key::of(bias)), &rank);
            let (lane, index) =
                (r.min(lanes - 1), first + r as isize * row_step + col as isize * col_step);
            if (best > ranks[lane]) | ((best == ranks[lane]) & (index < indices[lane])) {
                (ranks[lane], indices[lane]) = (best, index);
            }
        }
    });
    Best { ranks, indices }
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
        // Ranking is the slow part, and the highest rank is that of one of these three.
        let mut extrema = [V::from_slice(simd, &row[end - n..end]) ^ bias; 3];
        for elements in stretch.chunks_exact(n) {
            prefetch(elements.as_ptr(), n);
            extrema = join(BitExtrema, extrema, [V::from_slice(simd, elements) ^ bias; 3]);
        }
        let highest = rank(extrema[0] ^ bias)
            .max(rank(extrema[1] ^ bias))
            .max(rank(extrema[2] ^ bias))
            .reduce_max();
        start = std::hint::select_unpredictable(highest > best, first, start);
        best = best.max(highest);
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

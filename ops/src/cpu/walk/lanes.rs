//! One value for each lane of a group, and the loop that maps a row of vectors.

use std::ops::{Deref, DerefMut};

use fearless_simd::prelude::*;

use crate::cpu::simd::{load, store, stream};

/// A value for each lane. With fewer lanes than a vector holds, padding of no meaning follows.
#[derive(Clone)]
pub struct Lanes<S: Simd, V: SimdBase<S>> {
    simd: S,
    /// The values, if they fit. Then `many` is empty, and nothing is allocated.
    few: V,
    many: Vec<V::Element>,
}

impl<S: Simd, V: SimdBase<S>> Lanes<S, V> {
    /// The same value for each of `lanes`.
    pub fn full(simd: S, lanes: usize, value: V::Element) -> Self {
        let many = if lanes > V::LEN { vec![value; lanes] } else { Vec::new() };
        Self { simd, few: V::from_fn(simd, |_| value), many }
    }
}

impl<S: Simd, V: SimdBase<S>> Deref for Lanes<S, V> {
    type Target = [V::Element];

    #[inline(always)]
    fn deref(&self) -> &[V::Element] {
        if self.many.is_empty() { self.few.as_slice() } else { &self.many }
    }
}

impl<S: Simd, V: SimdBase<S>> DerefMut for Lanes<S, V> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [V::Element] {
        if self.many.is_empty() { self.few.as_mut_slice() } else { &mut self.many }
    }
}

/// Applies `formula` to each lane's values.
#[inline(never)]
pub fn lanewise<S: Simd, V: SimdBase<S>, const I: usize, const O: usize>(
    inputs: [&Lanes<S, V>; I],
    formula: impl Fn([V; I]) -> [V; O],
) -> [Lanes<S, V>; O] {
    let (simd, len) = (inputs[0].simd, inputs[0].len());
    let from = inputs.map(|input| input[..len].as_ptr());
    let mut outputs = [(); O].map(|()| Lanes::full(simd, len, Default::default()));
    let to = outputs.each_mut().map(|output| output.as_mut_ptr());
    simd.vectorize(
        #[inline(always)]
        // SAFETY: every row has `len` elements, which is a vector or more.
        || unsafe {
            map_row(
                len,
                to,
                false,
                #[inline(always)]
                |at| formula(load_each(simd, from, at)),
            );
        },
    );
    outputs
}

/// The vector at `at` of each row.
///
/// # Safety
/// Those may be read.
#[inline(always)]
pub(super) unsafe fn load_each<S: Simd, V: SimdBase<S>, const N: usize>(
    simd: S,
    rows: [*const V::Element; N],
    at: usize,
) -> [V; N] {
    let mut vectors = [V::splat(simd, Default::default()); N];
    for (vector, row) in vectors.iter_mut().zip(rows) {
        // SAFETY: the caller's promise.
        *vector = unsafe { load(simd, row.add(at)) };
    }
    vectors
}

/// Fills rows of `len` elements with the vectors that `compute` gives for each position.
///
/// The last vector overlaps the one before it. Each is computed before the one before it is stored,
/// so an output may be an input.
///
/// # Safety
/// The rows may be written, and `len` is a vector or more. If it `streams`, no output is an input,
/// and a [`stream::fence`] follows.
#[inline(always)]
pub(super) unsafe fn map_row<S: Simd, V: SimdBase<S>, const O: usize>(
    len: usize,
    rows: [*mut V::Element; O],
    streams: bool,
    compute: impl Fn(usize) -> [V; O],
) {
    #[inline(always)]
    unsafe fn put<S: Simd, V: SimdBase<S>, const O: usize>(
        vectors: [V; O],
        rows: [*mut V::Element; O],
        at: usize,
        streams: bool,
    ) {
        for (vector, row) in vectors.into_iter().zip(rows) {
            // SAFETY: the caller's promise.
            unsafe {
                match streams {
                    true => stream::store(vector.token(), vector.to_array(), row.add(at).cast()),
                    false => store(vector, row.add(at)),
                }
            }
        }
    }
    let end = len - V::LEN;
    let (mut at, mut pending) = (0, compute(0));
    // A streamed line must not be stored to again before the fence.
    let streams = streams && len.is_multiple_of(V::LEN);
    // SAFETY: no vector starts after the last one, which ends where the row does.
    unsafe {
        while at < end {
            let next = end.min(at + V::LEN);
            put(std::mem::replace(&mut pending, compute(next)), rows, at, streams);
            at = next;
        }
        put(pending, rows, end, streams);
    }
}

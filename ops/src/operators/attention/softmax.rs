//! The steps between attention's products, on panels with a row for each key and a column for each
//! query. The *statistics* are two such rows: each column's greatest score, and its sum of
//! exponentials.

use std::ops::Range;

use crate::{
    cpu::{
        matrix::{Panel, VectorKernel},
        simd::math::Real,
    },
    operators::prelude::*,
};

/// The vector at `at` in each row of a panel.
#[inline(always)]
fn column<S: Simd, V: Floats<S>>(
    panel: &mut Panel,
    at: usize,
) -> impl Iterator<Item = &mut [V::Element]> {
    let pitch = panel.pitch();
    panel.elements_mut().chunks_exact_mut(pitch).map(move |row| &mut row[at..at + V::LEN])
}

/// The greatest of a column and of `max`. Starting from the least finite value, it is never -inf,
/// so hidden scores have exponentials of zero.
#[inline(always)]
fn greatest<S: Simd, V: Floats<S>>(simd: S, scores: &mut Panel, at: usize, mut max: V) -> V {
    for score in column::<S, V>(scores, at) {
        max = max.max(V::from_slice(simd, score));
    }
    max
}

#[inline(always)]
fn least_finite<S: Simd, V: Floats<S>>(simd: S) -> V {
    V::splat(simd, V::Element::of(-V::Element::GREATEST))
}

/// Turns a column into `e^(score - max)`, and gives its sum.
#[inline(always)]
fn exponentiate<S: Simd, V: Floats<S>>(simd: S, scores: &mut Panel, at: usize, max: V) -> V {
    // Smaller weights count for nothing beside the largest, which is 1. They would be
    // subnormal numbers, which slow some processors a hundredfold.
    let (zero, negligible) = (max.full(0.0), max.full(V::Element::pick(-87.0, -708.0)));
    let mut sum = zero;
    for score in column::<S, V>(scores, at) {
        let exponent = V::from_slice(simd, score) - max;
        let exponent = exponent.simd_lt(negligible).select(max.full(f64::NEG_INFINITY), exponent);
        let weight = exponent.exp_bounded();
        weight.store_slice(score);
        sum += weight;
    }
    sum
}

/// `1 / sum`, or 0 for a query that may attend to nothing.
#[inline(always)]
fn inverse<S: Simd, V: Floats<S>>(sum: V) -> V {
    sum.simd_eq(sum.full(0.0)).select(sum, sum.recip())
}

#[inline(always)]
fn multiply<S: Simd, V: Floats<S>>(simd: S, panel: &mut Panel, at: usize, factor: V) {
    for place in column::<S, V>(panel, at) {
        (V::from_slice(simd, place) * factor).store_slice(place);
    }
}

/// Adds a mask to the scores.
pub struct AddMask<'a> {
    pub scores: &'a mut Panel,
    /// Like the scores, or if `is_by_key` one row with an element for each key.
    pub mask: &'a Panel,
    pub is_by_key: bool,
    /// Whether 0 stands for -inf, and anything else for 0.
    pub bool_mask: bool,
}

impl VectorKernel for AddMask<'_> {
    #[inline(always)]
    fn run<S: Simd, V: Floats<S>>(self, simd: S) {
        let (pitch, mask) = (self.scores.pitch(), self.mask.elements::<V::Element>());
        let neutral = V::Element::of(if self.bool_mask { 1.0 } else { 0.0 });
        for (key, row) in self.scores.elements_mut().chunks_exact_mut(pitch).enumerate() {
            if self.is_by_key && mask[key] == neutral {
                continue;
            }
            for (at, score) in row.chunks_exact_mut(V::LEN).enumerate() {
                let mut bias = match self.is_by_key {
                    true => V::splat(simd, mask[key]),
                    false => V::from_slice(simd, &mask[key * pitch + at * V::LEN..][..V::LEN]),
                };
                if self.bool_mask {
                    let zero = bias.full(0.0);
                    bias = bias.simd_eq(zero).select(bias.full(f64::NEG_INFINITY), zero);
                }
                (V::from_slice(simd, score) + bias).store_slice(score);
            }
        }
    }
}

/// Hides each key from the queries before it.
pub struct HideLater<'a> {
    pub scores: &'a mut Panel,
    /// The keys that the rows stand for.
    pub keys: Range<usize>,
    /// The queries that the columns stand for. They repeat for each head.
    pub queries: Range<usize>,
}

impl VectorKernel for HideLater<'_> {
    #[inline(always)]
    fn run<S: Simd, V: Floats<S>>(self, _: S) {
        let pitch = self.scores.pitch();
        for (key, row) in self.keys.zip(self.scores.elements_mut().chunks_exact_mut(pitch)) {
            let earlier = key.saturating_sub(self.queries.start);
            for of_head in row.chunks_mut(self.queries.len()) {
                let hidden = earlier.min(of_head.len());
                of_head[..hidden].fill(V::Element::of(f64::NEG_INFINITY));
            }
        }
    }
}

/// One step of online softmax. The scores become exponentials, and what was `mixed` from the
/// earlier keys is rescaled to match them.
pub struct Advance<'a> {
    pub scores: &'a mut Panel,
    pub statistics: &'a mut Panel,
    pub mixed: &'a mut Panel,
    /// Whether there were no earlier keys.
    pub is_first: bool,
}

impl VectorKernel for Advance<'_> {
    #[inline(always)]
    fn run<S: Simd, V: Floats<S>>(self, simd: S) {
        let pitch = self.scores.pitch();
        let (maxima, sums) = self.statistics.elements_mut::<V::Element>().split_at_mut(pitch);
        for at in (0..pitch).step_by(V::LEN) {
            let (maxima, sums) = (&mut maxima[at..at + V::LEN], &mut sums[at..at + V::LEN]);
            let before =
                if self.is_first { least_finite(simd) } else { V::from_slice(simd, maxima) };
            let max = greatest(simd, self.scores, at, before);
            let mut sum = exponentiate(simd, self.scores, at, max);
            if !self.is_first {
                let shrink = (before - max).exp_bounded();
                sum = V::from_slice(simd, sums).mul_add(shrink, sum);
                multiply(simd, self.mixed, at, shrink);
            }
            max.store_slice(maxima);
            sum.store_slice(sums);
        }
    }
}

/// Divides what was `mixed` from all the keys by the sum of their exponentials.
pub struct Normalize<'a> {
    pub mixed: &'a mut Panel,
    pub statistics: &'a Panel,
}

impl VectorKernel for Normalize<'_> {
    #[inline(always)]
    fn run<S: Simd, V: Floats<S>>(self, simd: S) {
        let sums = &self.statistics.elements::<V::Element>()[self.mixed.pitch()..];
        for (at, sums) in sums.chunks_exact(V::LEN).enumerate() {
            multiply(simd, self.mixed, at * V::LEN, inverse(V::from_slice(simd, sums)));
        }
    }
}

/// Turns the scores of all keys into their softmax, and its gradient into theirs.
pub struct Differentiate<'a> {
    pub scores: &'a mut Panel,
    pub grads: &'a mut Panel,
}

impl VectorKernel for Differentiate<'_> {
    #[inline(always)]
    fn run<S: Simd, V: Floats<S>>(self, simd: S) {
        let Self { scores, grads } = self;
        for at in (0..scores.pitch()).step_by(V::LEN) {
            let max = greatest::<S, V>(simd, scores, at, least_finite(simd));
            let share = inverse(exponentiate(simd, scores, at, max));
            let mut dot = max.full(0.0);
            for (weight, grad) in column::<S, V>(scores, at).zip(column::<S, V>(grads, at)) {
                let normalized = V::from_slice(simd, weight) * share;
                normalized.store_slice(weight);
                dot = normalized.mul_add(V::from_slice(simd, grad), dot);
            }
            for (weight, grad) in column::<S, V>(scores, at).zip(column::<S, V>(grads, at)) {
                (V::from_slice(simd, weight) * (V::from_slice(simd, grad) - dot)).store_slice(grad);
            }
        }
    }
}

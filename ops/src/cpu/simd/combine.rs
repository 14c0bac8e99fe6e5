//! The ways in which a fold joins its terms.

use fearless_simd::prelude::*;

use super::math::{Floats, Real};

/// An associative and commutative operation on vectors.
pub trait Combine<S: Simd, V: SimdBase<S>>: Copy + Sync {
    /// The value that changes nothing.
    fn identity() -> V::Element;
    /// Joins two vectors, element by element.
    fn pair(a: V, b: V) -> V;
    /// Joins one vector's elements.
    fn all(vector: V) -> V::Element;
}

macro_rules! combine {
    ($(#[$doc:meta])* $name:ident for $($bound:path)|*: $identity:expr, |$a:ident, $b:ident| $pair:expr, |$v:ident| $all:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name;

        impl<S: Simd, V: $($bound +)*> Combine<S, V> for $name {
            #[inline(always)]
            fn identity() -> V::Element {
                $identity
            }

            #[inline(always)]
            fn pair($a: V, $b: V) -> V {
                $pair
            }

            #[inline(always)]
            fn all($v: V) -> V::Element {
                $all
            }
        }
    };
}

combine! {
    /// The sum.
    Sum for Floats<S>: Real::of(0.0), |a, b| a + b, |v| v.reduce_sum()
}
combine! {
    /// The greatest float, and no less than the least finite one. With a NaN it is unspecified.
    Ceiling for Floats<S>: Real::of(-V::Element::GREATEST), |a, b| a.max(b), |v| v.reduce_max()
}
combine! {
    /// The float with the greatest bits. Of magnitudes that is the largest, or a NaN if there is one.
    GreatestBits for Floats<S>: Real::of(0.0),
    |a, b| V::from_bits(a.to_bits().max(b.to_bits())),
    |v| V::from_bits(SimdBase::splat(v.token(), v.to_bits().reduce_max()))[0]
}
combine! {
    /// The greatest integer.
    Greatest for Keys<S>: Key::LEAST, |a, b| a.max(b), |v| v.reduce_max()
}

/// A signed integer that stands for the bits of any element of its size.
pub trait Key: SimdIntElement + Into<i64> + Send + Sync {
    /// The least value, which is also the sign bit.
    const LEAST: Self;
    /// The lowest bits of `value`.
    fn of(value: i64) -> Self;
}

macro_rules! key {
    ($($type:ident),*) => {$(
        impl Key for $type {
            const LEAST: Self = Self::MIN;

            #[inline(always)]
            fn of(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}
key!(i8, i16, i32, i64);

/// A vector of a [`Key`] type.
pub trait Keys<S: Simd>: SimdInt<S, Element: Key> {
    /// A vector like this one, full of the lowest bits of `value`.
    #[inline(always)]
    fn full(self, value: i64) -> Self {
        Self::splat(self.token(), Self::Element::of(value))
    }
}

impl<S: Simd, V: SimdInt<S, Element: Key>> Keys<S> for V {}

//! The ways in which a fold joins its terms.

use fearless_simd::prelude::*;

use super::math::{Floats, Real};

/// An associative and commutative operation on vectors, for each `output` of a formula.
pub trait Combine<S: Simd, V: SimdBase<S>>: Copy + Sync {
    /// The value that changes nothing.
    fn identity(output: usize) -> V::Element;
    /// Joins two vectors, element by element.
    fn pair(output: usize, a: V, b: V) -> V;
    /// Joins one vector's elements.
    fn all(output: usize, vector: V) -> V::Element;
}

macro_rules! combine_floats {
    ($(#[$doc:meta])* $name:ident: $identity:expr, |$a:ident, $b:ident| $pair:expr, |$v:ident| $all:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name;

        impl<S: Simd, V: Floats<S>> Combine<S, V> for $name {
            #[inline(always)]
            fn identity(_: usize) -> V::Element {
                Real::of($identity)
            }

            #[inline(always)]
            fn pair(_: usize, $a: V, $b: V) -> V {
                $pair
            }

            #[inline(always)]
            fn all(_: usize, $v: V) -> V::Element {
                $all
            }
        }
    };
}

combine_floats! {
    /// The sum.
    Add: 0.0, |a, b| a + b, |v| v.reduce_sum()
}
combine_floats! {
    /// The greatest float, and no less than the least finite one. With a NaN it is unspecified.
    Max: -V::Element::GREATEST, |a, b| a.max(b), |v| v.reduce_max()
}
combine_floats! {
    /// The float with the greatest bits. Of magnitudes that is the largest, or a NaN if there is one.
    GreatestBits: 0.0,
    |a, b| V::from_bits(a.to_bits().max(b.to_bits())),
    |v| V::from_bits(SimdBase::splat(v.token(), v.to_bits().reduce_max()))[0]
}

/// Three extrema of integers: the signed minimum, the signed maximum and the unsigned maximum.
///
/// They give the extrema of floats too, at one instruction each. Read as integers, floats without a
/// sign bit are in order, and floats with one are in reverse order. So the greatest float is the
/// signed maximum, or the signed minimum if every float is negative. The least float is the unsigned
/// maximum, or the signed minimum if none is negative. A NaN's bits lie beyond those of infinity, so
/// one of the two maxima is a NaN if any float is.
#[derive(Clone, Copy)]
pub struct BitExtrema;

impl<S: Simd, V: Keys<S>> Combine<S, V> for BitExtrema {
    #[inline(always)]
    fn identity(output: usize) -> V::Element {
        [!V::Element::LEAST, V::Element::LEAST, Key::of(0)][output]
    }

    #[inline(always)]
    fn pair(output: usize, a: V, b: V) -> V {
        match output {
            0 => a.min(b),
            1 => a.max(b),
            _ => a.cast_unsigned().max(b.cast_unsigned()).bitcast(),
        }
    }

    #[inline(always)]
    fn all(output: usize, vector: V) -> V::Element {
        match output {
            0 => vector.reduce_min(),
            1 => vector.reduce_max(),
            _ => V::Unsigned::splat(vector.token(), vector.cast_unsigned().reduce_max())
                .bitcast::<V>()[0],
        }
    }
}

/// [`Combine::pair`] for every output.
#[inline(always)]
pub fn join<S: Simd, V: SimdBase<S>, C: Combine<S, V>, const O: usize>(
    _: C,
    mut a: [V; O],
    b: [V; O],
) -> [V; O] {
    for output in 0..O {
        a[output] = C::pair(output, a[output], b[output]);
    }
    a
}

/// [`Combine::identity`] for every output.
#[inline(always)]
pub fn identities<S: Simd, V: SimdBase<S>, C: Combine<S, V>, const O: usize>(
    _: C,
    simd: S,
) -> [V; O] {
    let mut vectors = [V::splat(simd, C::identity(0)); O];
    for (output, vector) in vectors.iter_mut().enumerate() {
        *vector = V::splat(simd, C::identity(output));
    }
    vectors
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

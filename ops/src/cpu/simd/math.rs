//! Elementary functions on vectors of `f32` or `f64`.

use std::{
    f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E},
    ops::{Add, Mul},
};

use fearless_simd::prelude::*;

use crate::series::{self, Series};

/// A type that kernels compute in.
pub trait Real:
    SimdFloatElement
    + bytemuck::Pod
    + Add<Output = Self>
    + Mul<Output = Self>
    + PartialOrd
    + Send
    + Sync
{
    /// The stored bits of the significand.
    const MANTISSA: u32;
    /// The exponent's bias.
    const BIAS: u32;
    /// The greatest finite value.
    const GREATEST: f64;
    /// The least positive normal value.
    const LEAST_NORMAL: f64;

    /// `value`, rounded.
    fn of(value: f64) -> Self;

    /// Whichever of two choices is meant for this precision.
    #[inline(always)]
    fn pick<T>(single: T, double: T) -> T {
        if size_of::<Self>() == 4 { single } else { double }
    }
}

macro_rules! real {
    ($($type:ident),*) => {$(
        impl Real for $type {
            const MANTISSA: u32 = $type::MANTISSA_DIGITS - 1;
            const BIAS: u32 = $type::MAX_EXP as u32 - 1;
            const GREATEST: f64 = $type::MAX as f64;
            const LEAST_NORMAL: f64 = $type::MIN_POSITIVE as f64;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}
real!(f32, f64);

/// `2^exponent`, for an exponent of a normal `f64`.
pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// A vector of `f32` or `f64`. Each function gives NaN for NaN.
pub trait Floats<S: Simd>: SimdFloat<S, Element: Real> {
    /// A vector like this one, full of `value`.
    #[inline(always)]
    fn full(self, value: f64) -> Self {
        Self::splat(self.token(), Self::Element::of(value))
    }

    /// `min(self, limit)`, but NaN stays.
    #[inline(always)]
    fn at_most(self, limit: f64) -> Self {
        self.simd_gt(self.full(limit)).select(self.full(limit), self)
    }

    /// The value of a polynomial.
    #[inline(always)]
    fn polynomial(self, series: &Series) -> Self {
        self.scaled_polynomial(series, 1.0, 1.0)
    }

    /// `factor` times the value of a polynomial at `rate * self`. Both go into the coefficients, so
    /// they cost nothing, and as powers of two they change no rounding.
    #[inline(always)]
    fn scaled_polynomial(self, series: &Series, rate: f64, factor: f64) -> Self {
        let terms = Self::Element::pick(series.single, series.double);
        let mut scale = terms[1..].iter().fold(factor, |scale, _| scale * rate);
        let mut sum = self.full(terms[0] * scale);
        for term in &terms[1..] {
            scale /= rate;
            sum = sum.mul_add(self, self.full(term * scale));
        }
        sum
    }

    /// `e^self`, for `self` up to 60 (up to 600 in `f64`).
    #[inline(always)]
    fn exp_bounded(self) -> Self {
        self.exp_of_multiple(1.0)
    }

    /// `e^(rate self)`, at the cost of [`exp_bounded`](Self::exp_bounded) and within its bounds.
    /// `|rate|` is a small power of two.
    #[inline(always)]
    fn exp_of_multiple(self, rate: f64) -> Self {
        let limit = self.full(Self::Element::pick(-104.0, -745.2) / rate);
        let underflows = if rate > 0.0 { self.simd_lt(limit) } else { self.simd_gt(limit) };
        underflows.select(self.full(0.0), self.scaled_exp(rate, 1.0))
    }

    /// `factor e^(rate self)`, for an exponent from -109 to 60 (from -752 to 600 in `f64`).
    /// `factor` and `|rate|` are small powers of two.
    #[inline(always)]
    fn scaled_exp(self, rate: f64, factor: f64) -> Self {
        // `e^x = 2^k e^r`. Moving some powers of two from `e^r` to `2^k` keeps that a normal number
        // even where the product is subnormal.
        let moved = Self::Element::pick(32, 64);
        let factor = factor * power_of_two(-moved);
        // Adding this rounds to an integer, and leaves the biased exponent in the lowest bits.
        let rounder = 1.5 * power_of_two(Self::Element::MANTISSA as i32);
        let rounder = self.full(rounder + f64::from(Self::Element::BIAS) + f64::from(moved));
        let shifted = self.mul_add(self.full(rate * LOG2_E), rounder);
        let k = shifted - rounder;
        // ln 2 in two parts: `k` times the first is exact.
        let (high, low) = Self::Element::pick(
            (0.693359375, -2.1219444005469057e-4),
            (0.6931471803691238, 1.9082149292705877e-10),
        );
        // This is `r / rate`.
        let rest = match Self::Element::pick(S::f32s::LEN > 4, false) {
            // These levels fuse the product. What `LN_2` lacks is then less than `self`'s own rounding.
            true => k.mul_add(self.full(-LN_2 / rate), self),
            false => k.mul_add(self.full(-low / rate), k.mul_add(self.full(-high / rate), self)),
        };
        let power = (rest.scaled_polynomial(&series::EXP, rate, factor * rate * rate))
            .mul_add(rest, self.full(factor * rate))
            .mul_add(rest, self.full(factor));
        power * Self::from_bits(shifted.to_bits() << Self::Element::MANTISSA)
    }

    /// `e^(self / 2)`, or enough to make its square overflow.
    #[inline(always)]
    fn exp_half(self) -> Self {
        (self * self.full(0.5)).at_most(Self::Element::pick(60.0, 600.0)).exp_bounded()
    }

    /// `[k, f]` with `ln(self) = k ln(2) + f` and a small `f`, for `self` with its sign bit clear.
    /// Differences of these lose nothing to large exponents.
    #[inline(always)]
    fn ln_parts(self) -> [Self; 2] {
        let mantissa = Self::Element::MANTISSA;
        let (one, infinity) = (self.full(1.0), self.full(f64::INFINITY));
        let unit = power_of_two(mantissa as i32);
        let subnormal = self.simd_lt(self.full(Self::Element::LEAST_NORMAL));
        let normal = self * subnormal.select(self.full(unit), one);
        // The significand is taken from `1/√2..√2`, by carrying into the exponent above `√2`.
        let least = self.full(FRAC_1_SQRT_2).to_bits();
        let bits = normal.to_bits() + (one.to_bits() - least);
        let m = Self::from_bits((bits & !self.full(f64::NEG_INFINITY).to_bits()) + least);
        let bias = unit + f64::from(Self::Element::BIAS);
        let k = Self::from_bits(bits >> mantissa | self.full(unit).to_bits())
            - subnormal.select(self.full(bias + f64::from(mantissa)), self.full(bias));
        let k =
            self.simd_eq(self.full(0.0)).select(-infinity, self.simd_lt(infinity).select(k, self));
        let s = (m - one) / (m + one);
        [k, s * (s * s).polynomial(&series::LN)]
    }

    /// `ln|self|`.
    #[inline(always)]
    fn ln(self) -> Self {
        let [k, f] = self.abs().ln_parts();
        k.mul_add(self.full(LN_2), f)
    }

    /// `[sigmoid(self), sigmoid(-self)]`, each accurate where it is tiny.
    #[inline(always)]
    fn sigmoids(self) -> [Self; 2] {
        let e = self.abs().exp_of_multiple(-1.0);
        let large = (e + self.full(1.0)).recip();
        let (small, negative) = (e * large, self.simd_lt(self.full(0.0)));
        [negative.select(small, large), negative.select(large, small)]
    }

    /// `[tanh(self), 1 - tanh²(self)]`, each accurate where it is tiny.
    #[inline(always)]
    fn tanh(self) -> [Self; 2] {
        let (a, one) = (self.abs(), self.full(1.0));
        let e = a.exp_of_multiple(-2.0);
        let share = (e + one).recip();
        // Near zero `1 - e` cancels.
        let square = a * a;
        let near = (a * square).mul_add(square.polynomial(&series::TANH), a);
        let value = a.simd_lt(self.full(series::TANH_RANGE)).select(near, (one - e) * share);
        [value.copysign(self), e * share * share * self.full(4.0)]
    }

    /// `|self|`, but no more than where the normal tail and density have become zero. NaN is unspecified.
    #[inline(always)]
    fn tail_distance(self) -> Self {
        self.abs().min(self.full(Self::Element::pick(14.75, 38.75)))
    }

    /// `[Φ(-self), φ(self)]` of the standard normal distribution, for a [`tail_distance`](Self::tail_distance).
    #[inline(always)]
    fn normal_tail(self) -> [Self; 2] {
        let half_bell = (self * self).scaled_exp(-0.5, 0.5);
        let numerator = self.polynomial(&series::TAIL_NUMERATOR);
        let excess = self.polynomial(&series::TAIL_EXCESS);
        let denominator = self.mul_add(excess, numerator);
        // Near zero the ratio is 1 less a small quotient, whose rounding errors are as small as it is.
        let near = self.simd_lt(self.full(1.0));
        let quotient = near.select(-self * excess, numerator) / denominator;
        let tail = quotient.mul_add(half_bell, near.select(half_bell, self.full(0.0)));
        [tail, half_bell * self.full(2.0 * series::NORMAL_PEAK)]
    }
}

impl<S: Simd, V: SimdFloat<S, Element: Real>> Floats<S> for V {}

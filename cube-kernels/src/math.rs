//! Transcendental functions. SPIR-V and WGSL have none for `f64`, and a coarse `log` for `f32`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, SQRT_2};

use burn_aten_ops::series::{EXP, LN};
use cubecl::prelude::*;

use crate::number::{
    Bits, Num, binade, bits, infinity, inverse_binade, is_infinite, is_nan, is_regular, is_zero,
    num, precision, unsigned_bits,
};

/// The leading bits of `ln 2`: few enough that a product with any exponent is exact.
const LN_2_HEAD: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
/// The rest of `ln 2`, with what its `f64` leaves out.
const LN_2_TAIL: f64 = (LN_2 - LN_2_HEAD) + 2.319_046_813_846_299_6e-17;
/// Past this, `e^x` is infinite and `e^-x` is zero in `f64`.
const EXP_RANGE: f64 = 750.0;
/// This less the bits of an `f32` is the bits of its inverse, to 5%.
const RECIPROCAL_GUESS: i64 = 0x7ef3_11c7;

/// Horner's rule, highest power first.
#[cube]
pub fn polynomial(x: Num, #[comptime] coefficients: &'static [f64]) -> Num {
    let terms = comptime!(coefficients.len());
    let mut total = num(coefficients[0]);
    #[unroll]
    for term in 1..terms {
        total = total * x + num(coefficients[term]);
    }
    total
}

/// `x^n`, for an `n` of at least 1.
#[cube]
pub fn whole_power(x: Num, #[comptime] n: usize) -> Num {
    let mut power = x;
    #[unroll]
    for _ in 1..n {
        power *= x;
    }
    power
}

/// `1 / x` within 1.4 units in the last place, for a positive `x` whose inverse is normal too.
///
/// A division must handle every float, which takes CUDA twice the instructions and a branch.
#[cube]
pub fn reciprocal(x: Num) -> Num {
    let float = precision().comptime();
    if float.double {
        num(1.0) / x
    } else {
        let guess = Num::reinterpret(bits(RECIPROCAL_GUESS) - unsigned_bits(x));
        // The first step cubes the relative error, and the second squares it.
        let error = num(1.0) - x * guess;
        let better = guess + guess * (error + error * error);
        better + better * (num(1.0) - x * better)
    }
}

/// `2^n`, for an `n` of a normal number.
#[cube]
fn power_of_two(n: Bits) -> Num {
    let float = precision().comptime();
    Num::reinterpret((n + bits(float.bias)) << bits(float.mantissa))
}

/// `e^x`.
#[cube]
pub fn exponential(x: Num) -> Num {
    let float = precision().comptime();
    if float.double {
        let bounded = min(max(x, num(-EXP_RANGE)), num(EXP_RANGE));
        let turns = (bounded * num(LOG2_E) + num(0.5)).floor();
        let r = bounded - turns * num(LN_2_HEAD) - turns * num(LN_2_TAIL);
        let near_one = num(1.0) + (r + r * r * polynomial(r, float.pick(EXP)));
        // Two factors reach the subnormals and infinity, which one power of two does not.
        let n = Bits::cast_from(i32::cast_from(turns));
        let half = n >> bits(1);
        select(is_nan(x), x, near_one * power_of_two(half) * power_of_two(n - half))
    } else {
        x.exp()
    }
}

/// `|x|` as `significand 2^exponent`, with a significand in `1/√2..√2`.
#[derive(CubeType)]
struct Parts {
    exponent: Num,
    significand: Num,
}

/// The parts of a regular `x`.
#[cube]
fn parts_of(x: Num) -> Parts {
    let float = precision().comptime();
    let shift = bits(float.mantissa);
    // A subnormal's bits count its multiples of the least one, and that count is a normal number.
    let raw = unsigned_bits(x);
    let subnormal = raw < bits(float.power_bits(1 - float.bias));
    let normal = select(subnormal, Bits::reinterpret(Num::cast_from(raw)), raw);
    let lift = select(subnormal, bits(float.bias + float.mantissa - 1), bits(0));

    let exponent = (normal - bits(float.bits_of(FRAC_1_SQRT_2))) >> shift;
    let significand = Num::reinterpret(normal - (exponent << shift));
    Parts { exponent: Num::cast_from(exponent - lift), significand }
}

/// `ln(2^exponent a / b)`, where `a / b` is in `1/√2..√2`.
#[cube]
fn scaled_log_ratio(exponent: Num, a: Num, b: Num) -> Num {
    let float = precision().comptime();
    let s = (a - b) / (a + b);
    exponent * num(LN_2) + s * polynomial(s * s, float.pick(LN))
}

/// `ln x`, for a regular and positive `x`.
#[cube]
pub fn logarithm(x: Num) -> Num {
    let parts = parts_of(x);
    scaled_log_ratio(parts.exponent, parts.significand, num(1.0))
}

/// `ln |a / b|`, for regular `a` and `b`, even where the quotient would overflow or underflow.
///
/// A norm multiplies this by `p`, so it must be accurate near 0. A difference of two logarithms is
/// not, and as a fused multiply-add it is not even 0 for equal arguments.
#[cube]
pub fn log_ratio(a: Num, b: Num) -> Num {
    let above = parts_of(a);
    let below = parts_of(b);
    let too_high = above.significand > below.significand * num(SQRT_2);
    let too_low = below.significand > above.significand * num(SQRT_2);
    let carry = select(too_high, num(1.0), select(too_low, num(-1.0), num(0.0)));
    let factor = select(too_high, num(2.0), select(too_low, num(0.5), num(1.0)));
    let exponent = above.exponent - below.exponent + carry;
    scaled_log_ratio(exponent, above.significand, below.significand * factor)
}

/// `ln x` where `x` is zero, infinite or NaN, and 0 where it is regular.
#[cube]
pub fn irregular_logarithm(x: Num) -> Num {
    select(is_regular(x), num(0.0), select(is_zero(x), -infinity(), x))
}

/// `√(a² + b²)`, without overflow or underflow on the way.
#[cube]
pub fn modulus(a: Num, b: Num) -> Num {
    let larger = max(a.abs(), b.abs());
    let scaled_a = a * inverse_binade(larger);
    let scaled_b = b * inverse_binade(larger);
    let finite = (scaled_a * scaled_a + scaled_b * scaled_b).sqrt() * binade(larger);
    select(is_infinite(a), infinity(), select(is_infinite(b), infinity(), finite))
}

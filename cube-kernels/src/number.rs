//! The type that a kernel computes in, and what its bits tell.
//!
//! WGSL and Metal may assume that there is no NaN and no infinity, and may flush subnormals. So
//! these are made from bits, and told by their bits.

use burn_aten_ops::{DType, operators::extrema::Side, series};
use cubecl::{
    ir::{ConstantValue, FloatKind, IntKind, UIntKind},
    prelude::*,
};

// The type computed in: a float, or for extrema and copies an integer too.
define_scalar!(pub Num);
// The signed integer as wide as a float `Num`, and else `Num` itself.
define_scalar!(pub Bits);

/// CubeCL's name for a real dtype.
pub fn elem_type(dtype: DType) -> ElemType {
    match dtype {
        DType::F64 => ElemType::Float(FloatKind::F64),
        DType::F32 => ElemType::Float(FloatKind::F32),
        DType::F16 => ElemType::Float(FloatKind::F16),
        DType::BF16 => ElemType::Float(FloatKind::BF16),
        DType::I64 => ElemType::Int(IntKind::I64),
        DType::I32 => ElemType::Int(IntKind::I32),
        DType::I16 => ElemType::Int(IntKind::I16),
        DType::I8 => ElemType::Int(IntKind::I8),
        DType::U64 => ElemType::UInt(UIntKind::U64),
        DType::U32 => ElemType::UInt(UIntKind::U32),
        DType::U16 => ElemType::UInt(UIntKind::U16),
        DType::U8 | DType::Bool => ElemType::UInt(UIntKind::U8),
        _ => unreachable!("no call takes {dtype}"),
    }
}

/// `Bits`, for a `Num` of `dtype`.
pub fn bits_dtype(dtype: DType) -> DType {
    match dtype {
        DType::F64 => DType::I64,
        DType::F32 => DType::I32,
        other => other,
    }
}

/// The facts of `f32` or `f64`.
#[derive(Clone, Copy)]
pub struct Precision {
    pub double: bool,
    /// How many bits the mantissa has, without the implicit one.
    pub mantissa: i64,
    /// The biased exponent of 1.
    pub bias: i64,
    /// Every bit but the sign.
    pub unsigned: i64,
}

impl Precision {
    const SINGLE: Self = Self { double: false, mantissa: 23, bias: 127, unsigned: i32::MAX as i64 };
    const DOUBLE: Self = Self { double: true, mantissa: 52, bias: 1023, unsigned: i64::MAX };

    /// The bits of `2^exponent`.
    pub fn power_bits(self, exponent: i64) -> i64 {
        (exponent + self.bias) << self.mantissa
    }

    /// The bits of infinity, which also mask the exponent.
    pub fn infinity_bits(self) -> i64 {
        self.power_bits(self.bias + 1)
    }

    /// The bits of `value`.
    pub fn bits_of(self, value: f64) -> i64 {
        if self.double { value.to_bits() as i64 } else { (value as f32).to_bits().into() }
    }

    /// This precision's polynomial.
    pub fn pick(self, series: series::Series) -> &'static [f64] {
        if self.double { series.double } else { series.single }
    }
}

/// Sets `Num` and `Bits` for the kernel.
#[cube]
pub fn compute_in(#[comptime] dtype: DType) {
    intrinsic!(|scope| {
        scope.register_type::<Num>(elem_type(dtype));
        scope.register_type::<Bits>(elem_type(bits_dtype(dtype)));
    })
}

#[cube]
pub fn is_float() -> comptime_type!(bool) {
    intrinsic!(|scope| { matches!(<Num as Scalar>::elem_type(scope), ElemType::Float(_)) })
}

#[cube]
pub fn precision() -> comptime_type!(Precision) {
    intrinsic!(|scope| {
        let double = <Num as Scalar>::elem_type(scope) == elem_type(DType::F64);
        if double { Precision::DOUBLE } else { Precision::SINGLE }
    })
}

/// A finite constant.
#[cube]
pub fn num(#[comptime] value: f64) -> Num {
    intrinsic!(|scope| {
        <Num as Scalar>::elem_type(scope).constant(ConstantValue::Float(value)).into()
    })
}

/// An integer constant.
#[cube]
pub fn bits(#[comptime] value: i64) -> Bits {
    intrinsic!(|scope| {
        <Bits as Scalar>::elem_type(scope).constant(ConstantValue::Int(value)).into()
    })
}

#[cube]
fn infinity_bits() -> Bits {
    let float = precision().comptime();
    bits(float.infinity_bits())
}

#[cube]
pub fn infinity() -> Num {
    Num::reinterpret(infinity_bits())
}

/// The largest finite number.
#[cube]
pub fn largest() -> Num {
    let float = precision().comptime();
    Num::reinterpret(bits(float.infinity_bits() - 1))
}

#[cube]
pub fn nan() -> Num {
    let float = precision().comptime();
    Num::reinterpret(bits(float.bits_of(f64::NAN)))
}

/// The bits of `|x|`, which are ordered as the magnitudes are, with NaN last.
#[cube]
pub fn unsigned_bits(x: Num) -> Bits {
    let float = precision().comptime();
    Bits::reinterpret(x) & bits(float.unsigned)
}

#[cube]
pub fn is_nan(x: Num) -> bool {
    unsigned_bits(x) > infinity_bits()
}

#[cube]
pub fn is_infinite(x: Num) -> bool {
    unsigned_bits(x) == infinity_bits()
}

#[cube]
pub fn is_zero(x: Num) -> bool {
    unsigned_bits(x) == bits(0)
}

/// Whether `x` is finite and not zero.
#[cube]
pub fn is_regular(x: Num) -> bool {
    let magnitude = unsigned_bits(x);
    let nonzero = magnitude > bits(0);
    let finite = magnitude < infinity_bits();
    nonzero && finite
}

/// `0 x`: NaN if `x` is infinite or NaN. A compiler may take the product itself for 0.
#[cube]
pub fn zero_times(x: Num) -> Num {
    select(unsigned_bits(x) < infinity_bits(), num(0.0), nan())
}

/// `x` itself, in a form that keeps a compiler from regrouping the sums on both sides of it.
#[cube]
pub fn fenced(x: Num) -> Num {
    select(is_zero(x), num(0.0), x)
}

/// An integer that is ordered as `x` is. The two zeros tie, and NaN is the extreme of `side`.
#[cube]
pub fn rank_of(x: Num, #[comptime] side: Side) -> Bits {
    let floating = is_float().comptime();
    if floating {
        let float = precision().comptime();
        let raw = Bits::reinterpret(x);
        let magnitude = min(unsigned_bits(x), bits(float.infinity_bits() + 1));
        let below_zero = if side == Side::Max {
            // As signed integers, -0 to -inf come first, and then the NaNs that have a sign.
            raw <= bits(float.infinity_bits() - float.unsigned - 1)
        } else {
            let signed = raw < bits(0);
            let positive_nan = raw > infinity_bits();
            signed || positive_nan
        };
        select(below_zero, -magnitude, magnitude)
    } else {
        Bits::cast_from(x)
    }
}

/// The magnitude of the float that has this rank.
#[cube]
pub fn magnitude_of_rank(rank: Bits) -> Num {
    select(rank.abs() > infinity_bits(), nan(), Num::reinterpret(rank.abs()))
}

/// Whether `a` equals `b`, or both are NaN.
#[cube]
pub fn is_tie(a: Num, b: Num) -> bool {
    rank_of(a, Side::Max) == rank_of(b, Side::Max)
}

/// The power of two at or below `|x|`, kept where it and its inverse are both normal.
#[cube]
pub fn binade(x: Num) -> Num {
    let float = precision().comptime();
    let least = bits(float.power_bits(1 - float.bias));
    let most = bits(float.power_bits(float.bias - 1));
    Num::reinterpret(min(max(Bits::reinterpret(x) & infinity_bits(), least), most))
}

/// The power of two at or below the root of `power`, a normal power of two.
#[cube]
pub fn root_binade(power: Num) -> Num {
    let float = precision().comptime();
    let halfway = (Bits::reinterpret(power) >> bits(1)) + bits(float.power_bits(0) / 2);
    Num::reinterpret(halfway & infinity_bits())
}

/// `1 / binade(x)`, exactly.
#[cube]
pub fn inverse_binade(x: Num) -> Num {
    let float = precision().comptime();
    Num::reinterpret(bits(float.power_bits(float.bias)) - Bits::reinterpret(binade(x)))
}

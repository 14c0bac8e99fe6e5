//! Seeded layouts and values.

use burn_aten_ops::{DType, shape::Layout};

pub const FLOATS: [DType; 4] = [DType::F32, DType::F64, DType::F16, DType::BF16];
/// The integer dtypes, and bool.
pub const OTHERS: [DType; 9] = {
    use DType::*;
    [I64, I32, I16, I8, U64, U32, U16, U8, Bool]
};

/// SplitMix64.
pub struct Rng(pub u64);

impl Rng {
    fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let word = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ (word >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.word()) * bound as u128) >> 64) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// Uniform in `-1..1`.
    pub fn signed(&mut self) -> f64 {
        self.word() as i64 as f64 / i64::MAX as f64
    }
}

/// How a tensor lies in its buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrangement {
    Contiguous,
    Permuted,
    Stepped,
    Reversed,
    Broadcast,
    /// Padded rows that start past the buffer's first element.
    Offset,
    /// Permuted, stepped, reversed and offset at once.
    Mixed,
}

impl Arrangement {
    pub const ALL: [Self; 7] = {
        use Arrangement::*;
        [Contiguous, Permuted, Stepped, Reversed, Broadcast, Offset, Mixed]
    };

    /// This one, unless its elements would overlap.
    pub fn disjoint(self) -> Self {
        if self == Self::Broadcast { Self::Contiguous } else { self }
    }

    pub fn layout(self, shape: &[usize], rng: &mut Rng) -> Layout {
        let mut layout = Layout::contiguous(shape);
        if layout.is_empty() {
            return layout;
        }
        let has = |feature| self == feature || self == Self::Mixed;
        let rank = shape.len();
        let mut order: Vec<usize> = (0..rank).collect();
        if has(Self::Permuted) && rank > 1 {
            let dim = order.remove(rng.below(rank - 1));
            order.push(dim);
        }
        let (sure, mut stride) = (rng.below(rank), 1);
        layout.offset = if has(Self::Offset) { 3 } else { 0 };
        for dim in order.into_iter().rev() {
            let mut chosen = || dim == sure || rng.one_in(4);
            if self == Self::Broadcast && chosen() {
                layout.strides[dim] = 0;
                continue;
            }
            if has(Self::Stepped) && chosen() {
                stride *= 2;
            }
            layout.strides[dim] = stride as isize;
            if has(Self::Reversed) && chosen() {
                layout.strides[dim] = -(stride as isize);
                layout.offset += (shape[dim] - 1) * stride;
            }
            stride = stride * shape[dim] + usize::from(has(Self::Offset));
        }
        layout
    }
}

/// What a tensor holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    Ordinary,
    /// Past where `exp` overflows in `f32`.
    Wide,
    /// A few values, with zeros of both signs.
    Ties,
    /// Each value beats those before it, which is the worst case for a running maximum.
    Rising,
    /// Mostly -inf.
    Masked,
    /// A few NaNs, infinities and zeros among ordinary values.
    Special,
    /// Their squares overflow.
    Huge,
    /// Their squares underflow.
    Tiny,
}

impl Fill {
    pub const ALL: [Self; 8] = {
        use Fill::*;
        [Ordinary, Wide, Ties, Rising, Masked, Special, Huge, Tiny]
    };

    pub fn values(self, dtype: DType, len: usize, rng: &mut Rng) -> Vec<f64> {
        let huge = match dtype {
            DType::F64 => 1e200,
            DType::F16 => 6e4,
            _ => 1e24,
        };
        let special = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0];
        let rarity = rng.pick(&[8, len / 3 + 2]);
        let value = |at: usize| match self {
            Self::Ties => rng.pick(&[-2.0, -0.0, 0.0, 1.0, 2.0]),
            // Unsigned types wrap, so they see their upper half too. 64-bit ones would round.
            _ if dtype == DType::U64 => 2f64.powi(rng.below(63) as i32),
            _ if !dtype.is_float() => rng.signed() * 2f64.powi(dtype.size().min(6) as i32 * 8 - 1),
            Self::Wide => 120.0 * rng.signed(),
            Self::Rising => 12.0 * at as f64 / len as f64 - 6.0,
            Self::Masked if !rng.one_in(4) => f64::NEG_INFINITY,
            Self::Special if rng.one_in(rarity) => rng.pick(&special),
            Self::Huge => huge * rng.signed(),
            Self::Tiny => rng.signed() / huge,
            _ => 6.0 * rng.signed(),
        };
        (0..len).map(value).collect()
    }
}

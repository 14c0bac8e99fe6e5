//! Converts rows between float types.

use fearless_simd::{Level, prelude::*};
use half::{bf16, f16};

use super::{block::Block, level::dispatch};
use crate::DType;

/// Converts `[rows, cols]` floats, rounding to nearest even. One side is `f32` or `f64`.
///
/// # Safety
/// Those of `from` may be read and those of `to` written. They are aligned and do not overlap,
/// and there are no gaps within a row.
pub unsafe fn convert(level: Level, from: (Block, DType), to: (Block, DType), shape: [usize; 2]) {
    use DType::{BF16, F16, F32, F64};
    macro_rules! each {
        ($convert:expr) => {
            dispatch!(level, simd => elements(simd, from.0.cast(), to.0.cast(), shape, $convert))
        };
    }
    // SAFETY: the caller's promise, and the closures' types are the dtypes'.
    unsafe {
        match (from.1, to.1) {
            (BF16, F32) => each!(|x: u16| u32::from(x) << 16),
            (F32, BF16) => each!(round_to_bf16),
            (F16, F32) => f16_rows::widen(level, from.0.cast(), to.0.cast(), shape),
            (F32, F16) => f16_rows::narrow(level, from.0.cast(), to.0.cast(), shape),
            (F32, F64) => each!(|x: f32| f64::from(x)),
            (F64, F32) => each!(|x: f64| x as f32),
            (BF16, F64) => each!(|x: u16| f64::from(f32::from_bits(u32::from(x) << 16))),
            (F16, F64) => each!(f16::to_f64),
            (F64, BF16) => each!(bf16::from_f64),
            (F64, F16) => each!(f16::from_f64),
            (from, to) => unreachable!("no kernel converts {from} to {to}"),
        }
    }
}

/// `bf16::from_f32` without its branches, so that it vectorises.
#[inline(always)]
fn round_to_bf16(x: f32) -> u16 {
    let bits = x.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    ((if x.is_nan() { bits | 1 << 22 } else { rounded }) >> 16) as u16
}

/// # Safety
/// As for [`convert`].
#[inline(never)]
unsafe fn elements<S: Simd, A: Copy, B: Copy>(
    simd: S,
    from: Block<A>,
    to: Block<B>,
    [rows, cols]: [usize; 2],
    convert: impl Fn(A) -> B,
) {
    simd.vectorize(
        #[inline(always)]
        || {
            for r in 0..rows {
                let (source, target) = (from.at(r, 0), to.at(r, 0));
                for c in 0..cols {
                    // SAFETY: the caller's promise.
                    unsafe { target.add(c).write(convert(source.add(c).read())) }
                }
            }
        },
    );
}

/// `f16` has conversion instructions, which the compiler does not find by itself. `half` uses them
/// too, but on x86 through a call for every eight elements.
mod f16_rows {
    use fearless_simd::Level;
    use half::{f16, slice::HalfFloatSliceExt};

    use super::Block;

    macro_rules! direction {
        ($name:ident: $from:ty => $to:ty, |$a:ident, $b:ident| $portable:expr, |$x:ident| $x8:expr, $x16:expr) => {
            /// # Safety
            /// As for [`convert`](super::convert).
            #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
            pub unsafe fn $name(
                level: Level,
                from: Block<$from>,
                to: Block<$to>,
                shape: [usize; 2],
            ) {
                #[cfg(target_arch = "x86_64")]
                {
                    use std::{arch::x86_64::*, mem::transmute};
                    #[target_feature(enable = "avx512f")]
                    unsafe fn avx512(from: Block<$from>, to: Block<$to>, shape: [usize; 2]) {
                        // SAFETY: the caller's promise; the arrays have the vectors' sizes.
                        unsafe { runs::<_, _, 16>(from, to, shape, |$x| transmute($x16)) }
                    }
                    #[target_feature(enable = "avx2,f16c")]
                    unsafe fn avx2(from: Block<$from>, to: Block<$to>, shape: [usize; 2]) {
                        // SAFETY: the caller's promise; the arrays have the vectors' sizes.
                        unsafe { runs::<_, _, 8>(from, to, shape, |$x| transmute($x8)) }
                    }
                    match level {
                        // SAFETY: the caller's promise, and the level proves the features.
                        Level::Avx512(_) => return unsafe { avx512(from, to, shape) },
                        // SAFETY: as above.
                        Level::Avx2(_) => return unsafe { avx2(from, to, shape) },
                        _ => {}
                    }
                }
                let convert = |$a: [$from; 32]| {
                    let mut $b = [<$to>::default(); 32];
                    $portable;
                    $b
                };
                // SAFETY: the caller's promise.
                unsafe { runs(from, to, shape, convert) }
            }
        };
    }

    direction!(widen: f16 => f32, |a, b| a.convert_to_f32_slice(&mut b),
        |x| _mm256_cvtph_ps(transmute(x)), _mm512_cvtph_ps(transmute(x)));
    direction!(narrow: f32 => f16, |a, b| b.convert_from_f32_slice(&a),
        |x| _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(transmute(x)),
        _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(transmute(x)));

    /// Converts each row `N` elements at a time.
    ///
    /// # Safety
    /// As for [`convert`](super::convert).
    #[inline(always)]
    unsafe fn runs<A: Copy + Default, B: Copy, const N: usize>(
        from: Block<A>,
        to: Block<B>,
        [rows, cols]: [usize; 2],
        convert: impl Fn([A; N]) -> [B; N],
    ) {
        for r in 0..rows {
            let (source, target) = (from.at(r, 0), to.at(r, 0));
            // SAFETY: only the row's `cols` elements are touched; the last run overlaps the one before.
            unsafe {
                if cols < N {
                    let mut padded = [A::default(); N];
                    padded.as_mut_ptr().copy_from_nonoverlapping(source, cols);
                    target.copy_from_nonoverlapping(convert(padded).as_ptr(), cols);
                    continue;
                }
                for c in (0..cols).step_by(N).map(|c| c.min(cols - N)) {
                    target
                        .add(c)
                        .cast::<[B; N]>()
                        .write(convert(source.add(c).cast::<[A; N]>().read()));
                }
            }
        }
    }
}

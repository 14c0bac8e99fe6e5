//! Conversions between float types, and from bools and integers to floats.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as x86;

use fearless_simd::{Level, f32x16, prelude::*, u16x16};
use half::{bf16, f16, slice::HalfFloatSliceExt};
use num_traits::AsPrimitive;

use super::{block::Block, level::dispatch};
use crate::DType;

/// Converts `[rows, cols]` elements to floats, rounding to nearest even. One side is `f32` or `f64`.
///
/// # Safety
/// Those of `from` may be read and those of `to` written. They are aligned and do not overlap,
/// and there are no gaps within a row.
pub unsafe fn convert(level: Level, from: (Block, DType), to: (Block, DType), shape: [usize; 2]) {
    use DType::{BF16, F16, F32, F64};
    macro_rules! by_runs {
        ($simd:ident, $convert:expr) => {
            dispatch!(level, $simd => runs($simd, from.0.cast(), to.0.cast(), shape, #[inline(always)] $convert))
        };
    }
    macro_rules! by_elements {
        ($convert:expr) => {
            by_runs!(simd, |run: [_; RUN]| run.map($convert))
        };
    }
    // SAFETY: the caller's promise, and the closures' types are the dtypes'.
    unsafe {
        match (from.1, to.1) {
            (BF16, F32) => by_runs!(simd, move |run| from_bf16(simd, run)),
            (F32, BF16) => by_runs!(simd, move |run| to_bf16(simd, run)),
            (F16, F32) => by_runs!(simd, move |run| from_f16(simd, run)),
            (F32, F16) => by_runs!(simd, move |run| to_f16(simd, run)),
            (F32, F64) => by_elements!(|x: f32| f64::from(x)),
            (F64, F32) => by_elements!(|x: f64| x as f32),
            (BF16, F64) => by_elements!(bf16::to_f64),
            (F16, F64) => by_elements!(f16::to_f64),
            (F64, BF16) => by_elements!(bf16::from_f64),
            (F64, F16) => by_elements!(f16::from_f64),
            (DType::Bool | DType::U8, _) => integers::<u8>(from.0, to, shape),
            (DType::U16, _) => integers::<u16>(from.0, to, shape),
            (DType::U32, _) => integers::<u32>(from.0, to, shape),
            (DType::U64, _) => integers::<u64>(from.0, to, shape),
            (DType::I8, _) => integers::<i8>(from.0, to, shape),
            (DType::I16, _) => integers::<i16>(from.0, to, shape),
            (DType::I32, _) => integers::<i32>(from.0, to, shape),
            (DType::I64, _) => integers::<i64>(from.0, to, shape),
            (from, to) => panic!("no kernel converts {from} to {to}"),
        }
    }
}

/// Converts integers, in loops that the compiler vectorises for the baseline level alone.
///
/// # Safety
/// As for [`convert`].
unsafe fn integers<T: AsPrimitive<f32> + AsPrimitive<f64>>(
    from: Block,
    (to, dtype): (Block, DType),
    shape: [usize; 2],
) {
    unsafe fn each<T: AsPrimitive<F>, F: Copy + 'static>(
        from: Block<T>,
        to: Block<F>,
        shape: [usize; 2],
    ) {
        for r in 0..shape[0] {
            let (source, target) = (from.at(r, 0), to.at(r, 0));
            // SAFETY: the caller's promise.
            (0..shape[1]).for_each(|c| unsafe { target.add(c).write(source.add(c).read().as_()) });
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match dtype {
            DType::F32 => each::<T, f32>(from.cast(), to.cast(), shape),
            DType::F64 => each::<T, f64>(from.cast(), to.cast(), shape),
            _ => panic!("no kernel converts integers to {dtype}"),
        }
    }
}

/// The elements that are converted together.
const RUN: usize = 16;

/// A vector of `f32` from the halves at `from`.
///
/// # Safety
/// A vector's worth of halves may be read there.
#[inline(always)]
pub unsafe fn load_halves<S: Simd, V: SimdBase<S>>(simd: S, dtype: DType, from: *const u16) -> V {
    assert!(size_of::<V::Element>() == 4 && V::LEN <= RUN);
    let mut run = [0; RUN];
    // SAFETY: the caller's promise, and the run is no shorter than the vector.
    unsafe {
        run.as_mut_ptr().copy_from_nonoverlapping(from, V::LEN);
        let floats = if dtype == DType::F16 { from_f16(simd, run) } else { from_bf16(simd, run) };
        super::load(simd, floats.as_ptr().cast())
    }
}

#[inline(always)]
fn from_bf16<S: Simd>(simd: S, run: [u16; RUN]) -> [f32; RUN] {
    let (low, high) = u16x16::load_array(simd, run).widen();
    f32x16::from_bits(low.combine(high) << 16).to_array()
}

#[inline(always)]
fn to_bf16<S: Simd>(simd: S, run: [f32; RUN]) -> [u16; RUN] {
    let floats = f32x16::load_array(simd, run);
    let bits = floats.to_bits();
    let rounded = bits + ((bits >> 16 & 1) + 0x7fff);
    let (low, high) = (floats.is_nan().select(bits | 1 << 22, rounded) >> 16).split();
    low.relaxed_narrow(high).to_array()
}

// `half` uses the conversion instructions too, but on x86 through a call for every eight elements.

#[inline(always)]
fn from_f16<S: Simd>(_simd: S, run: [u16; RUN]) -> [f32; RUN] {
    #[cfg(target_arch = "x86_64")]
    if _simd.level().as_avx2().is_some() {
        let [low, high] = bytemuck::cast(run);
        // SAFETY: that level includes F16C.
        return bytemuck::cast(unsafe { [x86::_mm256_cvtph_ps(low), x86::_mm256_cvtph_ps(high)] });
    }
    let mut floats = [0.0; RUN];
    bytemuck::cast::<_, [f16; RUN]>(run).convert_to_f32_slice(&mut floats);
    floats
}

#[inline(always)]
fn to_f16<S: Simd>(_simd: S, run: [f32; RUN]) -> [u16; RUN] {
    #[cfg(target_arch = "x86_64")]
    if _simd.level().as_avx2().is_some() {
        const NEAREST: i32 = x86::_MM_FROUND_TO_NEAREST_INT;
        let [low, high] = bytemuck::cast(run);
        // SAFETY: that level includes F16C.
        return bytemuck::cast(unsafe {
            [x86::_mm256_cvtps_ph::<NEAREST>(low), x86::_mm256_cvtps_ph::<NEAREST>(high)]
        });
    }
    let mut halves = [f16::ZERO; RUN];
    halves.convert_from_f32_slice(&run);
    bytemuck::cast(halves)
}

/// Converts each row a run at a time.
///
/// # Safety
/// As for [`convert`].
#[inline(never)]
unsafe fn runs<S: Simd, A: Copy + Default, B: Copy>(
    simd: S,
    from: Block<A>,
    to: Block<B>,
    [rows, cols]: [usize; 2],
    convert: impl Fn([A; RUN]) -> [B; RUN],
) {
    simd.vectorize(
        #[inline(always)]
        move || {
            for r in 0..rows {
                let (source, target, cols) = (from.at(r, 0), to.at(r, 0), cols);
                // SAFETY: only the row's elements are touched: the last run overlaps the one before.
                unsafe {
                    if cols < RUN {
                        let mut padded = [A::default(); RUN];
                        padded.as_mut_ptr().copy_from_nonoverlapping(source, cols);
                        target.copy_from_nonoverlapping(convert(padded).as_ptr(), cols);
                        continue;
                    }
                    for c in (0..cols.div_ceil(RUN)).map(|run| (run * RUN).min(cols - RUN)) {
                        let run = source.add(c).cast::<[A; RUN]>().read();
                        target.add(c).cast::<[B; RUN]>().write(convert(run));
                    }
                }
            }
        },
    );
}

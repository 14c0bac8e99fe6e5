//! Moves elements without computing on them.

use std::sync::OnceLock;

use super::{
    Input, Output,
    simd::block::{self, Block},
    walk::{Cost, Nest},
};
use crate::{
    Checked, DType, ErrorKind,
    shape::{Layout, Span, View},
};

/// Copies `x`, which broadcasts to `y` and has its dtype.
pub fn copy(x: &Input<'_>, y: &mut Output<'_>) {
    let dtype = y.dtype();
    assert_eq!(x.dtype(), dtype, "a copy keeps its dtype");
    let mut nest = Nest::elementwise();
    let (y, x) = (nest.output(y), nest.input(x));
    // SAFETY: each block is written whole. Both are the region's elements, and they do not overlap.
    unsafe {
        nest.run_blocks(Cost::Stream, &|walk, region| {
            let (from, to) = (walk.block(x, region), walk.block_mut(y, region));
            let copy = if walk.streams(y) { block::stream } else { block::copy };
            copy(walk.level, dtype.size(), from, to, region.shape());
        });
    }
}

/// How many values a half can have.
const HALVES: usize = 1 << 16;

/// With fewer elements than this, making a table of every half costs more than it saves.
const WORTH_A_TABLE: usize = 16 * HALVES;

/// Runs `function`, which maps each element of `x` by itself to one of the same dtype. For many
/// halves it runs on each value that a half can have, and the elements are looked up.
pub(crate) fn tabulated(
    x: &Input<'_>,
    y: &mut Output<'_>,
    function: impl Fn(&Input<'_>, &mut Output<'_>),
) {
    let dtype = x.dtype();
    if dtype.size() != 2 || y.dtype() != dtype || x.layout().len() < WORTH_A_TABLE {
        return function(x, y);
    }
    let (values, layout) = (Vec::from_iter(0..=u16::MAX), Layout::contiguous(&[HALVES]));
    let mut table = vec![0u16; HALVES];
    function(
        &Input::new(bytemuck::cast_slice(&values), dtype, layout.clone()),
        &mut Output::new(bytemuck::cast_slice_mut(&mut table), dtype, layout),
    );
    let table: &[u16; HALVES] = table[..].try_into().expect("it has that length");
    let mut nest = Nest::elementwise();
    let (y, x) = (nest.output(y), nest.input(x));
    // SAFETY: each block is written whole, and each element is read before its place is written.
    unsafe {
        nest.run_blocks_in_place(Cost::Stream, &|walk, region| {
            let (from, to) = (walk.block(x, region), walk.block_mut(y, region));
            block::look_up(table, from.cast(), to.cast(), region.shape());
        });
    }
}

/// Sets every element of `y`. Only floats take a `value` other than zero.
pub fn fill(y: &mut Output<'_>, value: f64) {
    let mut element = 0u64;
    let bytes = bytemuck::bytes_of_mut(&mut element);
    match y.dtype() {
        DType::F64 => bytes.copy_from_slice(&value.to_ne_bytes()),
        DType::F32 => bytes[..4].copy_from_slice(&(value as f32).to_ne_bytes()),
        DType::F16 => bytes[..2].copy_from_slice(&half::f16::from_f64(value).to_ne_bytes()),
        DType::BF16 => bytes[..2].copy_from_slice(&half::bf16::from_f64(value).to_ne_bytes()),
        _ => {}
    }
    copy(&Input::new(bytes, y.dtype(), Layout::contiguous(&[])), y);
}

/// Fills `y` with zeros, but for one element in each lane along `dim`: that at the lane's index
/// gets the lane's value. Refuses an index that is out of range.
pub fn scatter(
    dim: usize,
    values: &Input<'_>,
    indices: &Input<'_>,
    y: &mut Output<'_>,
) -> Checked<()> {
    let (dtype, index_dtype) = (y.dtype(), indices.dtype());
    assert!(
        values.dtype() == dtype && dtype.is_float(),
        "the values have the output's float dtype"
    );
    assert!(y.layout().is_disjoint(), "the lanes of an output must not overlap");
    fill(y, 0.0);
    if y.layout().is_empty() {
        return Ok(());
    }
    let (size, stride) = (y.layout().shape[dim], y.layout().strides[dim]);
    let first = View::along(&y.layout().shape, dim, Span::run(0, 1));
    let mut heads = y.reborrow().sliced(&first);
    let mut nest = Nest::elementwise();
    let (heads, values, indices) =
        (nest.output(&mut heads), nest.input(values), nest.input(indices));
    let refused = OnceLock::new();
    // SAFETY: `y` is written already. The indices have their dtype. An index that passes the check
    // is within its lane of `y`, which no other value is written to.
    unsafe {
        nest.run_blocks(Cost::Heavy, &|walk, region| {
            let (to, from) = (walk.block_mut(heads, region), walk.block(values, region));
            let at = walk.block(indices, region);
            for (r, c) in
                (0..region.rows.len).flat_map(|r| (0..region.cols.len).map(move |c| (r, c)))
            {
                macro_rules! read {
                    ($($dtype:ident $type:ty),*) => {
                        match index_dtype {
                            $(DType::$dtype => at.cast::<$type>().at(r, c).read() as i64,)*
                            dtype => panic!("{dtype} is no index"),
                        }
                    };
                }
                let index =
                    read!(I64 i64, I32 i32, I16 i16, I8 i8, U64 u64, U32 u32, U16 u16, U8 u8);
                if !(0..size as i64).contains(&index) {
                    refused.get_or_init(|| index);
                    return;
                }
                match dtype.size() {
                    2 => place::<u16>(from, to, [r, c], index as isize * stride),
                    4 => place::<u32>(from, to, [r, c], index as isize * stride),
                    _ => place::<u64>(from, to, [r, c], index as isize * stride),
                }
            }
        });
    }
    refused
        .get()
        .map_or(Ok(()), |&index| Err(ErrorKind::IndexOutOfRange { argument: "index", index, size }))
}

/// # Safety
/// The element may be read from `from`, and written `distance` elements beyond its place in `to`.
unsafe fn place<T>(from: Block, to: Block, [r, c]: [usize; 2], distance: isize) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<T>().at(r, c).offset(distance).write(from.cast::<T>().at(r, c).read()) }
}

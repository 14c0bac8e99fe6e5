//! The layouts that Burn's GPU kernels read rightly. They misread others without a sign.
//!
//! Each fault comes from how they choose the width of their vector loads, which is a power of two
//! up to the device's `widest`.

use burn_aten_ops::shape::{DimSet, Dims, Layout};

/// Whether a tensor with this layout, and the [`burn_strides`] of it, may be handed to Burn.
pub(super) fn is_readable(layout: &Layout, widest: usize) -> bool {
    layout.is_contiguous() || (has_whole_vectors(layout, widest) && reduces_rightly(layout, widest))
}

/// Whether the matrices of a tensor of rank 3 lie one after the other, and so do their rows, with at
/// most the gaps that Burn's own padding and slices leave. Its matrix product is made for those.
pub(super) fn has_plain_rows(layout: &Layout, widest: usize) -> bool {
    let is_nested = layout.is_disjoint() && layout.order().is_sorted();
    layout.is_contiguous() || (layout.shape[2] > 1 && is_nested && is_readable(layout, widest))
}

/// The strides of `layout`, which has no negative one, as Burn must get them.
///
/// Burn narrows its vectors to the strides of size-1 dims too, and a fused kernel misreads an input
/// that is narrower than the others. So each gets the stride of the next longer dim outwards, or else
/// one that spans the tensor. For a row-major layout, these are the strides that Burn gives it.
pub(super) fn burn_strides(layout: &Layout) -> Dims {
    let dims = || layout.shape.iter().zip(layout.strides.iter().map(|s| s.unsigned_abs()));
    let long_spans = dims().filter(|&(&size, _)| size > 1).map(|(size, stride)| size * stride);
    let span = long_spans.fold(1, usize::max);
    let mut outer = span;
    let stride = |(&size, stride): (&usize, usize)| match size {
        1 if outer == 1 && !layout.is_contiguous() => span,
        1 => outer,
        _ => {
            outer = stride;
            stride
        }
    };
    dims().map(stride).collect()
}

/// The widest vector that divides `len`.
fn width(len: usize, widest: usize) -> usize {
    widest.min(1 << len.trailing_zeros())
}

/// Whether the least stride is 1, and every other a whole number of the vectors along that dim.
///
/// Burn tests only the second least stride, so each must divide the next. And if that one calls for
/// narrower vectors than the dim's size does, as in 4 columns of 6, a fused kernel misreads them.
fn has_whole_vectors(layout: &Layout, widest: usize) -> bool {
    let dims = layout.strides.iter().copied().zip(layout.shape.iter().copied());
    let mut dims: Vec<_> = dims.filter(|&(stride, size)| size > 1 && stride != 0).collect();
    dims.sort_unstable();
    let Some(&(least, size)) = dims.first() else { return true };
    least == 1
        && dims[1..].iter().all(|&(stride, _)| stride % width(size, widest) as isize == 0)
        && dims.windows(2).all(|pair| pair[1].0 % pair[0].0 == 0)
}

/// Whether a reduction along each dim gets the right elements.
///
/// Along an outer dim, Burn loads neighbouring lanes as one vector. That is right only as far as they
/// are neighbours in the input and in the row-major output alike.
fn reduces_rightly(layout: &Layout, widest: usize) -> bool {
    let (shape, strides) = (&layout.shape, burn_strides(layout));
    let all = 0..shape.len();
    let mut outer_dims = all.clone().filter(|&dim| strides[dim] > 1);
    if layout.broadcast_among(all.clone().collect()) != DimSet::default() {
        // Burn takes the dims inside one for dense if their sizes multiply to its stride. Repeats
        // and gaps together can make that so.
        let inside =
            |dim: usize| all.clone().filter(|&other| strides[other] < strides[dim]).collect();
        return outer_dims.all(|dim| DimSet::extent(inside(dim), shape) != strides[dim]);
    }
    // Gaps make no difference here, since a fused kernel closes them and keeps the order.
    let inwards_first = |strides: &[usize]| {
        let mut order: Dims = all.clone().collect();
        order.sort_by_key(|&dim| strides[dim]);
        order
    };
    let input_order = inwards_first(&strides);
    outer_dims.all(|reduced| {
        let output = Layout::contiguous(&DimSet::one(reduced).collapse(shape));
        let output_order = inwards_first(&burn_strides(&output));
        let inputs = || input_order.iter().take_while(|&&dim| dim != reduced);
        let outputs = || output_order.iter().filter(|&&dim| dim != reduced);
        let size = |(&dim, _): (&usize, &usize)| shape[dim];
        // Burn counts every place where the two orders agree, even after one where they differ.
        let assumed = inputs().zip(outputs()).filter(|(a, b)| a == b).map(size).product();
        let is_long = |dim: &&usize| shape[**dim] > 1;
        let long_dims = inputs().filter(is_long).zip(outputs().filter(is_long));
        let adjacent = long_dims.take_while(|(a, b)| a == b).map(size).product();
        width(assumed, widest) <= width(adjacent, widest)
    })
}

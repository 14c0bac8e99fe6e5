//! The same elements in another layout.

use burn_aten_ops::{
    operators::copy::RowMajorCopy,
    shape::{Layout, MemoryFormat},
};

use super::prelude::*;

functions! {
    /// The tensor with its elements in row-major order: a copy, unless they are known to be so.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// let x = burn_aten::t(Tensor::<2, Int>::from_data([[0, 1], [2, 3]], &device));
    /// let y = burn_aten::view(burn_aten::contiguous(x), [4]);
    /// y.into_data().assert_eq(&[0, 2, 1, 3].into(), false);
    /// ```
    fn contiguous[const D: usize, K: Kind](x: Tensor<D, K>) -> Tensor<D, K> {
        apply(x, row_major)
    }
}

rows! { ATEN;
    "contiguous.default" (this: AnyTensor, memory_format: MemoryFormat = "contiguous_format")
        => this.each_part(|x| contiguous_in(x, memory_format));
    "clone.default" (this: AnyTensor, memory_format: Option<MemoryFormat> = NONE)
        => this.each_part(|x| clone(x, memory_format));
    "alias.default" (this: AnyTensor) => this.each_part(Ok);
    "detach.default" (this: AnyTensor) => this.each_part(|x| Ok(x.detach()));
}

fn row_major(x: Raw) -> Checked<Raw> {
    match x.layout() {
        Some(layout) if layout.is_contiguous() => Ok(x.appearing_as(layout)),
        _ => Raw::call(RowMajorCopy, [x], None),
    }
}

/// `contiguous` with a `memory_format`.
fn contiguous_in(x: Raw, format: MemoryFormat) -> Checked<Raw> {
    if format == MemoryFormat::Preserve
        && x.apparent_layout().is_some_and(|layout| !layout.is_contiguous())
    {
        let expected = "a definite format for a tensor that is not contiguous";
        return Err(ErrorKind::invalid("memory_format", expected, "preserve_format"));
    }
    match format.permutations(&x.shape())? {
        Some([there, back]) => row_major(x.view(&there)?)?.view(&back),
        None => row_major(x),
    }
}

/// PyTorch's `clone`. Tensors are values here, so all that shows of it is the result's layout, which
/// decides what `view` accepts. Without a `format`, only a tensor with gaps or broadcasts is copied.
fn clone(x: Raw, format: Option<MemoryFormat>) -> Checked<Raw> {
    if let Some(format) = format.filter(|&format| format != MemoryFormat::Preserve) {
        return contiguous_in(x, format);
    }
    let Some(apparent) = x.apparent_layout() else { return Ok(x) };
    let dense = x.layout().is_some_and(|layout| is_dense(&layout));
    let x = if dense { x } else { Raw::call(RowMajorCopy, [x], None)? };
    Ok(x.appearing_as(apparent.packed()))
}

fn is_dense(layout: &Layout) -> bool {
    let fills = |len: i128| layout.is_disjoint() && len == layout.len() as i128;
    layout.reach().is_none_or(|reach| fills(reach.end() - reach.start() + 1))
}

//! Views, splits, and what is read back to the host.

use burn::tensor::Element;
use burn_aten_ops::{
    DType, ErrorKind, Index,
    plan::{Call, Checked, Layout, MemoryFormat, Split, View, check},
};

use super::run;
use crate::{memory, raw::Raw};

// A piece holds no data, but a million of them fill a gigabyte. These bound the host memory that one
// takes: by itself, for each of its dims, and for each of its nodes in the autodiff graph.
const PIECE_BYTES: usize = 1200;
const DIM_BYTES: usize = 32;
const NODE_BYTES: usize = 2048;

/// Any view whose whole rule is one constructor of [`View`].
pub(crate) fn rearrange(x: Raw, plan: impl FnOnce(&[usize]) -> Checked<View>) -> Checked<Raw> {
    let view = plan(&x.shape())?;
    x.view(&view)
}

/// Any split whose rule is a constructor of [`Split`].
pub(crate) fn cut(x: Raw, plan: impl FnOnce(&[usize]) -> Checked<Split>) -> Checked<Vec<Raw>> {
    let shape = x.shape();
    pieces(&x, &plan(&shape)?, None)
}

pub(crate) fn unbind(x: Raw, dim: impl Index) -> Checked<Vec<Raw>> {
    let (split, reshape) = Split::unbind(&x.shape(), dim)?;
    pieces(&x, &split, Some(&reshape))
}

/// The pieces of `split`, each with `then` applied to it.
fn pieces(x: &Raw, split: &Split, then: Option<&View>) -> Checked<Vec<Raw>> {
    let shape = x.shape();
    let views = split.views(&shape);
    let nodes = if x.is_tracked() { 1 + usize::from(then.is_some()) } else { 0 };
    let each = PIECE_BYTES + shape.len() * DIM_BYTES + nodes * NODE_BYTES;
    memory::check_host(views.len() as u128 * each as u128)?;
    let mut pieces = Vec::with_capacity(views.len());
    for view in views {
        let piece = x.clone().view(&view)?;
        pieces.push(match then {
            Some(view) => piece.view(view)?,
            None => piece,
        });
    }
    Ok(pieces)
}

pub(crate) fn select(x: Raw, dim: impl Index, index: impl Index) -> Checked<Raw> {
    let [slice, reshape] = View::select(&x.shape(), dim, index)?;
    x.view(&slice)?.view(&reshape)
}

/// Where the layout is not known, there is nothing to refuse and this is a reshape.
pub(crate) fn view(x: Raw, size: &[impl Index]) -> Checked<Raw> {
    let shape = x.shape();
    let view = View::reshape(&shape, size)?;
    if let Some(layout) = x.apparent_layout() {
        layout.check_viewable(&view.shape(&shape))?;
    }
    x.view(&view)
}

pub(crate) fn contiguous(x: Raw) -> Checked<Raw> {
    match x.layout() {
        Some(layout) if layout.is_contiguous() => Ok(x.appearing_as(layout)),
        _ => run(&Call::Copy, [x], None),
    }
}

/// `contiguous` with a `memory_format`.
pub(crate) fn contiguous_in(x: Raw, format: MemoryFormat) -> Checked<Raw> {
    if format == MemoryFormat::Preserve
        && x.apparent_layout().is_some_and(|layout| !layout.is_contiguous())
    {
        let expected = "a definite format for a tensor that is not contiguous";
        return Err(ErrorKind::invalid("memory_format", expected, "preserve_format"));
    }
    match format.permutations(&x.shape())? {
        Some([there, back]) => contiguous(x.view(&there)?)?.view(&back),
        None => contiguous(x),
    }
}

/// Tensors are values, so only the layout of PyTorch's `clone` can be seen, by what `view` accepts.
/// Unless it is given another format, it closes gaps and spells out broadcasts. Other tensors are
/// not copied.
pub(crate) fn clone(x: Raw, format: Option<MemoryFormat>) -> Checked<Raw> {
    if let Some(format) = format.filter(|&format| format != MemoryFormat::Preserve) {
        return contiguous_in(x, format);
    }
    let Some(apparent) = x.apparent_layout() else { return Ok(x) };
    let dense = x.layout().is_some_and(|layout| is_dense(&layout));
    let x = if dense { x } else { run(&Call::Copy, [x], None)? };
    Ok(x.appearing_as(apparent.packed()))
}

fn is_dense(layout: &Layout) -> bool {
    let fills = |len: i128| layout.is_disjoint() && len == layout.len() as i128;
    layout.reach().is_none_or(|reach| fills(reach.end() - reach.start() + 1))
}

/// Reads the only element as an `E`, which must be of the tensor's kind.
pub(crate) fn item<E: Element>(x: Raw) -> Checked<E> {
    check::item(&x.shape())?;
    let dtype = x.dtype();
    let data = x.into_data()?;
    if dtype == DType::U64
        && let Some(value) = data.iter::<u64>().find(|&value| value > i64::MAX as u64)
    {
        return Err(ErrorKind::invalid("the element", "within the range of int64", value));
    }
    let value = data.iter::<E>().next();
    Ok(value.expect("there is one element"))
}

/// The `start` of a `narrow` that is given as a tensor.
pub(crate) fn narrow_start(start: Raw) -> Checked<i64> {
    let (shape, dtype) = (start.shape(), start.dtype());
    if !dtype.is_integer() || check::item(&shape).is_err() {
        let found = format!("{dtype} of shape {shape:?}");
        return Err(ErrorKind::invalid("start", "a tensor of one integer", found));
    }
    item(start)
}

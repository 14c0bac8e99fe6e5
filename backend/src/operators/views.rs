//! Views, splits, and what is read back to the host.

use burn::tensor::Element;
use burn_aten_ops::{
    DType, ErrorKind, Index,
    plan::{Call, Checked, Layout, Split, View, check},
};

use super::run;
use crate::raw::Raw;

/// Any view whose whole rule is one constructor of [`View`].
pub(crate) fn rearrange(x: Raw, plan: impl FnOnce(&[usize]) -> Checked<View>) -> Checked<Raw> {
    let view = plan(&x.shape())?;
    x.view(&view)
}

/// Any split whose rule is a constructor of [`Split`].
pub(crate) fn cut(x: Raw, plan: impl FnOnce(&[usize]) -> Checked<Split>) -> Checked<Vec<Raw>> {
    let shape = x.shape();
    let split = plan(&shape)?;
    split.views(&shape).map(|view| x.clone().view(&view)).collect()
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

/// Tensors are values, so only one effect of PyTorch's `clone` can be seen: it closes gaps and
/// spells out broadcasts, after which `view` accepts more. Other tensors are not copied.
pub(crate) fn clone(x: Raw) -> Checked<Raw> {
    match x.apparent_layout() {
        Some(layout) => Ok(compact(x)?.appearing_as(layout.packed())),
        None => Ok(x),
    }
}

/// A copy of a tensor that is known to have gaps or repeats, and else the tensor.
pub(crate) fn compact(x: Raw) -> Checked<Raw> {
    match x.layout() {
        Some(layout) if !is_dense(&layout) => run(&Call::Copy, [x], None),
        _ => Ok(x),
    }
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

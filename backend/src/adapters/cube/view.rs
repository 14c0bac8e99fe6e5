//! Views on CubeCL's devices, which share their buffer where Burn can read them.

use burn_aten_ops::{
    Checked,
    shape::{Layout, View},
};
use burn_cubecl::{cubecl::server::Handle, tensor::CubeTensor};

use super::{
    layout::is_readable,
    tensor::{copied, layout_of, tensor, widest_vector},
};

/// `view` of `x`, in the buffer of `x` or else in a copy.
pub(super) fn viewed(view: &View, x: &CubeTensor) -> Checked<CubeTensor> {
    if let Some(shared) = shared(view, x) {
        return Ok(shared);
    }
    let source = layout_of(x);
    if let View::Expand(_) = view {
        // Burn reads any broadcast of a row-major tensor, so the repeats need no copy.
        let copy = copied(x, source, x.meta.shape())?;
        let layout = layout_of(&copy).viewed(view).expect("only a reshape can need a copy");
        return Ok(tensor(x, copy.handle, &layout, x.dtype));
    }
    copied(x, source.viewed(view).unwrap_or(source), &view.shape(x.meta.shape()))
}

/// `view` of `x`, if it needs no copy.
pub(super) fn shared(view: &View, x: &CubeTensor) -> Option<CubeTensor> {
    let layout =
        layout_of(x).viewed(view).filter(|layout| is_readable(layout, widest_vector(x)))?;
    Some(tensor(x, window(x, &layout)?, &layout, x.dtype))
}

/// The part of the buffer of `x` that `layout` spans, if the device can bind it by itself.
pub(super) fn window(x: &CubeTensor, layout: &Layout) -> Option<Handle> {
    let Some(reach) = layout.reach() else { return Some(x.client.empty(0)) };
    let bytes = |elements: i128| elements as u64 * x.dtype.size() as u64;
    let (start, end) = (bytes(*reach.start()), bytes(reach.end() + 1));
    let aligned = start.is_multiple_of(x.client.properties().memory.alignment);
    aligned.then(|| x.handle.clone().offset_start(start).offset_end(x.handle.size_in_used() - end))
}

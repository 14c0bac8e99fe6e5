//! Views and splits, with the layouts that PyTorch's results would have.

use burn_aten_ops::{
    Checked,
    shape::{DimSet, Dims, Layout, Spec, Split, View},
};
use smallvec::smallvec;

use super::Raw;
use crate::{dispatch, memory};

// A piece holds no data, but a million of them fill a gigabyte. These bound the host memory that one
// takes: by itself, for each of its dims, and for each of its nodes in the autodiff graph.
const PIECE_BYTES: usize = 1200;
const DIM_BYTES: usize = 32;
const NODE_BYTES: usize = 2048;

/// A piece has two nodes of its own, and `unbind` adds one for its reshape.
const NODES_PER_PIECE: usize = 3;

impl Raw {
    /// Applies a view that was made for [`shape`](Self::shape). Either side may be 0-dim.
    pub(crate) fn view(self, view: &View) -> Checked<Self> {
        let before = self.shape();
        debug_assert!(view.fits(&before), "{view:?} was not made for {before:?}");
        let after = view.shape(&before);
        let apparent = self.apparent_after(view);
        let single = |shape: &Dims| matches!(shape[..], [] | [1]);
        let reorders = matches!(view, View::Permute(_) | View::Flip(_));
        let tensor = if (before == after && !reorders) || (single(&before) && single(&after)) {
            self.tensor
        } else if after.is_empty() {
            dispatch::view(&View::Reshape(smallvec![1]), self.tensor)?
        } else {
            dispatch::view(view, self.tensor)?
        };
        Ok(Self { tensor, spec: Spec { shape: after, dtype: self.spec.dtype }, apparent })
    }

    /// Applies the view that `view` makes for this shape.
    pub(crate) fn viewed(self, view: impl FnOnce(&[usize]) -> Checked<View>) -> Checked<Self> {
        let view = view(&self.shape())?;
        self.view(&view)
    }

    /// The same elements in `shape`, which has as many.
    pub(crate) fn reshaped(self, shape: &[usize]) -> Checked<Self> {
        self.viewed(|own| View::reshape(own, shape))
    }

    /// The tensor broadcast to `shape`.
    pub(crate) fn expanded(self, shape: &[usize]) -> Checked<Self> {
        if self.spec.shape[..] == *shape {
            return Ok(self);
        }
        self.viewed(|own| View::expand(own, shape))
    }

    /// The result of a reduction over `dims`, which a kernel keeps, with PyTorch's `keepdim`.
    pub(crate) fn reduced(self, dims: DimSet, keepdim: bool) -> Checked<Self> {
        if keepdim { Ok(self) } else { self.viewed(|shape| Ok(View::Reshape(dims.remove(shape)))) }
    }

    /// The pieces of a split that was made for this shape.
    pub(crate) fn split(&self, split: &Split) -> Checked<Vec<Self>> {
        let shape = self.shape();
        let views = split.views(&shape);
        if views.len() == 1 {
            return Ok(vec![self.clone()]);
        }
        let nodes = if self.is_tracked() { NODES_PER_PIECE } else { 0 };
        let each = PIECE_BYTES + shape.len() * DIM_BYTES + nodes * NODE_BYTES;
        memory::check_host(views.len() as u128 * each as u128)?;
        let piece = |(tensor, view): (_, View)| Self {
            tensor,
            spec: Spec { shape: view.shape(&shape), dtype: self.dtype() },
            apparent: self.apparent_after(&view),
        };
        Ok(dispatch::split(split, self.tensor.clone())?.into_iter().zip(views).map(piece).collect())
    }

    /// The apparent layout after `view`, where that may differ from the real one.
    fn apparent_after(&self, view: &View) -> Option<Box<Layout>> {
        let may_differ = self.apparent.is_some() || matches!(view, View::Flip(_) | View::Expand(_));
        let layout = may_differ.then(|| self.apparent_layout()).flatten()?;
        Some(Box::new(match view {
            View::Flip(_) => layout.packed(),
            _ => layout
                .viewed(view)
                .unwrap_or_else(|| Layout::contiguous(&view.shape(&layout.shape))),
        }))
    }
}

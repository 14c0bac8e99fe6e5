//! Shapes, layouts and views, with no data in sight.

mod axes;
pub mod check;
mod dims;
mod layout;
mod memory_format;
mod spec;
mod split;
mod view;

pub use axes::{Axes, Axis, MAX_OPERANDS};
pub use dims::{DimSet, Dims, MAX_RANK, broadcast, check_shape, wrap_dim};
pub use layout::{Layout, Strides};
pub use memory_format::MemoryFormat;
pub use spec::{Spec, Specs};
pub use split::{MAX_PIECES, Split};
pub use view::{Span, Spans, View};
pub(crate) use {
    dims::check_rank,
    view::{existing_dim, list},
};

use crate::Checked;

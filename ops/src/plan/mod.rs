//! Every shape rule and refusal, with no data in sight.
//!
//! Arguments become plain data here: a [`View`] or a [`Call`]. Devices only execute those.

mod axes;
mod call;
pub mod check;
mod dims;
mod layout;
mod memory_format;
pub mod series;
mod split;
mod view;

pub use axes::{Axes, Axis, MAX_OPERANDS};
pub use call::{Activation, Approximate, Call, Side, SoftmaxForm, Spec, Specs};
pub use dims::{DimSet, Dims, MAX_RANK, check_shape, wrap_dim};
pub use layout::{Layout, Strides};
pub use memory_format::MemoryFormat;
pub use split::{MAX_PIECES, Split};
pub use view::{Span, Spans, View};

use crate::{Error, ErrorKind};

/// A result whose refusal does not yet name its operator.
pub type Checked<T> = Result<T, ErrorKind>;

/// Runs the body of `operator`, and puts that name on its refusal.
#[inline]
pub fn named<T>(operator: &'static str, body: impl FnOnce() -> Checked<T>) -> Result<T, Error> {
    body().map_err(|kind| Error::new(operator, kind))
}

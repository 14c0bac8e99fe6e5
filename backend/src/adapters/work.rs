//! A call or a view, kept to run later: by a fusion stream, a server or a backward pass.

use burn_aten_ops::plan::{Call, Checked, View};

use crate::extension::{AtenBackend, Primitive, Primitives};

#[derive(Clone, Debug)]
#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Work {
    Call(Call),
    View(View),
}

impl Work {
    pub(crate) fn run<B: AtenBackend>(
        &self,
        inputs: Primitives<B>,
        out: Option<Primitive<B>>,
    ) -> Checked<Primitives<B>> {
        match self {
            Self::Call(call) => B::call(call, inputs, out),
            Self::View(view) => inputs.into_iter().map(|x| B::view(view, x)).collect(),
        }
    }
}

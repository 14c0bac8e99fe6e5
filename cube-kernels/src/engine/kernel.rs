//! A formula and the loops around it, as a value that a plan can hold.

use std::{
    any::type_name,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use cubecl::prelude::*;

use super::{
    buffer::Buffer,
    geometry::{Unit, UnitExpand},
    map::map_elements,
    moves::{scatter_lanes, transpose_square},
    reduction::reduce_lanes,
    rowwise::rewrite_lanes,
};
use crate::formula::{Formula, Map, Reduction, Rowwise};

type Buffers = SequenceExpand<Buffer>;

/// Writes a kernel's instructions into a scope.
type Body = dyn Fn(&Scope, &Buffers, &mut Buffers, &UnitExpand) + Send + Sync;

/// What a launch computes. Kernels of the same name are the same.
#[derive(Clone)]
pub struct Kernel {
    name: Arc<str>,
    body: Arc<Body>,
}

impl Kernel {
    pub(crate) fn map<F: Map>(formula: F) -> Self {
        Self::new("map", formula, map_elements::expand::<F>)
    }

    pub(crate) fn reduction<F: Reduction>(formula: F) -> Self {
        Self::new("reduction", formula, reduce_lanes::expand::<F>)
    }

    pub(crate) fn rowwise<F: Rowwise>(formula: F) -> Self {
        Self::new("rowwise", formula, rewrite_lanes::expand::<F>)
    }

    pub(crate) fn transpose() -> Self {
        Self { name: "transpose".into(), body: Arc::new(transpose_square::expand) }
    }

    pub(crate) fn scatter() -> Self {
        Self { name: "scatter".into(), body: Arc::new(scatter_lanes::expand) }
    }

    fn new<F: Formula>(
        kind: &str,
        formula: F,
        walk: fn(&Scope, &Buffers, &mut Buffers, &UnitExpand, F),
    ) -> Self {
        Self {
            name: format!("{kind} of {}: {formula:?}", type_name::<F>()).into(),
            body: Arc::new(move |scope, inputs, outputs, unit| {
                walk(scope, inputs, outputs, unit, formula);
            }),
        }
    }
}

/// Runs `kernel`.
#[cube]
pub(super) fn inline(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    unit: &Unit,
    #[comptime] kernel: Kernel,
) {
    intrinsic!(|scope| { (kernel.body)(scope, inputs, outputs, unit) })
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Kernel {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kernel {}

impl Hash for Kernel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

//! One formula on tensors in numbered buffers.

use burn_aten_ops::{
    DType,
    shape::{DimSet, Layout, Span, View},
};

use crate::{
    engine::Kernel,
    formula::{Fold, Map, Reduction, Rowwise},
};

/// A tensor in one of a plan's buffers.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub buffer: usize,
    pub layout: Layout,
    pub dtype: DType,
}

impl Operand {
    /// The elements that a slice selects.
    pub fn sliced(&self, slice: &View) -> Self {
        Self { layout: self.layout.viewed(slice).expect("a slice never copies"), ..*self }
    }

    /// The `len` positions of `dim` from `start` on.
    pub fn narrowed(&self, dim: usize, start: usize, len: usize) -> Self {
        self.sliced(&View::along(&self.layout.shape, dim, Span::run(start, len)))
    }
}

/// What a task has in one slot.
#[derive(Clone, Debug)]
pub(super) enum Content {
    Tensor(Operand),
    Constant(f64),
    /// Only the addresses of this layout are of use.
    Positions(Layout),
}

impl Content {
    pub fn operand(&self) -> Option<&Operand> {
        if let Self::Tensor(operand) = self { Some(operand) } else { None }
    }

    pub fn layout(&self) -> Option<&Layout> {
        match self {
            Self::Tensor(Operand { layout, .. }) | Self::Positions(layout) => Some(layout),
            Self::Constant(_) => None,
        }
    }
}

/// The lanes of a task that folds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Folding {
    pub dims: DimSet,
    /// The size of a state: see [`Fold::WORDS`].
    pub words: usize,
}

/// A formula with its tensors. They broadcast to the shape of the *guide*, whose order in memory the
/// loops follow: the first input of a fold, and the first output of a map.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub(super) kernel: Kernel,
    pub(super) folding: Option<Folding>,
    pub(super) inputs: Vec<Content>,
    pub(super) outputs: Vec<Content>,
    pub(super) lane_outputs: Vec<Content>,
    pub(super) positions: Option<Content>,
    pub(super) picks: Option<usize>,
    pub(super) parameters: Vec<f64>,
    /// The type to compute in, unless it follows from the tensors.
    dtype: Option<DType>,
}

impl Task {
    pub fn map(formula: impl Map) -> Self {
        Self::new(Kernel::map(formula), None)
    }

    /// `formula` on the lanes along `dims`.
    pub fn reduction<F: Reduction>(formula: F, dims: DimSet) -> Self {
        Self::new(Kernel::reduction(formula), Some(Folding { dims, words: F::Fold::WORDS }))
    }

    /// `formula` on the lanes along `dims`.
    pub fn rowwise<F: Rowwise>(formula: F, dims: DimSet) -> Self {
        Self::new(Kernel::rowwise(formula), Some(Folding { dims, words: F::Fold::WORDS }))
    }

    fn new(kernel: Kernel, folding: Option<Folding>) -> Self {
        let [inputs, outputs, lane_outputs] = Default::default();
        let (positions, picks, parameters) = Default::default();
        Self {
            kernel,
            folding,
            inputs,
            outputs,
            lane_outputs,
            positions,
            picks,
            parameters,
            dtype: None,
        }
    }

    pub fn input(mut self, x: &Operand) -> Self {
        self.inputs.push(Content::Tensor(x.clone()));
        self
    }

    /// An input that is `absent` everywhere if there is no `x`.
    pub fn input_or(mut self, x: Option<&Operand>, absent: f64) -> Self {
        self.inputs.push(x.cloned().map_or(Content::Constant(absent), Content::Tensor));
        self
    }

    /// An output with a value for each element.
    pub fn output(mut self, y: &Operand) -> Self {
        self.outputs.push(Content::Tensor(y.clone()));
        self
    }

    /// An output with a value for each lane.
    pub fn lane_output(mut self, y: &Operand) -> Self {
        self.lane_outputs.push(Content::Tensor(y.clone()));
        self
    }

    /// Tells each element its index within its lane, counted in row-major order.
    pub fn positions(self) -> Self {
        let dims = self.folding.expect("only a fold has lanes").dims;
        let counting = Layout::counting(self.shape(), dims);
        self.positions_in(counting)
    }

    /// Tells each element its address in `layout` instead. A negative one wraps around.
    pub fn positions_in(self, layout: Layout) -> Self {
        Self { positions: Some(Content::Positions(layout)), ..self }
    }

    /// Gives each [`Lane`](crate::formula::Lane) the element whose index is in the input at `slot`.
    /// The lanes must lie along one dim.
    pub fn picking(self, slot: usize) -> Self {
        assert_eq!(self.folding.map(|folding| folding.dims.iter().count()), Some(1));
        Self { picks: Some(slot), ..self }
    }

    /// A scalar argument. A new value compiles no new kernel.
    pub fn parameter(mut self, value: f64) -> Self {
        self.parameters.push(value);
        self
    }

    /// For a task that only moves elements, which need not be widened.
    pub(super) fn in_own_dtype(self) -> Self {
        let dtype = self.guide().dtype;
        self.computing_in(dtype)
    }

    /// Sets the type to compute in.
    pub fn computing_in(self, dtype: DType) -> Self {
        Self { dtype: Some(dtype), ..self }
    }

    /// The type to compute in. Unless it is set, that of the guide is widened to 32 bits or more.
    pub fn dtype(&self) -> DType {
        if let Some(dtype) = self.dtype {
            return dtype;
        }
        match self.guide().dtype {
            _ if self.slots().filter_map(Content::operand).any(|x| x.dtype == DType::F64) => {
                DType::F64
            }
            DType::F16 | DType::BF16 => DType::F32,
            DType::I8 | DType::I16 => DType::I32,
            DType::U8 | DType::U16 => DType::U32,
            own => own,
        }
    }

    /// What each slot holds.
    pub(super) fn slots(&self) -> impl Iterator<Item = &Content> + Clone {
        self.inputs.iter().chain(&self.outputs).chain(&self.lane_outputs).chain(&self.positions)
    }

    pub(super) fn guide_slot(&self) -> usize {
        if self.folding.is_some() { 0 } else { self.inputs.len() }
    }

    pub(super) fn guide(&self) -> &Operand {
        let guide = self.slots().nth(self.guide_slot()).and_then(Content::operand);
        guide.expect("a fold has an input, and a map an output")
    }

    pub(super) fn shape(&self) -> &[usize] {
        &self.guide().layout.shape
    }

    /// One past the highest position or address that the task has.
    pub(super) fn address_span(&self) -> u128 {
        let ends = self.slots().filter_map(Content::layout).filter_map(Layout::reach);
        let elements = self.guide().layout.len() as u128;
        ends.map(|reach| reach.end().unsigned_abs() + 1).fold(elements, u128::max)
    }
}

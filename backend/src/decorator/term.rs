//! Our calls and views, nested as in a formula.
//!
//! A term is checked as it is built, from shapes and dtypes alone. So whether our kernels take some
//! work is settled before a tensor is handed over: a clone kept to fall back on would stop them from
//! reusing its buffer.

use burn_aten_ops::{
    Checked, DType,
    operator::Call,
    operators::copy::RowMajorCopy,
    shape::{Dims, Spec, Specs, View, check_shape},
};
use burn_backend::TensorMetadata;
use smallvec::smallvec;

use crate::{
    dtype::from_burn,
    extension::{AtenBackend, Primitive, Primitives},
};

/// Work that gives one or more tensors. Each builder gives `None` where an operator would refuse.
#[derive(Debug)]
pub(crate) struct Term {
    results: Specs,
    step: Step,
}

#[derive(Debug)]
enum Step {
    /// The input at this position. A term uses each of its inputs once.
    Input(usize),
    View(View, Box<Term>),
    Call(Call, Vec<Term>),
    /// The result at this position.
    Result(usize, Box<Term>),
}

/// The spec of a tensor that our kernels take. Empty ones have nothing to gain and are where
/// backends differ most.
pub(crate) fn spec(shape: &[usize], dtype: burn_backend::DType) -> Option<Spec> {
    let spec = Spec::new(shape, from_burn(dtype).ok()?);
    (!shape.is_empty() && check_shape(shape).ok()? > 0).then_some(spec)
}

impl Term {
    pub fn input(position: usize, spec: Spec) -> Self {
        Self { results: smallvec![spec], step: Step::Input(position) }
    }

    /// `x` as the input at `position`, if our kernels take such a tensor.
    pub fn of(position: usize, x: &impl TensorMetadata) -> Option<Self> {
        Some(Self::input(position, spec(&x.shape(), x.dtype())?))
    }

    pub fn call(call: impl Into<Call>, operands: impl IntoIterator<Item = Self>) -> Option<Self> {
        let (call, operands) = (call.into(), Vec::from_iter(operands));
        let specs: Specs = operands.iter().map(|x| x.results[0].clone()).collect();
        Some(Self { results: call.outputs(&specs).ok()?, step: Step::Call(call, operands) })
    }

    #[cfg(feature = "remote")]
    pub fn results(&self) -> &[Spec] {
        &self.results
    }

    pub fn shape(&self) -> &[usize] {
        &self.results[0].shape
    }

    pub fn dtype(&self) -> DType {
        self.results[0].dtype
    }

    pub fn then(self, call: impl Into<Call>) -> Option<Self> {
        Self::call(call, [self])
    }

    pub fn result(self, position: usize) -> Self {
        let results = smallvec![self.results[position].clone()];
        Self { results, step: Step::Result(position, Box::new(self)) }
    }

    pub fn viewed(self, view: View) -> Option<Self> {
        let shape = view.fits(self.shape()).then(|| view.shape(self.shape()))?;
        let results = smallvec![Spec { shape, dtype: self.dtype() }];
        Some(Self { results, step: Step::View(view, Box::new(self)) })
    }

    pub fn reshaped(self, shape: &[usize]) -> Option<Self> {
        self.unless_of_shape(shape, View::Reshape)
    }

    pub fn expanded(self, shape: &[usize]) -> Option<Self> {
        self.unless_of_shape(shape, View::Expand)
    }

    /// With its last two dims swapped.
    pub fn transposed(self) -> Option<Self> {
        let view = View::transpose(self.shape(), -2, -1).ok()?;
        self.viewed(view)
    }

    fn unless_of_shape(self, shape: &[usize], view: fn(Dims) -> View) -> Option<Self> {
        if self.shape() == shape { Some(self) } else { self.viewed(view(Dims::from_slice(shape))) }
    }

    /// Does the work.
    pub fn run<B: AtenBackend>(&self, inputs: Primitives<B>) -> Checked<Primitives<B>> {
        let labelled = |input| match input {
            Primitive::Bool(x) => Some(Primitive::Bool(B::labelled_bool(x))),
            other => Some(other),
        };
        let results = self.evaluate(&mut inputs.into_iter().map(labelled).collect::<Vec<_>>())?;
        // An element-wise result has the order of its input, which such a backend may not expect.
        if B::TAKES_OUR_VIEWS || matches!(self.step, Step::View(View::Flip(_), _)) {
            return Ok(results);
        }
        let row_major = |x: Primitive<B>| match B::layout(&x) {
            Some(layout) if !layout.is_contiguous() => {
                Ok(B::call(&RowMajorCopy.into(), vec![x], None)?.remove(0))
            }
            _ => Ok(x),
        };
        results.into_iter().map(row_major).collect()
    }

    fn evaluate<B: AtenBackend>(
        &self,
        inputs: &mut [Option<Primitive<B>>],
    ) -> Checked<Primitives<B>> {
        match &self.step {
            Step::Input(at) => Ok(vec![inputs[*at].take().expect("an input is used once")]),
            Step::View(view, x) => Ok(vec![B::view(view, x.evaluate(inputs)?.remove(0))?]),
            Step::Call(call, operands) => {
                let operands = operands.iter().map(|x| Ok(x.evaluate(inputs)?.remove(0)));
                B::call(call, operands.collect::<Checked<_>>()?, None)
            }
            Step::Result(at, x) => Ok(vec![x.evaluate(inputs)?.remove(*at)]),
        }
    }
}

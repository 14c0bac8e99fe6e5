//! Gradients, over any backend that runs our calls.

mod node;
mod rule;

use burn_aten_ops::{
    ErrorKind,
    plan::{Call, Checked, Layout, View},
};
use burn_autodiff::{Autodiff, checkpoint::strategy::CheckpointStrategy};
use burn_backend::{AutodiffBackend, Backend, TensorMetadata, tensor::BoolTensor};

use self::{node::record, rule::Rule};
use crate::{
    adapters::work::Work,
    extension::{AtenBackend, Primitive, Primitives},
};

impl<B: AtenBackend, C: CheckpointStrategy> AtenBackend for Autodiff<B, C> {
    const TAKES_OUR_VIEWS: bool = B::TAKES_OUR_VIEWS;

    fn call(
        call: &Call,
        inputs: Primitives<Self>,
        out: Option<Primitive<Self>>,
    ) -> Checked<Primitives<Self>> {
        let out = out.map(lower::<B, C>);
        let tracked = |input: &Primitive<Self>| match input {
            Primitive::Float(tensor) => tensor.is_tracked(),
            Primitive::Int(_) | Primitive::Bool(_) => false,
        };
        let rule = if inputs.iter().any(tracked) {
            Rule::of_call(call, &inputs[0].spec(), inputs.get(1).is_some_and(tracked))?
        } else {
            None
        };
        let Some(rule) = rule else {
            let outputs = B::call(call, inputs.into_iter().map(lower::<B, C>).collect(), out)?;
            return Ok(outputs.into_iter().map(constant::<B, C>).collect());
        };
        let (work, mut inputs) = (Work::Call(call.clone()), inputs.into_iter());
        match (inputs.next(), inputs.next(), inputs.next()) {
            (Some(Primitive::Float(x)), None, None) => record::<B, C, 1>(&work, &rule, [x], out),
            (Some(Primitive::Float(x)), Some(Primitive::Float(y)), None) => {
                record::<B, C, 2>(&work, &rule, [x, y], out)
            }
            _ => Err(ErrorKind::invalid("inputs", "one or two float tensors", "something else")),
        }
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        match x {
            Primitive::Float(x) if x.is_tracked() => {
                let rule = Rule::of_view(view, &x.shape());
                Ok(record::<B, C, 1>(&Work::View(view.clone()), &rule, [x], None)?.remove(0))
            }
            x => B::view(view, lower::<B, C>(x)).map(constant::<B, C>),
        }
    }

    fn layout(x: &Primitive<Self>) -> Option<Layout> {
        B::layout(&lower::<B, C>(x.clone()))
    }

    fn labelled_bool(x: BoolTensor<B>) -> BoolTensor<B> {
        B::labelled_bool(x)
    }
}

fn lower<B: Backend, C: CheckpointStrategy>(x: Primitive<Autodiff<B, C>>) -> Primitive<B> {
    match x {
        Primitive::Float(tensor) => Primitive::Float(tensor.into_primitive()),
        Primitive::Int(tensor) => Primitive::Int(tensor),
        Primitive::Bool(tensor) => Primitive::Bool(tensor),
    }
}

/// A tensor outside any graph: nothing is kept for it.
fn constant<B: Backend, C: CheckpointStrategy>(x: Primitive<B>) -> Primitive<Autodiff<B, C>> {
    match x {
        Primitive::Float(tensor) => Primitive::Float(Autodiff::<B, C>::from_inner(tensor)),
        Primitive::Int(tensor) => Primitive::Int(tensor),
        Primitive::Bool(tensor) => Primitive::Bool(tensor),
    }
}

//! Gradients, over any backend that runs our calls.

mod node;
mod split;

use burn_aten_ops::{
    Checked, ErrorKind,
    operator::{Call, Gradient, Operation},
    shape::{Layout, Specs, Split, View},
};
use burn_autodiff::{Autodiff, checkpoint::strategy::CheckpointStrategy};
use burn_backend::{
    AutodiffBackend, Backend,
    tensor::{BoolTensor, FloatTensor},
};
use smallvec::SmallVec;

use self::node::record;
use crate::extension::{AtenBackend, Primitive, Primitives};

impl<B: AtenBackend, C: CheckpointStrategy> AtenBackend for Autodiff<B, C> {
    const TAKES_OUR_VIEWS: bool = B::TAKES_OUR_VIEWS;

    fn call(
        call: &Call,
        inputs: Primitives<Self>,
        out: Option<Primitive<Self>>,
    ) -> Checked<Primitives<Self>> {
        let out = out.map(into_inner::<B, C>);
        let wanted: SmallVec<[bool; 4]> = inputs.iter().map(|x| tracked(x).is_some()).collect();
        if !wanted.contains(&true) {
            let outputs = B::call(call, inputs.into_iter().map(into_inner::<B, C>).collect(), out)?;
            return Ok(outputs.into_iter().map(constant::<B, C>).collect());
        }
        let specs: Specs = inputs.iter().map(Primitive::spec).collect();
        let Some(gradient) = call.gradient(&specs, &wanted) else {
            return Err(ErrorKind::Device { reason: format!("{} has no gradient", call.name()) });
        };
        // Burn's nodes have their number of parents in their type.
        let record = match wanted.iter().filter(|&&wanted| wanted).count() {
            1 => record::<B, C, 1>,
            2 => record::<B, C, 2>,
            3 => record::<B, C, 3>,
            4 => record::<B, C, 4>,
            count => {
                return Err(ErrorKind::invalid("the inputs with a gradient", "4 or fewer", count));
            }
        };
        record(Operation::Call(call.clone()), &gradient, inputs, out)
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        if tracked(&x).is_none() {
            return B::view(view, into_inner::<B, C>(x)).map(constant::<B, C>);
        }
        let gradient = Gradient::of_view(view, &x.shape());
        Ok(record::<B, C, 1>(Operation::View(view.clone()), &gradient, vec![x], None)?.remove(0))
    }

    fn split(split: &Split, x: Primitive<Self>) -> Checked<Primitives<Self>> {
        match tracked(&x) {
            Some(x) => split::record::<B, C>(split, x),
            None => {
                let pieces = B::split(split, into_inner::<B, C>(x))?;
                Ok(pieces.into_iter().map(constant::<B, C>).collect())
            }
        }
    }

    fn layout(x: &Primitive<Self>) -> Option<Layout> {
        B::layout(&into_inner::<B, C>(x.clone()))
    }

    fn labelled_bool(x: BoolTensor<B>) -> BoolTensor<B> {
        B::labelled_bool(x)
    }
}

/// The tensor, if it is in a graph.
fn tracked<B: Backend, C: CheckpointStrategy>(
    x: &Primitive<Autodiff<B, C>>,
) -> Option<&FloatTensor<Autodiff<B, C>>> {
    match x {
        Primitive::Float(tensor) if tensor.is_tracked() => Some(tensor),
        _ => None,
    }
}

/// The inner backend's tensor, without its place in the graph.
fn into_inner<B: Backend, C: CheckpointStrategy>(x: Primitive<Autodiff<B, C>>) -> Primitive<B> {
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

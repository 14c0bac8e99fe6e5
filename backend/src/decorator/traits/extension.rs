//! This crate's own operators, which are already `B`'s.

use burn_aten_ops::{
    Checked,
    operator::Call,
    shape::{Layout, Spec, Split, View},
};
use burn_backend::{
    Backend, Shape,
    tensor::{BoolTensor, FloatTensor, IntTensor},
};

use crate::{
    decorator::Aten,
    extension::{AtenBackend, Primitive, Primitives},
};

impl<B: AtenBackend> AtenBackend for Aten<B> {
    const TAKES_OUR_VIEWS: bool = B::TAKES_OUR_VIEWS;
    const IS_CPU: bool = B::IS_CPU;

    fn call(
        call: &Call,
        inputs: Primitives<Self>,
        out: Option<Primitive<Self>>,
    ) -> Checked<Primitives<Self>> {
        let _span = counter!(Taken, aten_call).take(call, inputs.iter().map(Primitive::shape));
        let inputs = inputs.into_iter().map(relabel::<Self, B>).collect();
        let results = B::call(call, inputs, out.map(relabel::<Self, B>))?;
        Ok(results.into_iter().map(relabel::<B, Self>).collect())
    }

    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>> {
        let _span = counter!(Taken, aten_view).take(view, std::iter::once_with(|| x.shape()));
        B::view(view, relabel::<Self, B>(x)).map(relabel::<B, Self>)
    }

    fn split(split: &Split, x: Primitive<Self>) -> Checked<Primitives<Self>> {
        let _span = counter!(Taken, aten_view).take(split, std::iter::once_with(|| x.shape()));
        Ok(B::split(split, relabel::<Self, B>(x))?.into_iter().map(relabel::<B, Self>).collect())
    }

    fn splits_at_once(split: &Split) -> bool {
        B::splits_at_once(split)
    }

    fn layout(x: &Primitive<Self>) -> Option<Layout> {
        B::layout(&relabel::<Self, B>(x.clone()))
    }

    fn labelled_bool(x: BoolTensor<B>) -> BoolTensor<B> {
        B::labelled_bool(x)
    }

    fn may_refuse(device: &B::Device, tensors: &[Spec]) -> bool {
        B::may_refuse(device, tensors)
    }

    fn shape(x: &Primitive<Self>) -> Shape {
        B::shape(&relabel::<Self, B>(x.clone()))
    }
}

fn relabel<Old: Backend, New>(x: Primitive<Old>) -> Primitive<New>
where
    New: Backend<
            FloatTensorPrimitive = FloatTensor<Old>,
            IntTensorPrimitive = IntTensor<Old>,
            BoolTensorPrimitive = BoolTensor<Old>,
        >,
{
    match x {
        Primitive::Float(x) => Primitive::Float(x),
        Primitive::Int(x) => Primitive::Int(x),
        Primitive::Bool(x) => Primitive::Bool(x),
    }
}

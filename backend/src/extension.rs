//! What each of this crate's adapters implements to run its operators on one of Burn's backends.

use std::fmt::Debug;

use burn_aten_ops::{
    Checked,
    operator::{Call, Operation},
    shape::{Dims, Layout, Spec, Split, View},
};
use burn_backend::{
    Backend, DType, Shape, TensorMetadata, get_or_init_device_settings,
    tensor::{BoolTensor, FloatTensor, IntTensor},
};
use tracing::{Level, span::EnteredSpan};

use crate::dtype;

macro_rules! any_kind {
    ($primitive:expr, $tensor:ident => $body:expr) => {
        match $primitive {
            Primitive::Float($tensor) => $body,
            Primitive::Int($tensor) => $body,
            Primitive::Bool($tensor) => $body,
        }
    };
}

/// A backend that runs checked calls and views.
///
/// It is public only for this project's tests, and may change in any release. Other crates cannot add
/// a backend with it: `dispatch.rs` routes tensors to a fixed list of them.
pub trait AtenBackend: Backend {
    /// Whether all of Burn's operators take the layouts that our slices and reshapes leave. If not,
    /// the decorator leaves those two to the backend, whose own results its operators expect.
    const TAKES_OUR_VIEWS: bool = true;

    /// Whether its tensors are in main memory and have no autodiff. The decorator then takes products
    /// and element-wise work too.
    const IS_CPU: bool = false;

    /// Runs `call`. `out` is a donated buffer that the first result may use.
    fn call(
        call: &Call,
        inputs: Primitives<Self>,
        out: Option<Primitive<Self>>,
    ) -> Checked<Primitives<Self>>;

    /// Applies a view that was made for the shape of `x` and leaves it at least one dim:
    /// without a copy where the tensor type can express the result, else with one.
    fn view(view: &View, x: Primitive<Self>) -> Checked<Primitive<Self>>;

    /// The pieces of a split that was made for the shape of `x`.
    fn split(split: &Split, x: Primitive<Self>) -> Checked<Primitives<Self>> {
        split.views(&x.shape()).map(|view| Self::view(&view, x.clone())).collect()
    }

    /// Whether [`split`](Self::split) is far quicker than a view for each piece. A backend that
    /// queues views for this one asks this.
    fn splits_at_once(_split: &Split) -> bool {
        false
    }

    /// Where the elements of `x` lie. It is known on CPUs, and not on GPU or remote devices.
    fn layout(x: &Primitive<Self>) -> Option<Layout>;

    /// `x` with a bool dtype. Some of Burn's operators label a tensor of bools as the integers
    /// that store it, so its dtype cannot be trusted before this.
    fn labelled_bool(x: BoolTensor<Self>) -> BoolTensor<Self> {
        if x.dtype().is_bool() {
            return x;
        }
        let settings = get_or_init_device_settings::<Self>(&x.device());
        let integers = Self::bool_into_int(x, settings.int_dtype);
        Self::int_not_equal_elem(integers, 0.into(), settings.bool_dtype)
    }

    /// Whether `device` could refuse valid work with these inputs and outputs, for their size or
    /// their dtype. A backend that runs its work later asks this, so that a refusal is not late too.
    fn may_refuse(_device: &Self::Device, _tensors: &[Spec]) -> bool {
        false
    }

    /// The shape of `x`, at any rank that our operators take.
    fn shape(x: &Primitive<Self>) -> Shape {
        any_kind!(x, tensor => tensor.shape())
    }
}

/// A backend's tensor, of rank 1 or more and never quantized.
#[derive(Clone, Debug)]
pub enum Primitive<B: Backend> {
    /// A tensor of floats.
    Float(FloatTensor<B>),
    /// A tensor of integers.
    Int(IntTensor<B>),
    /// A tensor of bools, with a bool dtype: see [`AtenBackend::labelled_bool`].
    Bool(BoolTensor<B>),
}

/// The inputs or the outputs of a call. Tensors are large, so a list of them is cheaper to allocate
/// than to move about inline.
pub type Primitives<B> = Vec<Primitive<B>>;

impl<B: AtenBackend> Primitive<B> {
    /// Its shape and dtype, as the shape rules see them.
    pub fn spec(&self) -> Spec {
        Spec { shape: Dims::from_slice(&self.shape()), dtype: dtype::of(self.dtype()) }
    }

    /// Its shape.
    pub fn shape(&self) -> Shape {
        B::shape(self)
    }
}

impl<B: Backend> Primitive<B> {
    /// Its dtype as Burn has it, which tells `Flex32` from `F32` and one bool store from another.
    pub fn dtype(&self) -> DType {
        any_kind!(self, tensor => tensor.dtype())
    }

    /// Its device.
    pub fn device(&self) -> B::Device {
        any_kind!(self, tensor => tensor.device())
    }
}

/// For the backends that have one tensor type for all kinds.
impl<B, T> Primitive<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
    T: TensorMetadata,
{
    /// Wraps a result of ours, whose dtype tells its kind. That of a result of Burn's may not.
    pub fn new(tensor: T) -> Self {
        match tensor.dtype() {
            dtype if dtype.is_float() => Self::Float(tensor),
            dtype if dtype.is_bool() => Self::Bool(tensor),
            _ => Self::Int(tensor),
        }
    }

    /// The tensor.
    pub fn inner(&self) -> &T {
        any_kind!(self, tensor => tensor)
    }

    /// The tensor, to write to.
    pub fn inner_mut(&mut self) -> &mut T {
        any_kind!(self, tensor => tensor)
    }

    /// The tensor, without its kind.
    pub fn into_inner(self) -> T {
        any_kind!(self, tensor => tensor)
    }
}

/// Runs a call or a view that was kept for later.
#[allow(dead_code, reason = "a build may have no backend that keeps one")]
pub(crate) fn run<B: AtenBackend>(
    operation: &Operation,
    inputs: Primitives<B>,
    out: Option<Primitive<B>>,
) -> Checked<Primitives<B>> {
    match operation {
        Operation::Call(call) => B::call(call, inputs, out),
        Operation::View(view) => inputs.into_iter().map(|x| B::view(view, x)).collect(),
    }
}

/// Enters the debug span of one operator.
///
/// It asks first because tracing's `log` bridge, which any crate in a build can turn on, evaluates
/// a span's fields even when nothing listens.
#[inline]
pub(crate) fn span(
    name: &'static str,
    arguments: &dyn Debug,
    shapes: impl Iterator<Item = Shape>,
) -> Option<EnteredSpan> {
    tracing::span_enabled!(Level::DEBUG).then(|| {
        let shapes: Vec<_> = shapes.map(|shape| shape.to_vec()).collect();
        tracing::debug_span!("operator", name, ?shapes, plan = ?arguments).entered()
    })
}

//! From a tensor on any device to the adapter of its backend.
//!
//! Burn's `#[backend_extension]` does not route lists of tensors, so this is done by hand.

#![cfg_attr(feature = "ndarray", allow(deprecated))]
#![cfg_attr(
    not(any(
        feature = "flex",
        feature = "ndarray",
        feature = "wgpu",
        feature = "cuda",
        feature = "remote"
    )),
    allow(
        dead_code,
        unused,
        clippy::match_single_binding,
        reason = "there is nowhere to route to"
    )
)]

pub(crate) mod panics;

use burn::backend::{
    BackendTensor, Dispatch, DispatchAutodiffContext, DispatchDevice, DispatchKindConversion,
    DispatchTensor, DispatchTensorKind,
};
use burn_aten_ops::{
    Checked, DType, ErrorKind,
    operator::Call,
    shape::{Layout, Split, View},
};
use burn_backend::{Backend, TensorMetadata};
#[cfg(feature = "autodiff")]
use {
    burn::backend::GradientCheckpointingStrategy as Strategy,
    burn_autodiff::{
        Autodiff,
        checkpoint::strategy::{BalancedCheckpointing, NoCheckpointing},
    },
    burn_backend::AutodiffBackend,
};

pub(crate) use self::panics::guarded;
use crate::{
    dtype,
    extension::{AtenBackend, Primitive, Primitives, span},
};

pub(crate) type Tensors = Vec<DispatchTensor>;

/// Calls a function that is generic over the backend, with that of `$tensor`.
macro_rules! route {
    ($tensor:expr, $context:expr, $function:ident $arguments:tt) => {
        match concrete($tensor) {
            #[cfg(feature = "flex")]
            DispatchTensorKind::Flex(_) => {
                in_context!(burn::backend::Flex, $context, $function $arguments)
            }
            #[cfg(feature = "ndarray")]
            DispatchTensorKind::NdArray(_) => {
                in_context!(burn::backend::NdArray, $context, $function $arguments)
            }
            #[cfg(any(feature = "wgpu", feature = "cuda"))]
            DispatchTensorKind::Cube(_) => {
                in_context!(burn::backend::Cube, $context, $function $arguments)
            }
            #[cfg(feature = "remote")]
            DispatchTensorKind::Remote(_) => {
                in_context!(burn::backend::Remote, $context, $function $arguments)
            }
            #[allow(unreachable_patterns, reason = "Burn may have backends on that we have off")]
            other => Err(no_adapter(&other.device())),
        }
    };
}

macro_rules! in_context {
    ($backend:ty, $context:expr, $function:ident $arguments:tt) => {
        match $context {
            DispatchAutodiffContext::Disabled => $function::<$backend> $arguments,
            #[cfg(feature = "autodiff")]
            DispatchAutodiffContext::Enabled(Strategy::Disabled) => {
                $function::<Autodiff<$backend, NoCheckpointing>> $arguments
            }
            #[cfg(feature = "autodiff")]
            DispatchAutodiffContext::Enabled(Strategy::Balanced) => {
                $function::<Autodiff<$backend, BalancedCheckpointing>> $arguments
            }
            #[cfg(not(feature = "autodiff"))]
            DispatchAutodiffContext::Enabled(_) => Err(feature_off("gradients", "`autodiff`")),
        }
    };
}

/// Runs `call` on the device of its inputs, which must be one.
pub(crate) fn call(call: &Call, inputs: Tensors, out: Option<DispatchTensor>) -> Checked<Tensors> {
    let _span = span(call.name(), call, inputs.iter().map(TensorMetadata::shape));
    let (first, others) =
        inputs.split_first().ok_or_else(|| ErrorKind::invalid("inputs", "one or more", "none"))?;
    same_device(first, others.iter().chain(&out))?;
    let context = others.iter().try_fold(first.autodiff, |all, one| merge(all, one.autodiff))?;
    // A donated buffer has no say in whether the result has a gradient.
    let out = out.filter(|out| merge(context, out.autodiff) == Ok(context));
    route!(first, context, call_on(call, inputs, out, context))
}

/// Applies a view that leaves at least one dim.
pub(crate) fn view(view: &View, x: DispatchTensor) -> Checked<DispatchTensor> {
    let _span = span("view", view, std::iter::once_with(|| x.shape()));
    route!(&x, x.autodiff, view_on(view, x))
}

pub(crate) fn split(split: &Split, x: DispatchTensor) -> Checked<Tensors> {
    let _span = span("split", &split.dim(), std::iter::once_with(|| x.shape()));
    route!(&x, x.autodiff, split_on(split, x))
}

/// Gives a tensor of bools a bool dtype: see [`AtenBackend::labelled_bool`].
pub(crate) fn labelled_bool(x: DispatchTensor) -> Checked<DispatchTensor> {
    route!(&x, x.autodiff, labelled_bool_on(x))
}

/// Whether `x` is on one of Burn's CPU backends, in this process and with no device in between.
#[allow(clippy::match_like_matches_macro, reason = "each arm has its own feature")]
pub(crate) fn is_on_cpu(x: &DispatchTensor) -> bool {
    match concrete(x) {
        #[cfg(feature = "flex")]
        DispatchTensorKind::Flex(_) => true,
        #[cfg(feature = "ndarray")]
        DispatchTensorKind::NdArray(_) => true,
        #[allow(unreachable_patterns, reason = "the CPU backends may be the only ones")]
        _ => false,
    }
}

/// Whether `device`, which has no autodiff, is known to run shaders through wgpu.
#[allow(clippy::match_single_binding, reason = "a build may have no such backend")]
pub(crate) fn is_wgpu(device: &DispatchDevice) -> bool {
    match device {
        #[cfg(any(feature = "wgpu", feature = "cuda"))]
        DispatchDevice::Cube(device) => matches!(device, burn_cubecl::CubeDevice::Wgpu(_)),
        #[cfg(feature = "remote")]
        DispatchDevice::Remote(_) => {
            crate::host::inner_of(device).is_some_and(|inner| is_wgpu(inner.as_dispatch()))
        }
        #[allow(unreachable_patterns, reason = "those backends may be the only ones")]
        _ => false,
    }
}

/// The layout of a tensor on a CPU.
#[allow(clippy::match_single_binding, reason = "a build may have no CPU backend")]
pub(crate) fn layout(x: &DispatchTensor) -> Option<Layout> {
    match concrete(x) {
        #[cfg(feature = "flex")]
        DispatchTensorKind::Flex(x) => crate::adapters::cpu::layout(x),
        #[cfg(feature = "ndarray")]
        DispatchTensorKind::NdArray(x) => crate::adapters::cpu::layout(x),
        #[allow(unreachable_patterns, reason = "the CPU backends may be the only ones")]
        _ => None,
    }
}

/// The device without autodiff, which unlike the one with it takes no allocation.
pub(crate) fn device(x: &DispatchTensor) -> DispatchDevice {
    concrete(x).device()
}

pub(crate) fn same_device<'a>(
    first: &DispatchTensor,
    others: impl IntoIterator<Item = &'a DispatchTensor>,
) -> Checked<()> {
    let Some(other) = others.into_iter().map(device).find(|other| *other != device(first)) else {
        return Ok(());
    };
    let found = format!("on {other:?}");
    Err(ErrorKind::invalid("every tensor", format!("on {:?}", device(first)), found))
}

/// Refuses a dtype that `device`, which has no autodiff, lacks. Every device can store bools.
pub(crate) fn require_dtype(device: &DispatchDevice, dtype: DType) -> Checked<()> {
    let supported = match device {
        _ if dtype == DType::Bool => true,
        #[cfg(feature = "remote")]
        DispatchDevice::Remote(_) => crate::adapters::remote::supports_dtype(device, dtype)?,
        #[allow(unreachable_patterns, reason = "the remote backend may be the only one")]
        _ => Dispatch::supports_dtype(device, dtype::to_burn(dtype)),
    };
    if supported { Ok(()) } else { Err(ErrorKind::UnsupportedDType { dtype }) }
}

/// Puts a tensor into `context`. One that had no autodiff becomes a constant there.
pub(crate) fn into_context(
    tensor: DispatchTensor,
    context: DispatchAutodiffContext,
) -> DispatchTensor {
    #[cfg(feature = "autodiff")]
    if tensor.autodiff != context && tensor.dtype().is_float() {
        return DispatchTensor { autodiff: context, ..Dispatch::from_inner(tensor) };
    }
    DispatchTensor { autodiff: context, ..tensor }
}

/// Takes a tensor out of its context, and so out of its history.
#[cfg(feature = "remote")]
pub(crate) fn without_autodiff(tensor: DispatchTensor) -> DispatchTensor {
    #[cfg(feature = "autodiff")]
    if matches!(tensor.kind, DispatchTensorKind::Autodiff(_)) {
        return Dispatch::inner(tensor);
    }
    DispatchTensor { autodiff: DispatchAutodiffContext::Disabled, ..tensor }
}

pub(crate) fn feature_off(subject: &str, feature: &str) -> ErrorKind {
    ErrorKind::Device { reason: format!("for {subject}, turn on burn-aten's {feature} feature") }
}

/// The variant of a backend whose feature is off cannot be named, but it still prints.
fn no_adapter(device: &DispatchDevice) -> ErrorKind {
    let device = format!("{device:?}");
    let feature = match device.split(['(', ' ']).next() {
        Some("Flex") => "`flex`",
        Some("NdArray") => "`ndarray`",
        Some("Cube") => "`wgpu` or `cuda`",
        Some("Remote") => "`remote`",
        Some("Autodiff") => "`autodiff`",
        _ => return ErrorKind::Device { reason: format!("burn-aten does not run on {device}") },
    };
    feature_off(&format!("the device {device}"), feature)
}

fn concrete(tensor: &DispatchTensor) -> &DispatchTensorKind {
    #[cfg(feature = "autodiff")]
    if let DispatchTensorKind::Autodiff(inner) = &tensor.kind {
        return inner;
    }
    &tensor.kind
}

/// Burn's `merge`, with a refusal in place of its panic.
fn merge(
    a: DispatchAutodiffContext,
    b: DispatchAutodiffContext,
) -> Checked<DispatchAutodiffContext> {
    match (a, b) {
        (DispatchAutodiffContext::Enabled(a), DispatchAutodiffContext::Enabled(b)) if a != b => {
            let argument = "the gradient checkpointing of every tensor";
            Err(ErrorKind::invalid(argument, format!("{a:?}"), format!("{b:?}")))
        }
        _ => Ok(a.merge(b)),
    }
}

fn call_on<B: AtenBackend>(
    call: &Call,
    mut tensors: Tensors,
    out: Option<DispatchTensor>,
    context: DispatchAutodiffContext,
) -> Checked<Tensors>
where
    DispatchTensor: DispatchKindConversion<B>,
{
    let enter = |tensor| into_primitive::<B>(into_context(tensor, context));
    let mut primitives = Primitives::with_capacity(tensors.len());
    for input in tensors.drain(..) {
        primitives.push(enter(input)?);
    }
    let outputs = B::call(call, primitives, out.map(enter).transpose()?)?;
    // Reusing the list saves a tiny call one of its few allocations.
    tensors.extend(outputs.into_iter().map(from_primitive::<B>));
    Ok(tensors)
}

fn view_on<B: AtenBackend>(view: &View, x: DispatchTensor) -> Checked<DispatchTensor>
where
    DispatchTensor: DispatchKindConversion<B>,
{
    B::view(view, into_primitive::<B>(x)?).map(from_primitive::<B>)
}

fn split_on<B: AtenBackend>(split: &Split, x: DispatchTensor) -> Checked<Tensors>
where
    DispatchTensor: DispatchKindConversion<B>,
{
    Ok(B::split(split, into_primitive::<B>(x)?)?.into_iter().map(from_primitive::<B>).collect())
}

fn labelled_bool_on<B: AtenBackend>(x: DispatchTensor) -> Checked<DispatchTensor>
where
    DispatchTensor: DispatchKindConversion<B>,
{
    Ok(from_primitive::<B>(match into_primitive::<B>(x)? {
        Primitive::Bool(x) => Primitive::Bool(B::labelled_bool(x)),
        other => other,
    }))
}

pub(crate) fn into_primitive<B: Backend>(tensor: DispatchTensor) -> Checked<Primitive<B>>
where
    DispatchTensor: DispatchKindConversion<B>,
{
    match <DispatchTensor as DispatchKindConversion<B>>::try_into_backend(tensor) {
        Ok(BackendTensor::Float(tensor)) => Ok(Primitive::Float(tensor)),
        Ok(BackendTensor::Int(tensor)) => Ok(Primitive::Int(tensor)),
        Ok(BackendTensor::Bool(tensor)) => Ok(Primitive::Bool(tensor)),
        Ok(_) => Err(dtype::quantized()),
        Err(reason) => Err(ErrorKind::Device { reason }),
    }
}

pub(crate) fn from_primitive<B: Backend>(primitive: Primitive<B>) -> DispatchTensor
where
    DispatchTensor: DispatchKindConversion<B>,
{
    <DispatchTensor as DispatchKindConversion<B>>::from_backend(match primitive {
        Primitive::Float(tensor) => BackendTensor::Float(tensor),
        Primitive::Int(tensor) => BackendTensor::Int(tensor),
        Primitive::Bool(tensor) => BackendTensor::Bool(tensor),
    })
}

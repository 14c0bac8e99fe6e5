//! A tensor of any rank and kind, on any device, with or without autodiff.

mod data;
mod grad;

use burn::{
    backend::{Dispatch, DispatchTensor},
    tensor::{
        Bool, Device, Float, Int, Tensor,
        kind::{self, Basic, TensorKind},
    },
};
use burn_aten_ops::{
    DType, ErrorKind,
    plan::{Call, Checked, Dims, Layout, Spec, View, check_shape},
};
use burn_backend::{TensorMetadata, get_or_init_device_settings};
use smallvec::smallvec;

use crate::{dispatch, dtype, memory};

/// A kind of tensor: [`Float`], [`Int`] or [`Bool`]. No other type can implement it.
pub trait Kind: Basic + TensorKind {}

impl Kind for Float {}
impl Kind for Int {}
impl Kind for Bool {}

/// A tensor that is not quantized and whose shape is within the limits.
#[derive(Clone, Debug)]
pub(crate) struct Raw {
    tensor: DispatchTensor,
    /// Burn has no 0-dim tensor, so one is held with shape `[1]`.
    zero_dim: bool,
    /// The layout that PyTorch's tensor would have, after a view that copies there and not here
    /// (a flip) or here and not there (NdArray's expand). It decides what is refused.
    apparent: Option<Box<Layout>>,
}

impl Raw {
    fn new(tensor: DispatchTensor, zero_dim: bool) -> Self {
        Self { tensor, zero_dim, apparent: None }
    }

    pub(crate) fn from_tensor<const D: usize, K: Kind>(tensor: Tensor<D, K>) -> Checked<Self> {
        let mut tensor = tensor.into_dispatch();
        if matches!(<K as TensorKind>::KIND, kind::Kind::Bool) && !tensor.dtype().is_bool() {
            tensor = dispatch::labelled_bool(tensor)?;
        }
        dtype::from_burn(tensor.dtype())?;
        check_shape(&tensor.shape())?;
        Ok(Self::new(tensor, false))
    }

    /// A 0-dim tensor comes out with shape `[1]`.
    pub(crate) fn into_tensor<const D: usize, K: Kind>(self) -> Checked<Tensor<D, K>> {
        let found = self.dtype();
        let (fits, expected) = match <K as TensorKind>::KIND {
            kind::Kind::Float => (found.is_float(), "of a float dtype"),
            kind::Kind::Int => (found.is_integer(), "of an integer dtype"),
            kind::Kind::Bool => (found == DType::Bool, "bool"),
        };
        if !fits {
            return Err(ErrorKind::WrongDType { argument: "the result", expected, found });
        }
        let shape = self.tensor.shape();
        if shape.len() != D {
            let expected = format!("{} for a result of shape {:?}", shape.len(), self.shape());
            return Err(ErrorKind::invalid("the rank of the tensor type", expected, D));
        }
        Ok(Tensor::from_dispatch(self.tensor))
    }

    pub(crate) fn shape(&self) -> Dims {
        if self.zero_dim { Dims::new() } else { Dims::from_slice(&self.tensor.shape()) }
    }

    pub(crate) fn dtype(&self) -> DType {
        dtype::of(self.tensor.dtype())
    }

    pub(crate) fn spec(&self) -> Spec {
        Spec { shape: self.shape(), dtype: self.dtype() }
    }

    pub(crate) fn device(&self) -> Device {
        Device::new(self.tensor.device())
    }

    /// Known on CPUs only.
    pub(crate) fn layout(&self) -> Option<Layout> {
        let layout = dispatch::layout(&self.tensor)?;
        Some(if self.zero_dim { Layout::new(&[], &[], layout.offset) } else { layout })
    }

    /// The layout by which PyTorch would accept or refuse the tensor, as far as that is known.
    pub(crate) fn apparent_layout(&self) -> Option<Layout> {
        self.apparent.as_deref().cloned().or_else(|| self.layout())
    }

    /// The same tensor, to be judged as if it had `layout`.
    pub(crate) fn appearing_as(self, layout: Layout) -> Self {
        Self { apparent: Some(Box::new(layout)), ..self }
    }

    /// The device's default integer type.
    pub(crate) fn index_dtype(&self) -> DType {
        let settings = get_or_init_device_settings::<Dispatch>(&dispatch::device(&self.tensor));
        dtype::of(settings.int_dtype.into())
    }

    /// Applies a view that was planned for [`shape`](Self::shape). Either side may be 0-dim.
    pub(crate) fn view(self, view: &View) -> Checked<Self> {
        let before = self.shape();
        debug_assert!(view.fits(&before), "{view:?} was not planned for {before:?}");
        let after = view.shape(&before);
        let may_differ = self.apparent.is_some() || matches!(view, View::Flip(_) | View::Expand(_));
        let apparent =
            may_differ.then(|| self.apparent_layout()).flatten().map(|layout| match view {
                View::Flip(_) => layout.packed(),
                _ => layout.viewed(view).unwrap_or_else(|| Layout::contiguous(&after)),
            });
        let single = |shape: &Dims| matches!(shape[..], [] | [1]);
        let reorders = matches!(view, View::Permute(_) | View::Flip(_));
        let tensor = if (before == after && !reorders) || (single(&before) && single(&after)) {
            self.tensor
        } else if after.is_empty() {
            dispatch::view(&View::Reshape(smallvec![1]), self.tensor)?
        } else {
            dispatch::view(view, self.tensor)?
        };
        Ok(Self { tensor, zero_dim: after.is_empty(), apparent: apparent.map(Box::new) })
    }

    /// Runs `call`. If the first input is 0-dim, so are the outputs.
    pub(crate) fn call(
        call: &Call,
        inputs: impl IntoIterator<Item = Self>,
        out: Option<Self>,
    ) -> Checked<Vec<Self>> {
        let (mut tensors, mut zero_dim) = (Vec::with_capacity(2), false);
        for input in inputs {
            zero_dim |= tensors.is_empty() && input.zero_dim;
            tensors.push(input.tensor);
        }
        let outputs = dispatch::call(call, tensors, out.map(|out| out.tensor))?;
        Ok(outputs.into_iter().map(|tensor| Self::new(tensor, zero_dim)).collect())
    }

    fn len(&self) -> usize {
        self.tensor.shape().num_elements()
    }

    /// Refuses if the device lacks room for a tensor of this shape in each of `dtypes`.
    pub(crate) fn check_room(&self, dtypes: &[DType]) -> Checked<()> {
        memory::check_device(&dispatch::device(&self.tensor), self.len(), dtypes)
    }

    /// The elements in one dim. Burn's own operators get tensors in this form, since Flex
    /// misreads strided tensors of rank 9 and up.
    fn flat(self) -> Checked<Self> {
        let view = View::Reshape(smallvec![self.len()]);
        self.view(&view)
    }

    /// The inverse of [`flat`](Self::flat).
    fn from_flat(tensor: DispatchTensor, shape: Dims) -> Checked<Self> {
        Self::new(tensor, false).view(&View::Reshape(shape))
    }
}

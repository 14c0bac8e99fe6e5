//! A tensor of any rank and kind, on any device, with or without autodiff.

mod cast;
mod data;
mod grad;
mod making;
mod stock;
mod view;

use burn::{
    backend::{Dispatch, DispatchTensor},
    tensor::{
        Bool, Device, Float, Int, Tensor,
        kind::{self, Basic, TensorKind},
    },
};
use burn_aten_ops::{
    Checked, DType, ErrorKind,
    operator::Call,
    shape::{Dims, Layout, Spec, Specs, View, check, check_shape},
};
use burn_backend::{TensorMetadata, get_or_init_device_settings};
use smallvec::smallvec;

use crate::{
    dispatch::{self, Tensors},
    dtype, memory,
};

/// A kind of tensor: [`Float`], [`Int`] or [`Bool`]. No other type can implement it.
pub trait Kind: Basic + TensorKind {}

impl Kind for Float {}
impl Kind for Int {}
impl Kind for Bool {}

/// A tensor that is not quantized and whose shape is within the limits.
#[derive(Clone, Debug)]
pub(crate) struct Raw {
    tensor: DispatchTensor,
    /// Burn has no 0-dim tensor, so for an empty shape `tensor` has shape `[1]`.
    spec: Spec,
    /// The layout that PyTorch's tensor would have, after a view that copies there and not here
    /// (a flip) or here and not there (NdArray's expand). It decides what is refused.
    apparent: Option<Box<Layout>>,
}

// A tensor is some hundred bytes, and moving it is much of a tiny call. Inlining saves most moves.
impl Raw {
    fn new(tensor: DispatchTensor, spec: Spec) -> Self {
        Self { tensor, spec, apparent: None }
    }

    #[inline(always)]
    pub(crate) fn from_tensor<const D: usize, K: Kind>(tensor: Tensor<D, K>) -> Checked<Self> {
        let mut tensor = tensor.into_dispatch();
        if matches!(<K as TensorKind>::KIND, kind::Kind::Bool) && !tensor.dtype().is_bool() {
            tensor = dispatch::labelled_bool(tensor)?;
        }
        let dtype = dtype::from_burn(tensor.dtype())?;
        let spec = Spec::new(&tensor.shape(), dtype);
        check_shape(&spec.shape)?;
        Ok(Self::new(tensor, spec))
    }

    /// A 0-dim tensor comes out with shape `[1]`.
    #[inline(always)]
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
        let rank = self.spec.shape.len().max(1);
        if rank != D {
            let expected = format!("{rank} for a result of shape {:?}", self.spec.shape);
            return Err(ErrorKind::invalid("the rank of the tensor type", expected, D));
        }
        Ok(Tensor::from_dispatch(self.tensor))
    }

    pub(crate) fn shape(&self) -> Dims {
        Dims::from_slice(&self.spec.shape)
    }

    pub(crate) fn dtype(&self) -> DType {
        self.spec.dtype
    }

    pub(crate) fn spec(&self) -> Spec {
        Spec { shape: self.shape(), dtype: self.dtype() }
    }

    /// The spec of `self + i im`, or the refusal of parts that make no complex tensor.
    pub(crate) fn spec_with(&self, im: Option<&Self>) -> Checked<Spec> {
        let re = self.spec();
        let Some(im) = im else { return Ok(re) };
        check::matching("imag", &im.spec(), &re.shape, re.dtype)?;
        let (argument, expected) = ("real", "float32 or float64");
        match re.dtype {
            DType::F32 => Ok(Spec { dtype: DType::Complex64, ..re }),
            DType::F64 => Ok(Spec { dtype: DType::Complex128, ..re }),
            found => Err(ErrorKind::WrongDType { argument, expected, found }),
        }
    }

    pub(crate) fn is_on_cpu(&self) -> bool {
        dispatch::is_on_cpu(&self.tensor)
    }

    pub(crate) fn device(&self) -> Device {
        Device::new(self.tensor.device())
    }

    /// Where its elements lie. It is known on CPUs only.
    pub(crate) fn layout(&self) -> Option<Layout> {
        let layout = dispatch::layout(&self.tensor)?;
        Some(if self.spec.shape.is_empty() { Layout::new(&[], &[], layout.offset) } else { layout })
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

    /// Runs an operator for its first output, or refuses by its rule. `out` is a buffer that this
    /// output may use.
    #[inline(always)]
    pub(crate) fn call(
        operator: impl Into<Call>,
        inputs: impl IntoIterator<Item = Self>,
        out: Option<Self>,
    ) -> Checked<Self> {
        let (mut tensors, mut specs) = Self::run(&operator.into(), inputs, out)?;
        Ok(Self::new(tensors.swap_remove(0), specs.swap_remove(0)))
    }

    /// The same for an operator that has `N` outputs.
    pub(crate) fn call_several<const N: usize>(
        operator: impl Into<Call>,
        inputs: impl IntoIterator<Item = Self>,
    ) -> Checked<[Self; N]> {
        let (mut tensors, mut specs) = Self::run(&operator.into(), inputs, None)?;
        Ok(std::array::from_fn(|_| Self::new(tensors.remove(0), specs.remove(0))))
    }

    #[inline(always)]
    fn run(
        call: &Call,
        inputs: impl IntoIterator<Item = Self>,
        out: Option<Self>,
    ) -> Checked<(Tensors, Specs)> {
        let (mut tensors, mut specs) = (Vec::with_capacity(2), Specs::new());
        for input in inputs {
            specs.push(input.spec);
            tensors.push(input.tensor);
        }
        let results = call.outputs(&specs)?;
        if let Some(out) = &out {
            check::out(&out.spec(), &specs[0], results[0].dtype)?;
        }
        for result in &results {
            if specs.iter().all(|input| input.dtype != result.dtype) {
                dispatch::require_dtype(&dispatch::device(&tensors[0]), result.dtype)?;
            }
        }
        Ok((dispatch::call(call, tensors, out.map(|out| out.tensor))?, results))
    }

    pub(crate) fn len(&self) -> usize {
        self.spec.shape.iter().product()
    }

    /// Refuses if the device lacks room for a tensor of this shape in each of `dtypes`.
    pub(crate) fn check_room(&self, dtypes: &[DType]) -> Checked<()> {
        memory::check_device(&dispatch::device(&self.tensor), self.len(), dtypes)
    }

    /// The elements in one dim. Burn's own operators get tensors in this form, since Flex
    /// misreads strided tensors of rank 9 and up.
    pub(crate) fn flat(self) -> Checked<Self> {
        let view = View::Reshape(smallvec![self.len()]);
        self.view(&view)
    }

    /// The inverse of [`flat`](Self::flat).
    fn from_flat(tensor: DispatchTensor, shape: Dims) -> Checked<Self> {
        let flat = Spec::new(&tensor.shape(), dtype::of(tensor.dtype()));
        Self::new(tensor, flat).view(&View::Reshape(shape))
    }
}

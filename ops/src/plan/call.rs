//! A checked call as plain data: what to compute, and the shapes and dtypes that come out.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::{Checked, DimSet, Dims, Layout, Spans, View, check_shape};
use crate::{DType, ErrorKind};

/// Which form of GELU to compute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Approximate {
    /// `x Φ(x)`, by the error function.
    #[default]
    None,
    /// `x (1 + tanh(√(2/π) (x + 0.044715 x³))) / 2`.
    Tanh,
}

impl FromStr for Approximate {
    type Err = ErrorKind;

    fn from_str(word: &str) -> Checked<Self> {
        match word {
            "none" => Ok(Self::None),
            "tanh" => Ok(Self::Tanh),
            _ => Err(ErrorKind::invalid("approximate", r#""none" or "tanh""#, format!("{word:?}"))),
        }
    }
}

/// A function of one element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Activation {
    /// `1 / (1 + e^-x)`.
    Sigmoid,
    /// `x sigmoid(x)`.
    Silu,
    /// See [`Approximate::None`].
    Gelu,
    /// See [`Approximate::Tanh`].
    GeluTanh,
}

impl From<Approximate> for Activation {
    fn from(approximate: Approximate) -> Self {
        match approximate {
            Approximate::None => Self::Gelu,
            Approximate::Tanh => Self::GeluTanh,
        }
    }
}

/// Which of the softmaxes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SoftmaxForm {
    /// A lane of only -inf is NaN.
    Plain,
    /// A lane of only -inf is 0.
    Safe,
    /// The logarithm of the plain form.
    Log,
}

/// Which extremum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    /// The least.
    Min,
    /// The greatest.
    Max,
}

/// A tensor without its data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    /// Its shape.
    pub shape: Dims,
    /// Its element type.
    pub dtype: DType,
}

/// The specs of a call's outputs.
pub type Specs = SmallVec<[Spec; 2]>;

/// One kernel's work. Each variant is documented as `inputs → outputs`.
///
/// Tensors have rank 1 or more, and a reduced dim stays with size 1: 0-dim results and
/// `keepdim = false` are reshapes afterwards. A backward call takes the output's gradient first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are the operator's arguments, resolved")]
pub enum Call {
    /// `x → f(x)`
    Activate(Activation),
    /// `grad, x → dx`
    ActivateBackward(Activation),
    /// `gate, up → f(gate) up`
    Gate(Activation),
    /// `grad, gate, up → dgate, dup`
    GateBackward(Activation),
    /// `x → y` of `dtype`
    Glu { dim: usize, dtype: DType },
    /// `grad, x → dx`
    GluBackward { dim: usize },
    /// `x → y` of `dtype`
    Softmax { dim: usize, form: SoftmaxForm, dtype: DType },
    /// `grad, y → dx` of `dtype`
    SoftmaxBackward { dim: usize, form: SoftmaxForm, dtype: DType },
    /// `x, [weight] → y`, over trailing `dims`
    RmsNorm { dims: DimSet, eps: f64 },
    /// `grad, x, [weight] → dx, [dweight]`
    RmsNormBackward { dims: DimSet, eps: f64, weight_grad: bool },
    /// `x → values`; with no side, `x → min, max`. `nans_tie` is for the backward pass.
    Extrema { dims: DimSet, side: Option<Side>, nans_tie: bool },
    /// `grad, x, values → dx`. Ties share the gradient; NaNs do if `nans_tie`, and else make it NaN.
    ExtremaBackward { dims: DimSet, nans_tie: bool },
    /// `x → values, indices` of dtype `index`, which count row-major over `dims`
    ArgExtremum { dims: DimSet, side: Side, index: DType },
    /// `grad, indices → dx`, which has `len` along `dim` and is zero but at the indices
    Scatter { dim: usize, len: usize },
    /// `re, [im] → norm` of `dtype`
    Norm { dims: DimSet, p: f64, dtype: DType },
    /// `grad, re, [im] → dre, [dim]`
    NormBackward { dims: DimSet, p: f64 },
    /// `x → sums`: the backward pass of an expand
    Sum { dims: DimSet },
    /// `grad → dx` of `shape`, which is zero outside `spans`: the backward pass of a slice
    Pad { shape: Dims, spans: Spans },
    /// `x → x`, in row-major order
    Copy,
}

impl Call {
    /// The variant's name, for traces and counters.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Activate(_) => "activate",
            Self::ActivateBackward(_) => "activate_backward",
            Self::Gate(_) => "gate",
            Self::GateBackward(_) => "gate_backward",
            Self::Glu { .. } => "glu",
            Self::GluBackward { .. } => "glu_backward",
            Self::Softmax { .. } => "softmax",
            Self::SoftmaxBackward { .. } => "softmax_backward",
            Self::RmsNorm { .. } => "rms_norm",
            Self::RmsNormBackward { .. } => "rms_norm_backward",
            Self::Extrema { .. } => "extrema",
            Self::ExtremaBackward { .. } => "extrema_backward",
            Self::ArgExtremum { .. } => "arg_extremum",
            Self::Scatter { .. } => "scatter",
            Self::Norm { .. } => "norm",
            Self::NormBackward { .. } => "norm_backward",
            Self::Sum { .. } => "sum",
            Self::Pad { .. } => "pad",
            Self::Copy => "copy",
        }
    }

    /// The outputs' specs. It refuses inputs that the call was not made for, so kernels need not,
    /// even when the call comes from another machine.
    pub fn outputs(&self, inputs: &[Spec]) -> Checked<Specs> {
        inputs.iter().try_for_each(|input| check_shape(&input.shape).map(drop))?;
        let outputs = self.infer(inputs).ok_or_else(|| {
            ErrorKind::invalid(
                "inputs",
                format!("those that {self:?} was checked for"),
                format!("{inputs:?}"),
            )
        })?;
        outputs.iter().try_for_each(|output| check_shape(&output.shape).map(drop))?;
        Ok(outputs)
    }

    /// The layout of a new output. As in PyTorch, element-wise results keep their input's dim order.
    pub fn output_layout(&self, inputs: &[&Layout], shape: &[usize]) -> Layout {
        let model = match self {
            Self::Activate(_) | Self::Gate(_) | Self::Glu { .. } => inputs[0],
            Self::ActivateBackward(_)
            | Self::GateBackward(_)
            | Self::GluBackward { .. }
            | Self::ExtremaBackward { .. }
            | Self::NormBackward { .. } => inputs[1],
            _ => return Layout::contiguous(shape),
        };
        Layout::dense(shape, model.order().into_iter())
    }

    /// Whether the first output may be written over an input of the same layout and dtype.
    pub fn can_overwrite(&self) -> bool {
        matches!(
            self,
            Self::Activate(_)
                | Self::ActivateBackward(_)
                | Self::Gate(_)
                | Self::GateBackward(_)
                | Self::Softmax { .. }
                | Self::SoftmaxBackward { .. }
                | Self::RmsNorm { .. }
        )
    }

    fn infer(&self, inputs: &[Spec]) -> Option<Specs> {
        let first = inputs.first()?;
        let rank = first.shape.len();
        let floats = inputs.iter().all(|input| input.dtype.is_float());
        let alike = |specs: &[Spec]| specs.iter().all(|spec| spec.shape == specs[0].shape);
        let within = |dims: &DimSet| dims.iter().all(|dim| dim < rank);
        let reduced =
            |dims: &DimSet, x: &Spec, dtype| Spec { shape: dims.collapse(&x.shape), dtype };
        let folds =
            |dims: &DimSet, x: &Spec| within(dims) && dims.collapse(&x.shape) == first.shape;
        let weighs = |dims: &DimSet, weight: &[Spec]| {
            let trailing = dims.iter().eq(rank - dims.iter().count().min(rank)..rank);
            let shape = dims.complement(rank).remove(&first.shape);
            trailing && weight.len() < 2 && weight.iter().all(|weight| weight.shape == shape)
        };
        let resized = |x: &Spec, dim: usize, len: usize, dtype| {
            let mut shape = x.shape.clone();
            *shape.get_mut(dim)? = len;
            Some(Spec { shape, dtype })
        };
        let halved = |x: &Spec, dim: usize, dtype| {
            let len = x.shape.get(dim).filter(|&len| len % 2 == 0)?;
            resized(x, dim, len / 2, dtype)
        };
        let comparable = |dims: &DimSet| within(dims) && dims.extent(&first.shape) > 0;

        let (valid, outputs): (bool, Specs) = match (self, inputs) {
            (Self::Activate(_), [x])
            | (Self::ActivateBackward(_), [_, x])
            | (Self::Gate(_), [x, _]) => (floats && alike(inputs), smallvec![x.clone()]),
            (Self::GateBackward(_), [_, gate, up]) => {
                (floats && alike(inputs), smallvec![gate.clone(), up.clone()])
            }
            (&Self::Glu { dim, dtype }, [x]) => {
                (floats && dtype.is_float(), smallvec![halved(x, dim, dtype)?])
            }
            (&Self::GluBackward { dim }, [grad, x]) => {
                (floats && halved(x, dim, grad.dtype)? == *grad, smallvec![x.clone()])
            }
            (&Self::Softmax { dim, dtype, .. }, [x])
            | (&Self::SoftmaxBackward { dim, dtype, .. }, [x, _]) => (
                floats && dtype.is_float() && dim < rank && alike(inputs),
                smallvec![Spec { dtype, ..x.clone() }],
            ),
            (Self::RmsNorm { dims, .. }, [x, weight @ ..]) => {
                (floats && weighs(dims, weight), smallvec![x.clone()])
            }
            (Self::RmsNormBackward { dims, weight_grad, .. }, [_, _, weight @ ..]) => (
                floats && alike(&inputs[..2]) && weighs(dims, weight),
                inputs.get(1..2 + usize::from(*weight_grad))?.iter().cloned().collect(),
            ),
            (Self::Extrema { dims, side, .. }, [x]) => (
                comparable(dims),
                smallvec![reduced(dims, x, x.dtype); 2 - usize::from(side.is_some())],
            ),
            (Self::ExtremaBackward { dims, .. }, [grad, x, values]) => {
                (floats && folds(dims, x) && values.shape == grad.shape, smallvec![x.clone()])
            }
            (Self::ArgExtremum { dims, index, .. }, [x]) => (
                comparable(dims) && index.is_integer(),
                smallvec![reduced(dims, x, x.dtype), reduced(dims, x, *index)],
            ),
            (&Self::Scatter { dim, len }, [grad, indices]) => (
                grad.dtype.is_float()
                    && indices.dtype.is_integer()
                    && alike(inputs)
                    && *grad.shape.get(dim)? == 1,
                smallvec![resized(grad, dim, len, grad.dtype)?],
            ),
            (Self::Norm { dims, dtype, .. }, [x] | [x, _]) => (
                floats && dtype.is_float() && within(dims) && alike(inputs),
                smallvec![reduced(dims, x, *dtype)],
            ),
            (Self::NormBackward { dims, .. }, [_, x] | [_, x, _]) => (
                floats && folds(dims, x) && alike(&inputs[1..]),
                inputs[1..].iter().cloned().collect(),
            ),
            (Self::Sum { dims }, [x]) => {
                (floats && within(dims), smallvec![reduced(dims, x, x.dtype)])
            }
            (Self::Pad { shape, spans }, [grad]) => {
                let view = View::Slice(spans.clone());
                let fits = check_shape(shape).is_ok()
                    && view.fits(shape)
                    && view.shape(shape) == grad.shape;
                (fits, smallvec![Spec { shape: shape.clone(), dtype: grad.dtype }])
            }
            (Self::Copy, [x]) => (true, smallvec![x.clone()]),
            _ => return None,
        };
        let real = inputs.iter().all(|input| input.dtype.real() == input.dtype);
        (valid && real && rank > 0).then_some(outputs)
    }
}

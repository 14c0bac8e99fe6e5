//! A case: an operator, by a short name, on a matrix.

use burn_aten_kernels::plan::{Limits, Plan, Tensor};
use burn_aten_ops::{
    DType,
    operator::Call,
    operators::{
        activation::{Activate, ActivateBackward, Activation},
        arg_extremum::{ArgExtremum, Scatter},
        copy::RowMajorCopy,
        cross_entropy::{CrossEntropy, CrossEntropyBackward, Loss, Reduction},
        extrema::{Extrema, Side},
        gate::{Gate, GateBackward},
        layer_norm::{LayerNorm, LayerNormBackward},
        logsumexp::LogSumExp,
        norm::{Norm, NormBackward},
        rms_norm::{RmsNorm, RmsNormBackward},
        softmax::{Softmax, SoftmaxBackward, SoftmaxForm},
        sum::Sum,
    },
    shape::{DimSet, Layout},
};

const EPS: f64 = 1e-5;
const LOSS: Loss = Loss { reduction: Reduction::Mean, ignore_index: -100, smoothing: 0.0 };

pub struct Case {
    pub name: String,
    pub call: Call,
    pub inputs: Vec<Tensor>,
    pub limits: Limits,
    /// Whether the results may overwrite the inputs.
    pub in_place: bool,
}

impl Case {
    /// `operator` on an H100, along `dim` of the matrix `x`, or over all of it if `dim` is `None`.
    /// Its name is that of the operator, that of the dtype, and `label` if there is one.
    pub fn new(operator: &str, label: &str, x: Tensor, dim: Option<usize>) -> Self {
        let name = [operator, &name_of(x.dtype), label].join("_").trim_end_matches('_').into();
        let (call, inputs) = call_of(operator, x, dim);
        Self { name, call, inputs, limits: Limits::H100, in_place: false }
    }

    pub fn plan(&self) -> Plan {
        let plan = Plan::new(&self.call, &self.inputs, &self.limits);
        let mut plan = plan.unwrap_or_else(|refusal| panic!("{}: {refusal}", self.name));
        for (at, input) in self.inputs.iter().enumerate().filter(|_| self.in_place) {
            plan.overwrite(at, input);
        }
        plan
    }
}

/// The name that a dump has for `dtype`, such as `bf16`.
pub fn name_of(dtype: DType) -> String {
    format!("{dtype:?}").to_lowercase()
}

/// Rows that start `pitch` apart, as CubeCL allocates them on CUDA.
pub fn padded(rows: usize, len: usize, pitch: usize, dtype: DType) -> Tensor {
    Tensor { layout: Layout::new(&[rows, len], &[pitch as isize, 1], 0), dtype }
}

/// A name that ends in `bwd` is the gradient of the input; `wbwd` adds those of weight and bias.
fn call_of(operator: &str, x: Tensor, dim: Option<usize>) -> (Call, Vec<Tensor>) {
    let (dtype, shape) = (x.dtype, x.layout.shape.clone());
    let dims: DimSet = dim.map_or_else(|| (0..2).collect(), DimSet::one);
    let dim = dim.unwrap_or_default();
    let like_x = || Tensor::dense(&shape, dtype);
    let weight = || Tensor::dense(&shape[1..], dtype);
    let per_lane = |dtype| Tensor::dense(&dims.collapse(&shape), dtype);
    // Cross entropy takes its classes along the middle one of three dims.
    let logits = |Tensor { layout, dtype }| Tensor {
        layout: Layout::new(&[shape[0], shape[1], 1], &[layout.strides[0], 1, 1], layout.offset),
        dtype,
    };
    let (targets, one) =
        (Tensor::dense(&[shape[0], 1, 1], DType::I64), |dtype| Tensor::dense(&[1; 3], dtype));

    let softmax = |form| Softmax { dim, form, dtype }.into();
    let softmax_backward = |form| SoftmaxBackward { dim, form, dtype }.into();
    let extrema = |side| Extrema { dims, side, nans_tie: false }.into();
    let norm = |p| Norm { dims, p, dtype }.into();
    let rms_backward = |weight_grad| RmsNormBackward { dims, eps: EPS, weight_grad }.into();
    let layer_norm_backward = |all: bool| {
        LayerNormBackward { dims, eps: EPS, weight_grad: all, bias_grad: all.then_some(dtype) }
            .into()
    };
    match operator {
        "copy" | "transpose" => (RowMajorCopy.into(), vec![x]),
        "gelu" => (Activate(Activation::Gelu).into(), vec![x]),
        "gelutanh" => (Activate(Activation::GeluTanh).into(), vec![x]),
        "gelubwd" => (ActivateBackward(Activation::Gelu).into(), vec![like_x(), x]),
        "swiglu" => (Gate(Activation::Silu).into(), vec![x, like_x()]),
        "swiglubwd" => (GateBackward(Activation::Silu).into(), vec![like_x(), x, like_x()]),
        "sum" => (Sum { dims }.into(), vec![x]),
        "amax" => (extrema(Some(Side::Max)), vec![x]),
        "aminmax" => (extrema(None), vec![x]),
        "argmax" => (ArgExtremum { dims, side: Side::Max, index: DType::I64 }.into(), vec![x]),
        "argmaxbwd" => {
            (Scatter { dim, len: shape[dim] }.into(), vec![per_lane(dtype), per_lane(DType::I64)])
        }
        "norm2" => (norm(2.0), vec![x]),
        "norm3" => (norm(3.0), vec![x]),
        "norm2bwd" => (NormBackward { dims, p: 2.0 }.into(), vec![per_lane(dtype), x]),
        "logsumexp" => (LogSumExp { dims }.into(), vec![x]),
        "softmax" => (softmax(SoftmaxForm::Plain), vec![x]),
        "logsoftmax" => (softmax(SoftmaxForm::Log), vec![x]),
        "softmaxbwd" => (softmax_backward(SoftmaxForm::Plain), vec![like_x(), x]),
        "logsoftmaxbwd" => (softmax_backward(SoftmaxForm::Log), vec![like_x(), x]),
        "rms" => (RmsNorm { dims, eps: EPS }.into(), vec![x, weight()]),
        "rmsbwd" => (rms_backward(false), vec![like_x(), x, weight()]),
        "rmswbwd" => (rms_backward(true), vec![like_x(), x, weight()]),
        "layernorm" => {
            let call = LayerNorm { dims, eps: EPS, has_weight: true, has_bias: true };
            (call.into(), vec![x, weight(), weight()])
        }
        "layernormbwd" => (layer_norm_backward(false), vec![like_x(), x, weight()]),
        "layernormwbwd" => (layer_norm_backward(true), vec![like_x(), x, weight()]),
        "crossentropy" => {
            (CrossEntropy { loss: LOSS, strict: false }.into(), vec![logits(x), targets])
        }
        "crossentropybwd" => {
            let inputs = vec![one(dtype), logits(x), targets, one(DType::F32)];
            (CrossEntropyBackward { loss: LOSS }.into(), inputs)
        }
        _ => panic!("no operator is called {operator}"),
    }
}

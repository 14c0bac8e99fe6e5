//! The operations that can be part of a chain, as the formulas see them.

use burn_aten_ops::shape::DimSet;
use burn_backend::{DType, Slice, tensor::IndexingUpdateOp};
use burn_ir::{
    ActivationOperationIr as Activation, BaseOperationIr as Base, FloatOperationIr as Float,
    NumericOperationIr as Numeric, OperationIr, ScalarIr, TensorIr,
};

use crate::decorator::term::spec;

/// What an operation does. Its operands are in the order of Burn's description.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Add,
    Sub,
    Mul,
    Div,
    /// Plus its number.
    Shift,
    /// Times its number. A division by a scalar is one too.
    Scale,
    /// To the power of its number.
    Pow,
    Neg,
    Recip,
    Abs,
    Sign,
    Sqrt,
    Exp,
    Log,
    Tanh,
    Sigmoid,
    SigmoidBackward,
    /// No formula has it. It waits so that training need not hold its result.
    Gelu,
    Softmax,
    LogSoftmax,
    Max,
    ArgMax,
    Sum,
    Mean,
    Zeros,
    Ones,
    Cast,
    Reshape,
    /// A swap of the last two dims.
    Transpose,
    /// One half of a dim: the first if its number is 0, and the second if it is 1.
    Half,
    /// An assignment to such a half.
    AssignHalf,
    /// Whether each element is below its number.
    Below,
    /// Its number, where the mask is true.
    MaskFill,
    Gather,
    ScatterAdd,
    Matmul,
}

/// An operation without its tensors.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    pub kind: Kind,
    /// Its scalar, or 0.
    pub number: f64,
    /// The dims that it works along, if it has any.
    pub dims: Option<DimSet>,
}

impl Op {
    /// What gives the output at `position`, if a formula may have it.
    pub fn of(operation: &OperationIr, position: usize) -> Option<Self> {
        use Kind::*;

        let is_usual = |x: &TensorIr| x.dtype != DType::Flex32 && spec(&x.shape, x.dtype).is_some();
        if !operation.inputs().chain(operation.outputs()).all(is_usual) {
            return None;
        }
        let rank = operation.inputs().next().map_or(0, |x| x.shape.len());
        let plain = |kind| Some(Self { kind, number: 0.0, dims: None });
        let with = |kind, number: ScalarIr| Some(Self { kind, number: number.elem(), dims: None });
        let along = |kind, dims: &[usize]| {
            let dims = DimSet::distinct("dims", dims, rank).ok().filter(|_| !dims.is_empty())?;
            Some(Self { kind, number: 0.0, dims: Some(dims) })
        };
        match operation {
            OperationIr::NumericFloat(_, operation) => match operation {
                Numeric::Add(_) => plain(Add),
                Numeric::Sub(_) => plain(Sub),
                Numeric::Mul(_) => plain(Mul),
                Numeric::Div(_) => plain(Div),
                Numeric::AddScalar(op) => with(Shift, op.rhs),
                Numeric::MulScalar(op) => with(Scale, op.rhs),
                Numeric::DivScalar(op) => with(Scale, ScalarIr::Float(1.0 / op.rhs.elem::<f64>())),
                Numeric::PowiScalar(op) => with(Pow, op.rhs),
                Numeric::Neg(_) => plain(Neg),
                Numeric::Abs(_) => plain(Abs),
                Numeric::Sign(_) => plain(Sign),
                Numeric::MaxDim(op) => along(Max, &[op.axis]),
                Numeric::MaxDimWithIndices(op) => along([Max, ArgMax][position], &[op.dim]),
                Numeric::Sum(_) => along(Sum, &Vec::from_iter(0..rank)),
                Numeric::SumDim(op) => along(Sum, &[op.axis]),
                Numeric::SumDims(op) => along(Sum, &op.axes),
                Numeric::MeanDim(op) => along(Mean, &[op.axis]),
                Numeric::LowerElem(op) => with(Below, op.rhs),
                _ => None,
            },
            OperationIr::Float(_, operation) => match operation {
                Float::PowfScalar(op) => with(Pow, op.rhs),
                Float::Recip(_) => plain(Recip),
                Float::Sqrt(_) => plain(Sqrt),
                Float::Exp(_) => plain(Exp),
                Float::Log(_) => plain(Log),
                Float::Tanh(_) => plain(Tanh),
                Float::Matmul(_) => plain(Matmul),
                _ => None,
            },
            OperationIr::Activation(operation) => match operation {
                Activation::Sigmoid(_) => plain(Sigmoid),
                Activation::SigmoidBackward(_) => plain(SigmoidBackward),
                Activation::Gelu(_) => plain(Gelu),
                Activation::Softmax(op) => along(Softmax, &[op.axis]),
                Activation::LogSoftmax(op) => along(LogSoftmax, &[op.axis]),
                _ => None,
            },
            OperationIr::BaseFloat(operation) => match operation {
                Base::Zeros(_) => plain(Zeros),
                Base::Ones(_) => plain(Ones),
                Base::Cast(_) => plain(Cast),
                Base::Reshape(_) => plain(Reshape),
                Base::SwapDims(op) if op.dim1.min(op.dim2) + 2 == rank && op.dim1 != op.dim2 => {
                    plain(Transpose)
                }
                Base::Slice(op) => Self::on_half(Half, &op.tensor.shape, &op.ranges),
                Base::SliceAssign(op) => Self::on_half(AssignHalf, &op.tensor.shape, &op.ranges),
                Base::MaskFill(op) => with(MaskFill, op.value),
                Base::Gather(op) => along(Gather, &[op.dim]),
                Base::Scatter(op) if op.update == IndexingUpdateOp::Add => {
                    along(ScatterAdd, &[op.dim])
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// An operation on `slices`, if they cut one dim in two and leave the others whole.
    fn on_half(kind: Kind, shape: &[usize], slices: &[Slice]) -> Option<Self> {
        let ranges = slices.iter().zip(shape).map(|(slice, &size)| (slice.to_range(size), size));
        let mut cuts = ranges.enumerate().filter(|(_, (range, size))| range.len() != *size);
        let (dim, (range, size)) = cuts.next()?;
        let half = [0, size / 2].iter().position(|&start| start == range.start)?;
        let is_plain = cuts.next().is_none() && slices.iter().all(|slice| slice.step == 1);
        let op = Self { kind, number: half as f64, dims: Some(DimSet::one(dim)) };
        (is_plain && 2 * range.len() == size).then_some(op)
    }
}

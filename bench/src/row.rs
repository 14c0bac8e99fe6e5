//! One row of the benchmark, as plain data. PyTorch's worker reads the same data as JSON.

use burn::tensor::DType;
use serde::Serialize;

/// What a row computes. Reductions keep their dims.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Max,
    MaxWithIndices,
    MinWithIndices,
    Argmax,
    Amax,
    Amin,
    Aminmax,
    Norm1,
    Norm2,
    Norm3,
    NormInf,
    Softmax,
    LogSoftmax,
    Glu,
    Gelu,
    GeluTanh,
    Silu,
    Swiglu,
    Geglu,
    RmsNorm,
    Contiguous,
    CopyOfFlip,
    CopyOfStep2,
    Narrow,
    Transpose,
    View,
    Split,
}

impl Op {
    pub fn is_reduction(self) -> bool {
        use Op::*;
        matches!(self, Max | MaxWithIndices | MinWithIndices | Argmax | Amax | Amin | Aminmax)
            || matches!(self, Norm1 | Norm2 | Norm3 | NormInf)
    }

    pub fn is_copy(self) -> bool {
        matches!(self, Op::Contiguous | Op::CopyOfFlip | Op::CopyOfStep2)
    }

    pub fn is_gated(self) -> bool {
        matches!(self, Op::Swiglu | Op::Geglu)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    F32,
    Bf16,
    F16,
}

impl Precision {
    pub fn dtype(self) -> DType {
        match self {
            Self::F32 => DType::F32,
            Self::Bf16 => DType::BF16,
            Self::F16 => DType::F16,
        }
    }
}

/// How the first operand lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    Contiguous,
    /// Stored with the last two dims swapped.
    Transposed,
    /// Stored with dim 1 last.
    ChannelsLast,
    /// Every second element of rows twice as long.
    Stepped,
}

/// Decides whom a row is compared with, and which targets apply to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Large,
    InCache,
    Tiny,
    View,
    /// Compared only with itself on a tenth of dim 0.
    Scaling,
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub op: Op,
    /// Empty for a full reduction, and for an operator that takes no dim.
    pub dims: &'static [usize],
    pub shape: Vec<usize>,
    pub dtype: Precision,
    pub layout: Layout,
    /// Times the forward and the backward pass together.
    pub backward: bool,
    pub class: Class,
    /// Drawn in the chart.
    pub headline: bool,
}

impl Row {
    /// A large, contiguous, forward f32 row.
    pub fn new(op: Op, dims: &'static [usize], shape: &[usize]) -> Self {
        Self {
            op,
            dims,
            shape: shape.to_vec(),
            dtype: Precision::F32,
            layout: Layout::Contiguous,
            backward: false,
            class: Class::Large,
            headline: false,
        }
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// The shape of the row-major buffer under the first operand.
    pub fn stored_shape(&self) -> Vec<usize> {
        let mut shape = self.shape.clone();
        let last = shape.len() - 1;
        match self.layout {
            Layout::Contiguous => {}
            Layout::Transposed => shape.swap(last - 1, last),
            Layout::ChannelsLast => shape[1..].rotate_left(1),
            Layout::Stepped => shape[last] *= 2,
        }
        shape
    }

    /// The shape of the first result of a reduction or an activation, or of a copy.
    pub fn result_shape(&self) -> Vec<usize> {
        let size = |(dim, &size): (usize, &usize)| match (self.op, self.dims.contains(&dim)) {
            (op, named) if op.is_reduction() && (named || self.dims.is_empty()) => 1,
            (Op::Glu | Op::CopyOfStep2, true) => size.div_ceil(2),
            _ => size,
        };
        self.shape.iter().enumerate().map(size).collect()
    }

    /// The bytes that the forward pass must read and write. Skipped elements count, since they
    /// share cache lines with the others; an index counts as one element.
    pub fn traffic(&self) -> usize {
        let read = self.stored_shape().iter().product::<usize>()
            + if self.op.is_gated() { self.elements() } else { 0 };
        let results = match self.op {
            Op::MaxWithIndices | Op::MinWithIndices | Op::Aminmax => 2,
            _ => 1,
        };
        (read + results * self.result_shape().iter().product::<usize>()) * self.dtype.dtype().size()
    }

    /// The label without the shape.
    pub fn title(&self) -> String {
        let mut title = word(self.op);
        match self.dims {
            [] => {}
            [dim] => title += &format!(" dim={dim}"),
            dims => title += &format!(" dims={}", joined(dims, ",")),
        }
        title += &format!(" {}", word(self.dtype));
        if self.layout != Layout::Contiguous {
            title += &format!(" {}", word(self.layout));
        }
        if self.backward {
            title += " +backward";
        }
        title
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.title(), joined(&self.shape, "x"))
    }

    /// Whether every word of `filter` occurs in the label or the class.
    pub fn matches(&self, filter: &str) -> bool {
        let text = format!("{} {}", self.label(), word(self.class));
        filter.split_whitespace().all(|word| text.contains(word))
    }
}

/// The name of an enum's variant, as the JSON has it.
pub fn word(variant: impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

pub fn joined(numbers: &[usize], separator: &str) -> String {
    numbers.iter().map(usize::to_string).collect::<Vec<_>>().join(separator)
}

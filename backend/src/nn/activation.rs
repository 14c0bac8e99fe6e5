//! Modules without parameters.

use burn::{
    module::Module,
    tensor::{AsIndex, Tensor},
};

use super::gelu_form;

/// [`gelu`](crate::gelu()) as a module.
#[derive(Module, Debug, Default)]
pub struct Gelu {
    /// Whether the tanh form stands in for the erf form.
    pub approximate: bool,
}

impl Gelu {
    /// The erf form.
    pub fn new() -> Self {
        Self { approximate: false }
    }

    /// The tanh form.
    pub fn new_approximate() -> Self {
        Self { approximate: true }
    }

    /// Maps each element.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        crate::gelu(input, gelu_form(self.approximate))
    }
}

/// [`glu`](crate::glu()) as a module. Its default dim is 0, as in Burn; PyTorch's is -1.
#[derive(Module, Debug, Default)]
pub struct Glu {
    dim: isize,
}

impl Glu {
    /// Gates along `dim`, which may be negative.
    pub fn new(dim: impl AsIndex) -> Self {
        Self { dim: dim.as_index() }
    }

    /// Multiplies the first half of the dim by the sigmoid of the second.
    ///
    /// # Panics
    ///
    /// If the input has no such dim, or its size is odd.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        crate::glu(input, self.dim)
    }
}

/// [`softmax`](crate::softmax()) as a module.
#[derive(Module, Debug)]
pub struct Softmax {
    dim: isize,
}

impl Softmax {
    /// Normalises along `dim`, which may be negative.
    pub fn new(dim: impl AsIndex) -> Self {
        Self { dim: dim.as_index() }
    }

    /// Turns scores into probabilities.
    ///
    /// # Panics
    ///
    /// If the input has no such dim.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        crate::softmax(input, self.dim)
    }
}

/// [`log_softmax`](crate::log_softmax()) as a module.
#[derive(Module, Debug)]
pub struct LogSoftmax {
    dim: isize,
}

impl LogSoftmax {
    /// Normalises along `dim`, which may be negative.
    pub fn new(dim: impl AsIndex) -> Self {
        Self { dim: dim.as_index() }
    }

    /// Turns scores into the logarithms of probabilities.
    ///
    /// # Panics
    ///
    /// If the input has no such dim.
    #[track_caller]
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        crate::log_softmax(input, self.dim)
    }
}

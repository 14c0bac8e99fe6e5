//! The switch between burn-aten's operators and Burn's own. No other part of the model calls ours.

use anyhow::Result;
use burn::{
    nn::RmsNorm,
    tensor::{Int, Tensor, activation},
};
use burn_aten::KeepDim;

/// Whose operators a model runs on. Matrix products are Burn's either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Ops {
    /// burn-aten's functions
    Ours,
    /// Burn's own operators
    Stock,
}

impl Ops {
    /// Both choices.
    pub const BOTH: [Self; 2] = [Self::Ours, Self::Stock];

    /// A change of shape that the caller knows to need no copy.
    pub(crate) fn view<const D: usize, const R: usize>(
        self,
        x: Tensor<D>,
        shape: [usize; R],
    ) -> Tensor<R> {
        match self {
            Self::Ours => burn_aten::view(x, shape),
            Self::Stock => x.reshape(shape),
        }
    }

    pub(crate) fn reshape<const D: usize, const R: usize>(
        self,
        x: Tensor<D>,
        shape: [usize; R],
    ) -> Tensor<R> {
        match self {
            Self::Ours => burn_aten::reshape(x, shape),
            Self::Stock => x.reshape(shape),
        }
    }

    pub(crate) fn permute<const D: usize>(self, x: Tensor<D>, dims: [usize; D]) -> Tensor<D> {
        match self {
            Self::Ours => burn_aten::permute(x, dims),
            Self::Stock => x.permute(dims),
        }
    }

    pub(crate) fn last_row(self, x: Tensor<2>) -> Tensor<2> {
        let [rows, _] = x.dims();
        match self {
            Self::Ours => burn_aten::narrow(x, 0, -1, 1),
            Self::Stock => x.narrow(0, rows - 1, 1),
        }
    }

    /// The two halves of `dim`.
    pub(crate) fn halves(self, x: Tensor<4>, dim: usize) -> [Tensor<4>; 2] {
        let sizes = [x.dims()[dim] / 2; 2];
        let pieces = match self {
            Self::Ours => burn_aten::split_with_sizes(x, &sizes, dim),
            Self::Stock => x.split_with_sizes(sizes.to_vec(), dim),
        };
        pieces.try_into().expect("two sizes give two pieces")
    }

    /// Exchanges the halves of the last dim.
    pub(crate) fn swap_halves(self, x: Tensor<4>) -> Tensor<4> {
        match self {
            // The gradient of a flip is one flip, where that of each half is a full-size tensor.
            Self::Ours => {
                let [batch, heads, length, size] = x.dims();
                let halves = self.view(x, [batch, heads, length, 2, size / 2]);
                self.reshape(burn_aten::flip(halves, &[3]), [batch, heads, length, size])
            }
            // Burn's flip is copied element by element, so slices are its faster way.
            Self::Stock => {
                let [first, second] = self.halves(x, 3);
                Tensor::cat(vec![second, first], 3)
            }
        }
    }

    pub(crate) fn rms_norm(self, norm: &RmsNorm, x: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Ours => {
                let [_, size] = x.dims();
                burn_aten::rms_norm(x, [size], Some(norm.gamma.val()), Some(norm.epsilon))
            }
            Self::Stock => norm.forward(x),
        }
    }

    pub(crate) fn swiglu(self, gate: Tensor<2>, up: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Ours => burn_aten::swiglu(gate, up),
            Self::Stock => activation::silu(gate) * up,
        }
    }

    /// Along the last dim.
    pub(crate) fn softmax<const D: usize>(self, x: Tensor<D>) -> Tensor<D> {
        match self {
            Self::Ours => burn_aten::softmax(x, -1),
            Self::Stock => activation::softmax(x, -1),
        }
    }

    /// Along the last dim.
    pub(crate) fn log_softmax(self, x: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Ours => burn_aten::log_softmax(x, -1),
            Self::Stock => activation::log_softmax(x, -1),
        }
    }

    /// The 2-norm of all the elements.
    pub(crate) fn norm<const D: usize>(self, x: Tensor<D>) -> Tensor<1> {
        match self {
            Self::Ours => burn_aten::norm(x, 2.0),
            Self::Stock => x.square().sum().sqrt(),
        }
    }

    /// The position of the largest element of a single row.
    pub(crate) fn argmax(self, row: Tensor<2>) -> Result<i64> {
        Ok(match self {
            Self::Ours => {
                let (_, index): (Tensor<2>, Tensor<2, Int>) = burn_aten::max_dim(row, -1, KeepDim);
                burn_aten::checked::item(index)?
            }
            Self::Stock => row.argmax(1).try_into_scalar()?,
        })
    }

    /// A lost device shows here, as an error.
    pub(crate) fn item(self, x: Tensor<1>) -> Result<f64> {
        Ok(match self {
            Self::Ours => burn_aten::checked::item(x)?,
            Self::Stock => x.try_into_scalar()?,
        })
    }
}

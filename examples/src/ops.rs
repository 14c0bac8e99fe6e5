//! The switch between burn-aten's operators and Burn's own: each step of a model, both ways.

use anyhow::Result;
use burn::{
    nn::RmsNorm,
    optim::ModuleOptimizer,
    tensor::{Bool, Int, Tensor, activation, module, ops::AttentionModuleOptions},
};
use burn_aten::{Approximate, AttentionOptions, CrossEntropyOptions, KeepDim, nn::Linear};

use crate::weights::LayerNorm;

/// Whose operators a model runs on.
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
    pub(crate) fn halves<const D: usize>(self, x: Tensor<D>, dim: usize) -> [Tensor<D>; 2] {
        let sizes = [x.dims()[dim] / 2; 2];
        match self {
            Self::Ours => burn_aten::split_array(x, sizes, dim),
            Self::Stock => {
                let pieces = x.split_with_sizes(sizes.to_vec(), dim);
                pieces.try_into().expect("two sizes give two pieces")
            }
        }
    }

    pub(crate) fn linear(self, layer: &Linear, x: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Ours => layer.forward(x),
            // What `burn::nn::Linear` does. The two modules have the same fields and records.
            Self::Stock => {
                module::linear(x, layer.weight.val(), layer.bias.as_ref().map(|bias| bias.val()))
            }
        }
    }

    /// `a @ b.T`: the dot product of each row of `a` with each row of `b`.
    pub(crate) fn row_products(self, a: Tensor<2>, b: Tensor<2>) -> Tensor<2> {
        match (self, a.dims(), b.dims()) {
            (Self::Ours, ..) => burn_aten::linear(a, b, None),
            // NdArray copies a transposed operand: when decoding, let that be the one row.
            (Self::Stock, [1, size], [rows, _]) => {
                b.matmul(a.reshape([size, 1])).reshape([1, rows])
            }
            (Self::Stock, ..) => a.matmul(b.transpose()),
        }
    }

    pub(crate) fn bmm(self, a: Tensor<3>, b: Tensor<3>) -> Tensor<3> {
        match self {
            Self::Ours => burn_aten::bmm(a, b),
            Self::Stock => a.matmul(b),
        }
    }

    /// The mask for [`Ops::attention`] that hides padding. `real` is `[batch, length]`.
    pub(crate) fn padding_mask(self, real: Tensor<2, Bool>, heads: usize) -> Tensor<4, Bool> {
        let [batch, length] = real.dims();
        let real = real.reshape([batch, 1, 1, length]);
        match self {
            // As in PyTorch, true is a key that may be seen, and the mask broadcasts.
            Self::Ours => real,
            // In Burn, true is a key that is hidden, and the mask has the shape of the scores.
            Self::Stock => real.bool_not().repeat_dim(2, length).repeat_dim(1, heads),
        }
    }

    /// Queries, keys, values and the result are `[batch, heads, length, head_size]`.
    pub(crate) fn attention(self, [q, k, v]: [Tensor<4>; 3], mask: Tensor<4, Bool>) -> Tensor<4> {
        match self {
            Self::Ours => {
                let options = AttentionOptions::new().with_mask(mask);
                burn_aten::scaled_dot_product_attention(q, k, v, options)
            }
            Self::Stock => {
                module::attention(q, k, v, Some(mask), None, AttentionModuleOptions::default())
            }
        }
    }

    pub(crate) fn layer_norm(self, norm: &LayerNorm, x: Tensor<2>) -> Tensor<2> {
        let (weight, bias) = (norm.weight.val(), norm.bias.val());
        match self {
            Self::Ours => {
                let [_, size] = x.dims();
                burn_aten::layer_norm(x, [size], Some(weight), Some(bias), norm.epsilon)
            }
            Self::Stock => module::layer_norm(x, weight, Some(bias), norm.epsilon),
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

    pub(crate) fn gelu(self, x: Tensor<2>) -> Tensor<2> {
        match self {
            Self::Ours => burn_aten::gelu(x, Approximate::None),
            Self::Stock => activation::gelu(x),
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

    /// The mean loss of `[rows, classes]` scores, given each row's class.
    pub(crate) fn cross_entropy(self, logits: Tensor<2>, classes: Tensor<1, Int>) -> Tensor<1> {
        match self {
            Self::Ours => burn_aten::cross_entropy(logits, classes, CrossEntropyOptions::new()),
            Self::Stock => {
                let classes: Tensor<2, Int> = classes.unsqueeze_dim(1);
                activation::log_softmax(logits, -1).gather(1, classes).mean().neg()
            }
        }
    }

    /// AdamW with PyTorch's default settings. Each side reads the other's records.
    pub(crate) fn adam_w(self) -> ModuleOptimizer {
        let (epsilon, decay) = (1e-8, 0.01);
        match self {
            Self::Ours => {
                let config = burn_aten::optim::AdamWConfig::new();
                config.with_epsilon(epsilon).with_weight_decay(decay).init()
            }
            Self::Stock => {
                let config = burn::optim::AdamWConfig::new();
                config.with_epsilon(epsilon).with_weight_decay(decay).init()
            }
        }
    }

    /// Scales each row to unit length. A row of zeros stays as it is.
    pub(crate) fn normalize(self, x: Tensor<2>) -> Tensor<2> {
        let lengths: Tensor<2> = match self {
            Self::Ours => burn_aten::vector_norm(x.clone(), 2.0, &[1], KeepDim),
            Self::Stock => x.clone().square().sum_dim(1).sqrt(),
        };
        x / lengths.clamp_min(1e-12)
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

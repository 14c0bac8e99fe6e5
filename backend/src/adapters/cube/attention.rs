//! Attention on a GPU: Burn's products around our masked softmax.
//!
//! The query heads of a group share their keys and values. Their rows are stacked into one matrix,
//! so no key is repeated, and a product along those rows sums over the group.

use burn_aten_ops::{
    Checked, DType,
    operators::{
        attention::{Attention, AttentionBackward},
        masked_softmax::MaskedSoftmax,
        matmul::Matmul,
        softmax::{SoftmaxBackward, SoftmaxForm},
    },
};
use burn_cubecl::tensor::CubeTensor;

use super::{
    flash,
    matmul::{compute_dtype, multiply},
    tensor::{launch, reshaped, row_major, spec_of},
};
use crate::dtype;

// Which operands of a product are transposed.
const NEITHER: [bool; 2] = [false, false];
const LEFT: [bool; 2] = [true, false];
const RIGHT: [bool; 2] = [false, true];

/// `q, k, v, [mask] → y`
pub(super) fn forward(call: &Attention, inputs: &[CubeTensor]) -> Checked<CubeTensor> {
    let (q, k, v, mask) = (&inputs[0], &inputs[1], &inputs[2], inputs.get(3));
    let heads = Heads::of(q, k);
    if mask.is_none() && flash::applies(call, q, k, v) {
        return flash::attend(call, q, k, v);
    }
    let weights = weights(call, heads, &heads.by_group(q)?, k, mask)?;
    heads.by_head(&product(&heads.by_group(&weights)?, v, NEITHER, 1.0, dtype::of(q.dtype))?)
}

/// `grad, q, k, v, [mask] → dq, dk, dv, [dmask]`
pub(super) fn backward(
    call: &AttentionBackward,
    inputs: &[CubeTensor],
) -> Checked<Vec<CubeTensor>> {
    let &AttentionBackward { scale, causal, mask_grad } = call;
    let (grad, q, k, v, mask) = (&inputs[0], &inputs[1], &inputs[2], &inputs[3], inputs.get(4));
    let (heads, own) = (Heads::of(q, k), dtype::of(q.dtype));
    let (grad, q) = (heads.by_group(grad)?, heads.by_group(q)?);

    let weights = weights(&Attention { scale, causal }, heads, &q, k, mask)?;
    let dv = product(&heads.by_group(&weights)?, &grad, LEFT, 1.0, own)?;
    let wide = dtype::of(weights.dtype);
    let dweights = heads.by_head(&product(&grad, v, RIGHT, 1.0, wide)?)?;
    let softmax = SoftmaxBackward { dim: 3, form: SoftmaxForm::Safe, dtype: wide };
    let dlogits = launch(&softmax.into(), vec![dweights, weights])?.remove(0);

    let by_group = heads.by_group(&dlogits)?;
    let dq = heads.by_head(&product(&by_group, k, NEITHER, scale, own)?)?;
    let dk = product(&by_group, &q, LEFT, scale, own)?;
    let mut grads = vec![dq, dk, dv];
    if let Some(mask) = mask.filter(|_| mask_grad) {
        grads.push(row_major(&dlogits, dtype::of(mask.dtype))?);
    }
    Ok(grads)
}

/// The weights `[B, H, L, S]`, in f32 or f64, of queries that are stacked by group.
fn weights(
    call: &Attention,
    heads: Heads,
    q: &CubeTensor,
    k: &CubeTensor,
    mask: Option<&CubeTensor>,
) -> Checked<CubeTensor> {
    let wide = compute_dtype([q].into_iter().chain(mask).map(|x| dtype::of(x.dtype)));
    let mut inputs = vec![heads.by_head(&product(q, k, RIGHT, 1.0, wide)?)?];
    inputs.extend(mask.cloned());
    let bool_mask = mask.is_some_and(|mask| mask.dtype.is_bool());
    let softmax = MaskedSoftmax { scale: call.scale, causal: call.causal, bool_mask };
    Ok(launch(&softmax.into(), inputs)?.remove(0))
}

fn product(
    a: &CubeTensor,
    b: &CubeTensor,
    transposed: [bool; 2],
    alpha: f64,
    dtype: DType,
) -> Checked<CubeTensor> {
    multiply(&Matmul { transposed, alpha, beta: 0.0, dtype }, a, b, None)
}

/// How many heads the queries have, and how many groups those form.
#[derive(Clone, Copy)]
struct Heads {
    count: usize,
    groups: usize,
}

impl Heads {
    fn of(q: &CubeTensor, k: &CubeTensor) -> Self {
        Self { count: spec_of(q).shape[1], groups: spec_of(k).shape[1] }
    }

    /// `[B, H, L, ..] → [B, G, L H / G, ..]`
    fn by_group(self, x: &CubeTensor) -> Checked<CubeTensor> {
        restacked(x, self.groups)
    }

    /// The inverse of [`by_group`](Self::by_group).
    fn by_head(self, x: &CubeTensor) -> Checked<CubeTensor> {
        restacked(x, self.count)
    }
}

/// The rows of each batch of `x`, in `count` matrices.
fn restacked(x: &CubeTensor, count: usize) -> Checked<CubeTensor> {
    let shape = spec_of(x).shape;
    reshaped(x, &[shape[0], count, shape[1] * shape[2] / count, shape[3]])
}

//! `scaled_dot_product_attention`.

use burn::tensor::Distribution;
use burn_aten_ops::{
    operators::{attention::Attention, masked_softmax::MaskedSoftmax, matmul::Matmul},
    shape::broadcast,
};

use super::prelude::*;

/// The optional arguments of [`scaled_dot_product_attention`](crate::scaled_dot_product_attention()),
/// with PyTorch's defaults.
#[derive(Clone, Debug, Default)]
pub struct AttentionOptions {
    /// A mask that cannot be used is refused by the call.
    mask: Option<Checked<Raw>>,
    dropout: f64,
    causal: bool,
    scale: Option<f64>,
    gqa: bool,
}

impl AttentionOptions {
    /// Every query attends to every key.
    pub fn new() -> Self {
        Self::default()
    }

    /// A mask that broadcasts to `[.., queries, keys]`. Floats are added to the scores, and are
    /// `f32` or of the query's dtype. Bools are true where a query **may** attend, as in PyTorch;
    /// the masks of Burn's own attention mean the opposite.
    pub fn with_mask<const M: usize, K: Kind>(self, mask: Tensor<M, K>) -> Self {
        Self { mask: Some(Raw::from_tensor(mask)), ..self }
    }

    /// Whether query `i` attends only to keys `0..=i`. Queries that follow cached keys need a mask
    /// instead.
    pub fn with_causal(self, causal: bool) -> Self {
        Self { causal, ..self }
    }

    /// The factor of the scores, in place of `1 / √size`.
    pub fn with_scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Grouped-query attention: whether dim -3 of the key and of the value may be a divisor of the
    /// query's. Each of their heads then serves a run of the query's.
    pub fn with_gqa(self, gqa: bool) -> Self {
        Self { gqa, ..self }
    }

    /// The chance that a weight is dropped, by the device's random numbers. Above 0, all the scores
    /// are held in memory.
    pub fn with_dropout(self, dropout: f64) -> Self {
        Self { dropout, ..self }
    }
}

functions! {
    /// `softmax(scale query keyᵀ + mask) value`, of tensors of shape `[.., length, size]` whose
    /// leading dims broadcast. A query that may attend to nothing gives 0.
    ///
    /// On a CPU, memory grows only linearly with the length, in the backward pass too, unless
    /// there is dropout or the mask needs a gradient. Permuted inputs are read where they lie, and
    /// the result has the query's order of dims, so splitting and joining heads copies nothing.
    ///
    /// ```
    /// # use burn::prelude::*;
    /// # let device = Device::flex();
    /// use burn_aten::{AttentionOptions, scaled_dot_product_attention};
    ///
    /// let zeros = Tensor::<2>::zeros([2, 4], &device);
    /// let value = Tensor::from_data([[1.0], [3.0]], &device);
    /// let causal = AttentionOptions::new().with_causal(true);
    /// let y = scaled_dot_product_attention(zeros.clone(), zeros, value, causal);
    /// y.into_data().assert_eq(&[[1.0], [2.0]].into(), false);
    /// ```
    fn scaled_dot_product_attention[const D: usize](
        query: Tensor<D>,
        key: Tensor<D>,
        value: Tensor<D>,
        options: AttentionOptions,
    ) -> Tensor<D> {
        apply(query, |query| run(query, Raw::from_tensor(key)?, Raw::from_tensor(value)?, options))
    }
}

rows! { ATEN;
    "scaled_dot_product_attention.default" (
        query: Raw, key: Raw, value: Raw, attn_mask: Option<Raw> = NONE, dropout_p: f64 = 0.0,
        is_causal: bool = false, scale: Option<f64> = NONE, enable_gqa: bool = false
    ) => {
        let (mask, dropout, causal, gqa) = (attn_mask.map(Ok), dropout_p, is_causal, enable_gqa);
        run(query, key, value, AttentionOptions { mask, dropout, causal, scale, gqa })
    };
}

/// A shape as `[batch.., heads, rows, cols]`. Missing dims count as 1.
struct Sizes {
    batch: Vec<usize>,
    heads: usize,
    matrix: [usize; 2],
}

impl Sizes {
    fn of(x: &Raw) -> Self {
        let mut batch = x.shape().to_vec();
        let [cols, rows, heads] = [(); 3].map(|()| batch.pop().unwrap_or(1));
        Self { batch, heads, matrix: [rows, cols] }
    }
}

/// `x` at rank 4: broadcast to `batch`, which becomes one dim, with its heads repeated up to `heads`.
fn arranged(x: Raw, batch: &[usize], heads: usize) -> Checked<Raw> {
    let Sizes { batch: own, heads: own_heads, matrix: [rows, cols] } = Sizes::of(&x);
    let shape = [batch.iter().product(), heads, rows, cols];
    if own_heads == heads && own.iter().product::<usize>() == shape[0] {
        return x.reshaped(&shape);
    }
    let x = x.reshaped(&[&own[..], &[own_heads, 1, rows, cols]].concat())?;
    let repeats = heads.checked_div(own_heads).unwrap_or(1);
    x.expanded(&[batch, &[own_heads, repeats, rows, cols]].concat())?.reshaped(&shape)
}

fn run(mut query: Raw, mut key: Raw, value: Raw, options: AttentionOptions) -> Checked<Raw> {
    let AttentionOptions { mask, dropout, causal, scale, gqa } = options;
    if !(0.0..=1.0).contains(&dropout) {
        return Err(ErrorKind::invalid("dropout_p", "from 0 to 1", dropout));
    }
    let (dtype, least) = (check::float("query", query.dtype())?, if gqa { 3 } else { 2 });
    let [q, k, v] = [&query, &key, &value].map(Sizes::of);
    let ([queries, size], [keys, _], [_, value_size]) = (q.matrix, k.matrix, v.matrix);

    // The dims in front of the matrices, of which the last is the heads.
    let mut leading = burn_aten_ops::shape::Dims::new();
    let matrices = [q.matrix, [keys, size], [keys, value_size]];
    for ((name, x), matrix) in
        [("query", &query), ("key", &key), ("value", &value)].into_iter().zip(matrices)
    {
        let mut own = x.shape();
        if own.len() < least {
            return Err(check::wrong_shape(name, format!("of rank {least} or more"), &x.spec()));
        }
        own.truncate(own.len() - 2);
        check::matching(name, &x.spec(), &[&own[..], &matrix].concat(), dtype)?;
        if let Some(heads) = own.last_mut().filter(|heads| gqa && q.heads.is_multiple_of(**heads)) {
            *heads = q.heads;
        } else if gqa {
            let expected = format!("of a number of heads that divides the query's {}", q.heads);
            return Err(check::wrong_shape(name, expected, &x.spec()));
        }
        leading = broadcast(&leading, &own).ok_or_else(|| ErrorKind::ShapeMismatch {
            argument: name,
            expected: [&leading[..], &matrix].concat(),
            found: x.shape().to_vec(),
        })?;
    }
    let (heads, batch) =
        leading.split_last().map_or((1, &[][..]), |(&heads, batch)| (heads, batch));
    let scores = [&leading[..], &[queries, keys]].concat();
    let mask =
        mask.transpose()?.map(|mask| arranged_mask(mask, dtype, &scores, batch)).transpose()?;

    // Without features every score is 0, as it is with one feature of zeros.
    if size == 0 {
        let zeros = |x: &Raw, Sizes { batch, heads, matrix }: &Sizes| {
            x.zero(dtype)?.expanded(&[&batch[..], &[*heads, matrix[0], 1]].concat())
        };
        (query, key) = (zeros(&query, &q)?, zeros(&key, &k)?);
    }
    let has_weights = dropout > 0.0 && !scores.contains(&0);
    let groups = if k.heads == v.heads && !has_weights { k.heads } else { heads };
    let operands = [
        arranged(query, batch, heads)?,
        arranged(key, batch, groups)?,
        arranged(value, batch, groups)?,
    ];
    let attention =
        Attention { scale: scale.unwrap_or((size.max(1) as f64).sqrt().recip()), causal };
    let y = match has_weights {
        true => with_dropout(attention, operands, mask, dropout),
        false => Raw::call(attention, operands.into_iter().chain(mask), None),
    };
    y?.reshaped(&[&leading[..], &[queries, value_size]].concat())
}

/// The mask at rank 4. It stays as small as it is, unless it needs a gradient for each score.
fn arranged_mask(mut mask: Raw, dtype: DType, scores: &[usize], batch: &[usize]) -> Checked<Raw> {
    let found = mask.dtype();
    if ![DType::Bool, DType::F32, dtype].contains(&found) {
        let (argument, expected) = ("attn_mask", "bool, float32 or of the query's dtype");
        return Err(ErrorKind::WrongDType { argument, expected, found });
    }
    check::broadcasts("attn_mask", &mask.spec(), scores)?;
    if mask.is_tracked() && mask.shape()[..] != *scores {
        // The gradient is summed over the repeats, and is rounded to a half only then.
        mask = mask.cast(if found == DType::F64 { found } else { DType::F32 })?.expanded(scores)?;
    }
    let own = Sizes::of(&mask);
    arranged(mask, if own.batch.iter().all(|&size| size == 1) { &[] } else { batch }, own.heads)
}

/// Attention step by step, so that its weights can be dropped.
fn with_dropout(
    attention: Attention,
    operands: [Raw; 3],
    mask: Option<Raw>,
    chance: f64,
) -> Checked<Raw> {
    let (Attention { scale, causal }, [query, key, value]) = (attention, operands);
    let dtype = query.dtype();
    let wide = if dtype == DType::F64 { dtype } else { DType::F32 };
    let scores =
        Raw::call(Matmul { transposed: [false, true], ..Matmul::new(wide) }, [query, key], None)?;
    let bool_mask = mask.as_ref().is_some_and(|mask| mask.dtype() == DType::Bool);
    let softmax = MaskedSoftmax { scale, causal, bool_mask };
    let weights = Raw::call(softmax, [scores].into_iter().chain(mask), None)?;
    weights.check_room(&[wide; 2])?;
    let weights: Tensor<4> = weights.into_tensor()?;
    let kept = weights.random_like(Distribution::Bernoulli(1.0 - chance));
    let alpha = if chance < 1.0 { (1.0 - chance).recip() } else { 0.0 };
    Raw::call(
        Matmul { alpha, ..Matmul::new(dtype) },
        [Raw::from_tensor(weights * kept)?, value],
        None,
    )
}

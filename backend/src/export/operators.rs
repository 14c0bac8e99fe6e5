//! The operators that lowering and the rewrites put into a graph, whatever the user's registry holds.

use burn_aten_ops::{Checked, DType, ErrorKind};

use crate::{
    composite::{narrowed, running_statistics, with_history_of, with_rank},
    operators::rotary,
    raw::Raw,
    registry::{AnyTensor, Operator, Registry, Value},
};

// No registry has these.
rows! { "burn_aten.";
    "running_statistics" (input: Raw, mean: Raw, var: Raw, momentum: f64)
        => running_statistics(input, [mean, var], momentum);
    "keep_history" (new: Raw, old: Raw) => with_history_of(new, old);
    "rotary_whole_tables" (x: Raw, cos: Raw, sin: Raw) => {
        let rank = x.shape().len();
        rotary::run(x, first_half(cos, rank)?, first_half(sin, rank)?)
    };
    "simplify_mask" (mask: Raw) => simplify_mask(mask);
}

pub(super) struct Builtins {
    registry: Registry,
    own: Vec<Operator>,
}

impl Builtins {
    pub fn new() -> Self {
        Self { registry: Registry::new(), own: rows() }
    }

    pub fn get(&self, name: &str) -> Operator {
        let own = self.own.iter().find(|operator| operator.name() == name);
        own.or_else(|| self.registry.find(name)).expect("the name is one of ours").clone()
    }
}

/// Half of a table whose last dim holds the same values twice.
fn first_half(table: Raw, rank: usize) -> Checked<Raw> {
    let table = with_rank(table, rank.max(1))?;
    let last = table.shape().len() - 1;
    let half = table.shape()[last] / 2;
    narrowed(table, last, 0, half)
}

/// Gives an `attn_mask` and an `is_causal` that say what a mask of bools says, with less to read.
///
/// A model builds a full mask whatever its inputs are. Mostly that hides nothing, or the future, or
/// the same keys from every query. Attention is faster when it knows that.
fn simplify_mask(mut mask: Raw) -> Checked<Vec<Value>> {
    let with = |mask| vec![AnyTensor::from_raw(mask, None).into(), false.into()];
    if mask.dtype() != DType::Bool || mask.shape().len() < 2 || mask.len() == 0 {
        return Ok(with(mask));
    }
    // Repeats are read once.
    let strides = mask.layout().map(|layout| layout.strides).unwrap_or_default();
    for dim in (0..strides.len()).filter(|&dim| strides[dim] == 0) {
        mask = narrowed(mask, dim, 0, 1)?;
    }
    let (shape, data) = (mask.shape(), mask.clone().into_data()?);
    let values: &[bool] =
        data.as_slice().map_err(|error| ErrorKind::Device { reason: error.to_string() })?;
    let [queries, keys] = [2, 1].map(|back| shape[shape.len() - back]);
    let mut matrices = values.chunks(queries * keys);
    let is_causal = |(query, row): (usize, &[bool])| {
        let (past, future) = row.split_at(keys.min(query + 1));
        !past.contains(&false) && !future.contains(&true)
    };

    if !values.contains(&false) {
        Ok(vec![Value::None, false.into()])
    } else if queries > 1
        && matrices.clone().all(|matrix| matrix.chunks(keys).enumerate().all(is_causal))
    {
        Ok(vec![Value::None, true.into()])
    } else if matrices.all(|matrix| matrix.chunks(keys).all(|row| row == &matrix[..keys])) {
        narrowed(mask, shape.len() - 2, 0, 1).map(with)
    } else {
        Ok(with(mask))
    }
}

//! Less to copy and less to read for `scaled_dot_product_attention`.

use super::{Argument, Builtins, Facts, Node, Replacement, Rewriter};
use crate::registry::DType;

const ATTENTION: &str = "scaled_dot_product_attention";

/// The positions of three of its parameters.
const MASK: usize = 3;
const IS_CAUSAL: usize = 5;
const ENABLE_GQA: usize = 7;

/// Keys and values whose heads were repeated to match the queries': `enable_gqa` saves those copies.
pub(super) fn grouped_heads(rewriter: &Rewriter<'_>, y: &Argument) -> Option<Replacement> {
    let mut arguments = rewriter.made_by(y, ATTENTION)?.to_vec();
    let heads = rewriter.meta(&arguments[0]).filter(|query| query.shape.len() == 4)?.size(1)?;
    for operand in &mut arguments[1..MASK] {
        *operand = unrepeated(rewriter, operand, heads)?.clone();
    }
    arguments[ENABLE_GQA] = true.into();
    Some((ATTENTION, arguments))
}

/// The `x` of `x[:, :, None].expand(batch, groups, repeats, keys, size).reshape(batch, heads, keys, size)`.
fn unrepeated<'r>(
    rewriter: &'r Rewriter<'_>,
    repeated: &Argument,
    heads: i64,
) -> Option<&'r Argument> {
    let expanded = &rewriter.made_by(repeated, "reshape")?[0];
    let [x, dim] = rewriter.made_by(&rewriter.made_by(expanded, "expand")?[0], "unsqueeze")? else {
        return None;
    };
    let (before, between, after) =
        (rewriter.meta(x)?, rewriter.meta(expanded)?, rewriter.meta(repeated)?);
    let ([batch, groups, keys, size], [b, g, _, k, s]) = (before.shape, between.shape) else {
        return None;
    };
    let [_, _, keys_after, size_after] = after.shape else { return None };
    // With the other three sizes known, that of the batch follows from the number of elements.
    let kept =
        [(batch, b), (groups, g), (keys, k), (size, s), (keys, keys_after), (size, size_after)];
    let fits = dim.int() == Some(2)
        && kept.iter().all(|(a, b)| a.is_same_size(b))
        && after.size(1)? == heads
        && before.size(1)?.checked_mul(between.size(2)?)? == heads;
    fits.then_some(x)
}

/// Passes a mask of bools through `simplify_mask`, once for all the layers that share it.
pub(super) fn simplify_mask(rewriter: &mut Rewriter<'_>, node: &mut Node, builtins: &Builtins) {
    if node.aten() != Some((ATTENTION, "default")) || !node.arguments[IS_CAUSAL].is(false) {
        return;
    }
    let mask = &node.arguments[MASK];
    let is_bool = rewriter.meta(mask).is_some_and(|meta| meta.dtype == DType::Bool);
    let Some(id) = mask.id().filter(|_| is_bool) else { return };
    if !rewriter.masks.contains_key(&id) {
        let results = [0, 1].map(|at| rewriter.facts.len() + at);
        rewriter.facts.extend([Facts::default(); 2]);
        rewriter.graph.metas.extend([None; 2]);
        rewriter.masks.insert(id, results);
        rewriter.push(Node {
            name: node.name.clone(),
            operator: builtins.get("burn_aten.simplify_mask"),
            arguments: vec![mask.clone()],
            results: results.map(Some).into(),
            no_grad: false,
        });
    }
    [node.arguments[MASK], node.arguments[IS_CAUSAL]] = rewriter.masks[&id].map(Argument::Value);
}

//! Nodes that change nothing. They go first, since they stand between the nodes of every pattern.

use super::{Argument, Id, Node, Rewriter};
use crate::registry::Value;

/// The argument of `node` that has the very values of its `result`.
pub(super) fn unchanged_argument(rewriter: &Rewriter<'_>, node: &Node, result: Id) -> Option<Id> {
    let x = node.arguments.first()?;
    let (before, after) = (rewriter.meta(x)?, rewriter.graph.metas[result]?);
    let is_zero = |x: &Argument| x.number() == Some(0.0);
    let is_one = |x: &Argument| x.number() == Some(1.0);
    let does_nothing = match (node.aten()?.0, &node.arguments[1..]) {
        // Our kernels take any layout, and no tensor is ever changed.
        ("alias" | "clone" | "contiguous" | "lift_fresh_copy", _) => true,
        ("to" | "_to_copy" | "type_as", _) => true,
        ("dropout" | "dropout_", [chance, train]) => train.is(false) || is_zero(chance),
        ("slice", [_, start, end, step]) => {
            (start.is_none() || is_zero(start))
                && (end.is_none() || end.int() == Some(i64::MAX))
                && is_one(step)
        }
        ("mul", [factor]) => is_one(factor),
        _ => false,
    };
    // Under `no_grad` a new tensor has no gradient, whatever its values.
    let stops_gradient = node.no_grad && rewriter.facts(x).may_have_gradient;
    x.id().filter(|_| does_nothing && before.dtype == after.dtype && !stops_gradient)
}

/// Whether `node` only asserts the dtype that its argument is known to have. Every run checks each
/// value's dtype anyway, and the assertion would keep the value from being fused away.
pub(super) fn asserts_known_dtype(rewriter: &Rewriter<'_>, node: &Node) -> bool {
    let (Some(("_assert_tensor_metadata", _)), [x, size, _, dtype, ..]) =
        (node.aten(), &node.arguments[..])
    else {
        return false;
    };
    let is_known = |name: &str| rewriter.meta(x).is_some_and(|meta| meta.dtype.name() == name);
    size.is_none() && matches!(dtype, Argument::Constant(Value::Str(name)) if is_known(name))
}

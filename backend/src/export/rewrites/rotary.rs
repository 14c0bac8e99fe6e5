//! Rotary position embedding, as Hugging Face's models write it.

use super::{Argument, Id, Node, Replacement, Rewriter, is_last, same};

/// `x * cos + cat([-x[..., half:], x[..., :half]], -1) * sin`
///
/// Our kernel turns each pair by one angle and gives the tables no gradient. So the graph must
/// show that both halves of a table are the same, and that it does not depend on a parameter.
pub(super) fn rotation(rewriter: &Rewriter<'_>, y: &Argument) -> Option<Replacement> {
    rewriter.operands(y, "add")?.into_iter().find_map(|[straight, crossed]| {
        let mut crossed = rewriter.operands(crossed, "mul")?.into_iter();
        let (x, sin) =
            crossed.find_map(|[turned, sin]| Some((quarter_turned(rewriter, turned)?, sin)))?;
        let [_, cos] =
            rewriter.operands(straight, "mul")?.into_iter().find(|[own, _]| same(own, x))?;
        let (meta, table) = (rewriter.meta(x)?, rewriter.meta(cos)?);
        let is_plain = |table| {
            rewriter.facts(table).has_equal_halves && !rewriter.facts(table).may_have_gradient
        };
        let fits = is_plain(cos)
            && is_plain(sin)
            && table.is_like(&rewriter.meta(sin)?)
            && (table.dtype, table.last_size()) == (meta.dtype, meta.last_size())
            && meta.dtype.is_float()
            && meta.is_like(&rewriter.meta(y)?);
        fits.then(|| ("burn_aten.rotary_whole_tables", [x, cos, sin].map(Argument::clone).into()))
    })
}

/// The `x` of `cat([-x[..., half:], x[..., :half]], -1)`.
fn quarter_turned<'r>(rewriter: &'r Rewriter<'_>, turned: &Argument) -> Option<&'r Argument> {
    let [pieces, dim] = rewriter.made_by(turned, "cat")? else { return None };
    let [negated, low] = pieces.items() else { return None };
    let high = &rewriter.made_by(negated, "neg")?[0];
    let x = &rewriter.made_by(low, "slice")?[0];
    let meta = rewriter.meta(x)?;
    let width = meta.last_size().filter(|width| width % 2 == 0)?;
    let span = |piece| {
        let [of, dim, start, end, step] = rewriter.made_by(piece, "slice")? else { return None };
        let bound = |bound: &Argument, open| if bound.is_none() { Some(open) } else { bound.int() };
        let fits = same(of, x) && is_last(dim, meta) && step.int() == Some(1);
        fits.then_some(bound(start, 0)?..bound(end, width)?.min(width))
    };
    (is_last(dim, meta) && span(low)? == (0..width / 2) && span(high)? == (width / 2..width))
        .then_some(x)
}

/// `Some` if both halves of the last dim of `result` hold the same.
pub(super) fn has_equal_halves(rewriter: &Rewriter<'_>, node: &Node, result: Id) -> Option<()> {
    let (meta, first) = (rewriter.graph.metas[result]?, node.arguments.first()?);
    let keeps = || {
        let width = rewriter.meta(first).and_then(|before| before.last_size());
        rewriter.facts(first).has_equal_halves && width.is_some() && width == meta.last_size()
    };
    let holds = match (node.aten()?.0, &node.arguments[1..]) {
        ("cat", [dim]) => matches!(first.items(), [a, b] if same(a, b)) && is_last(dim, meta),
        ("cos" | "sin" | "to" | "type_as" | "unsqueeze" | "expand" | "detach", _) => keeps(),
        ("mul", [factor]) => factor.number().is_some() && keeps(),
        _ => false,
    };
    holds.then_some(())
}

//! Brings a graph onto our fused kernels.
//!
//! The nodes are taken in order, once. A rule looks at the newest one and at those that made its
//! arguments, and may put another in its place. It removes nothing: the plan leaves out the nodes
//! that have no reader left. So a rule is right even if others read the values in between.

mod attention;
mod cleanup;
mod fusions;
mod rotary;

use std::collections::HashMap;

use super::{
    graph::{Argument, Graph, Id, Meta, Node},
    operators::Builtins,
};

/// The name of an operator, and its arguments.
type Replacement = (&'static str, Vec<Argument>);

/// Each gets the result of the newest node, and may give the call to put in that node's place.
const RULES: [fn(&Rewriter<'_>, &Argument) -> Option<Replacement>; 7] = [
    fusions::rms_norm,
    fusions::rms_norm_of_halves,
    fusions::weighted_rms_norm,
    fusions::tanh_gelu,
    fusions::gate,
    rotary::rotation,
    attention::grouped_heads,
];

struct Rewriter<'a> {
    /// With the nodes so far.
    graph: Graph<'a>,
    facts: Vec<Facts>,
    /// For each mask of attention, the two results of `simplify_mask`.
    masks: HashMap<Id, [Id; 2]>,
}

/// What is known of a value.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// The position of the node that makes it.
    maker: Option<usize>,
    /// The value that stands for it, since its node did nothing.
    same_as: Option<Id>,
    may_have_gradient: bool,
    /// Whether both halves of its last dim hold the same.
    has_equal_halves: bool,
}

/// `is_parameter` has an answer for each weight.
pub(super) fn rewrite<'a>(
    mut graph: Graph<'a>,
    is_parameter: &[bool],
    builtins: &Builtins,
) -> Graph<'a> {
    let nodes = std::mem::take(&mut graph.nodes);
    let facts = |(id, meta): (Id, &Option<Meta<'_>>)| {
        let is_float = meta.is_some_and(|meta| meta.dtype.is_float());
        Facts {
            may_have_gradient: is_float && is_parameter.get(id) != Some(&false),
            ..Facts::default()
        }
    };
    let facts = graph.metas.iter().enumerate().map(facts).collect();
    let mut rewriter = Rewriter { graph, facts, masks: HashMap::new() };
    for node in nodes {
        rewriter.take(node, builtins);
    }
    let Rewriter { mut graph, facts, .. } = rewriter;
    let updates = graph.updates.iter_mut().map(|(_, value)| value);
    graph.outputs.iter_mut().chain(updates).for_each(|output| rename(output, &facts));
    graph
}

fn rename(argument: &mut Argument, facts: &[Facts]) {
    argument.replace_values(&mut |id| Argument::Value(facts[id].same_as.unwrap_or(id)));
}

impl<'a> Rewriter<'a> {
    fn take(&mut self, mut node: Node, builtins: &Builtins) {
        node.arguments.iter_mut().for_each(|argument| rename(argument, &self.facts));
        if cleanup::asserts_known_dtype(self, &node) {
            return;
        }
        let [Some(result)] = node.results[..] else { return self.push(node) };
        if let Some(same) = cleanup::unchanged_argument(self, &node, result) {
            self.facts[result].same_as = Some(same);
            return;
        }
        attention::simplify_mask(self, &mut node, builtins);
        self.push(node);
        if let Some((name, arguments)) =
            RULES.iter().find_map(|rule| rule(self, &Argument::Value(result)))
        {
            let node = self.graph.nodes.last_mut().expect("it was just added");
            (node.operator, node.arguments) = (builtins.get(name), arguments);
        }
    }

    fn push(&mut self, node: Node) {
        let mut values = node.arguments.iter().flat_map(Argument::items).filter_map(Argument::id);
        let passes_gradient = !node.no_grad && values.any(|id| self.facts[id].may_have_gradient);
        for &id in node.results.iter().flatten() {
            let has_equal_halves = rotary::has_equal_halves(self, &node, id).is_some();
            let facts = &mut self.facts[id];
            facts.may_have_gradient &= passes_gradient;
            (facts.maker, facts.has_equal_halves) =
                (Some(self.graph.nodes.len()), has_equal_halves);
        }
        self.graph.nodes.push(node);
    }

    fn meta(&self, value: &Argument) -> Option<Meta<'a>> {
        self.graph.metas[value.id()?]
    }

    fn facts(&self, value: &Argument) -> Facts {
        value.id().map(|id| self.facts[id]).unwrap_or_default()
    }

    /// The arguments of the node that makes `value`, if it calls our ATen operator `name` and treats
    /// gradients as the newest node does.
    fn made_by(&self, value: &Argument, name: &str) -> Option<&[Argument]> {
        let node = &self.graph.nodes[self.facts(value).maker?];
        let fits = node.aten()?.0 == name && node.no_grad == self.graph.nodes.last()?.no_grad;
        fits.then_some(&node.arguments)
    }

    /// The operands of a `mul`, or of a plain `add`, in both orders.
    fn operands(&self, value: &Argument, name: &str) -> Option<[[&Argument; 2]; 2]> {
        match self.made_by(value, name)? {
            [a, b, alpha @ ..] if alpha.iter().all(|alpha| alpha.number() == Some(1.0)) => {
                Some([[a, b], [b, a]])
            }
            _ => None,
        }
    }

    /// The tensor and the number of such an operation.
    fn with_number(&self, value: &Argument, name: &str) -> Option<(&Argument, f64)> {
        self.operands(value, name)?.into_iter().find_map(|[x, number]| Some((x, number.number()?)))
    }

    /// The base of a power with this exponent.
    fn base(&self, value: &Argument, exponent: f64) -> Option<&Argument> {
        let [base, found] = self.made_by(value, "pow")? else { return None };
        (found.number() == Some(exponent)).then_some(base)
    }
}

/// Whether both are one value of the graph.
fn same(a: &Argument, b: &Argument) -> bool {
    a.id().is_some() && a.id() == b.id()
}

/// Whether `dim` names the last dim of a tensor.
fn is_last(dim: &Argument, meta: Meta<'_>) -> bool {
    dim.int().is_some_and(|dim| dim == -1 || dim == meta.shape.len() as i64 - 1)
}

//! What a node does to the tensors that it is given: it may share one, return it or write to it.

use super::{Lowering, Scope, results_of};
use crate::{
    export::{
        Result,
        aliases::{is_in_place, is_view},
        argument::Argument as Json,
        error::shown,
        graph::{Argument, Id, Node},
        schema,
    },
    registry::names::ATEN,
};

/// The name of the node's operator without its overload, if it is one of ATen's.
fn aten_name(node: &schema::Node) -> &str {
    node.target.strip_prefix(ATEN).and_then(|rest| rest.split('.').next()).unwrap_or_default()
}

/// Some operators either copy their argument or return the very same tensor. For such a node, this tells
/// whether it copies. For any other it is `None`.
fn copies(node: &schema::Node, scope: &Scope<'_>) -> Option<bool> {
    let given =
        |name: &str| node.inputs.iter().find(|input| input.name == name).map(|input| &input.arg);
    let before = scope.traced(node.inputs.first()?.arg.name()?)?;
    let after = scope.traced(results_of(node).next()?.name()?)?;
    let is_moved = || before.strides.iter().zip(&after.strides).any(|(a, b)| !a.is_same_size(b));
    match aten_name(node) {
        "to" | "type_as" | "contiguous" => Some(
            before.dtype != after.dtype
                || matches!(given("copy"), Some(Json::Bool(true)))
                || is_moved(),
        ),
        "dropout" | "dropout_" => Some(
            !matches!(given("train"), Some(Json::Bool(false)))
                && !matches!(given("p"), Some(Json::Float(0.0))),
        ),
        _ => None,
    }
}

/// Whether the node gives its very argument back. That keeps its gradient even under `no_grad`, and
/// the nodes after the block may read it under the new name.
pub(super) fn returns_itself(node: &schema::Node, scope: &Scope<'_>) -> bool {
    copies(node, scope) == Some(false)
}

impl<'a> Lowering<'a, '_> {
    /// Gives each result of `node` a value, and notes what it shares or overwrites.
    pub(super) fn define_results(
        &mut self,
        node: &'a schema::Node,
        name: &str,
        scope: &mut Scope<'a>,
    ) -> Result<Vec<Option<Id>>> {
        let in_place = is_in_place(aten_name(node));
        let first = scope.object(node.inputs.first().map_or(&Json::None, |input| &input.arg))?;
        let out = node.inputs.iter().find(|input| input.name == "out");
        let mut written =
            if in_place { first } else { scope.object(out.map_or(&Json::None, |out| &out.arg))? };
        let base = first.filter(|_| is_view(aten_name(node)) && copies(node, scope) != Some(true));

        let mut results = Vec::new();
        for result in results_of(node) {
            let id = result.name().map(|name| self.new_value(scope.meta(name)));
            let object = id.map(|id| match written.take() {
                Some(object) => {
                    self.aliases.write(object, id, name);
                    object
                }
                None => self.aliases.add(id, base),
            });
            scope.bind(result, object);
            results.push(id);
        }
        // Such an operator has no result that could stand for what it wrote.
        if written.is_some() || (in_place && first.is_none()) {
            let target = shown(&node.target);
            self.causes.add(format!("{target} writes to an argument that it does not return"));
        }
        Ok(results)
    }

    /// The node that gives a tensor its history back. A write under `no_grad` changes only its values.
    pub(super) fn kept_history(
        &mut self,
        lowered: &Node,
        node: &schema::Node,
        scope: &Scope<'a>,
    ) -> Result<Option<Node>> {
        let writes = is_in_place(aten_name(node)) && aten_name(node) != "detach_";
        let (Some(old), &[Some(new)], Some(first), true) = (
            lowered.arguments.first(),
            &lowered.results[..],
            node.inputs.first(),
            writes && lowered.no_grad,
        ) else {
            return Ok(None);
        };
        let Some(object) = scope.object(&first.arg)? else { return Ok(None) };
        let id = self.new_value(self.graph.metas[new]);
        self.aliases.write(object, id, &lowered.name);
        Ok(Some(Node {
            name: lowered.name.clone(),
            operator: self.builtins.get("burn_aten.keep_history"),
            arguments: vec![Argument::Value(new), old.clone()],
            results: vec![Some(id)],
            no_grad: false,
        }))
    }

    /// The node for what a `batch_norm` in training writes, which its schema does not declare.
    pub(super) fn running_statistics(
        &mut self,
        lowered: &Node,
        node: &schema::Node,
        scope: &Scope<'a>,
    ) -> Result<Option<Node>> {
        let is_training = lowered.argument("training").is_some_and(|training| !training.is(false));
        if lowered.aten() != Some(("batch_norm", "default")) || !is_training {
            return Ok(None);
        }
        let mut results = Vec::new();
        for input in node.inputs.iter().filter(|input| input.name.starts_with("running_")) {
            let Some(object) = scope.object(&input.arg)? else { return Ok(None) };
            let id = self.new_value(None);
            self.aliases.write(object, id, &lowered.name);
            results.push(Some(id));
        }
        let arguments = ["input", "running_mean", "running_var", "momentum"];
        let arguments =
            arguments.iter().filter_map(|name| lowered.argument(name).cloned()).collect();
        let operator = self.builtins.get("burn_aten.running_statistics");
        Ok(Some(Node { name: lowered.name.clone(), operator, arguments, results, no_grad: true }))
    }
}

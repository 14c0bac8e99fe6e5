//! From the JSON of a graph to a [`Graph`]: names become numbers, arguments take their places,
//! blocks are opened, and writes become new values.

mod scope;
mod writes;

use std::collections::HashMap;

use self::scope::Scope;
use super::{
    Result,
    aliases::{Aliases, Object},
    argument::Argument as Json,
    error::{Causes, shown},
    graph::{Argument, Graph, Id, Meta, Node},
    operators::Builtins,
    schema::{self, GraphModule, InputSpec, OutputSpec},
    weights::{Catalog, name_and_role},
};
use crate::registry::{Operator, Registry, Value};

struct Lowering<'a, 'r> {
    registry: &'r Registry,
    builtins: &'r Builtins,
    causes: Causes,
    aliases: Aliases,
    graph: Graph<'a>,
}

/// Refuses with all the causes that it finds, and with those that came before.
pub(super) fn lower<'a>(
    module: &'a GraphModule,
    catalog: &Catalog,
    registry: &Registry,
    builtins: &Builtins,
    causes: Causes,
) -> Result<Graph<'a>> {
    let metas = vec![None; catalog.weights.len()];
    let graph = Graph { metas, nodes: Vec::new(), outputs: Vec::new(), updates: Vec::new() };
    let mut lowering = Lowering { registry, builtins, causes, aliases: Aliases::default(), graph };
    let mut scope = Scope { graph: &module.graph, names: HashMap::new(), no_grad: false };

    let mut by_file = HashMap::new();
    let weights = catalog.weights.iter().enumerate().map(|(id, weight)| {
        let object = lowering.aliases.add(id, by_file.get(&weight.file).copied());
        by_file.insert(&weight.file, object);
        object
    });
    let weights: Vec<Object> = weights.collect();
    lowering.inputs(module, catalog, &weights, &mut scope);
    lowering.nodes(&mut scope)?;
    lowering.outputs(module, catalog, &weights, &scope)?;
    lowering.causes.into_result().map(|()| lowering.graph)
}

impl<'a> Lowering<'a, '_> {
    fn inputs(
        &mut self,
        module: &'a GraphModule,
        catalog: &Catalog,
        weights: &[Object],
        scope: &mut Scope<'a>,
    ) {
        for (spec, input) in module.signature.input_specs.iter().zip(&module.graph.inputs) {
            if matches!(spec, InputSpec::CustomObj(_) | InputSpec::Token(_)) {
                self.causes.add("it takes a custom object or an effect token");
            }
            let Some(name) = input.name() else { continue };
            let object = match name_and_role(spec).and_then(|(name, _)| catalog.by_name.get(name)) {
                Some(&id) => {
                    self.graph.metas[id] = scope.meta(name);
                    weights[id]
                }
                None => {
                    let id = self.new_value(scope.meta(name));
                    self.aliases.add(id, None)
                }
            };
            scope.names.insert(name, object);
        }
    }

    fn outputs(
        &mut self,
        module: &GraphModule,
        catalog: &Catalog,
        weights: &[Object],
        scope: &Scope<'a>,
    ) -> Result<()> {
        for (spec, output) in module.signature.output_specs.iter().zip(&module.graph.outputs) {
            let value = self.argument(output, scope, "an output")?;
            match spec {
                OutputSpec::UserOutput(_) => self.graph.outputs.push(value),
                OutputSpec::BufferMutation { buffer_name: name }
                | OutputSpec::ParameterMutation { parameter_name: name } => {
                    match catalog
                        .by_name
                        .get(name)
                        .filter(|&&id| !catalog.weights[id].is_parameter())
                    {
                        Some(&id) => self.graph.updates.push((id, value)),
                        None => {
                            self.causes.add(format!("it writes to the parameter {}", shown(name)))
                        }
                    }
                }
                // The caller's tensor is a value, and stays as it is.
                OutputSpec::UserInputMutation(_) => {}
                OutputSpec::GradientToParameter(_) | OutputSpec::Token(_) => {
                    self.causes.add("it gives gradients or effect tokens: export the model alone");
                }
            }
        }
        // The next run reads what this one wrote.
        for (id, (weight, &object)) in catalog.weights.iter().zip(weights).enumerate() {
            match self.read(object, &weight.name) {
                value if value == id => {}
                _ if weight.is_parameter() => {
                    self.causes.add(format!("it writes to the parameter {}", shown(&weight.name)));
                }
                value => self.graph.updates.push((id, Argument::Value(value))),
            }
        }
        Ok(())
    }

    fn nodes(&mut self, scope: &mut Scope<'a>) -> Result<()> {
        for node in &scope.graph.nodes {
            let arguments: Vec<&Json> = node.inputs.iter().map(|input| &input.arg).collect();
            match (node.target.strip_prefix("torch.ops.higher_order."), &arguments[..]) {
                (
                    Some("wrap_with_set_grad_enabled"),
                    [Json::Bool(on), Json::Graph(body), operands @ ..],
                ) => {
                    self.block(node, body, operands, !on, scope)?;
                }
                (Some("wrap_with_autocast"), [_, _, on, _, Json::Graph(body), operands @ ..]) => {
                    if !matches!(on, Json::Bool(false)) {
                        let name = name_of(node);
                        self.causes.add(format!(
                            "{name} is an autocast block, whose casts are not recorded"
                        ));
                    }
                    self.block(node, body, operands, scope.no_grad, scope)?;
                }
                _ => self.call(node, scope)?,
            }
        }
        Ok(())
    }

    /// Puts the nodes of `body` in the place of `node`.
    fn block(
        &mut self,
        node: &'a schema::Node,
        body: &'a schema::Graph,
        operands: &[&Json],
        no_grad: bool,
        outer: &mut Scope<'a>,
    ) -> Result<()> {
        let mut inner = Scope { graph: body, names: HashMap::new(), no_grad };
        for (input, operand) in body.inputs.iter().zip(operands) {
            inner.bind(input, outer.object(operand)?);
        }
        self.nodes(&mut inner)?;
        for (result, output) in results_of(node).zip(&body.outputs) {
            outer.bind(result, inner.object(output)?);
        }
        Ok(())
    }

    fn call(&mut self, node: &'a schema::Node, scope: &mut Scope<'a>) -> Result<()> {
        let (name, no_grad) = (name_of(node), scope.no_grad);
        let operator = self.registry.find(&node.target);
        let arguments = match operator {
            Some(operator) => self.bind(operator, node, scope)?,
            None => {
                self.causes.add_missing(&node.target);
                self.examine_unknown(node, scope)?;
                Vec::new()
            }
        };
        let results = self.define_results(node, &name, scope)?;
        let Some(mut operator) = operator.cloned() else { return Ok(()) };
        // Our kernels may give other strides than PyTorch's, for which `view` would refuse.
        if operator.is_builtin() && operator.name().ends_with("view.default") {
            operator = self.builtins.get("reshape");
        }
        let no_grad = no_grad && !writes::returns_itself(node, scope);
        let lowered = Node { name, operator, arguments, results, no_grad };
        let statistics = self.running_statistics(&lowered, node, scope)?;
        let history = self.kept_history(&lowered, node, scope)?;
        self.graph.nodes.extend([lowered].into_iter().chain(statistics).chain(history));
        Ok(())
    }

    /// One argument for each parameter of `operator`.
    fn bind(
        &mut self,
        operator: &Operator,
        node: &schema::Node,
        scope: &Scope<'a>,
    ) -> Result<Vec<Argument>> {
        let (parameters, target) = (operator.schema().parameters(), operator.name());
        let mut given = vec![None; parameters.len()];
        for (position, input) in node.inputs.iter().enumerate() {
            // Python's own functions, such as `_operator.add`, have no fixed names for them.
            let place = match target.starts_with("torch.ops.") {
                true => parameters.iter().position(|parameter| parameter.name() == input.name),
                false => Some(position).filter(|&position| position < parameters.len()),
            };
            match place {
                Some(place) => given[place] = Some(self.argument(&input.arg, scope, target)?),
                None => {
                    self.causes.add(format!("{target} has no parameter {}", shown(&input.name)))
                }
            }
        }
        let filled = given.into_iter().zip(parameters).map(|(given, parameter)| {
            given
                .or_else(|| parameter.default_value().cloned().map(Argument::Constant))
                .unwrap_or_else(|| {
                    self.causes.add(format!("{target} is called without {}", parameter.name()));
                    Value::None.into()
                })
        });
        Ok(filled.collect())
    }

    /// Looks for more causes in a node that cannot run, such as in the branches of a `cond`.
    fn examine_unknown(&mut self, node: &'a schema::Node, scope: &Scope<'a>) -> Result<()> {
        for input in node.inputs.iter().flat_map(|input| input.arg.items()) {
            match input {
                Json::Name(_) => drop(self.argument(input, scope, "")?),
                Json::Graph(graph) => {
                    let mut inner = Scope { graph, names: HashMap::new(), no_grad: false };
                    for input in &graph.inputs {
                        inner.bind(input, Some(self.aliases.add(0, None)));
                    }
                    self.nodes(&mut inner)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn argument(&mut self, json: &Json, scope: &Scope<'a>, user: &str) -> Result<Argument> {
        Ok(match json {
            Json::Name(name) => Argument::Value(self.read(scope.named(name)?, name)),
            Json::None => Value::None.into(),
            Json::Bool(value) => (*value).into(),
            Json::Int(value) => (*value).into(),
            Json::Float(value) => (*value).into(),
            Json::Str(value) => value.as_str().into(),
            Json::List(items) => Argument::List(
                items.iter().map(|item| self.argument(item, scope, user)).collect::<Result<_>>()?,
            ),
            Json::Unsupported(what) => self.refuse_argument(user, what),
            Json::Expression(_) | Json::Graph(_) => {
                self.refuse_argument(user, "a graph or an expression")
            }
        })
    }

    fn refuse_argument(&mut self, user: &str, what: &str) -> Argument {
        self.causes.add(format!("{user} takes {}", shown(what)));
        Value::None.into()
    }

    fn read(&mut self, object: Object, name: &str) -> Id {
        let (value, writer) = self.aliases.read(object);
        if let Some(writer) = writer {
            self.causes.add(format!(
                "{writer} writes through a view to {}, which is read later",
                shown(name)
            ));
        }
        value
    }

    fn new_value(&mut self, meta: Option<Meta<'a>>) -> Id {
        self.graph.metas.push(meta);
        self.graph.metas.len() - 1
    }
}

fn results_of(node: &schema::Node) -> impl Iterator<Item = &Json> {
    node.outputs.iter().flat_map(Json::items)
}

fn name_of(node: &schema::Node) -> String {
    shown(results_of(node).find_map(Json::name).unwrap_or(&node.target))
}

//! A program's inputs and outputs, and the conditions under which its graph is right.
//!
//! A graph records only the branches that were taken while it was traced. Its ranges and guards say
//! for which inputs those are the right ones.

use std::collections::{BTreeSet, HashMap};

use super::{
    Result,
    argument::Argument,
    error::{Causes, printable, shown, unreadable},
    expression::Expression,
    parser::{parse, parse_size},
    port::{Kind, Port, Size},
    pytree,
    schema::{InputSpec, Model, OutputSpec},
};
use crate::{memory, registry::Number};

mod check;

/// The most inputs, and the most outputs.
const MAX_PORTS: usize = 4096;

/// Bounds on the memory that parsed expressions take, which is tried first.
const TEXT_PER_PORT: usize = 2048;
const PARSED_PER_BYTE: u128 = 128;

#[derive(Debug)]
pub(super) struct Signature {
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    ranges: Vec<Range>,
    guards: Vec<Guard>,
    /// The conditions that we cannot evaluate.
    pub unchecked: Vec<String>,
}

#[derive(Debug)]
struct Range {
    size: Expression,
    least: i64,
    most: Option<i64>,
}

#[derive(Debug)]
struct Guard {
    condition: Expression,
    text: String,
}

impl Signature {
    pub fn new(model: &Model, causes: &mut Causes) -> Result<Self> {
        let (module, graph) = (&model.graph_module, &model.graph_module.graph);
        let (input_specs, output_specs) =
            (&module.signature.input_specs, &module.signature.output_specs);
        if input_specs.len() != graph.inputs.len() || output_specs.len() != graph.outputs.len() {
            return Err(unreadable("its signature does not fit its graph"));
        }
        let call = module.module_call_graph.first().and_then(|call| call.signature.as_ref());
        let (input_paths, output_paths) = call.map_or_else(Default::default, |call| {
            let names = call.forward_arg_names.as_deref().unwrap_or_default();
            (pytree::input_paths(&call.in_spec, names), pytree::paths(&call.out_spec))
        });

        // A constant is baked into the graph, but has a place among the caller's arguments.
        let is_leaf =
            |spec: &_| matches!(spec, InputSpec::UserInput(_) | InputSpec::ConstantInput(_));
        let leaves = input_specs.iter().zip(&graph.inputs).filter(|(spec, _)| is_leaf(spec));
        let leaves: Vec<&Argument> = leaves.map(|(_, argument)| argument).collect();
        let results = output_specs.iter().zip(&graph.outputs);
        let results = results.filter(|(spec, _)| matches!(spec, OutputSpec::UserOutput(_)));
        let results: Vec<&Argument> = results.map(|(_, argument)| argument).collect();
        let ports = leaves.len().max(results.len());
        if ports > MAX_PORTS {
            return Err(unreadable(format!(
                "it has {ports} inputs or outputs, beyond the limit of {MAX_PORTS}"
            )));
        }
        let conditions = model.range_constraints.keys().chain(&model.guards_code);
        let text = conditions.map(String::len).sum::<usize>() + ports * TEXT_PER_PORT;
        memory::check_host(text as u128 * PARSED_PER_BYTE).map_err(unreadable)?;

        let named = leaves.iter().filter_map(|leaf| Some(Port::new(leaf.name()?, leaf, graph)));
        let inputs: Vec<Port> = named.collect();
        for port in inputs.iter().filter(|port| matches!(port.kind, Kind::Other)) {
            causes.add(format!("input {} is neither a real tensor nor an integer", port.name()));
        }
        let path = |at: usize| output_paths.get(at).map_or("", String::as_str);
        let outputs =
            results.iter().enumerate().map(|(at, result)| Port::new(path(at), result, graph));
        let mut signature = Self {
            inputs,
            outputs: outputs.collect(),
            ranges: Vec::new(),
            guards: Vec::new(),
            unchecked: Vec::new(),
        };
        signature.read_ranges(model);
        signature.read_guards(model, &leaves, &input_paths);
        Ok(signature)
    }

    fn read_ranges(&mut self, model: &Model) {
        let mut symbols = BTreeSet::new();
        for (port, size) in
            self.inputs.iter().flat_map(|port| port.sizes().iter().map(move |size| (port, size)))
        {
            match size {
                Size::Known(size) => symbols.extend(size.symbols()),
                Size::Unknown(text) => {
                    self.unchecked.push(format!("a size of {} is {text}", port.name()))
                }
            }
        }
        for (text, range) in &model.range_constraints {
            // PyTorch traces as if no size were 0 or 1, and then admits both.
            let (least, most) =
                (range.min_val.filter(|&least| least > 2).unwrap_or(0), range.max_val);
            match parse_size(text) {
                Some(size) if size.symbols().all(|symbol| symbols.contains(symbol)) => {
                    self.ranges.push(Range { size, least, most });
                }
                // Nodes assert the ranges of the sizes that depend on data.
                Some(_) => {}
                None => self.unchecked.push(format!("the range of {}", shown(text))),
            }
        }
        // A refusal is clearest for the range of a plain symbol, so those are checked first.
        self.ranges.sort_by_key(|range| !matches!(range.size, Expression::Symbol(_)));
    }

    fn read_guards(&mut self, model: &Model, leaves: &[&Argument], paths: &[String]) {
        let by_path: HashMap<&str, usize> = paths.iter().map(String::as_str).zip(0..).collect();
        let by_name: HashMap<&str, usize> = self.inputs.iter().map(Port::name).zip(0..).collect();
        let local = |path: &[&str], dim: Option<usize>| {
            let leaf = match path {
                ["flat_args", position] => position.parse().ok()?,
                // `**kwargs` is no part of a path, and `*args` is spread over `args_0` and so on.
                [first, rest @ ..] => {
                    [path.join("."), rest.join("."), format!("{first}_{}", rest.join("."))]
                        .iter()
                        .find_map(|path| by_path.get(path.as_str()).copied())?
                }
                [] => return None,
            };
            match (leaves.get(leaf)?, dim) {
                (Argument::Int(value), None) => Some(Expression::Number(Number::Int(*value))),
                (Argument::Float(value), None) => Some(Expression::Number(Number::Float(*value))),
                (Argument::Bool(value), None) => Some(Expression::Number(Number::Bool(*value))),
                (leaf, dim) => {
                    let input = *by_name.get(shown(leaf.name()?).as_str())?;
                    match (&self.inputs[input].kind, dim) {
                        (Kind::Int(_), None) => Some(Expression::Input(input)),
                        (Kind::Tensor { shape, .. }, Some(dim)) if dim < shape.len() => {
                            Some(Expression::Size { input, dim })
                        }
                        _ => None,
                    }
                }
            }
        };
        for code in &model.guards_code {
            let text = printable(code, 300);
            match parse(code, &local).filter(|condition| condition.symbols().next().is_none()) {
                Some(condition) => self.guards.push(Guard { condition, text }),
                None => self.unchecked.push(text),
            }
        }
    }

    /// The ranges and guards that a run checks, in words.
    pub fn conditions(&self) -> Vec<String> {
        let ranges = self.ranges.iter().filter(|range| range.least > 0 || range.most.is_some());
        let ranges = ranges.map(Range::describe);
        ranges.chain(self.guards.iter().map(|guard| guard.text.clone())).collect()
    }
}

impl Range {
    fn describe(&self) -> String {
        let size = shown(&self.size.to_string());
        match (self.least, self.most) {
            (least, None) => format!("{size} >= {least}"),
            (0, Some(most)) => format!("{size} <= {most}"),
            (least, Some(most)) => format!("{least} <= {size} <= {most}"),
        }
    }
}

//! The nodes that a run needs, and the run itself.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use burn::tensor::Device;
use burn_aten_ops::ErrorKind;

use super::{
    Error, Result,
    graph::{Argument, Graph, Id, Node},
};
use crate::registry::{DType, Value};

#[derive(Debug)]
pub(super) struct Plan {
    nodes: Vec<Node>,
    /// For each value that is a tensor, the dtype that it has in PyTorch.
    dtypes: Vec<Option<DType>>,
    /// For each value, whether anything reads it.
    pub is_read: Vec<bool>,
    /// The program's outputs, and then the new value of each weight in `updated`.
    outputs: Vec<Argument>,
    pub updated: Vec<Id>,
}

/// The time that a run spent in one operator.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timing {
    /// The operator's full name.
    pub operator: String,
    /// How many nodes called it.
    pub calls: usize,
    /// The time of those calls together.
    pub time: Duration,
}

/// The calls and the time of each operator.
pub(super) type Profile = BTreeMap<String, (usize, Duration)>;

impl Plan {
    /// Goes through the graph backwards, where the first use of a value is its last in a run.
    pub fn new(graph: Graph<'_>) -> Self {
        let mut is_read = vec![false; graph.metas.len()];
        let mark = |arguments: &mut [Argument], is_read: &mut [bool]| {
            let mut used = |id: Id| match std::mem::replace(&mut is_read[id], true) {
                true => Argument::Value(id),
                false => Argument::LastUse(id),
            };
            arguments.iter_mut().rev().for_each(|argument| argument.replace_values(&mut used));
        };
        let (updated, new_values): (Vec<Id>, Vec<Argument>) = graph.updates.into_iter().unzip();
        let mut outputs = [graph.outputs, new_values].concat();
        mark(&mut outputs, &mut is_read);

        let mut nodes = Vec::new();
        for mut node in graph.nodes.into_iter().rev() {
            // A node without results is an assertion, and a user's operator may do anything.
            let mut results = node.results.iter().flatten().peekable();
            if !node.operator.is_builtin()
                || results.peek().is_none()
                || results.any(|&id| is_read[id])
            {
                mark(&mut node.arguments, &mut is_read);
                nodes.push(node);
            }
        }
        nodes.reverse();
        let dtypes = graph.metas.iter().map(|meta| meta.map(|meta| meta.dtype)).collect();
        Self { nodes, dtypes, is_read, outputs, updated }
    }

    /// Gives the outputs and then the updates. `values` has the weights that are read, and the inputs.
    pub fn run(
        &self,
        mut values: Vec<Value>,
        device: &Device,
        mut profile: Option<&mut Profile>,
    ) -> Result<Vec<Value>> {
        values.resize(self.dtypes.len(), Value::None);
        for node in &self.nodes {
            let start = profile.is_some().then(Instant::now);
            let refuse = |cause| Error::Operator { node: node.name.clone(), cause };
            let refuse_for =
                |kind| refuse(crate::Error::new(node.operator.name().to_owned(), kind));
            let arguments =
                node.arguments.iter().map(|each| fetch(each, &mut values, node.no_grad));
            let results = node.operator.call_on(device, arguments.collect()).map_err(refuse)?;
            self.store(node, results, &mut values).map_err(refuse_for)?;
            if let Some((profile, start)) = profile.as_mut().zip(start) {
                device
                    .sync()
                    .map_err(|error| refuse_for(ErrorKind::Device { reason: error.to_string() }))?;
                let (calls, time) = profile.entry(node.operator.name().to_owned()).or_default();
                (*calls, *time) = (*calls + 1, *time + start.elapsed());
            }
        }
        Ok(self.outputs.iter().map(|output| fetch(output, &mut values, false)).collect())
    }

    /// Keeps the results that are read later. Refuses those that are not what PyTorch's were.
    fn store(
        &self,
        node: &Node,
        results: Vec<Value>,
        values: &mut [Value],
    ) -> std::result::Result<(), ErrorKind> {
        if results.len() != node.results.len() && node.results.iter().any(Option::is_some) {
            return Err(ErrorKind::invalid(
                "the number of results",
                node.results.len(),
                results.len(),
            ));
        }
        for (id, result) in
            node.results.iter().zip(results).filter_map(|(id, result)| Some(((*id)?, result)))
        {
            if let Some(dtype) = self.dtypes[id]
                && !matches!(&result, Value::Tensor(x) if x.dtype() == dtype)
            {
                let expected = format!("of {dtype}, as it was when the model was exported");
                return Err(ErrorKind::invalid("the result", expected, result.describe()));
            }
            if self.is_read[id] {
                values[id] = result;
            }
        }
        Ok(())
    }
}

fn fetch(argument: &Argument, values: &mut [Value], no_grad: bool) -> Value {
    let value = match argument {
        Argument::Constant(value) => return value.clone(),
        Argument::List(items) => {
            return Value::List(items.iter().map(|item| fetch(item, values, no_grad)).collect());
        }
        Argument::Value(id) => values[*id].clone(),
        Argument::LastUse(id) => std::mem::replace(&mut values[*id], Value::None),
    };
    match value {
        Value::Tensor(x) if no_grad => x.detached().into(),
        value => value,
    }
}

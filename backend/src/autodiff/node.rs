//! The one kind of node that our operators add to Burn's graph.

use std::marker::PhantomData;

use burn_aten_ops::plan::Checked;
use burn_autodiff::{
    Autodiff, NodeId,
    checkpoint::{
        base::Checkpointer, retro_forward::RetroForward, state::BackwardStates,
        strategy::CheckpointStrategy,
    },
    grads::Gradients,
    ops::{Backward, Ops, OpsKind},
};
use burn_backend::tensor::FloatTensor;
use smallvec::SmallVec;

use super::{
    constant,
    rule::{Rule, Saved, Steps},
};
use crate::{
    adapters::work::Work,
    dispatch::abandon,
    extension::{AtenBackend, Primitive, Primitives, span},
};

/// Runs `work` on `inputs`, of which at least one is tracked, and adds its outputs to the graph.
pub(super) fn record<B: AtenBackend, C: CheckpointStrategy, const N: usize>(
    work: &Work,
    rule: &Rule,
    inputs: [FloatTensor<Autodiff<B, C>>; N],
    out: Option<Primitive<B>>,
) -> Checked<Primitives<Autodiff<B, C>>> {
    let ids = inputs.each_ref().map(|input| input.id());
    let saves_inputs = matches!(rule.saved, Saved::Inputs | Saved::InputsAndOutput);
    // The nodes come first, so that an input is already shared if the graph keeps it, and is free
    // to be overwritten if not.
    let prepare = |_| {
        let guards = inputs.each_ref().map(|input| input.node());
        let node = <Node as Backward<B, N>>::prepare::<C>(Node, guards);
        let node = if rule.recomputed {
            let again = Again::<B, N> { work: work.clone(), inputs: ids, backend: PhantomData };
            node.memory_bound().retro_forward(again).parents(&inputs)
        } else {
            node.compute_bound()
        };
        let OpsKind::Tracked(mut node) = node.stateful() else {
            unreachable!("an input is tracked")
        };
        if saves_inputs {
            for input in &inputs {
                node.checkpoint(input);
            }
        }
        node
    };
    let mut nodes = (0..rule.outputs).map(prepare).collect::<SmallVec<[_; 1]>>().into_iter();

    let inputs = inputs.into_iter().map(|input| Primitive::Float(input.into_primitive()));
    let outputs = work.run::<B>(inputs.collect(), out)?;
    let mut indices = (rule.saved == Saved::Indices).then(|| outputs[1].clone());
    let attach = |output: Primitive<B>| match (output, nodes.next()) {
        (Primitive::Float(tensor), Some(node)) => {
            let output = match rule.saved {
                Saved::Output | Saved::InputsAndOutput => Some(Primitive::Float(tensor.clone())),
                Saved::Indices => indices.take(),
                Saved::Nothing | Saved::Inputs => None,
            };
            let inputs = saves_inputs.then_some(ids);
            let state = State::<B, N> { steps: rule.steps.clone(), inputs, output };
            Primitive::<Autodiff<B, C>>::Float(node.finish(state, tensor))
        }
        (output, _) => constant::<B, C>(output),
    };
    Ok(outputs.into_iter().map(attach).collect())
}

#[derive(Debug)]
struct Node;

#[derive(Clone, Debug)]
struct State<B: AtenBackend, const N: usize> {
    steps: Steps,
    /// Saved inputs are the checkpointer's, which may compute them again rather than keep them.
    inputs: Option<[NodeId; N]>,
    output: Option<Primitive<B>>,
}

impl<B: AtenBackend, const N: usize> Backward<B, N> for Node {
    type State = State<B, N>;

    fn backward(
        self,
        ops: Ops<Self::State, N>,
        grads: &mut Gradients,
        checkpointer: &mut Checkpointer,
    ) {
        let State { steps, inputs, output } = ops.state;
        let mut tensors: Primitives<B> = vec![Primitive::Float(grads.consume::<B>(&ops.node))];
        for id in inputs.into_iter().flatten() {
            tensors.push(Primitive::Float(checkpointer.retrieve_node_output::<FloatTensor<B>>(id)));
        }
        tensors.extend(output);
        for step in &steps {
            tensors = rerun("backward", step, tensors);
        }
        for (parent, grad) in ops.parents.into_iter().zip(tensors) {
            if let Some(parent) = parent {
                grads.register::<B>(parent.id, float(grad));
            }
        }
    }
}

/// Computes an output that gradient checkpointing did not keep.
#[derive(Debug)]
struct Again<B, const N: usize> {
    work: Work,
    inputs: [NodeId; N],
    backend: PhantomData<B>,
}

impl<B: AtenBackend, const N: usize> RetroForward for Again<B, N> {
    fn forward(&self, states: &mut BackwardStates, out_node: NodeId) {
        let input = |id| Primitive::<B>::Float(states.get_state::<FloatTensor<B>>(id));
        let inputs = self.inputs.iter().map(input).collect();
        let output = rerun::<B>("recompute", &self.work, inputs).remove(0);
        states.save(out_node, float(output));
    }
}

/// Burn's backward pass cannot return an error. The arguments were checked on the way forward, so
/// only the device can fail here, as when it runs out of memory.
fn rerun<B: AtenBackend>(pass: &'static str, work: &Work, inputs: Primitives<B>) -> Primitives<B> {
    let _span = span(pass, work, inputs.iter().map(Primitive::shape));
    work.run::<B>(inputs, None).unwrap_or_else(|refusal| abandon(pass, refusal))
}

fn float<B: AtenBackend>(primitive: Primitive<B>) -> FloatTensor<B> {
    match primitive {
        Primitive::Float(tensor) => tensor,
        Primitive::Int(_) | Primitive::Bool(_) => unreachable!("only floats are in the graph"),
    }
}

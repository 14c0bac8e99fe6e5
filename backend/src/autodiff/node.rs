//! The node that a call or a view adds to Burn's graph.

use burn_aten_ops::{
    Checked,
    operator::{Gradient, Operation, Pass, Saved},
};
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

use super::{constant, into_inner, tracked};
use crate::{
    dispatch::panics::abandon,
    extension::{AtenBackend, Primitive, Primitives, run, span},
};

/// Runs `operation` on `inputs`, of which `N` are tracked, and adds its outputs to the graph.
pub(super) fn record<B: AtenBackend, C: CheckpointStrategy, const N: usize>(
    operation: Operation,
    gradient: &Gradient,
    inputs: Primitives<Autodiff<B, C>>,
    out: Option<Primitive<B>>,
) -> Checked<Primitives<Autodiff<B, C>>> {
    let mut parents = inputs.iter().enumerate().filter_map(|(at, x)| Some((at, tracked(x)?)));
    let parents: [_; N] = std::array::from_fn(|_| parents.next().expect("`N` inputs are tracked"));
    let parent_of = |input: &usize| parents.iter().position(|(at, _)| at == input);
    let of_inputs = gradient.passes.iter().flat_map(|pass| &pass.of_inputs);
    let receivers: SmallVec<_> = of_inputs.map(parent_of).collect();
    let all_saved = || gradient.passes.iter().flat_map(|pass| &pass.saved);
    let tensors = parents.map(|(_, tensor)| tensor);

    // The nodes come first, so that an input is already shared if the graph keeps it, and is free
    // to be overwritten if not.
    let prepare = |_| {
        let node = <Node as Backward<B, N>>::prepare::<C>(Node, tensors.map(|x| x.node()));
        let node = if gradient.recompute {
            let inputs = inputs.iter().map(Kept::of).collect();
            let recompute = Recompute::<B> { operation: operation.clone(), inputs };
            node.memory_bound().retro_forward(recompute).parents(tensors)
        } else {
            node.compute_bound()
        };
        let OpsKind::Tracked(mut node) = node.stateful() else {
            unreachable!("an input is tracked")
        };
        let keep = |saved: &Saved| {
            let Saved::Input(at) = *saved else { return None };
            if let Some(input) = tracked(&inputs[at]) {
                node.checkpoint(input);
            }
            Some(Kept::of(&inputs[at]))
        };
        let kept_inputs: SmallVec<[_; 2]> = all_saved().map(keep).collect();
        (node, kept_inputs)
    };
    let mut nodes = (0..gradient.outputs).map(prepare).collect::<SmallVec<[_; 1]>>().into_iter();

    let outputs = run::<B>(&operation, inputs.into_iter().map(into_inner::<B, C>).collect(), out)?;
    let attach = |output: &Primitive<B>| {
        let Some((node, kept_inputs)) = nodes.next() else {
            return constant::<B, C>(output.clone());
        };
        let keep = |(saved, input): (&Saved, Option<Kept<B>>)| {
            input.unwrap_or_else(|| {
                Kept::Tensor(
                    if let Saved::Output(at) = *saved { &outputs[at] } else { output }.clone(),
                )
            })
        };
        let saved = all_saved().zip(kept_inputs).map(keep).collect();
        let state = State { passes: gradient.passes.clone(), saved, receivers: receivers.clone() };
        Primitive::Float(node.finish(state, float(output.clone())))
    };
    Ok(outputs.iter().map(attach).collect())
}

/// A tensor of the forward pass.
#[derive(Clone, Debug)]
pub(super) enum Kept<B: AtenBackend> {
    /// A tracked input is the checkpointer's, which may compute it again rather than keep it.
    Node(NodeId),
    Tensor(Primitive<B>),
}

impl<B: AtenBackend> Kept<B> {
    fn of<C: CheckpointStrategy>(input: &Primitive<Autodiff<B, C>>) -> Self {
        tracked(input)
            .map_or_else(|| Self::Tensor(into_inner::<B, C>(input.clone())), |x| Self::Node(x.id()))
    }

    fn get(self, output_of: impl FnOnce(NodeId) -> FloatTensor<B>) -> Primitive<B> {
        match self {
            Self::Node(id) => Primitive::Float(output_of(id)),
            Self::Tensor(tensor) => tensor,
        }
    }
}

#[derive(Debug)]
struct Node;

/// A [`Gradient`] with its tensors.
#[derive(Clone, Debug)]
struct State<B: AtenBackend> {
    passes: SmallVec<[Pass; 1]>,
    /// Those of one pass after another, as are the receivers.
    saved: Vec<Kept<B>>,
    /// The parent that each result is the gradient of, unless its input is not tracked.
    receivers: SmallVec<[Option<usize>; 3]>,
}

impl<B: AtenBackend, const N: usize> Backward<B, N> for Node {
    type State = State<B>;

    fn backward(
        self,
        ops: Ops<Self::State, N>,
        grads: &mut Gradients,
        checkpointer: &mut Checkpointer,
    ) {
        let State { passes, saved, receivers } = ops.state;
        let (mut saved, mut receivers) = (saved.into_iter(), receivers.into_iter());
        // The last pass gets the gradient itself, and so may write over it.
        let grad = std::iter::repeat_n(grads.consume::<B>(&ops.node), passes.len());
        for (pass, grad) in passes.iter().zip(grad) {
            let retrieve = |kept: Kept<B>| kept.get(|id| checkpointer.retrieve_node_output(id));
            let mut tensors: Primitives<B> =
                saved.by_ref().take(pass.saved.len()).map(retrieve).collect();
            tensors.insert(pass.grad_at, Primitive::Float(grad));
            for operation in &pass.operations {
                tensors = rerun("backward", operation, tensors);
            }
            for (grad, receiver) in tensors.into_iter().zip(receivers.by_ref()) {
                if let Some(parent) = receiver.and_then(|at| ops.parents[at].as_ref()) {
                    grads.register::<B>(parent.id, float(grad));
                }
            }
        }
    }
}

/// Computes an output that gradient checkpointing did not keep.
#[derive(Debug)]
pub(super) struct Recompute<B: AtenBackend> {
    pub operation: Operation,
    pub inputs: Vec<Kept<B>>,
}

impl<B: AtenBackend> RetroForward for Recompute<B> {
    fn forward(&self, states: &mut BackwardStates, out_node: NodeId) {
        let inputs =
            self.inputs.iter().map(|kept| kept.clone().get(|id| states.get_state(&id))).collect();
        let output = rerun::<B>("recompute", &self.operation, inputs).remove(0);
        states.save(out_node, float(output));
    }
}

/// Burn's backward pass cannot return an error. The arguments were checked on the way forward, so
/// only the device can fail here, as when it runs out of memory.
pub(super) fn rerun<B: AtenBackend>(
    pass: &'static str,
    operation: &Operation,
    inputs: Primitives<B>,
) -> Primitives<B> {
    let _span = span(pass, operation, inputs.iter().map(Primitive::shape));
    run::<B>(operation, inputs, None).unwrap_or_else(|refusal| abandon(pass, refusal))
}

pub(super) fn float<B: AtenBackend>(primitive: Primitive<B>) -> FloatTensor<B> {
    match primitive {
        Primitive::Float(tensor) => tensor,
        Primitive::Int(_) | Primitive::Bool(_) => unreachable!("only floats are in the graph"),
    }
}

//! The tensors of one session, as a graph of deferred operations.
//!
//! An operation that may be part of a [chain](super::chains) waits as a recipe until something
//! needs its result. Any other runs at once. What autodiff keeps from inside a chain stays a recipe,
//! which takes no memory and lets the backward chain match too.
//!
//! A failure belongs to the tensors that depend on it. The other tensors are not harmed.

mod backlog;
mod compute;
mod interpreter;
mod memory;
mod node;
mod op;

use std::{
    collections::HashMap,
    rc::{Rc, Weak},
};

use burn::backend::DispatchTensor;
use burn_backend::{StreamId, TensorData};
use burn_ir::{
    BaseOperationIr, FloatOperationIr, IrVisitorMut, NumericOperationIr, OperationIr, TensorId,
    TensorIr, TensorStatus,
};

pub use self::{
    compute::Computer,
    interpreter::{Decorated, Interpreter},
    node::Node,
    op::Kind,
};
use self::{
    memory::{Holder, is_view},
    node::{Link, Outcome, Recipe},
};

/// The most deferred operations on any path. The longest formula has a quarter as many.
const MAX_DEPTH: usize = 128;

/// A result that nothing has used is computed after this many more operations have been deferred.
/// That is longer than any chain takes to arrive.
const MAX_WAIT: usize = 64;

/// The same for a parameter's gradient, which is small, and holds large tensors while it waits.
const MAX_WAIT_OF_GRADIENT: usize = 2;

/// A product of this rank may be part of attention, whose tensors are `[batch, heads, length, size]`.
const ATTENTION_RANK: usize = 4;

/// A client's work gives this, or the cause of its failure.
pub type Answer<T> = Result<T, String>;

pub struct Graph {
    computer: Computer,
    tensors: HashMap<TensorId, Link>,
}

impl Graph {
    pub fn new(interpreter: Box<dyn Interpreter>) -> Self {
        Self { computer: Computer::new(interpreter), tensors: HashMap::new() }
    }

    /// Says which of the client's threads the next calls come from.
    pub fn work_for(&self, stream: StreamId) {
        self.computer.stream.set(stream);
    }

    pub fn register(&mut self, mut operation: Box<OperationIr>) {
        match &*operation {
            OperationIr::Init(_) => return,
            OperationIr::Drop(tensor) => {
                self.remove(tensor.id);
                return self.bound_memory();
            }
            _ => {}
        }
        let Renumbered { inputs, outputs } = Renumbered::new(&mut operation);
        // One tensor can be two inputs, and either of them may be the one that frees it.
        let mut links: Vec<Link> = inputs.iter().map(|x| Link::new(self.node(x.id))).collect();
        inputs.iter().for_each(|x| self.release(x));
        links.iter().for_each(|input| input.was_used.set(true));
        if matches!(*operation, OperationIr::Float(_, FloatOperationIr::Matmul(_)))
            && links[0].buffer.is_held_by(Holder::Client)
            && let Some(twin) = self.twin_of_gelu(&links[0])
        {
            links[0] = Link::new(twin);
        }

        let first_op = op::Op::of(&operation, 0);
        let waits = self.prepare(first_op.map(|op| op.kind), &links);
        let deferred = links.iter().filter(|input| input.is_deferred());
        let depth = 1 + deferred.map(|input| input.depth).max().unwrap_or(0);
        let origin = match is_repeatable(&operation) {
            true => {
                let inputs: Vec<u64> = links.iter().map(|input| input.fingerprint).collect();
                self.computer.fingerprint((&operation, inputs))
            }
            false => self.computer.new_fingerprint(),
        };
        let viewed = links.first().filter(|_| is_view(&operation)).map(|input| &***input);
        let node = |(at, output): (usize, &TensorIr)| {
            let op = if at == 0 { first_op } else { op::Op::of(&operation, at) }.filter(|_| waits);
            let buffer = self.computer.memory.buffer(output, viewed);
            Node::new(output, buffer, op, origin.wrapping_add(at as u64), depth)
        };
        let nodes: Vec<Rc<Node>> = outputs.iter().enumerate().map(node).collect();
        let weak = Vec::from_iter(nodes.iter().map(Rc::downgrade)).into();
        let stream = self.computer.stream.get();
        let recipe = Rc::new(Recipe { operation, inputs: links, outputs: weak, stream });
        for (output, node) in outputs.iter().zip(&nodes) {
            node.defer(Rc::clone(&recipe));
            self.insert(output.id, Rc::clone(node));
            if waits {
                self.computer.backlog.push(node);
            }
        }

        match nodes.into_iter().next() {
            Some(first) if waits => {
                drop(recipe);
                self.postpone(first);
            }
            _ => self.computer.run(recipe),
        }
        self.bound_memory();
    }

    /// A second node for the result of a gelu, if `node` is one or a reshape of one.
    ///
    /// Autodiff keeps both the input and the result of a gelu, the widest tensors of a transformer. To
    /// save the result's memory, the next product reads this twin, which is freed after it. `node` stays
    /// a recipe until the backward pass needs it, or until a second product does.
    fn twin_of_gelu(&self, node: &Node) -> Option<Rc<Node>> {
        let recipe = node.recipe().filter(|_| !node.was_absorbed.get())?;
        let input = recipe.inputs.first()?;
        let input = match node.op?.kind {
            Kind::Gelu if input.buffer.is_held_by(Holder::Client) => input.node(),
            Kind::Reshape => self.twin_of_gelu(input)?,
            _ => return None,
        };
        node.was_absorbed.set(true);
        let tensor = &TensorIr::uninit(node.id, node.shape.clone(), node.dtype);
        let buffer = self.computer.memory.buffer(tensor, None);
        let twin = Node::new(tensor, buffer, node.op, node.fingerprint, node.depth);
        let (inputs, outputs) = (vec![Link::new(input)], vec![Rc::downgrade(&twin)].into());
        twin.defer(Rc::new(Recipe { inputs, outputs, ..Recipe::clone(&recipe) }));
        Some(twin)
    }

    /// Whether an operation is to wait. Computes those of its inputs that no formula looks into.
    fn prepare(&self, kind: Option<Kind>, inputs: &[Link]) -> bool {
        let (waits, needs_inputs) = match kind {
            None => (false, true),
            Some(Kind::Matmul) if !self.computer.interpreter.is_cpu() => (false, true),
            // No formula looks into the factors of a product, except attention's. Computing the others
            // now keeps the graph about one layer deep.
            Some(Kind::Matmul) => (true, inputs[0].shape.len() != ATTENTION_RANK),
            Some(Kind::Reshape) => (inputs[0].is_deferred(), false),
            Some(_) => (true, false),
        };
        if needs_inputs {
            self.computer.compute_all(inputs.iter().map(|input| &**input));
        }
        waits
    }

    /// Lets a new node wait, and computes the one that has waited too long.
    fn postpone(&self, node: Rc<Node>) {
        if node.depth >= MAX_DEPTH {
            return self.computer.compute(&node);
        }
        let mut recent = self.computer.recent.borrow_mut();
        recent.push_front(Rc::downgrade(&node));
        let unused = |age| recent.get(age).and_then(Weak::upgrade).filter(|x| !x.was_used.get());
        let due = [unused(MAX_WAIT), unused(MAX_WAIT_OF_GRADIENT).filter(|x| ends_a_gradient(x))];
        recent.truncate(MAX_WAIT);
        drop(recent);
        due.iter().flatten().for_each(|node| self.computer.compute(node));
    }

    /// A recipe holds its inputs, which the client may have dropped. If those take too much, this
    /// computes the client's results, and if that is not enough, all of its tensors.
    fn bound_memory(&self) {
        if self.computer.memory.is_over_budget() {
            self.settle();
        }
        if self.computer.memory.is_over_budget() {
            self.compute_each(|_| true);
        }
    }

    /// Computes the client's tensors, but for those from inside chains that have run.
    pub fn settle(&self) {
        self.compute_each(|node| !node.was_absorbed.get());
    }

    fn compute_each(&self, is_wanted: impl Fn(&Node) -> bool) {
        // The newest go first, so that the end of a chain is reached before its parts.
        for node in self.computer.backlog.nodes().iter().rev().filter_map(Weak::upgrade) {
            if node.buffer.is_held_by(Holder::Client) && is_wanted(&node) {
                self.computer.compute(&node);
            }
        }
    }

    /// Computes the client's results, and gives the thread's earliest failure that no read has reported.
    pub fn sync(&self) -> Answer<()> {
        self.settle();
        self.computer.take_unreported().map_or(Ok(()), |failure| Err(failure.cause.clone()))
    }

    pub fn upload(&mut self, id: TensorId, data: Answer<TensorData>) {
        let computer = &self.computer;
        let data = data.map_err(|cause| computer.fail(cause));
        let outcome = data.and_then(|data| computer.attempt(|| computer.interpreter.upload(data)));
        self.insert(id, self.computer.leaf(outcome));
    }

    /// Gives a tensor of the inner device an id.
    pub fn adopt(&mut self, id: TensorId, tensor: Answer<DispatchTensor>) {
        let outcome = tensor.map_err(|cause| self.computer.fail(cause));
        self.insert(id, self.computer.leaf(outcome));
    }

    pub fn alias(&mut self, new: TensorId, existing: TensorId) {
        self.insert(new, self.node(existing));
    }

    /// The tensor of the inner device.
    pub fn value(&mut self, tensor: &TensorIr) -> Answer<DispatchTensor> {
        let node = self.node(tensor.id);
        self.release(tensor);
        reported(self.computer.value(node))
    }

    pub fn read(&mut self, tensor: &TensorIr) -> Answer<TensorData> {
        let (x, computer) = (self.value(tensor)?, &self.computer);
        reported(computer.attempt(|| computer.interpreter.read(x)))
    }

    fn node(&self, id: TensorId) -> Rc<Node> {
        let unknown = || self.computer.fail(format!("the server has no tensor {}", id.value()));
        self.tensors.get(&id).map_or_else(|| self.computer.leaf(Err(unknown())), Link::node)
    }

    fn insert(&mut self, id: TensorId, node: Rc<Node>) {
        self.remove(id);
        node.buffer.hold(Holder::Client);
        self.tensors.insert(id, Link::new(node));
    }

    fn remove(&mut self, id: TensorId) {
        if let Some(node) = self.tensors.remove(&id) {
            node.buffer.release(Holder::Client);
        }
    }

    /// Frees the id, if this is its last use.
    fn release(&mut self, tensor: &TensorIr) {
        if tensor.status == TensorStatus::ReadWrite {
            self.remove(tensor.id);
        }
    }
}

/// Whether it is made as a parameter's gradient is. No chain waits long for what follows such a node.
fn ends_a_gradient(node: &Node) -> bool {
    match node.op.map(|op| op.kind) {
        Some(Kind::Matmul) => node.shape.len() != ATTENTION_RANK,
        kind => kind == Some(Kind::Reshape),
    }
}

fn reported<T>(outcome: Outcome<T>) -> Answer<T> {
    outcome.map_err(|failure| {
        failure.was_reported.set(true);
        failure.cause.clone()
    })
}

/// Whether the same inputs give the same outputs.
fn is_repeatable(operation: &OperationIr) -> bool {
    use {BaseOperationIr::Empty, OperationIr::*};
    !matches!(
        operation,
        Float(_, FloatOperationIr::Random(_))
            | NumericInt(_, NumericOperationIr::IntRandom(_))
            | BaseFloat(Empty(_))
            | BaseInt(Empty(_))
            | BaseBool(Empty(_))
    )
}

/// The tensors that an operation had before they were numbered anew: the inputs from 0, and the
/// outputs after them. Each input then has an id of its own, which the operation frees.
#[derive(Default)]
struct Renumbered {
    inputs: Vec<TensorIr>,
    outputs: Vec<TensorIr>,
}

impl Renumbered {
    const FIRST_OUTPUT: u64 = 1 << 32;

    fn new(operation: &mut OperationIr) -> Self {
        let mut this = Self::default();
        operation.visit_mut(&mut this);
        this
    }
}

impl IrVisitorMut for Renumbered {
    fn visit_tensor_mut(&mut self, tensor: &mut TensorIr) {
        let before = tensor.clone();
        if tensor.status == TensorStatus::NotInit {
            tensor.id = TensorId::new(Self::FIRST_OUTPUT + self.outputs.len() as u64);
            self.outputs.push(before);
        } else {
            (tensor.id, tensor.status) =
                (TensorId::new(self.inputs.len() as u64), TensorStatus::ReadWrite);
            self.inputs.push(before);
        }
    }
}

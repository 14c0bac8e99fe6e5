//! The tensors of one session, as a graph of deferred operations.
//!
//! An operation that may be part of a [chain](super::chains) waits as a recipe until something
//! needs its result. Any other runs at once. What autodiff keeps from inside a chain stays a recipe,
//! which takes no memory and lets the backward chain match too.
//!
//! A failure belongs to the tensors that depend on it. The other tensors are not harmed.

mod compute;
mod interpreter;
mod node;
mod op;

use std::{cmp::Reverse, collections::HashMap, rc::Rc};

use burn::backend::DispatchTensor;
use burn_backend::TensorData;
use burn_ir::{
    BaseOperationIr, FloatOperationIr, IrVisitorMut, NumericOperationIr, OperationIr, TensorId,
    TensorIr, TensorStatus,
};

use self::node::{Link, Outcome, Recipe};
pub use self::{
    compute::Computer,
    interpreter::{Decorated, Interpreter},
    node::Node,
    op::Kind,
};

/// The most deferred operations on any path. The longest formula has a quarter as many.
const MAX_DEPTH: usize = 128;

/// A result that nothing has used is computed after this many more operations have been deferred.
/// That is longer than any chain takes to arrive.
const PATIENCE: usize = 64;

/// The graph may hold a quarter more than the client's tensors would take, and this many bytes.
const SPARE_BYTES: u128 = 32 << 20;

/// A client's work gives this, or the cause of its failure.
pub type Answer<T> = Result<T, String>;

pub struct Graph {
    computer: Computer,
    tensors: HashMap<TensorId, Link>,
    /// The size of `tensors`, whether or not they are computed.
    client_bytes: u128,
}

impl Graph {
    pub fn new(interpreter: Box<dyn Interpreter>) -> Self {
        Self { computer: Computer::new(interpreter), tensors: HashMap::new(), client_bytes: 0 }
    }

    pub fn register(&mut self, mut operation: OperationIr) {
        match &operation {
            OperationIr::Init(_) => return,
            OperationIr::Drop(tensor) => {
                self.remove(tensor.id);
                return self.bound_memory();
            }
            _ => {}
        }
        let Renumbered { inputs, outputs, .. } = Renumbered::new(&mut operation);
        // One tensor can be two inputs, and either of them may be the one that frees it.
        let links: Vec<Link> = inputs.iter().map(|x| Link::new(self.node(x.id))).collect();
        inputs.iter().for_each(|x| self.release(x));
        links.iter().for_each(|input| input.was_used.set(true));

        let waits = self.prepare(&operation, &links);
        let deferred = links.iter().filter(|input| input.is_deferred());
        let depth = 1 + deferred.map(|input| input.depth).max().unwrap_or(0);
        let origin = match is_repeatable(&operation) {
            true => {
                let inputs: Vec<u64> = links.iter().map(|input| input.fingerprint).collect();
                self.computer.fingerprint((&operation, inputs))
            }
            false => self.computer.new_fingerprint(),
        };
        let node = |(at, output): (usize, &TensorIr)| {
            let op = waits.then(|| op::Op::of(&operation, at)).flatten();
            Node::new(output, op, origin.wrapping_add(at as u64), depth)
        };
        let nodes: Vec<Rc<Node>> = outputs.iter().enumerate().map(node).collect();
        let weak = Vec::from_iter(nodes.iter().map(Rc::downgrade)).into();
        let recipe = Rc::new(Recipe { operation, inputs: links, outputs: weak });
        for (output, node) in outputs.iter().zip(&nodes) {
            node.defer(Rc::clone(&recipe));
            self.insert(output.id, Rc::clone(node));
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

    /// Whether `operation` is to wait. Computes those of its inputs that no formula looks into.
    fn prepare(&self, operation: &OperationIr, inputs: &[Link]) -> bool {
        let kind = op::Op::of(operation, 0).map(|op| op.kind);
        let (waits, needs_inputs) = match kind {
            None => (false, true),
            Some(Kind::Matmul) if !self.computer.interpreter.is_cpu() => (false, true),
            // Only attention's factors are parts of chains. So a graph is seldom deeper than a layer.
            Some(Kind::Matmul) => (true, inputs[0].shape.len() != 4),
            Some(Kind::Reshape) => (inputs[0].is_deferred(), false),
            Some(_) => (true, false),
        };
        if needs_inputs {
            inputs.iter().for_each(|input| self.computer.compute(input));
        }
        waits
    }

    /// Lets a new node wait, and computes the one whose patience ends.
    fn postpone(&self, node: Rc<Node>) {
        if node.depth >= MAX_DEPTH {
            return self.computer.compute(&node);
        }
        let mut recent = self.computer.recent.borrow_mut();
        recent.push_back(Rc::downgrade(&node));
        let oldest = if recent.len() > PATIENCE { recent.pop_front() } else { None };
        drop(recent);
        if let Some(oldest) = oldest.and_then(|node| node.upgrade())
            && !oldest.was_used.get()
        {
            self.computer.compute(&oldest);
        }
    }

    /// A recipe holds its inputs, which the client may have dropped. If those take too much, this
    /// computes the client's results, and if that is not enough, all of its tensors.
    fn bound_memory(&self) {
        let is_over =
            || self.computer.computed_bytes.get() > self.client_bytes * 5 / 4 + SPARE_BYTES;
        if is_over() {
            self.settle();
        }
        if is_over() {
            self.compute_each(|_| true);
        }
    }

    /// Computes the client's tensors, but for those from inside chains that have run.
    pub fn settle(&self) {
        self.compute_each(|node| !node.was_absorbed.get());
    }

    fn compute_each(&self, is_wanted: impl Fn(&Node) -> bool) {
        let mut deferred = Vec::from_iter(self.tensors.iter().filter(|(_, x)| x.is_deferred()));
        // Ids ascend, so this reaches the end of a chain before its parts.
        deferred.sort_by_key(|&(id, _)| Reverse(id));
        for (_, node) in deferred.into_iter().filter(|(_, node)| is_wanted(node)) {
            self.computer.compute(node);
        }
    }

    /// Computes the client's results, and gives the earliest failure that no read has reported.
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
        self.client_bytes += node.bytes();
        self.tensors.insert(id, Link::new(node));
    }

    fn remove(&mut self, id: TensorId) {
        self.client_bytes -= self.tensors.remove(&id).map_or(0, |node| node.bytes());
    }

    /// Frees the id, if this is its last use.
    fn release(&mut self, tensor: &TensorIr) {
        if tensor.status == TensorStatus::ReadWrite {
            self.remove(tensor.id);
        }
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

/// The tensors that an operation had before they were numbered from 0, inputs first. Each input then
/// has an id of its own, which the operation frees.
struct Renumbered {
    inputs: Vec<TensorIr>,
    outputs: Vec<TensorIr>,
    input_count: usize,
}

impl Renumbered {
    fn new(operation: &mut OperationIr) -> Self {
        let input_count = operation.inputs().count();
        let mut this = Self { inputs: Vec::new(), outputs: Vec::new(), input_count };
        operation.visit_mut(&mut this);
        this
    }
}

impl IrVisitorMut for Renumbered {
    fn visit_tensor_mut(&mut self, tensor: &mut TensorIr) {
        let before = tensor.clone();
        if tensor.status == TensorStatus::NotInit {
            tensor.id = TensorId::new((self.input_count + self.outputs.len()) as u64);
            self.outputs.push(before);
        } else {
            (tensor.id, tensor.status) =
                (TensorId::new(self.inputs.len() as u64), TensorStatus::ReadWrite);
            self.inputs.push(before);
        }
    }
}

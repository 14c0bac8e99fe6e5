//! Gives nodes their values: by a rule if one matches, and else as Burn wrote them.

use std::{
    cell::{Cell, RefCell},
    cmp::Reverse,
    collections::{HashMap, VecDeque},
    hash::{BuildHasher, Hash, RandomState},
    panic::{AssertUnwindSafe, catch_unwind},
    rc::{Rc, Weak},
};

use burn_aten_ops::Checked;
use burn_backend::{StreamId, TensorMetadata};
use burn_ir::{TensorId, TensorIr};
use smallvec::SmallVec;

use super::{
    backlog::Backlog,
    interpreter::Interpreter,
    memory::Memory,
    node::{Failure, Link, Node, Outcome, Recipe},
};
use crate::{
    dispatch::{Tensors, panics::refusal_of},
    host::chains::{self, Found},
};

/// `sync` reports one failure. It needs a later one only if reads have reported all before that.
const MOST_UNREPORTED: usize = 64;

/// Runs the recipes of one graph on its device, and keeps the failures that they end in.
pub struct Computer {
    pub interpreter: Box<dyn Interpreter>,
    /// The nodes that were deferred last, newest first.
    pub recent: RefCell<VecDeque<Weak<Node>>>,
    pub backlog: Backlog,
    pub memory: Rc<Memory>,
    is_catching_up: Cell<bool>,
    /// The client's thread whose work is being done. Its `sync` hears of a failure, and no other does.
    pub stream: Cell<StreamId>,
    /// The failures that each thread may not have heard of, earliest first.
    unreported: RefCell<HashMap<StreamId, Vec<Rc<Failure>>>>,
    hasher: RandomState,
    serial: Cell<u64>,
}

impl Computer {
    pub fn new(interpreter: Box<dyn Interpreter>) -> Self {
        Self {
            interpreter,
            recent: RefCell::default(),
            backlog: Backlog::default(),
            memory: Rc::default(),
            is_catching_up: false.into(),
            stream: StreamId { value: 0 }.into(),
            unreported: RefCell::default(),
            hasher: RandomState::new(),
            serial: 0.into(),
        }
    }

    pub fn fingerprint(&self, origin: impl Hash) -> u64 {
        self.hasher.hash_one(origin)
    }

    /// The fingerprint of a tensor that equals no other.
    pub fn new_fingerprint(&self) -> u64 {
        self.fingerprint(self.serial.replace(self.serial.get() + 1))
    }

    /// A node for a tensor that no operation of this graph has made.
    pub fn leaf(&self, outcome: Outcome) -> Rc<Node> {
        let (shape, dtype) = match &outcome {
            Ok(x) => (x.shape(), x.dtype()),
            Err(_) => ([0].into(), burn_backend::DType::F32),
        };
        let tensor = TensorIr::uninit(TensorId::new(0), shape, dtype);
        let node =
            Node::new(&tensor, self.memory.buffer(&tensor, None), None, self.new_fingerprint(), 0);
        node.finish(outcome);
        node
    }

    pub fn value(&self, node: Rc<Node>) -> Outcome {
        self.compute(&node);
        node.into_outcome()
    }

    pub fn compute(&self, node: &Rc<Node>) {
        let Some(stream) = node.recipe().map(|recipe| recipe.stream) else { return };
        let caller = self.stream.replace(stream);
        // A rule with several results may need one of them for an input. That one gets no second search.
        if !node.was_searched.replace(true)
            && let Some(found) = chains::find(node, self)
        {
            self.run_chain(found);
        }
        if let Some(recipe) = node.recipe() {
            self.compute_all(recipe.inputs.iter().map(|input| &**input));
            if node.is_deferred() {
                self.run(recipe);
            }
        }
        self.stream.set(caller);
        if self.memory.is_over_peak() && !self.is_catching_up.replace(true) {
            self.catch_up(node);
            self.is_catching_up.set(false);
        }
    }

    /// Values that two results share pile up while the first is computed. This frees them, by doing
    /// the work that came before `latest` in the client's own order.
    fn catch_up(&self, latest: &Node) {
        for node in self.backlog.nodes().iter().filter_map(Weak::upgrade) {
            if node.id < latest.id && !node.was_absorbed.get() {
                self.compute(&node);
            }
        }
    }

    /// The deepest goes first. So a long sum holds one of its terms at a time, whichever side they are on.
    pub fn compute_all<'n>(&self, nodes: impl Iterator<Item = &'n Rc<Node>>) {
        let mut deferred: SmallVec<[_; 4]> = nodes.filter(|node| node.is_deferred()).collect();
        deferred.sort_by_key(|node| Reverse(node.depth));
        deferred.into_iter().for_each(|node| self.compute(node));
    }

    /// Runs an operation whose inputs are computed.
    pub fn run(&self, recipe: Rc<Recipe>) {
        let outputs: Vec<_> = recipe.outputs.borrow().iter().map(Weak::upgrade).collect();
        outputs.iter().flatten().for_each(|output| output.vacate());
        let Recipe { operation, inputs, .. } = Rc::unwrap_or_clone(recipe);
        let inputs = inputs.into_iter().map(|input| Link::node(&input)).collect();
        self.finish(outputs, inputs, |inputs| self.interpreter.run(*operation, inputs));
    }

    fn run_chain(&self, Found { rule, term, inputs, results }: Found) {
        self.compute_all(inputs.iter());
        let outputs: Vec<_> = results.into_iter().map(|y| y.is_deferred().then_some(y)).collect();
        outputs.iter().flatten().for_each(|output| output.vacate());
        let _span = rule.count(&term, inputs.iter().map(|input| input.shape.clone()));
        self.finish(outputs, inputs, |inputs| self.interpreter.evaluate(&term, inputs));
    }

    /// Gives `outputs` the results of `work`, or else its failure or that of an input.
    fn finish(
        &self,
        outputs: Vec<Option<Rc<Node>>>,
        inputs: Vec<Rc<Node>>,
        work: impl FnOnce(Tensors) -> Checked<Tensors>,
    ) {
        let inputs: Outcome<Tensors> = inputs.into_iter().map(Node::into_outcome).collect();
        let mut results =
            inputs.and_then(|inputs| self.attempt(|| work(inputs))).map(Vec::into_iter);
        for output in outputs {
            let outcome = match &mut results {
                Ok(results) => Ok(results.next().expect("each output has a result")),
                Err(failure) => Err(Rc::clone(failure)),
            };
            if let Some(output) = output {
                output.finish(outcome);
            }
        }
    }

    /// Runs work on the device, which may refuse it or panic.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Checked<T>) -> Outcome<T> {
        let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let refusal = refusal_of(panic);
            log::error!("a task panicked: {refusal}");
            Err(refusal)
        });
        outcome.map_err(|refusal| self.fail(refusal.to_string()))
    }

    pub fn fail(&self, cause: String) -> Rc<Failure> {
        let failure = Rc::new(Failure { cause, was_reported: false.into() });
        let mut of_all = self.unreported.borrow_mut();
        let unreported = of_all.entry(self.stream.get()).or_default();
        unreported.retain(|earlier| !earlier.was_reported.get());
        if unreported.len() < MOST_UNREPORTED {
            unreported.push(Rc::clone(&failure));
        }
        failure
    }

    pub fn take_unreported(&self) -> Option<Rc<Failure>> {
        let unreported = self.unreported.borrow_mut().remove(&self.stream.get())?;
        unreported.into_iter().find(|failure| !failure.was_reported.get())
    }
}

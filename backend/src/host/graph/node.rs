//! A tensor that is computed, or that is still a recipe.

use std::{
    cell::{Cell, RefCell},
    ops::Deref,
    rc::{Rc, Weak},
};

use burn::backend::DispatchTensor;
use burn_backend::{DType, Shape, StreamId};
use burn_ir::{OperationIr, TensorId, TensorIr};

use super::{
    memory::{Buffer, Holder},
    op::Op,
};

/// Why a tensor has no value. Every tensor that depends on it shares this.
pub struct Failure {
    pub cause: String,
    pub was_reported: Cell<bool>,
}

pub type Outcome<T = DispatchTensor> = Result<T, Rc<Failure>>;

/// An operation that has not run yet.
#[derive(Clone)]
pub struct Recipe {
    /// The ids of its inputs are their positions, and those of its outputs ascend.
    pub operation: Box<OperationIr>,
    pub inputs: Vec<Link>,
    pub outputs: RefCell<Vec<Weak<Node>>>,
    /// The client's thread that asked for it.
    pub stream: StreamId,
}

#[allow(
    clippy::large_enum_variant,
    reason = "it lies in an `Rc`, and a box would cost a second allocation"
)]
enum State {
    Deferred(Rc<Recipe>),
    Done(Outcome),
    /// Its kernel is running, or its value has gone to its last user.
    Vacant,
}

pub struct Node {
    /// The id that the client gave it. Ids ascend.
    pub id: TensorId,
    pub shape: Shape,
    pub dtype: DType,
    pub buffer: Rc<Buffer>,
    /// What makes it, if a formula may have that.
    pub op: Option<Op>,
    /// A hash of how it is made. Gradient checkpointing makes a tensor anew, with the same one.
    pub fingerprint: u64,
    /// The most deferred operations on a path to it, when it was made.
    pub depth: usize,
    /// Whether an operation has taken it as an input.
    pub was_used: Cell<bool>,
    /// Whether it lay inside a chain that has run. Autodiff keeps such tensors for the backward chain.
    pub was_absorbed: Cell<bool>,
    /// Whether a forward chain has done without it, and would cost as much again for a second use.
    pub was_skipped: Cell<bool>,
    /// Whether the search for its rule has begun.
    pub was_searched: Cell<bool>,
    state: RefCell<State>,
    links: Cell<usize>,
    was_finished: Cell<bool>,
}

impl Node {
    /// A node with neither a value nor a recipe yet.
    pub fn new(
        tensor: &TensorIr,
        buffer: Rc<Buffer>,
        op: Option<Op>,
        fingerprint: u64,
        depth: usize,
    ) -> Rc<Self> {
        Rc::new(Self {
            id: tensor.id,
            shape: tensor.shape.clone(),
            dtype: tensor.dtype,
            buffer,
            op,
            fingerprint,
            depth,
            was_used: false.into(),
            was_absorbed: false.into(),
            was_skipped: false.into(),
            was_searched: false.into(),
            state: State::Vacant.into(),
            links: 0.into(),
            was_finished: false.into(),
        })
    }

    pub fn recipe(&self) -> Option<Rc<Recipe>> {
        match &*self.state.borrow() {
            State::Deferred(recipe) => Some(Rc::clone(recipe)),
            _ => None,
        }
    }

    pub fn is_deferred(&self) -> bool {
        matches!(*self.state.borrow(), State::Deferred(_))
    }

    /// Whether more than one recipe or id holds it.
    pub fn is_shared(&self) -> bool {
        self.links.get() > 1
    }

    pub fn defer(&self, recipe: Rc<Recipe>) {
        self.state.replace(State::Deferred(recipe));
    }

    /// Lets go of its recipe, so that a kernel may write over an input that nothing else holds.
    pub fn vacate(&self) {
        self.state.replace(State::Vacant);
    }

    /// Gives it its outcome. Its buffer then counts for as long as it lives.
    pub fn finish(&self, outcome: Outcome) {
        self.state.replace(State::Done(outcome));
        if !self.was_finished.replace(true) {
            self.buffer.hold(Holder::Value);
        }
    }

    /// The outcome of a finished node. The last holder gets the only handle to the tensor.
    pub fn into_outcome(self: Rc<Self>) -> Outcome {
        if Rc::strong_count(&self) == 1 {
            if let State::Done(outcome) = self.state.replace(State::Vacant) {
                return outcome;
            }
        } else if let State::Done(outcome) = &*self.state.borrow() {
            return outcome.clone();
        }
        unreachable!("a node is computed before it is used")
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if self.was_finished.get() {
            self.buffer.release(Holder::Value);
        }
    }
}

/// How a recipe or a client's id holds a node. [`Node::is_shared`] counts these, and not the plain `Rc`s
/// that the search and the computation take for a moment.
pub struct Link(Rc<Node>);

impl Link {
    pub fn new(node: Rc<Node>) -> Self {
        node.links.update(|links| links + 1);
        Self(node)
    }

    pub fn node(&self) -> Rc<Node> {
        Rc::clone(&self.0)
    }
}

impl Clone for Link {
    fn clone(&self) -> Self {
        Self::new(self.node())
    }
}

impl Deref for Link {
    type Target = Rc<Node>;

    fn deref(&self) -> &Rc<Node> {
        &self.0
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.0.links.update(|links| links - 1);
    }
}

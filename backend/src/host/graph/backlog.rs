//! The nodes that wait, in the order in which the client asked for them.

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
};

use super::node::Node;

/// A list shorter than this is not worth pruning.
const SHORT: usize = 64;

#[derive(Default)]
pub struct Backlog {
    /// Some of these have been computed or dropped since they came.
    nodes: RefCell<Vec<Weak<Node>>>,
    /// How many were left by the last pruning.
    kept: Cell<usize>,
}

impl Backlog {
    pub fn push(&self, node: &Rc<Node>) {
        if self.nodes.borrow().len() >= SHORT.max(2 * self.kept.get()) {
            self.prune();
        }
        self.nodes.borrow_mut().push(Rc::downgrade(node));
    }

    /// Oldest first. They are weak, so that a node is freed when its last user has run.
    pub fn nodes(&self) -> Vec<Weak<Node>> {
        self.prune();
        self.nodes.borrow().clone()
    }

    fn prune(&self) {
        let mut nodes = self.nodes.borrow_mut();
        nodes.retain(|node| node.upgrade().is_some_and(|node| node.is_deferred()));
        self.kept.set(nodes.len());
    }
}

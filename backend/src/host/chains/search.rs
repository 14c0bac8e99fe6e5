//! Matches formulas against deferred nodes, by backtracking.
//!
//! Each step takes what is left to do as `then`, and tries its next choice if that fails.

use std::{cell::RefCell, rc::Rc};

use burn::backend::DispatchTensor;
use burn_aten_ops::shape::DimSet;
use burn_backend::DType;

use super::formula::{Form, Formula};
use crate::{
    decorator::term::{Term, spec},
    host::graph::{Computer, Kind, Node},
};

/// A kernel's inputs are all held at once, so a sum with more other terms is left to its parts.
const MOST_OTHER_TERMS: usize = 8;

type Then<'t, 'c> = &'t mut dyn FnMut(&mut Match<'c>) -> bool;

/// The nodes that formulas stand for.
pub struct Match<'c> {
    pub computer: &'c Computer,
    /// The first is the node that the search began with.
    pub(super) bound: Vec<(Formula, Rc<Node>)>,
    /// The terms that a sum at the end of the chain has beyond its formula's.
    pub(super) other_terms: Vec<Rc<Node>>,
    /// The inputs of the term that is being built.
    pub(super) inputs: RefCell<Vec<Rc<Node>>>,
    dims: Option<DimSet>,
}

/// For the rules, once their formulas have matched.
impl Match<'_> {
    /// There is none for an operation that may be left out, and was.
    pub fn node(&self, formula: Formula) -> Option<&Rc<Node>> {
        self.bound.iter().find(|(bound, _)| *bound == formula).map(|(_, node)| node)
    }

    /// The shape of the chain's result.
    pub fn shape(&self) -> &[usize] {
        &self.bound[0].1.shape
    }

    pub fn number(&self, formula: Formula) -> Option<f64> {
        Some(self.node(formula)?.op?.number)
    }

    /// The dims that all of the chain's operations work along.
    pub fn dims(&self) -> Option<DimSet> {
        self.dims
    }

    pub fn dim(&self) -> Option<usize> {
        self.dims?.iter().next().filter(|&dim| self.dims == Some(DimSet::one(dim)))
    }

    /// Whether two scalars differ by no more than the chain's result can show.
    pub fn is_same(&self, a: f64, b: f64) -> bool {
        let epsilon = if self.bound[0].1.dtype == DType::F64 { f64::EPSILON } else { 1.2e-7 };
        a == b || (a - b).abs() <= 2.0 * epsilon * a.abs().min(b.abs())
    }

    /// The tensor, as an input of the rule's term.
    pub fn input(&self, formula: Formula) -> Option<Term> {
        self.input_of(Rc::clone(self.node(formula)?))
    }

    pub fn input_of(&self, node: Rc<Node>) -> Option<Term> {
        let (spec, mut inputs) = (spec(&node.shape, node.dtype)?, self.inputs.borrow_mut());
        inputs.push(node);
        Some(Term::input(inputs.len() - 1, spec))
    }

    /// The tensor now, for a rule that depends on its values.
    pub fn value(&self, formula: Formula) -> Option<DispatchTensor> {
        self.computer.value(Rc::clone(self.node(formula)?)).ok()
    }
}

impl<'c> Match<'c> {
    pub(super) fn new(computer: &'c Computer) -> Self {
        let (bound, other_terms, inputs) = Default::default();
        Self { computer, bound, other_terms, inputs, dims: None }
    }

    pub(super) fn fit(&mut self, formula: Formula, node: &Rc<Node>, then: Then<'_, 'c>) -> bool {
        if let Some((_, bound)) = self.bound.iter_mut().find(|(bound, _)| *bound == formula) {
            if bound.fingerprint != node.fingerprint {
                return false;
            }
            // Of a tensor and its copy from gradient checkpointing, one may be there already.
            if matches!(formula.0, Form::Variable) && !node.is_deferred() {
                *bound = Rc::clone(node);
            }
            return then(self);
        }
        let (bound, dims) = (self.bound.len(), self.dims);
        self.bound.push((formula, Rc::clone(node)));
        let fits = match formula.0 {
            Form::Variable => then(self),
            Form::Apply { kind, number, operands } => {
                self.fit_operation(*kind, *number, operands, node, then)
            }
            Form::Maybe(operation) => {
                let Form::Apply { operands, .. } = operation.0 else {
                    unreachable!("only an operation can be left out")
                };
                self.fit(*operation, node, then) || self.fit(operands[0], node, then)
            }
            Form::Terms(formulas) => {
                let mut terms = Vec::new();
                add_terms(node, &mut terms)
                    && terms.len() <= formulas.len() + MOST_OTHER_TERMS
                    && self.fit_terms(formulas, terms, bound == 0, then)
            }
        };
        if !fits {
            self.bound.truncate(bound);
            self.dims = dims;
        }
        fits
    }

    fn fit_operation(
        &mut self,
        kind: Kind,
        number: Option<f64>,
        operands: &[Formula],
        node: &Node,
        then: Then<'_, 'c>,
    ) -> bool {
        let Some(op) = node.op.filter(|op| op.kind == kind) else { return false };
        let Some(recipe) = node.recipe() else { return false };
        if number.is_some_and(|number| !self.is_same(number, op.number))
            || op.dims.is_some_and(|dims| *self.dims.get_or_insert(dims) != dims)
        {
            return false;
        }
        let mut inputs: Vec<&Rc<Node>> = recipe.inputs.iter().map(|input| &**input).collect();
        if self.fit_each(operands, &inputs, then) {
            return true;
        }
        inputs.reverse();
        matches!(kind, Kind::Add | Kind::Mul)
            && inputs[0].fingerprint != inputs[1].fingerprint
            && self.fit_each(operands, &inputs, then)
    }

    fn fit_each(&mut self, formulas: &[Formula], nodes: &[&Rc<Node>], then: Then<'_, 'c>) -> bool {
        let Some((&first, formulas)) = formulas.split_first() else { return then(self) };
        self.fit(first, nodes[0], &mut |this| this.fit_each(formulas, &nodes[1..], then))
    }

    fn fit_terms(
        &mut self,
        formulas: &[Formula],
        terms: Vec<Rc<Node>>,
        is_end: bool,
        then: Then<'_, 'c>,
    ) -> bool {
        let Some((&first, formulas)) = formulas.split_first() else {
            if is_end {
                self.other_terms = terms;
                return then(self);
            }
            return terms.is_empty() && then(self);
        };
        (0..terms.len()).any(|at| {
            self.fit(first, &terms[at], &mut |this| {
                let others = [&terms[..at], &terms[at + 1..]].concat();
                this.fit_terms(formulas, others, is_end, then)
            })
        })
    }

    /// Fits each of `formulas`: to its node if it has one, and else to one that was deferred lately.
    pub(super) fn fit_among_recent(&mut self, formulas: &[Formula], then: Then<'_, 'c>) -> bool {
        let Some((&first, formulas)) = formulas.split_first() else { return then(self) };
        if self.node(first).is_some() {
            return self.fit_among_recent(formulas, then);
        }
        let recent: Vec<_> = self.computer.recent.borrow().iter().cloned().collect();
        recent
            .iter()
            .filter_map(|node| node.upgrade())
            .any(|node| self.fit(first, &node, &mut |this| this.fit_among_recent(formulas, then)))
    }
}

/// Lists the terms of `node`, if it is a deferred sum. A partial sum that is used elsewhere is one term.
fn add_terms(node: &Node, terms: &mut Vec<Rc<Node>>) -> bool {
    let is_sum = node.op.is_some_and(|op| op.kind == Kind::Add);
    let Some(recipe) = node.recipe().filter(|_| is_sum) else { return false };
    for input in &recipe.inputs {
        if input.is_shared() || !add_terms(input, terms) {
            terms.push(input.node());
        }
    }
    true
}

//! Burn takes softmax, the norms and more apart into chains of small operations. This puts them
//! together again.
//!
//! `rules.rs` is the table of chains, `formula.rs` the language that it is written in, and
//! `kernels.rs` has the longer of the terms that replace them. `search.rs` does the matching.

mod formula;
mod kernels;
mod rules;
mod search;

use std::{rc::Rc, sync::LazyLock};

use burn_aten_ops::operators::arithmetic::Binary;
use burn_backend::Shape;
use tracing::span::EnteredSpan;

use self::{
    formula::{Form, Formula},
    search::Match,
};
use super::graph::{Computer, Kind, Node};
use crate::decorator::{
    counters::{Counter, Route},
    term::{Term, spec},
    translation::arithmetic,
};

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(rules::table);

/// The term that replaces a match, if the match meets the rule's other conditions.
type Kernel = dyn Fn(&Match) -> Option<Term> + Send + Sync;

pub struct Rule {
    /// The formula of each tensor that the kernel gives.
    results: Vec<Formula>,
    kernel: Box<Kernel>,
    needs_cpu: bool,
    matches: Counter,
    /// Those of Burn's methods that a match stands for.
    methods: Vec<Counter>,
}

impl Rule {
    fn new<const N: usize>(
        name: &'static str,
        results: [Formula; N],
        kernel: impl Fn(&Match) -> Option<Term> + Send + Sync + 'static,
    ) -> Self {
        let (results, kernel) = (results.into(), Box::new(kernel));
        let matches = Counter::new(Route::Matched, name);
        Self { results, kernel, needs_cpu: false, matches, methods: Vec::new() }
    }

    /// A GPU's products are Burn's, and Burn fuses element-wise work there by itself.
    fn on_cpu(self) -> Self {
        Self { needs_cpu: true, ..self }
    }

    /// Counts each match as a call of `method` that our kernels took.
    fn counted_as(mut self, method: &'static str) -> Self {
        self.methods.push(Counter::new(Route::Taken, method));
        self
    }

    /// Counts a match, and opens its span.
    pub fn count(
        &'static self,
        term: &Term,
        shapes: impl Iterator<Item = Shape>,
    ) -> Option<EnteredSpan> {
        self.methods.iter().for_each(Counter::count);
        self.matches.take(term, shapes)
    }

    /// The term for a match of the formulas, if it gives what the chain does.
    fn replace(&'static self, found: &Match) -> Option<Found> {
        found.inputs.take();
        let mut term = (self.kernel)(found)?;
        let results: Vec<_> =
            self.results.iter().map(|&y| found.node(y).cloned()).collect::<Option<_>>()?;
        // The formulas say nothing of shapes. An operand that broadcasts in another way shows here.
        let specs = results.iter().map(|y| spec(&y.shape, y.dtype));
        if !specs.eq(term.results().iter().cloned().map(Some)) {
            return None;
        }
        for other in &found.other_terms {
            term = arithmetic(term, Binary::Add, found.input_of(Rc::clone(other))?)?;
        }
        for (formula, node) in &found.bound {
            if let (Form::Apply { .. } | Form::Terms(_), Some(recipe)) = (formula.0, node.recipe())
            {
                let outputs = recipe.outputs.borrow();
                outputs.iter().filter_map(|y| y.upgrade()).for_each(|y| y.was_absorbed.set(true));
            }
        }
        Some(Found { rule: self, term, inputs: found.inputs.take(), results })
    }
}

/// A chain, and what replaces it.
pub struct Found {
    pub rule: &'static Rule,
    pub term: Term,
    pub inputs: Vec<Rc<Node>>,
    pub results: Vec<Rc<Node>>,
}

/// The chain of the first rule that gives `node`.
pub fn find(node: &Rc<Node>, computer: &Computer) -> Option<Found> {
    let (kind, is_cpu) = (node.op?.kind, computer.interpreter.is_cpu());
    let ends_alike = |formula: &Formula| match formula.0 {
        Form::Apply { kind: last, .. } => *last == kind,
        _ => kind == Kind::Add,
    };
    let mut found = None;
    for rule in RULES.iter().filter(|rule| is_cpu || !rule.needs_cpu) {
        for &result in rule.results.iter().filter(|result| ends_alike(result)) {
            Match::new(computer).fit(result, node, &mut |partial| {
                partial.fit_among_recent(&rule.results, &mut |whole| {
                    found = rule.replace(whole);
                    found.is_some()
                })
            });
            if found.is_some() {
                return found;
            }
        }
    }
    None
}

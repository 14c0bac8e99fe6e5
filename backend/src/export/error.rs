//! Why an archive does not load, or a program does not run.

use std::{collections::BTreeSet, fmt::Display, io};

use crate::registry::names::shortened;

/// A message lists this many causes of one kind, and counts the others.
const MOST_LISTED: usize = 100;

/// Why an archive does not load, or a program does not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields hold")]
pub enum Error {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is damaged, is beyond a limit, or is no archive of PyTorch's.
    #[error("the archive cannot be read: {reason}")]
    #[non_exhaustive]
    Unreadable { reason: String },
    /// The archive is sound, but holds what does not run here. These are all the causes.
    #[error("the archive cannot run: {}", all_causes(missing_operators, other_causes))]
    #[non_exhaustive]
    Unsupported { missing_operators: Vec<String>, other_causes: Vec<String> },
    /// A weight does not fit the device or its memory.
    #[error("weight {name}: {cause}")]
    #[non_exhaustive]
    Weight { name: String, cause: crate::ErrorKind },
    /// An input is missing or unknown, or is not what the program was exported for.
    #[error("input {name}: {reason}")]
    #[non_exhaustive]
    Input { name: String, reason: String },
    /// An operator refused the arguments that this node of the graph gave it.
    #[error("node {node}: {cause}")]
    #[non_exhaustive]
    Operator { node: String, cause: crate::Error },
}

pub(super) fn unreadable(reason: impl Display) -> Error {
    Error::Unreadable { reason: message(reason) }
}

/// A cause that may quote an archive, fit to be shown.
fn message(cause: impl Display) -> String {
    printable(&cause.to_string(), 500)
}

/// A name from an archive, fit to be shown.
pub(super) fn shown(name: &str) -> String {
    printable(&shortened(name), usize::MAX)
}

/// The start of `text`, with nothing in it that a terminal would obey.
pub(super) fn printable(text: &str, most: usize) -> String {
    let visible = |c: char| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c };
    text.chars().take(most).map(visible).collect()
}

/// What keeps an archive from running, gathered so that one refusal names it all.
#[derive(Clone, Debug, Default)]
pub(super) struct Causes {
    missing_operators: BTreeSet<String>,
    others: BTreeSet<String>,
}

impl Causes {
    pub fn add_missing(&mut self, operator: &str) {
        self.missing_operators.insert(shown(operator));
    }

    pub fn add(&mut self, cause: impl Display) {
        self.others.insert(message(cause));
    }

    pub fn into_result(self) -> Result<(), Error> {
        if self.missing_operators.is_empty() && self.others.is_empty() {
            return Ok(());
        }
        Err(Error::Unsupported {
            missing_operators: self.missing_operators.into_iter().collect(),
            other_causes: self.others.into_iter().collect(),
        })
    }
}

/// The refusal for a cause that leaves nothing else to examine.
pub(super) fn unsupported(cause: impl Display) -> Error {
    let other_causes = vec![message(cause)];
    Error::Unsupported { missing_operators: Vec::new(), other_causes }
}

fn all_causes(missing_operators: &[String], others: &[String]) -> String {
    let missing = (!missing_operators.is_empty())
        .then(|| format!("operators are missing: {}", listed(missing_operators, ", ")));
    let others = (!others.is_empty()).then(|| listed(others, "; "));
    missing.into_iter().chain(others).collect::<Vec<_>>().join("; ")
}

pub(super) fn listed(items: &[String], separator: &str) -> String {
    match items.split_at_checked(MOST_LISTED) {
        Some((first, rest @ [_, ..])) => {
            format!("{} and {} more", first.join(separator), rest.len())
        }
        _ => items.join(separator),
    }
}

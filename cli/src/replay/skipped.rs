//! The recorder's notes of the calls that it did not write, added up.

use std::{cmp::Reverse, collections::BTreeMap, fmt};

use super::json::Json;

/// The number of calls by reason and by operator. It displays as one line for each reason.
#[derive(Default)]
pub(super) struct Skipped(BTreeMap<String, BTreeMap<String, u64>>);

impl Skipped {
    pub(super) fn add(&mut self, note: Json<'_>) -> Result<(), String> {
        let read = || {
            let [operator, calls, reason] = note.fields(["operator", "calls", "reason"])?;
            Some((operator?.string()?, calls?.integer::<u32>()?, reason?.string()?))
        };
        let (operator, calls, reason) = read().ok_or_else(|| {
            format!("skipped needs an \"operator\", a count of \"calls\" and a \"reason\": {note}")
        })?;
        let operators = self.0.entry(reason.into_owned()).or_default();
        *operators.entry(operator.into_owned()).or_default() += u64::from(calls);
        Ok(())
    }

    pub(super) fn total(&self) -> u64 {
        self.0.values().flat_map(BTreeMap::values).sum()
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (reason, operators) in &self.0 {
            let mut counts: Vec<_> = operators.iter().collect();
            counts.sort_by_key(|&(_, calls)| Reverse(calls));
            let list: Vec<_> =
                counts.iter().map(|(name, calls)| format!("{name} ({calls})")).collect();
            let total: u64 = operators.values().sum();
            let noun = if total == 1 { "call" } else { "calls" };
            writeln!(f, "the recorder skipped {total} {noun}, {reason}: {}", list.join(", "))?;
        }
        Ok(())
    }
}

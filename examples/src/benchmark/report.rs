//! The report as text or Markdown. Each row's times are printed as soon as they are measured.

use std::io::{Result, Write, stdout};

use burn_aten_bench::{
    profile::Profile,
    table::{Column, Table, duration},
    targets::Verdict,
};

use super::{
    agreement::Rule,
    contenders::{Contender, DECORATED, OURS, STOCK, TORCH},
    measure::Row,
};

const LABEL: usize = 50;
const FIGURE: usize = 10;
/// A profile names this many operators, and adds up the others.
const TOP: usize = 8;
const PROFILE: &[Column] =
    &[(OURS, 34), ("time", 8), ("share", 5), (TORCH, 58), ("time", 8), ("share", 5)];

pub struct Report {
    table: Table,
    /// The contenders' columns, ours first.
    columns: Vec<&'static str>,
}

impl Report {
    pub fn new(table: Table, contenders: &[Contender]) -> Self {
        let mut columns: Vec<_> = contenders.iter().map(|contender| contender.column).collect();
        columns.dedup();
        Self { table, columns }
    }

    pub fn begin(&self, setting: &[String]) -> Result<()> {
        self.table.notes(setting)?;
        self.table.heading(&self.time_columns())
    }

    pub fn row(&self, row: &Row) -> Result<()> {
        let time = |column: &&str| row.best(column)?.seconds.map(duration);
        let ratio = |column: &&str| row.speedup(column).map(|ratio| format!("{ratio:.2}×"));
        let bandwidth = row.share_of_bandwidth();
        let decorated = |other| {
            row.ratio(DECORATED, other).map(|ratio| format!("{DECORATED} {ratio:.2}× {other}"))
        };
        let notes = [
            row.disagreement().map(|_| "WRONG".to_owned()),
            bandwidth.map(|share| format!("{} of read bandwidth", percent(share))),
            decorated(TORCH),
            decorated(STOCK),
        ];
        let mut cells = vec![row.label.clone()];
        cells.extend(self.columns.iter().map(time).map(or_dash));
        cells.extend(self.columns[1..].iter().map(ratio).map(or_dash));
        cells.push(notes.into_iter().flatten().collect::<Vec<_>>().join(", "));
        self.table.line(&self.time_columns(), &cells)
    }

    pub fn end(&self, rows: &[Row], verdicts: &[Verdict]) -> Result<()> {
        self.memory(rows)?;
        rows.iter().try_for_each(|row| self.profiles(row))?;
        writeln!(stdout(), "\nOutputs:\n")?;
        self.table.notes(&rows.iter().map(agreement).collect::<Vec<_>>())?;
        self.table.verdicts(verdicts)?;
        writeln!(stdout(), "\nNotes:\n")?;
        self.table.notes(&rows.iter().filter_map(bandwidth).collect::<Vec<_>>())?;
        self.table.notes(&[
            "PyTorch's time and its memory are each the best among its processes.",
            "Peak memory is all that a process had in main memory, loading and our pool included.",
            "Stock Flex's products use AVX-512 here where there is any: burn-aten turns that on \
             in the `gemm` crate, which both use.",
            "The targets are set for the default models on a CPU.",
        ].map(str::to_owned))
    }

    fn time_columns(&self) -> Vec<(String, usize)> {
        let mut columns = vec![("row".to_owned(), LABEL)];
        columns.extend(self.columns.iter().map(|&column| (column.to_owned(), width(column))));
        columns.extend(
            self.columns[1..]
                .iter()
                .map(|column| (format!("vs {column}"), FIGURE.max(column.len() + 3))),
        );
        columns.push(("note".to_owned(), 0));
        columns
    }

    fn memory(&self, rows: &[Row]) -> Result<()> {
        let mut columns = vec![("peak memory", LABEL)];
        columns.extend(self.columns.iter().map(|&column| (column, width(column))));
        columns.push(("note", 0));
        self.table.heading(&columns)?;
        for row in rows {
            let peak = |column: &&str| row.leanest(column)?.peak_memory.map(megabytes);
            let libraries = row.leanest(TORCH).and_then(|torch| torch.memory_at_start);
            let note = libraries.map(|bytes| format!("PyTorch's libraries: {}", megabytes(bytes)));
            let mut cells = vec![row.label.clone()];
            cells.extend(self.columns.iter().map(peak).map(or_dash));
            cells.push(note.unwrap_or_default());
            self.table.line(&columns, &cells)?;
        }
        Ok(())
    }

    /// Ours beside PyTorch's.
    fn profiles(&self, row: &Row) -> Result<()> {
        let side = |column: &str, rest: &str| {
            let profile = row.best(column).and_then(|entry| entry.profile.as_ref());
            profile.map(|profile| shares(profile, rest)).unwrap_or_default()
        };
        let ours = side(OURS, "Burn's own operators, and the rest");
        let torch = side(TORCH, "Python, and the profiler");
        if ours.is_empty() {
            return Ok(());
        }
        writeln!(stdout(), "\nWhere the time goes in {}:", row.label)?;
        let columns = if torch.is_empty() { &PROFILE[..3] } else { PROFILE };
        self.table.heading(columns)?;
        for at in 0..ours.len().max(torch.len()) {
            let cells = [&ours, &torch].map(|side| side.get(at).cloned().unwrap_or_default());
            self.table.line(columns, &cells.as_flattened()[..columns.len()])?;
        }
        Ok(())
    }
}

/// The name, time and share of the slowest operators, of the others, and of the time between them.
fn shares(profile: &Profile, rest: &str) -> Vec<[String; 3]> {
    let mut parts: Vec<(&str, f64)> =
        profile.operators.iter().map(|(name, &seconds)| (name.as_str(), seconds)).collect();
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    let in_operators: f64 = profile.operators.values().sum();
    if parts.len() > TOP {
        let others: f64 = parts.drain(TOP..).map(|(_, seconds)| seconds).sum();
        parts.push(("other operators", others));
    }
    parts.push((rest, (profile.total - in_operators).max(0.0)));
    let cells = |(name, seconds): (&str, f64)| {
        [name.to_owned(), duration(seconds), percent(seconds / profile.total)]
    };
    parts.into_iter().map(cells).collect()
}

fn agreement(row: &Row) -> String {
    let Rule { what, tolerance, .. } = Rule::of(row.task);
    let reference = row.reference;
    let ours = [OURS, DECORATED].into_iter().filter_map(|column| row.best(column));
    let gap = ours.map(|entry| entry.agreement.largest_gap).fold(0.0, f64::max);
    let outcome = match row.disagreement() {
        Some(how) => format!("WRONG, {how}"),
        None if row.entries.iter().all(|entry| matches!(entry.column, OURS | DECORATED)) => {
            format!("{what} are finite, and no other library checked them")
        }
        None if tolerance == 0.0 => format!("{what} equal those of {reference}"),
        None => format!("{what} are within {gap:.1e} of {reference} (tolerance {tolerance:e})"),
    };
    format!("{}: {outcome}.", row.label)
}

fn bandwidth(row: &Row) -> Option<String> {
    let ours = row.best(OURS)?;
    let weights = ours.weights.as_ref()?;
    let rate = |seconds: f64| weights.bytes as f64 / seconds / 1e9;
    Some(format!(
        "Decoding reads {} of {} weights for each token, at {:.1} GB/s. A plain read runs at \
         {:.1} GB/s.",
        megabytes(weights.bytes as u64),
        weights.dtype,
        rate(ours.seconds?),
        rate(ours.read?)
    ))
}

fn width(column: &str) -> usize {
    FIGURE.max(column.len())
}

fn megabytes(bytes: u64) -> String {
    format!("{:.0} MB", bytes as f64 / 1e6)
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or_else(|| "-".to_owned())
}

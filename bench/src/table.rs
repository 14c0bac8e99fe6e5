//! The report as text or Markdown. Each row is printed as soon as it is measured.

use std::io::{Result, Write, stdout};

use super::measure::{Measurement, Times};
use super::row::{Class, word};
use super::targets::{Verdict, geometric_mean, over_stock};

/// A heading and a width. The first column and one of width 0 are aligned left, the others right.
pub type Column = (&'static str, usize);

const ROWS: &[Column] = &[
    ("row", 50),
    ("class", 8),
    ("ours", 9),
    ("PyTorch", 9),
    ("stock", 9),
    ("limit", 9),
    ("vs PyTorch", 10),
    ("vs stock", 8),
    ("of limit", 8),
    ("note", 0),
];
const TARGETS: &[Column] = &[("target", 68), ("goal", 9), ("measured", 9), ("verdict", 0)];

/// Prints tables and lists to standard output.
#[derive(Clone, Copy)]
pub struct Table {
    /// Markdown, in place of columns that are padded with spaces.
    pub markdown: bool,
}

impl Table {
    pub(crate) fn begin(self, setting: &[String]) -> Result<()> {
        self.notes(setting)?;
        self.heading(ROWS)
    }

    pub(crate) fn row(self, m: &Measurement) -> Result<()> {
        let notes = [
            m.wrong.as_ref().map(|_| "WRONG".to_owned()),
            m.stock_differs.then(|| "stock differs".to_owned()),
            m.wakes_a_thread.filter(|&woken| woken).map(|_| "wakes a thread".to_owned()),
            m.growth().map(|growth| format!("{growth:.1}× the time of a tenth")),
        ];
        let ratio = |ratio: f64| format!("{ratio:.2}×");
        let cells = [
            Some(m.label.clone()),
            Some(word(m.row.class)),
            m.seconds.ours.map(duration),
            m.torch().map(duration),
            m.seconds.stock.map(duration),
            m.limit().map(duration),
            m.over_torch().map(ratio),
            m.over_stock().map(ratio),
            m.share_of_limit().map(|share| format!("{:.0}%", 100.0 * share)),
            Some(notes.into_iter().flatten().collect::<Vec<_>>().join(", ")),
        ];
        self.line(ROWS, &cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned())))
    }

    pub(crate) fn end(
        self,
        measurements: &[Measurement],
        verdicts: &[Verdict],
        notes: &[String],
    ) -> Result<()> {
        self.verdicts(verdicts)?;
        writeln!(stdout(), "\nNotes:\n")?;
        let stock = geometric_mean(measurements.iter().filter_map(over_stock));
        let stock = stock.map(|mean| format!("Against stock Burn, geometric mean: {mean:.2}×."));
        self.notes(stock.as_slice())?;
        self.notes(&bandwidths(measurements))?;
        self.notes(notes)
    }

    /// The table of targets, and the rows that miss one.
    pub fn verdicts(self, verdicts: &[Verdict]) -> Result<()> {
        self.heading(TARGETS)?;
        for verdict in verdicts {
            let outcome = match verdict.met {
                Some(true) => "met",
                Some(false) => "MISSED",
                None => "not measured",
            };
            let measured = verdict.measured.as_deref().unwrap_or("-");
            self.line(TARGETS, &[verdict.target, verdict.goal.as_str(), measured, outcome])?;
        }
        for verdict in verdicts.iter().filter(|verdict| !verdict.misses.is_empty()) {
            writeln!(stdout(), "\nMissed, {}:\n", verdict.target)?;
            self.notes(&verdict.misses)?;
        }
        Ok(())
    }

    /// A list.
    pub fn notes(self, notes: &[String]) -> Result<()> {
        notes.iter().try_for_each(|note| writeln!(stdout(), "- {note}"))
    }

    /// Starts a table.
    pub fn heading(self, columns: &[(impl AsRef<str>, usize)]) -> Result<()> {
        writeln!(stdout())?;
        self.line(columns, &columns.iter().map(|column| column.0.as_ref()).collect::<Vec<_>>())?;
        if self.markdown {
            writeln!(stdout(), "|---|{}---|", "--:|".repeat(columns.len() - 2))?;
        }
        Ok(())
    }

    /// One row of a table.
    pub fn line<H>(self, columns: &[(H, usize)], cells: &[impl AsRef<str>]) -> Result<()> {
        let cells = cells.iter().map(|cell| cell.as_ref());
        if self.markdown {
            return writeln!(stdout(), "| {} |", cells.collect::<Vec<&str>>().join(" | "));
        }
        let pad = |(at, (cell, &(_, width))): (usize, (&str, &(H, usize)))| match at {
            0 => format!("{cell:<width$}"),
            _ => format!("{cell:>width$}"),
        };
        let padded: Vec<_> = cells.zip(columns).enumerate().map(pad).collect();
        writeln!(stdout(), "{}", padded.join("  ").trim_end())
    }
}

/// The limits in bytes read and written per second, over the large rows.
fn bandwidths(measurements: &[Measurement]) -> Vec<String> {
    let line = |name: &str, limit: fn(&Times) -> Option<f64>| {
        let large = measurements.iter().filter(|m| m.row.class == Class::Large);
        let rate = geometric_mean(
            large.filter_map(|m| Some(m.row.traffic() as f64 / limit(&m.seconds)?)),
        )?;
        Some(format!("Limit, {name}: {:.1} GB/s over the large rows.", rate / 1e9))
    };
    let lines = [
        line("a read (for reductions)", |times| times.read),
        line("a copy into a fresh buffer with huge pages", |times| times.copy_into_fresh),
        line("a copy into a used buffer", |times| times.copy_into_used),
        line("a copy on the device", |times| times.device_copy),
    ];
    lines.into_iter().flatten().collect()
}

/// Three significant digits.
pub fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        1e-3.. => (seconds * 1e3, "ms"),
        1e-6.. => (seconds * 1e6, "µs"),
        _ => (seconds * 1e9, "ns"),
    };
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {unit}")
}

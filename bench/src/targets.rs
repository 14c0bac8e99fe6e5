//! The project's speed targets, held against the rows that were run.

use serde::Serialize;

use super::measure::Measurement;
use super::row::{Class, Op};

/// How a run did against one target.
#[derive(Serialize)]
pub struct Verdict {
    /// What is measured.
    pub target: &'static str,
    /// What it should be.
    pub goal: String,
    /// `None` when no row that was run has the figure.
    pub measured: Option<String>,
    /// Whether the figure reaches the goal.
    pub met: Option<bool>,
    /// The rows that miss a target which each of them must meet, worst first.
    pub misses: Vec<String>,
}

/// A figure of a row, or `None` where a target does not apply to the row.
type Figure = fn(&Measurement) -> Option<f64>;

/// What the figures of some rows should be.
#[derive(Clone, Copy)]
pub enum Goal {
    /// A bound on their geometric mean.
    MeanAtLeast(f64),
    /// A bound on each.
    AtLeast(f64),
    /// A bound on each, shown as a percentage.
    ShareAtLeast(f64),
    /// An upper bound on each.
    AtMost(f64),
    /// Each is 0.
    Never,
}

use Goal::*;

const CPU: &[(&str, Goal, Figure)] = &[
    ("against PyTorch at its best, geometric mean", MeanAtLeast(3.0), over_torch),
    ("against PyTorch at its best, worst row", AtLeast(0.95), over_torch),
    ("against stock Burn, worst row", AtLeast(1.0), over_stock),
    ("large extrema and 1-, 2- and inf-norms, share of a read", ShareAtLeast(0.8), |m| {
        large_share(m, m.row.op.is_reduction() && m.row.op != Op::Norm3)
    }),
    ("large softmax, glu, gelu and copies, share of a copy", ShareAtLeast(0.7), |m| {
        let named =
            matches!(m.row.op, Op::Softmax | Op::LogSoftmax | Op::Glu | Op::Gelu | Op::GeluTanh);
        large_share(m, named || m.row.op.is_copy())
    }),
    ("views and 64 elements against PyTorch, worst row", AtLeast(1.0), |m| {
        m.over_torch().filter(|_| !is_bulk(m))
    }),
    ("views and 64 elements that wake a thread", Never, |m| m.wakes_a_thread.map(f64::from)),
    ("time for ten times the elements, worst row", AtMost(11.0), Measurement::growth),
];

const GPU: &[(&str, Goal, Figure)] = &[
    (
        "softmax (rows of 256 to 32K), GLUs and reductions, share of a copy",
        ShareAtLeast(0.9),
        |m| {
            let (op, last) = (m.row.op, m.row.shape.len() - 1);
            let softmax = op == Op::Softmax
                && m.row.dims == [last]
                && (256..=32_768).contains(&m.row.shape[last]);
            large_share(m, softmax || op == Op::Glu || op.is_gated() || op.is_reduction())
        },
    ),
    ("against PyTorch, geometric mean", MeanAtLeast(1.3), over_torch),
    ("against PyTorch, worst row", AtLeast(0.95), over_torch),
    ("against stock Burn, geometric mean", MeanAtLeast(2.0), over_stock),
];

/// Whether a row counts in the means and the worst rows. Views and tiny tensors do not: their time
/// is the overhead of a call, which has its own target.
fn is_bulk(m: &Measurement) -> bool {
    matches!(m.row.class, Class::Large | Class::InCache)
}

pub(crate) fn over_torch(m: &Measurement) -> Option<f64> {
    m.over_torch().filter(|_| is_bulk(m))
}

pub(crate) fn over_stock(m: &Measurement) -> Option<f64> {
    m.over_stock().filter(|_| is_bulk(m))
}

fn large_share(m: &Measurement, applies: bool) -> Option<f64> {
    m.share_of_limit().filter(|_| applies && m.row.class == Class::Large)
}

pub(crate) fn geometric_mean(figures: impl Iterator<Item = f64>) -> Option<f64> {
    let logs: Vec<_> = figures.map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

pub(crate) fn judge(measurements: &[Measurement], gpu: bool) -> Vec<Verdict> {
    let verdict = |&(target, goal, figure): &(&'static str, Goal, Figure)| {
        let rows = measurements.iter().filter_map(|m| Some((figure(m)?, m.label.as_str())));
        goal.judge(target, rows.collect())
    };
    (if gpu { GPU } else { CPU }).iter().map(verdict).collect()
}

impl Goal {
    /// The verdict on `rows`, each a figure and a label.
    pub fn judge(self, target: &'static str, mut rows: Vec<(f64, &str)>) -> Verdict {
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        if matches!(self, AtMost(_) | Never) {
            rows.reverse();
        }
        let measured = match self {
            MeanAtLeast(_) => geometric_mean(rows.iter().map(|row| row.0)),
            _ => rows.first().map(|row| row.0),
        };
        rows.retain(|row| !matches!(self, MeanAtLeast(_)) && !self.is_met_by(row.0));
        Verdict {
            target,
            goal: self.describe(),
            measured: measured.map(|figure| self.show(figure)),
            met: measured.map(|figure| self.is_met_by(figure)),
            misses: rows
                .iter()
                .map(|(figure, label)| format!("{label}: {}", self.show(*figure)))
                .collect(),
        }
    }

    fn is_met_by(self, figure: f64) -> bool {
        match self {
            MeanAtLeast(bound) | AtLeast(bound) | ShareAtLeast(bound) => figure >= bound,
            AtMost(bound) => figure <= bound,
            Never => figure == 0.0,
        }
    }

    fn show(self, figure: f64) -> String {
        match self {
            ShareAtLeast(_) => format!("{:.0}%", 100.0 * figure),
            Never => if figure == 0.0 { "none" } else { "woken" }.to_owned(),
            _ => format!("{figure:.2}×"),
        }
    }

    fn describe(self) -> String {
        match self {
            MeanAtLeast(bound) | AtLeast(bound) | ShareAtLeast(bound) => {
                format!("≥ {}", self.show(bound))
            }
            AtMost(bound) => format!("≤ {}", self.show(bound)),
            Never => self.show(0.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{measure::Times, row::Row};
    use super::*;

    #[test]
    fn a_good_mean_does_not_hide_a_lost_row() {
        let against_torch = |label: &str, torch| Measurement {
            label: label.to_owned(),
            row: Row::new(Op::Gelu, &[], &[2, 2]),
            seconds: Times {
                ours: Some(1.0),
                torch: Some(99.0),
                torch_huge_pages: Some(torch),
                ..Times::default()
            },
            wrong: None,
            stock_differs: false,
            wakes_a_thread: None,
        };
        let verdicts = judge(&[against_torch("won", 32.0), against_torch("lost", 0.5)], false);
        assert_eq!((verdicts[0].measured.as_deref(), verdicts[0].met), (Some("4.00×"), Some(true)));
        assert_eq!(verdicts[1].met, Some(false));
        assert_eq!(verdicts[1].misses, ["lost: 0.50×"]);
        assert_eq!(verdicts[2].met, None);
    }
}

//! The project's speed targets, held against the rows that were run.

use serde::Serialize;

use super::measure::Measurement;
use super::row::{Class, Op};

#[derive(Serialize)]
pub struct Verdict {
    pub target: &'static str,
    pub goal: String,
    /// `None` when no row that was run has the figure.
    pub measured: Option<String>,
    pub met: Option<bool>,
    /// The rows that miss a target which each of them must meet, worst first.
    pub misses: Vec<String>,
}

/// A figure of a row, or `None` where a target does not apply to the row.
type Figure = fn(&Measurement) -> Option<f64>;

#[derive(Clone, Copy)]
enum Goal {
    MeanAtLeast(f64),
    AtLeast(f64),
    ShareAtLeast(f64),
    AtMost(f64),
    Never,
}

use Goal::*;

const CPU: &[(&str, Goal, Figure)] = &[
    ("against PyTorch at its best, geometric mean", MeanAtLeast(2.5), over_torch),
    ("against PyTorch at its best, worst row", AtLeast(0.95), over_torch),
    ("against stock Burn, worst row", AtLeast(1.0), over_stock),
    ("large extrema and 1-, 2- and inf-norms, share of a read", ShareAtLeast(0.8), |m| {
        large_share(m, m.row.op.is_reduction() && m.row.op != Op::Norm3)
    }),
    ("large softmax, glu, gelu and copies, share of a fresh copy", ShareAtLeast(0.7), |m| {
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

/// Whether a row counts in the comparisons: the time of the others is that of the call alone.
pub fn is_bulk(m: &Measurement) -> bool {
    matches!(m.row.class, Class::Large | Class::InCache)
}

pub fn over_torch(m: &Measurement) -> Option<f64> {
    m.over_torch().filter(|_| is_bulk(m))
}

pub fn over_stock(m: &Measurement) -> Option<f64> {
    m.over_stock().filter(|_| is_bulk(m))
}

fn large_share(m: &Measurement, applies: bool) -> Option<f64> {
    m.share_of_limit().filter(|_| applies && m.row.class == Class::Large)
}

pub fn geometric_mean(figures: impl Iterator<Item = f64>) -> Option<f64> {
    let logs: Vec<_> = figures.map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

pub fn judge(measurements: &[Measurement], gpu: bool) -> Vec<Verdict> {
    let verdict = |&(target, goal, figure): &(&'static str, Goal, Figure)| {
        let mut rows: Vec<_> =
            measurements.iter().filter_map(|m| Some((figure(m)?, m.label.as_str()))).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        if matches!(goal, AtMost(_) | Never) {
            rows.reverse();
        }
        let measured = match goal {
            MeanAtLeast(_) => geometric_mean(rows.iter().map(|row| row.0)),
            _ => rows.first().map(|row| row.0),
        };
        rows.retain(|row| !matches!(goal, MeanAtLeast(_)) && !goal.is_met_by(row.0));
        Verdict {
            target,
            goal: goal.describe(),
            measured: measured.map(|figure| goal.show(figure)),
            met: measured.map(|figure| goal.is_met_by(figure)),
            misses: rows
                .iter()
                .map(|(figure, label)| format!("{label}: {}", goal.show(*figure)))
                .collect(),
        }
    };
    (if gpu { GPU } else { CPU }).iter().map(verdict).collect()
}

impl Goal {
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
        let verdicts = judge(&[against_torch("won", 18.0), against_torch("lost", 0.5)], false);
        assert_eq!((verdicts[0].measured.as_deref(), verdicts[0].met), (Some("3.00×"), Some(true)));
        assert_eq!(verdicts[1].met, Some(false));
        assert_eq!(verdicts[1].misses, ["lost: 0.50×"]);
        assert_eq!(verdicts[2].met, None);
    }
}

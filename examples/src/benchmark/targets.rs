//! The project's targets for whole models, held against the rows that were run.

use burn_aten_bench::targets::{
    Goal::{self, AtLeast, AtMost, ShareAtLeast},
    Verdict,
};

use super::{
    contenders::{DECORATED, OURS, STOCK, TORCH},
    measure::Row,
    protocol::Task::{self, Decode, Embed, Encode, Exported, Fit, Prompt, Train},
};

type Figure = fn(&Row) -> Option<f64>;

/// Each target, and the tasks whose f32 rows must meet it.
const TARGETS: &[(&str, &[Task], Goal, Figure)] = &[
    ("inference against PyTorch at its best, worst row", &[Embed], AtLeast(1.15), over_torch),
    ("a training step against PyTorch at its best", &[Train], AtLeast(1.0), over_torch),
    ("a prompt against PyTorch at its best", &[Prompt], AtLeast(1.1), over_torch),
    ("decoding against PyTorch at its best", &[Decode], AtLeast(1.5), over_torch),
    ("decoding, share of read bandwidth", &[Decode], ShareAtLeast(0.7), Row::share_of_bandwidth),
    ("peak memory over PyTorch's, worst row", &[Embed, Train, Prompt, Decode], AtMost(1.0), memory),
];

const DECORATOR_TARGETS: &[(&str, &[Task], Goal, Figure)] = &[
    ("the decorator's inference against PyTorch, worst row", &[Encode], AtLeast(0.9), |row| {
        row.ratio(DECORATED, TORCH).filter(|_| row.tokens > FEW_TOKENS)
    }),
    ("its training step against PyTorch, worst row", &[Fit], AtLeast(0.75), |row| {
        row.ratio(DECORATED, TORCH)
    }),
    ("that step's peak memory over stock's, worst row", &[Fit], AtMost(0.8), |row| {
        row.memory_ratio(DECORATED, STOCK)
    }),
    ("its inference on 16 tokens against stock", &[Encode], AtLeast(1.0), |row| {
        row.ratio(DECORATED, STOCK).filter(|_| row.tokens <= FEW_TOKENS)
    }),
];

/// ResNet's convolutions are Burn's, so it is only reported.
const EXPORT_TARGETS: &[(&str, &[Task], Goal, Figure)] =
    &[("an exported transformer against PyTorch, worst row", &[Exported], AtLeast(1.0), |row| {
        over_torch(row).filter(|_| !row.label.contains("ResNet"))
    })];

/// A run of up to this many tokens shows the cost of hosting, more than the speed of the kernels.
const FEW_TOKENS: usize = 16;

fn over_torch(row: &Row) -> Option<f64> {
    row.speedup(TORCH)
}

fn memory(row: &Row) -> Option<f64> {
    row.memory_ratio(OURS, TORCH)
}

pub fn judge(rows: &[Row]) -> Vec<Verdict> {
    let verdict = |&(target, tasks, goal, figure): &(&'static str, &[Task], Goal, Figure)| {
        let rows = rows.iter().filter(|row| !row.stored && tasks.contains(&row.task));
        goal.judge(
            target,
            rows.filter_map(|row| Some((figure(row)?, row.label.as_str()))).collect(),
        )
    };
    let has_decorator = rows.iter().any(|row| row.task.uses_built_in_encoder());
    let has_exports = rows.iter().any(|row| row.task == Exported);
    let decorator = DECORATOR_TARGETS.iter().filter(|_| has_decorator);
    let exports = EXPORT_TARGETS.iter().filter(|_| has_exports);
    TARGETS.iter().chain(decorator).chain(exports).map(verdict).collect()
}

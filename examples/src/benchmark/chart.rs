//! The chart of whole models, with a group of bars for each way to use the crate.

use anyhow::{Result, ensure};
use burn_aten_bench::chart::{Line, draw};

use super::{
    contenders::{DECORATED, OURS, STOCK, TORCH},
    measure::Row,
    protocol::Task,
};

/// Each group's heading, its contender, and whether its rows are those of exported models.
const GROUPS: [(&str, &str, bool); 3] = [
    ("Ported to the functions", OURS, false),
    ("Unchanged, on the decorator", DECORATED, false),
    ("Exported from PyTorch", OURS, true),
];

/// Against PyTorch if it took part, and otherwise against stock Burn.
pub fn chart(rows: &[Row], setting: &str) -> Result<String> {
    let with_torch = rows.iter().any(|row| row.best(TORCH).is_some());
    let (peer, name) =
        if with_torch { (TORCH, "PyTorch at its best") } else { (STOCK, "stock Burn") };
    let mut lines = Vec::new();
    for (heading, column, exported) in GROUPS {
        let bar = |row: &Row| {
            Some(Line::Bar {
                label: row.label.trim_start_matches("exported ").to_owned(),
                ratio: row.ratio(column, peer)?,
                over_stock: row.ratio(column, STOCK).filter(|_| with_torch),
            })
        };
        let in_group = |row: &&Row| (row.task == Task::Exported) == exported;
        let bars: Vec<_> = rows.iter().filter(in_group).filter_map(bar).collect();
        if !bars.is_empty() {
            lines.push(Line::Heading(heading));
            lines.extend(bars);
        }
    }
    ensure!(!lines.is_empty(), "no chart: no row was compared with PyTorch or stock Burn");
    Ok(draw(name, ["Whole models, in f32 unless a row says otherwise.", setting], &lines))
}

//! The chart of the operators.

use anyhow::{Context, Result};

use super::chart::{Line, draw};
use super::measure::Measurement;
use super::row::joined;
use super::targets::{geometric_mean, over_stock, over_torch};

/// Draws the headline rows, or all rows when none of those was run, against PyTorch if it took part.
pub fn chart(measurements: &[Measurement], setting: &str) -> Result<String> {
    let with_torch = measurements.iter().any(|m| over_torch(m).is_some());
    let (peer, ratio): (_, fn(&Measurement) -> Option<f64>) =
        if with_torch { ("PyTorch at its best", over_torch) } else { ("stock Burn", over_stock) };
    let mut bars: Vec<_> = measurements.iter().filter_map(|m| Some((ratio(m)?, m))).collect();
    let mean = geometric_mean(bars.iter().map(|bar| bar.0))
        .context("no chart: no large or in-cache row was compared with PyTorch or stock Burn")?;
    bars.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (count, worst) = (bars.len(), bars[bars.len() - 1].0);
    if bars.iter().any(|bar| bar.1.row.headline) {
        bars.retain(|bar| bar.1.row.headline);
    }
    let shape = &bars[0].1.row.shape;
    let one_shape = bars.iter().all(|bar| bar.1.row.shape == *shape);

    let shown =
        if one_shape { format!(" Shown: {}.", joined(shape, " × ")) } else { String::new() };
    let summary =
        format!("Over {count} rows: geometric mean {mean:.2}×, worst {worst:.2}×.{shown}");
    let line = |&(ratio, m): &(f64, &Measurement)| Line::Bar {
        label: if one_shape { m.row.title() } else { m.label.clone() },
        ratio,
        over_stock: m.over_stock().filter(|_| with_torch),
    };
    Ok(draw(peer, [&summary, setting], &bars.iter().map(line).collect::<Vec<_>>()))
}

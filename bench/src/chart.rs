//! The chart: how many times as fast as the peer each row runs, on a logarithmic axis.

use anyhow::{Context, Result};

use super::measure::Measurement;
use super::row::joined;
use super::targets::{geometric_mean, over_stock, over_torch};

// Middle tones on no background, which read on light and on dark pages alike.
const INK: &str = "#768390";
const WON: &str = "#2f9e8f";
const LOST: &str = "#d9663d";

const WIDTH: usize = 820;
const TOP: usize = 84;
const LINE: usize = 20;
const LEFT: f64 = 270.0;
const RIGHT: f64 = 690.0;

/// Draws the headline rows, or all rows when none of those was run, against PyTorch if it took part.
pub fn draw(measurements: &[Measurement], setting: &str) -> Result<String> {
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

    let low = bars[bars.len() - 1].0.log2().floor().min(0.0);
    let high = bars[0].0.log2().ceil().max(1.0);
    let x = |ratio: f64| LEFT + (RIGHT - LEFT) * (ratio.log2() - low) / (high - low);
    let bottom = TOP + LINE * bars.len();
    let (height, edge) = (bottom + 28, (WIDTH - 10) as f64);

    let title = format!("burn-aten: times as fast as {peer}");
    let shown =
        if one_shape { format!(" Shown: {}.", joined(shape, " × ")) } else { String::new() };
    let mut svg = vec![
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' width='{WIDTH}' \
             role='img' font-family='system-ui, sans-serif' font-size='12' fill='{INK}'>"
        ),
        format!("<title>{title}</title>"),
        format!("<text x='10' y='22' font-size='16' font-weight='600'>{title}</text>"),
        text(
            10.0,
            42,
            "start",
            &format!("Over {count} rows: geometric mean {mean:.2}×, worst {worst:.2}×.{shown}"),
        ),
        text(10.0, 58, "start", setting),
    ];
    for power in low as i32..=high as i32 {
        let (tick, opacity) = (2f64.powi(power), if power == 0 { 0.9 } else { 0.25 });
        let at = x(tick);
        svg.push(format!(
            "<path d='M{at:.1} {TOP}V{bottom}' stroke='{INK}' stroke-opacity='{opacity}'/>"
        ));
        svg.push(text(at, bottom + 16, "middle", &format!("{tick}×")));
    }
    if with_torch && bars.iter().any(|bar| bar.1.over_stock().is_some()) {
        svg.push(text(edge, TOP - 6, "end", "vs stock Burn"));
    }
    for (line, &(ratio, m)) in bars.iter().enumerate() {
        let (top, baseline) = (TOP + LINE * line + 3, TOP + LINE * line + 14);
        let (from, to) = (x(ratio.min(1.0)), x(ratio.max(1.0)));
        let (width, fill) = (to - from, if ratio < 1.0 { LOST } else { WON });
        let label = if one_shape { m.row.title() } else { m.label.clone() };
        svg.push(text(LEFT - 8.0, baseline, "end", &label));
        svg.push(format!(
            "<rect x='{from:.1}' y='{top}' width='{width:.1}' height='14' rx='2' fill='{fill}'/>"
        ));
        svg.push(text(to + 6.0, baseline, "start", &format!("{ratio:.2}×")));
        if let Some(stock) = m.over_stock().filter(|_| with_torch) {
            svg.push(text(edge, baseline, "end", &format!("{stock:.1}×")));
        }
    }
    Ok(svg.join("\n") + "\n</svg>\n")
}

fn text(x: f64, y: usize, anchor: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x='{x:.1}' y='{y}' text-anchor='{anchor}'>{content}</text>")
}

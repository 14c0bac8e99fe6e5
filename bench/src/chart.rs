//! A bar chart in SVG of how many times as fast as a peer each row runs, on a logarithmic axis.

// Middle tones on no background, which read on light and on dark pages alike.
const INK: &str = "#768390";
const WON: &str = "#2f9e8f";
const LOST: &str = "#d9663d";

const WIDTH: usize = 820;
const TOP: usize = 84;
const LINE: usize = 20;
/// Where the axis starts and ends, and where the figures against stock Burn end.
const LEFT: f64 = 335.0;
const RIGHT: f64 = 715.0;
const EDGE: f64 = WIDTH as f64 - 10.0;

/// One line of a chart.
pub enum Line {
    /// The name of the bars that follow.
    Heading(&'static str),
    /// A row.
    Bar {
        /// Its name.
        label: String,
        /// How many times as fast as the peer it is.
        ratio: f64,
        /// The same against stock Burn, unless that is the peer.
        over_stock: Option<f64>,
    },
}

/// The chart of `lines`, under a title that names `peer`, and two lines of `notes`.
pub fn draw(peer: &str, notes: [&str; 2], lines: &[Line]) -> String {
    let powers = lines.iter().filter_map(|line| match line {
        Line::Bar { ratio, .. } => Some(ratio.log2()),
        Line::Heading(_) => None,
    });
    let low = powers.clone().fold(0.0, f64::min).floor();
    let high = powers.fold(1.0, f64::max).ceil();
    let x = |ratio: f64| LEFT + (RIGHT - LEFT) * (ratio.log2() - low) / (high - low);
    let bottom = TOP + LINE * lines.len();
    let height = bottom + 28;

    let title = format!("burn-aten: times as fast as {peer}");
    let mut svg = vec![
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' width='{WIDTH}' \
             role='img' font-family='system-ui, sans-serif' font-size='12' fill='{INK}'>"
        ),
        format!("<title>{title}</title>"),
        format!("<text x='10' y='22' font-size='16' font-weight='600'>{title}</text>"),
        text(10.0, 42, "start", notes[0]),
        text(10.0, 58, "start", notes[1]),
    ];
    for power in low as i32..=high as i32 {
        let (tick, opacity) = (2f64.powi(power), if power == 0 { 0.9 } else { 0.25 });
        let at = x(tick);
        svg.push(format!(
            "<path d='M{at:.1} {TOP}V{bottom}' stroke='{INK}' stroke-opacity='{opacity}'/>"
        ));
        svg.push(text(at, bottom + 16, "middle", &format!("{tick}×")));
    }
    if lines.iter().any(|line| matches!(line, Line::Bar { over_stock: Some(_), .. })) {
        svg.push(text(EDGE, TOP - 6, "end", "vs stock Burn"));
    }
    for (at, line) in lines.iter().enumerate() {
        let (top, baseline) = (TOP + LINE * at + 3, TOP + LINE * at + 14);
        match line {
            Line::Heading(name) => {
                svg.push(format!("<text x='10' y='{baseline}' font-weight='600'>{name}</text>"));
            }
            Line::Bar { label, ratio, over_stock } => {
                let (from, to) = (x(ratio.min(1.0)), x(ratio.max(1.0)));
                let (width, fill) = (to - from, if *ratio < 1.0 { LOST } else { WON });
                svg.push(text(LEFT - 8.0, baseline, "end", label));
                svg.push(format!(
                    "<rect x='{from:.1}' y='{top}' width='{width:.1}' height='14' rx='2' fill='{fill}'/>"
                ));
                svg.push(text(to + 6.0, baseline, "start", &format!("{ratio:.2}×")));
                svg.extend(
                    over_stock.map(|ratio| text(EDGE, baseline, "end", &format!("{ratio:.1}×"))),
                );
            }
        }
    }
    svg.join("\n") + "\n</svg>\n"
}

fn text(x: f64, y: usize, anchor: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x='{x:.1}' y='{y}' text-anchor='{anchor}'>{content}</text>")
}

//! What `burn-aten run` prints for a person to read.

use std::{
    io::{Result, Write},
    time::Duration,
};

use burn::tensor::TensorData;
use burn_aten::export::{Port, Timing};

/// How many of its first elements an output shows.
const FIRST: usize = 6;

/// A line for each output: what it is, the range and mean of its elements, and the first few.
pub(super) fn outputs(
    out: &mut impl Write,
    ports: &[Port],
    outputs: &[Option<TensorData>],
) -> Result<()> {
    for (at, (port, data)) in ports.iter().zip(outputs).enumerate() {
        let name =
            if port.name().is_empty() { String::new() } else { format!(" ({})", port.name()) };
        match (data, port.dtype()) {
            (Some(data), Some(dtype)) => {
                writeln!(out, "{at}{name}: {dtype} {:?}{}", data.shape().to_vec(), elements(data))?;
            }
            (Some(number), None) => writeln!(out, "{at}{name}: {}", first(number).join(""))?,
            (None, _) => writeln!(out, "{at}{name}: no tensor")?,
        }
    }
    Ok(())
}

fn elements(data: &TensorData) -> String {
    let (len, first) = (data.num_elements(), first(data).join(", "));
    if len <= FIRST {
        return format!(", values [{first}]");
    }
    let numbers = || data.iter::<f64>().filter(|value| !value.is_nan());
    let (count, sum) = numbers().fold((0, 0.0), |(count, sum), value| (count + 1, sum + value));
    let [least, most] =
        [f64::min, f64::max].map(|pick| numbers().reduce(pick).unwrap_or(f64::NAN) as f32);
    let nans = if count < len { format!(", {} NaN", len - count) } else { String::new() };
    format!(
        ", min {least:?}, mean {:?}, max {most:?}{nans}, values [{first}, ...]",
        (sum / count as f64) as f32
    )
}

fn first(data: &TensorData) -> Vec<String> {
    match data.dtype() {
        dtype if dtype.is_float() => {
            data.iter::<f32>().take(FIRST).map(|value| format!("{value:?}")).collect()
        }
        dtype if dtype.is_bool() => {
            data.iter::<bool>().take(FIRST).map(|value| value.to_string()).collect()
        }
        _ => data.iter::<i64>().take(FIRST).map(|value| value.to_string()).collect(),
    }
}

pub(super) fn profile(out: &mut impl Write, timings: &[Timing]) -> Result<()> {
    let total: Duration = timings.iter().map(|timing| timing.time).sum();
    let rows = timings.iter().map(|timing| (timing.operator.as_str(), timing.calls, timing.time));
    writeln!(out, "{:>10} {:>6} {:>6}  operator", "ms", "share", "calls")?;
    for (name, calls, time) in
        rows.chain([("all", timings.iter().map(|timing| timing.calls).sum(), total)])
    {
        let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
        writeln!(out, "{:>10.3} {share:>5.1}% {calls:>6}  {name}", 1e3 * time.as_secs_f64())?;
    }
    Ok(())
}

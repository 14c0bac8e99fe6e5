//! Margins around a tensor. A negative one cuts.

use super::{indexing::select, joining::cat, prelude::*, shapes::narrowed};

rows! { ATEN;
    "pad.default" (this: Raw, pad: Vec<i64>, mode: String = "constant", value: Option<f64> = NONE)
        => match (mode.as_str(), value.unwrap_or(0.0)) {
            ("constant", value) => constant(this, &pad, Number::Float(value)),
            (mode, 0.0) => repeating(this, &pad, mode),
            (_, value) => Err(ErrorKind::invalid("value", "None in this mode", value)),
        };
    "constant_pad_nd.default" (this: Raw, pad: Vec<i64>, value: Number = 0)
        => constant(this, &pad, value);
}

/// A dim, and what it gains in front and behind.
struct Margins {
    dim: usize,
    before: i64,
    after: i64,
}

/// `pad` has a pair for each dim, from the last one on.
fn margins(shape: &[usize], pad: &[i64]) -> Checked<Vec<Margins>> {
    let refusal = |expected: String| ErrorKind::invalid("pad", expected, format!("{pad:?}"));
    let (pairs, []) = pad.as_chunks::<2>() else { return Err(refusal("pairs".into())) };
    if pairs.len() > shape.len() {
        return Err(refusal(format!("at most {} pairs", shape.len())));
    }
    let of_dim = |(&[before, after], dim): (&[i64; 2], usize)| {
        let len = (shape[dim] as i64).checked_add(before).and_then(|len| len.checked_add(after));
        match len {
            Some(0..) => Ok(Margins { dim, before, after }),
            _ => Err(refusal(format!("such that shape {shape:?} keeps sizes of 0 or more"))),
        }
    };
    pairs.iter().zip((0..shape.len()).rev()).map(of_dim).collect()
}

pub(super) fn constant(mut x: Raw, pad: &[i64], value: Number) -> Checked<Raw> {
    let (value, device) = (value.within("value", x.dtype())?, x.device());
    for Margins { dim, before, after } in margins(&x.shape(), pad)? {
        let [cut_before, cut_after] = [before, after].map(|len| len.min(0).unsigned_abs() as usize);
        let kept = x.shape()[dim].checked_sub(cut_before.saturating_add(cut_after));
        let too_much = || ErrorKind::invalid("pad", "no cut beyond a size", format!("{pad:?}"));
        x = narrowed(x, dim, cut_before, kept.ok_or_else(too_much)?)?;
        let margin = |len: i64| {
            let mut spec = x.spec();
            spec.shape[dim] = len as usize;
            (len > 0).then(|| Raw::full(&spec, value, &device))
        };
        let pieces = [margin(before), Some(Ok(x.clone())), margin(after)];
        x = cat(pieces.into_iter().flatten().collect::<Checked<_>>()?, dim as i64)?;
    }
    Ok(x)
}

/// The margins repeat elements of `x`.
fn repeating(mut x: Raw, pad: &[i64], mode: &str) -> Checked<Raw> {
    let shape = x.shape();
    let all = margins(&shape, pad)?;
    if !(1..=3).contains(&all.len()) || !(1..=2).contains(&(shape.len() - all.len())) {
        let expected = format!("of one or two dims before 1 to 3 padded ones, for pad {pad:?}");
        return Err(check::wrong_shape("self", expected, &x.spec()));
    }
    for Margins { dim, before, after } in all {
        let size = shape[dim] as i64;
        let (widest, source): (i64, fn(i64, i64) -> i64) = match mode {
            "reflect" => (size - 1, |at, size| (size - 1) - ((size - 1) - at.abs()).abs()),
            "replicate" => (i64::MAX, |at, size| at.clamp(0, size - 1)),
            "circular" => (size, i64::rem_euclid),
            _ => {
                let expected = r#""constant", "reflect", "replicate" or "circular""#;
                return Err(ErrorKind::invalid("mode", expected, format!("{mode:?}")));
            }
        };
        if size == 0 || before.max(after) > widest {
            let expected = format!("within what {mode} allows for shape {shape:?}");
            return Err(ErrorKind::invalid("pad", expected, format!("{pad:?}")));
        }
        // A circle closes round what is left after the cuts.
        let (skipped, period) = match mode {
            "circular" => (-before.min(0), (size + before.min(0) + after.min(0)).max(1)),
            _ => (0, size),
        };
        let position = |at: usize| skipped + source(at as i64 - before - skipped, period);
        let positions = Raw::positions((size + before + after) as usize, position, &x.device())?;
        x = select(x, dim, positions)?;
    }
    Ok(x)
}

//! How operator names are written, abbreviated and misspelt.

pub(super) const ATEN: &str = "torch.ops.aten.";

/// The full names that `name` may stand for, the most literal first.
pub(super) fn readings(name: &str) -> impl Iterator<Item = String> {
    ["", ATEN, "torch.ops."]
        .into_iter()
        .flat_map(move |prefix| ["", ".default"].map(|overload| [prefix, name, overload].concat()))
}

/// Text from the caller, cut to a length that is quick to compare and fits a message.
pub(super) fn shortened(text: &str) -> String {
    const SHOWN: usize = 100;
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// The known name whose operator is spelt most like that of `name`. The overload breaks ties.
pub(super) fn nearest<'a>(
    name: &str,
    known: impl Iterator<Item = &'a String>,
) -> Option<&'a String> {
    let (stem, rest) = parts(name);
    known.min_by_key(|known| {
        let (known_stem, known_rest) = parts(known);
        (strsim::osa_distance(stem, known_stem), strsim::osa_distance(rest, known_rest))
    })
}

/// The name up to its first dot, and what follows, without PyTorch's prefix.
fn parts(name: &str) -> (&str, &str) {
    let name = name.strip_prefix("torch.ops.").unwrap_or(name);
    let name = name.strip_prefix("aten.").unwrap_or(name);
    name.split_once('.').unwrap_or((name, "default"))
}

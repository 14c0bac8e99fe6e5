//! How operator names are written, abbreviated and misspelt.

use strsim::osa_distance;

pub(crate) const ATEN: &str = "torch.ops.aten.";

/// The names of the first release, without [`ATEN`]. This list never grows: a program may have
/// registered its own operator under any other name.
const FIRST_RELEASE: &str = "\
    slice.Tensor select.int narrow.default narrow.Tensor view.default _unsafe_view.default \
    reshape.default permute.default transpose.int t.default flip.default expand.default \
    unsqueeze.default squeeze.dim flatten.using_ints contiguous.default clone.default \
    alias.default detach.default split.Tensor split_with_sizes.default tensor_split.sections \
    chunk.default item.default _local_scalar_dense.default sym_size.int max.default min.default \
    max.dim min.dim amax.default amin.default aminmax.default argmax.default argmin.default \
    norm.Scalar norm.ScalarOpt_dim linalg_vector_norm.default gelu.default gelu.out silu.default \
    glu.default glu.out _softmax.default _softmax.out _log_softmax.default _log_softmax.out \
    softmax.int log_softmax.int _safe_softmax.default rms_norm.default paddle.slice \
    paddle.reverse burn_aten.swiglu burn_aten.geglu";

/// Whether a user's operator may take the place of the built-in `name`: it is not in [`FIRST_RELEASE`].
pub(super) fn is_replaceable(name: &str) -> bool {
    let name = name.strip_prefix(ATEN).unwrap_or(name);
    !FIRST_RELEASE.split(' ').any(|first| first == name)
}

/// The full names that `name` may stand for, the most literal first.
pub(super) fn readings(name: &str) -> impl Iterator<Item = String> {
    ["", ATEN, "torch.ops."]
        .into_iter()
        .flat_map(move |prefix| ["", ".default"].map(|overload| [prefix, name, overload].concat()))
}

/// Text from the caller, cut to a length that is quick to compare and fits a message.
pub(crate) fn shortened(text: &str) -> String {
    const SHOWN: usize = 100;
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// The known name whose operator is spelt most like that of `name`, if three letters in four agree.
/// The rest of the name breaks ties.
pub(super) fn nearest<'a>(
    name: &str,
    known: impl Iterator<Item = &'a String>,
) -> Option<&'a String> {
    let (namespace, operator, overload) = parts(name);
    let ranked = known.filter_map(|known| {
        let (known_namespace, known_operator, known_overload) = parts(known);
        let typos = osa_distance(operator, known_operator);
        let rest =
            (osa_distance(namespace, known_namespace), osa_distance(overload, known_overload));
        (4 * typos <= operator.len().max(known_operator.len())).then_some((typos, rest, known))
    });
    ranked.min().map(|(.., known)| known)
}

/// The namespace, the operator and the overload.
fn parts(name: &str) -> (&str, &str, &str) {
    let name = name.strip_prefix("torch.ops.").unwrap_or(name);
    let (namespace, rest) = match name.split_once('.') {
        Some(split @ ("aten" | "burn_aten" | "paddle", _)) => split,
        _ => ("aten", name),
    };
    let (operator, overload) = rest.split_once('.').unwrap_or((rest, "default"));
    (namespace, operator, overload)
}

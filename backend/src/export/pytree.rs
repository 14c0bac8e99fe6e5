//! Where each input and output lies in Python's tuples and dicts.

use serde::{Deserialize, de::IgnoredAny};

use super::error::shown;

/// A longer spec is not read. Its leaves then have no paths.
const MAX_SPEC: usize = 1 << 20;

#[derive(Deserialize)]
struct Tree {
    /// There is none for a leaf.
    #[serde(rename = "type")]
    kind: Option<String>,
    /// For a dict or a model's output, JSON again: the keys.
    context: Option<String>,
    children_spec: Vec<Tree>,
}

/// The keys that lead to each leaf of `spec`, with dots between them.
pub(super) fn paths(spec: &str) -> Vec<String> {
    let mut paths = Vec::new();
    if spec.len() <= MAX_SPEC
        && let Ok((_, tree)) = serde_json::from_str::<(IgnoredAny, Tree)>(spec)
    {
        tree.collect("", &mut paths);
    }
    paths
}

/// The same for the tree `(args, kwargs)`, where each path starts with an argument's name.
pub(super) fn input_paths(spec: &str, argument_names: &[String]) -> Vec<String> {
    let named = |path: String| {
        let (group, rest) = path.split_once('.')?;
        let (position, inner) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
        match group {
            "0" => Some(shown(argument_names.get(position.parse::<usize>().ok()?)?) + inner),
            _ => Some(rest.to_owned()),
        }
    };
    paths(spec).into_iter().map(|path| named(path).unwrap_or_default()).collect()
}

impl Tree {
    fn collect(&self, path: &str, paths: &mut Vec<String>) {
        if self.kind.is_none() {
            return paths.push(path.to_owned());
        }
        let keys = self.context.as_deref().and_then(|keys| serde_json::from_str(keys).ok());
        let keys: Vec<serde_json::Value> = keys.unwrap_or_default();
        // A dataclass has two lists: its fields that hold something, and those that are `None`.
        let keys = keys.first().and_then(serde_json::Value::as_array).unwrap_or(&keys);
        for (position, child) in self.children_spec.iter().enumerate() {
            let key = match keys.get(position) {
                Some(serde_json::Value::String(key)) => key.clone(),
                Some(serde_json::Value::Number(key)) => key.to_string(),
                _ => position.to_string(),
            };
            child.collect(
                &shown(&if path.is_empty() { key } else { format!("{path}.{key}") }),
                paths,
            );
        }
    }
}

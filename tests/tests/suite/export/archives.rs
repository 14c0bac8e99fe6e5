//! Archives that cannot run, are damaged or are absurd.

use std::{
    env,
    panic::{AssertUnwindSafe, catch_unwind},
};

use burn::tensor::Device;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value as Json, json};

use super::{
    editing::{edited, entries_of, zipped},
    *,
};

const WEIGHTS: &str = "model_weights_config.json";

#[track_caller]
fn assert_refused(archive: &[u8], parts: &[&str]) {
    let message = load(archive, &Device::flex(), &Options::new()).unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn one_refusal_names_every_cause() {
    let missing =
        ["aten.cumprod.default", "aten.digamma.default", "aten.sinh.default", "higher_order.cond"];
    assert_refused(REFUSED, &missing);
    let others = [
        "writes through a view to cumprod",
        "is an autocast block",
        "writes to the parameter weight",
    ];
    assert_refused(REFUSED, &others);
    let pickled =
        edited(REFUSED, WEIGHTS, |json| json["config"]["weight"]["use_pickle"] = json!(true));
    assert_refused(&pickled, &["weight weight is pickled", "aten.cumprod.default"]);
}

#[test]
fn other_formats_are_told_apart() {
    let of = |names: &[&str]| {
        zipped(&names.iter().map(|name| (name.to_string(), b"0".to_vec())).collect())
    };
    assert_refused(
        &of(&["version", "serialized_exported_program.json"]),
        &["PyTorch 2.7 or older"],
    );
    assert_refused(&of(&["m/models/model.json", "m/data/weights/model.pt"]), &["PyTorch 2.8"]);
    assert_refused(&of(&["m/archive_format", "m/data/aotinductor/model/a.so"]), &["AOTInductor"]);
    assert_refused(&of(&["m/data.pkl"]), &["torch.save"]);
    assert_refused(&of(&["notes.txt"]), &["no models/model.json"]);
    assert_refused(b"", &["no zip file"]);
    let later = edited(CUSTOM.archive, "model.json", |model| {
        *model = json!({"schema_version": {"major": 9}})
    });
    assert_refused(&later, &["version 9"]);
}

#[test]
fn a_later_minor_version_and_another_root_load() {
    let later = edited(STATEFUL.archive, "model.json", |model| {
        model["schema_version"]["minor"] = json!(99);
        model["graph_module"]["graph"]["nodes"][0]["something_new"] = json!([{"a": 1}]);
    });
    let renamed = entries_of(&later)
        .into_iter()
        .map(|(name, bytes)| (name.replacen("stateful/", "my modèle/", 1), bytes));
    let program = load(&zipped(&renamed.collect()), &Device::flex(), &Options::new()).unwrap();
    STATEFUL.check_runs(&program, &Device::flex());
}

#[test]
fn damage_is_found() {
    for len in (0..BERT.archive.len()).step_by(997) {
        assert_refused(&BERT.archive[..len], &["cannot be read"]);
    }
    let (_, weight) =
        entries_of(BERT.archive).into_iter().find(|(name, _)| name.ends_with("weight_0")).unwrap();
    let mut flipped = BERT.archive.to_vec();
    flipped[BERT.archive.windows(weight.len()).position(|bytes| bytes == weight).unwrap() + 100] ^=
        1;
    assert_refused(&flipped, &["weight_0", "checksum"]);
}

#[test]
fn a_weight_must_lie_within_its_entry() {
    let int = |value: i64| json!({"as_int": value});
    for (key, value, complaint) in [
        ("/tensor_meta/storage_offset", int(1), "does not fit its entry"),
        ("/tensor_meta/storage_offset", int(-1), "impossible"),
        ("/tensor_meta/sizes/0", int(1 << 40), "does not fit its entry"),
        ("/tensor_meta/sizes/0", int(i64::MAX), "impossible"),
        ("/tensor_meta/strides/0", int(-1), "impossible"),
        ("/tensor_meta/strides", json!([]), "impossible"),
        ("/tensor_meta/dtype", json!(8), "does not fit its entry"),
        ("/tensor_meta/dtype", json!(10), "a complex dtype"),
        ("/path_name", json!("../../models/model.json"), "it is missing"),
    ] {
        let edit =
            |json: &mut Json| *json["config"]["transposed"].pointer_mut(key).unwrap() = value;
        assert_refused(&edited(AWKWARD.archive, WEIGHTS, edit), &[complaint]);
    }
}

#[test]
fn a_name_from_an_archive_cannot_command_a_terminal() {
    let edit = |model: &mut Json| {
        model["graph_module"]["graph"]["nodes"][0]["target"] = json!("a\u{1b}[2J\nb")
    };
    assert_refused(&edited(CUSTOM.archive, "model.json", edit), &["a\u{fffd}[2J\u{fffd}b"]);
}

#[test]
fn the_fixtures_hold_no_paths() {
    let all = [AWKWARD, BERT, CUSTOM, FUNCTIONALIZED, LLAMA, SPELLED, STATEFUL]
        .map(|fixture| fixture.archive);
    for archive in all.into_iter().chain([REFUSED]) {
        assert!(!String::from_utf8_lossy(archive).contains(".py"));
    }
}

/// A random place in `json`, mostly a deep one.
fn somewhere<'a>(json: &'a mut Json, rng: &mut StdRng) -> &'a mut Json {
    let len =
        json.as_array().map(Vec::len).or(json.as_object().map(serde_json::Map::len)).unwrap_or(0);
    if len == 0 || rng.random_range(0..12) == 0 {
        return json;
    }
    let at = rng.random_range(0..len);
    let child = match json {
        Json::Array(items) => &mut items[at],
        other => other.as_object_mut().unwrap().values_mut().nth(at).unwrap(),
    };
    somewhere(child, rng)
}

/// Changes one value, mostly to another of its type, so that the reader gets past the syntax.
fn mutate(json: &mut Json, rng: &mut StdRng) {
    let like = |place: &Json, json: &mut Json, rng: &mut StdRng| {
        let tries = std::iter::repeat_with(|| somewhere(json, rng).clone());
        tries.take(30).find(|other| std::mem::discriminant(other) == std::mem::discriminant(place))
    };
    let mut source = json.clone();
    let place = somewhere(json, rng);
    match (place, rng.random_range(0..4)) {
        (Json::Array(items), 0) if !items.is_empty() => {
            drop(items.remove(rng.random_range(0..items.len())))
        }
        (Json::Array(items), 1) => items.extend(items.clone()),
        (place @ Json::Number(_), 1..) => {
            *place = json!([-2, -1, 0, 1, 2, 3, 12, 1 << 56, i64::MAX, i64::MIN].choose(rng))
        }
        (Json::Bool(value), _) => *value = !*value,
        (place, _) => *place = like(place, &mut source, rng).unwrap_or_default(),
    }
}

/// `BURN_ATEN_ARCHIVES=100000` makes a long run.
#[test]
fn random_changes_cause_no_panic() {
    let count = env::var("BURN_ATEN_ARCHIVES").map_or(300, |count| count.parse().unwrap());
    let (device, options, mut ran) = (Device::flex(), Options::new(), 0);
    for seed in 0..count {
        let rng = &mut StdRng::seed_from_u64(seed);
        let fixture =
            *[AWKWARD, AWKWARD, STATEFUL, FUNCTIONALIZED, SPELLED, LLAMA].choose(rng).unwrap();
        let mut archive = fixture.archive.to_vec();
        let (entry, part) = *[
            ("model.json", "/graph_module/graph/nodes"),
            ("model.json", "/graph_module/graph/nodes"),
            ("model.json", "/graph_module"),
            ("model.json", ""),
            (WEIGHTS, "/config"),
            ("", ""),
        ]
        .choose(rng)
        .unwrap();
        if entry.is_empty() {
            // The zip's directory is at its end.
            let at = archive.len() - 1 - rng.random_range(0..1500);
            archive[at] = rng.random();
        } else {
            archive = edited(&archive, entry, |json| mutate(json.pointer_mut(part).unwrap(), rng));
        }
        let attempt = || load(&archive, &device, &options)?.run(fixture.inputs(0, &device));
        let outcome = catch_unwind(AssertUnwindSafe(attempt));
        ran += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed} panics")).is_ok());
    }
    assert!(ran > count / 10 && ran < count * 9 / 10, "a one-sided run: {ran} of {count} ran");
}

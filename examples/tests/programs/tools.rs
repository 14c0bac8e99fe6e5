//! The examples that only start one of the project's tools.

use std::process::Command;

use serde_json::Value;

use super::common::{BERT, TIED, fixture, program};

fn output(name: &str, arguments: &[&str]) -> String {
    let output = Command::new(program(name)).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_reaches_its_tool() {
    assert!(output("replay", &["--list"]).contains("torch.ops.aten.softmax.int("));
    assert!(output("fuzz", &["--calls", "20"]).contains("no panic and no hang"));
    assert!(output("accuracy", &["--no-torch", "--step", "40000001"]).contains("| `gelu` | "));
    assert!(output("bench", &["--help"]).contains("--no-torch"));
    #[cfg(feature = "remote")]
    assert!(output("serve", &["--help"]).contains("--token-file"));
}

#[test]
fn bench_models_times_and_checks_every_row() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [
        fixture(BERT),
        fixture(TIED),
        folder.path().join("report.json"),
        folder.path().join("chart.svg"),
    ];
    let [encoder, decoder, json, chart] = paths.each_ref().map(|path| path.to_str().unwrap());
    let text = output(
        "bench_models",
        &[
            "--quick",
            "--no-torch",
            "--encoder",
            encoder,
            "--decoder",
            decoder,
            "--json",
            json,
            "--chart",
            chart,
        ],
    );
    for part in ["vs stock", "of read bandwidth", "backward: ", "tokens equal those of stock Burn"]
    {
        assert!(text.contains(part), "no {part:?} in {text}");
    }

    let report: Value = serde_json::from_slice(&std::fs::read(json).unwrap()).unwrap();
    let rows = report["rows"].as_array().unwrap();
    assert_eq!(rows.len(), if cfg!(feature = "remote") { 11 } else { 6 });
    // Stock Burn has no row for stored weights, and the decorator adds ten.
    let bars = std::fs::read_to_string(chart).unwrap().matches("<rect").count();
    assert_eq!(bars, if cfg!(feature = "remote") { 15 } else { 5 });
    let has_decorator = |row: &Value| {
        row["entries"].as_array().unwrap().iter().any(|entry| entry["column"] == "decorated")
    };
    assert_eq!(has_decorator(&rows[0]), cfg!(feature = "remote"));
    for entry in rows.iter().flat_map(|row| row["entries"].as_array().unwrap()) {
        assert!(entry["seconds"].as_f64().unwrap() > 0.0, "{entry}");
    }
}

//! PyTorch's answers, from `scripts/make_cases.py`. They are built in, so the binary can travel.

use burn::tensor::Device;
use burn_aten::registry::Registry;
use burn_aten_cli::{device::is_local_cpu, replay::Replayer};
use burn_aten_tests::on_every_device;
use serde_json::Value;

macro_rules! fixtures {
    ($($name:ident)*) => {
        const ALL: &[&str] = &[$(fixtures!(@text $name)),*];
        $(
            #[test]
            fn $name() {
                on_every_device(|name, device| check(name, device, fixtures!(@text $name)));
            }
        )*
    };
    (@text $name:ident) => {
        include_str!(concat!("../../fixtures/cases/", stringify!($name), ".jsonl"))
    };
}
fixtures!(activations edges extrema layers norms small views);

fn check(name: &str, device: &Device, cases: &str) {
    let (replayer, mut differences) = (Replayer::new(device.clone()), Vec::new());
    let summary = replayer.check(cases.as_bytes(), &mut differences, is_local_cpu(name)).unwrap();
    assert!(summary.passed(), "{name}: {summary}\n{}", String::from_utf8_lossy(&differences));
    let may_lack = |dtype: &str| match name {
        "ndarray" => dtype.ends_with("float16"),
        "wgpu" => !matches!(dtype, "float32" | "complex64" | "int32" | "bool"),
        _ => false,
    };
    assert!(summary.unsupported.keys().copied().all(may_lack), "{name}: {summary}");
}

#[test]
fn gradients_with_checkpointing() {
    let lines = ALL.iter().flat_map(|text| text.lines());
    let cases = lines.filter(|line| line.contains("\"cotangent\"")).collect::<Vec<_>>().join("\n");
    on_every_device(|name, device| {
        check(name, &device.clone().autodiff().gradient_checkpointing(), &cases);
    });
}

#[test]
fn every_operator_has_a_case_with_a_result() {
    let lines = ALL.iter().flat_map(|text| text.lines());
    let cases = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let answered: Vec<Value> = cases
        .filter(|case| case["expect"]["outputs"][0] != Value::Null)
        .map(|case| case["op"].clone())
        .collect();
    for operator in Registry::new().operators() {
        let name = operator.name();
        assert!(answered.contains(&name.into()), "no case has a result of {name}");
    }
}

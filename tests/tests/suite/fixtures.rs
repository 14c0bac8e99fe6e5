//! PyTorch's answers, from `scripts/make_cases.py`. They are built in, so the binary can travel.

use burn::tensor::Device;
use burn_aten::registry::Registry;
use burn_aten_cli::{device::is_local_cpu, replay::Replayer};
use burn_aten_tests::{not_run, on_every_device};
use serde_json::Value;

macro_rules! fixtures {
    ($($name:ident $step:literal,)*) => {
        const ALL: &[Fixture] = &[$(fixtures!(@one $name $step)),*];
        $(
            #[test]
            fn $name() {
                let fixture = fixtures!(@one $name $step);
                on_every_device(|name, device| check(name, device, fixture.cases(name)));
            }
        )*
    };
    (@one $name:ident $step:literal) => {
        Fixture {
            text: include_str!(concat!("../../fixtures/cases/", stringify!($name), ".jsonl")),
            gpu_step: $step,
        }
    };
}
fixtures! {
    activations 1,
    attention 3,
    edges 1,
    extrema 1,
    graph 1,
    graph_layers 3,
    layer_edges 1,
    layers 1,
    norms 1,
    product_edges 3,
    products 3,
    small 1,
    small_layers 1,
    views 1,
}

struct Fixture {
    text: &'static str,
    /// A GPU runs one case in this many. It is slow to compile a product of a new shape.
    gpu_step: usize,
}

impl Fixture {
    fn cases(&self, device: &str) -> Vec<&'static str> {
        let step = if matches!(device, "wgpu" | "cuda") { self.gpu_step } else { 1 };
        self.text.lines().step_by(step).collect()
    }
}

fn check(name: &str, device: &Device, cases: Vec<&str>) {
    let cases = cases.join("\n");
    let (replayer, mut differences) = (Replayer::new(device.clone()), Vec::new());
    let summary = replayer.check(cases.as_bytes(), &mut differences, is_local_cpu(name)).unwrap();
    assert!(summary.passed(), "{name}: {summary}\n{}", String::from_utf8_lossy(&differences));
    let may_lack = |dtype: &str| match name {
        "ndarray" => dtype.ends_with("float16"),
        "wgpu" => !matches!(dtype, "float32" | "complex64" | "int32" | "bool"),
        _ => false,
    };
    assert!(summary.unsupported.keys().copied().all(may_lack), "{name}: {summary}");
    if !is_local_cpu(name) && !summary.unsupported.is_empty() {
        not_run(format!("the cases in dtypes that {name} lacks: {:?}", summary.unsupported));
    }
}

#[test]
fn gradients_with_checkpointing() {
    on_every_device(|name, device| {
        let lines = ALL.iter().flat_map(|fixture| fixture.cases(name));
        let cases = lines.filter(|line| line.contains("\"cotangent\"")).collect();
        check(name, &device.clone().autodiff().gradient_checkpointing(), cases);
    });
}

#[test]
fn every_operator_has_a_case_with_a_result() {
    let lines = ALL.iter().flat_map(|fixture| fixture.text.lines());
    let cases = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    let answered: Vec<Value> = cases
        .filter(|case| case["expect"]["outputs"].is_array())
        .map(|case| case["op"].clone())
        .collect();
    for operator in Registry::new().operators() {
        let name = operator.name();
        assert!(answered.contains(&name.into()), "no case has a result of {name}");
    }
}

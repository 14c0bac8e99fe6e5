//! Runs a case at every SIMD level and compares it with the reference.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

use burn_aten_ops::{
    DType,
    cpu::{self, Produced, Source},
    plan::{Call, Spec, Specs},
};

use crate::{
    case::Case,
    host::{Host, rounded},
    reference::{self, Want},
};

pub type Verdict = Result<(), String>;

/// Runs `call` on inputs that it may only read.
pub fn run(call: &Call, inputs: &[Host]) -> Vec<Host> {
    let sources: Vec<_> = inputs.iter().map(|x| Source::Shared(x.input())).collect();
    cpu::run(call, &sources, None).unwrap().into_iter().map(fresh).collect()
}

pub fn fresh(produced: Produced) -> Host {
    match produced {
        Produced::Fresh(fresh) => Host::from_fresh(fresh),
        _ => panic!("the result is in a buffer that was not on offer"),
    }
}

pub fn specs(case: &Case) -> Specs {
    case.call.outputs(&case.inputs.iter().map(Host::spec).collect::<Vec<_>>()).unwrap()
}

/// Checks every case, with shared inputs and new outputs.
pub fn check(cases: impl IntoIterator<Item = Case>) {
    check_with(cases, |case| run(&case.call, &case.inputs));
}

/// Checks what `run` makes of every case.
pub fn check_with(cases: impl IntoIterator<Item = Case>, run: impl Fn(&Case) -> Vec<Host>) {
    judge(cases, |case| {
        let (specs, wants) = (specs(case), reference::run(&case.call, &case.inputs));
        cpu::levels().into_iter().try_for_each(|level| {
            let name = format!("{level:?}");
            let outputs = catch_unwind(AssertUnwindSafe(|| cpu::with_level(level, || run(case))));
            outputs
                .map_err(|_| "it panicked".to_owned())
                .and_then(|outputs| compare(&outputs, &specs, &wants))
                .map_err(|fault| format!("at level {name}: {fault}"))
        })
    });
}

/// Fails after the last case, with the first few faults of each kind of call.
pub fn judge(cases: impl IntoIterator<Item = Case>, test: impl Fn(&Case) -> Verdict) {
    const SHOWN: usize = 3;
    let mut faults = BTreeMap::<_, Vec<String>>::new();
    let mut count = 0;
    for case in cases {
        count += 1;
        if let Err(fault) = test(&case) {
            faults.entry(case.call.name()).or_default().push(format!("  {case}\n    {fault}"));
        }
    }
    assert!(count > 0, "there are no cases");
    let report = |(name, faults): (&&str, &Vec<String>)| {
        let shown = faults[..faults.len().min(SHOWN)].join("\n");
        format!("{name}: {} wrong\n{shown}", faults.len())
    };
    assert!(faults.is_empty(), "\n{}", faults.iter().map(report).collect::<Vec<_>>().join("\n"));
}

fn compare(outputs: &[Host], specs: &[Spec], wants: &[Vec<Want>]) -> Verdict {
    let found: Vec<Spec> = outputs.iter().map(Host::spec).collect();
    if found != specs {
        return Err(format!("want outputs {specs:?}, got {found:?}"));
    }
    for (slot, (output, wants)) in outputs.iter().zip(wants).enumerate() {
        let (dtype, values) = (output.dtype, output.values());
        assert_eq!(values.len(), wants.len(), "the reference has the wrong size");
        if let Some(at) = (0..values.len()).find(|&at| !accepts(wants[at], dtype, values[at])) {
            let (want, got) = (wants[at], values[at]);
            return Err(format!(
                "output {slot} ({dtype}), element {at}: want {want:?}, got {got:?}"
            ));
        }
    }
    Ok(())
}

/// A half gets the error of `f32` and one rounding, no more. Subnormals may be flushed.
fn accepts(want: Want, dtype: DType, got: f64) -> bool {
    let (relative, floor) = if dtype == DType::F64 { (1e-12, 1e-300) } else { (1e-5, 1e-36) };
    match want {
        Want::Any => true,
        _ if want.value().is_nan() => got.is_nan(),
        Want::Exact(value) => value.to_bits() == got.to_bits(),
        Want::Near(value, _) if value.is_infinite() || !dtype.is_float() => value == got,
        Want::Near(value, scale) => {
            let slack = floor + relative * scale;
            (rounded(dtype, value - slack)..=rounded(dtype, value + slack)).contains(&got)
        }
    }
}

//! Runs a case at every SIMD level and compares it with the reference.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

use burn_aten_ops::cpu::{self, Produced};
use burn_aten_samples::{Case, host::Host};

pub type Verdict = Result<(), String>;

pub fn fresh(produced: Produced) -> Host {
    match produced {
        Produced::Fresh(buffer) => Host::from_buffer(buffer),
        _ => panic!("the result is in a buffer that was not on offer"),
    }
}

/// Checks every case, with shared inputs and new outputs.
pub fn check(cases: impl IntoIterator<Item = Case>) {
    check_with(cases, Case::on_cpu);
}

/// Checks what `run` makes of every case.
pub fn check_with(cases: impl IntoIterator<Item = Case>, run: impl Fn(&Case) -> Vec<Host>) {
    judge(cases, |case| {
        let wants = case.wants();
        cpu::levels().into_iter().try_for_each(|level| {
            let name = format!("{level:?}");
            let outputs = catch_unwind(AssertUnwindSafe(|| cpu::with_level(level, || run(case))));
            outputs
                .map_err(|_| "it panicked".to_owned())
                .and_then(|outputs| case.compare(&outputs, &wants, 1.0))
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

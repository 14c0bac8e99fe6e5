//! Runs a case at every SIMD level and compares it with the reference.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
};

use burn_aten_ops::{DType, cpu};
use burn_aten_samples::{
    Case,
    generate::{Arrangement, Fill, Rng},
    host::Host,
};
use rayon::ThreadPoolBuilder;

pub type Verdict = Result<(), String>;

/// Ordinary values.
pub fn ordinary(shape: &[usize], dtype: DType, arrangement: Arrangement, rng: &mut Rng) -> Host {
    let layout = arrangement.layout(shape, rng);
    let values = Fill::Ordinary.values(dtype, layout.len(), rng);
    Host::new(dtype, layout, values)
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

/// Checks that each of these numbers of threads gives the bits that one thread does.
pub fn check_threads(cases: impl IntoIterator<Item = Case>, counts: &[usize]) {
    let pool = |count: usize| ThreadPoolBuilder::new().num_threads(count).build().unwrap();
    let (one, others) = (pool(1), counts.iter().copied().map(pool).collect::<Vec<_>>());
    judge(cases, |case| {
        let bits = || case.on_cpu().iter().flat_map(Host::bits).collect::<Vec<_>>();
        let want = one.install(bits);
        others.iter().zip(counts).try_for_each(|(pool, count)| {
            let got = pool.install(bits);
            match want.iter().zip(&got).position(|(a, b)| a != b) {
                Some(at) => {
                    Err(format!("element {at}: {:#x}, and {:#x} on {count}", want[at], got[at]))
                }
                None => Ok(()),
            }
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

//! One line: its keys, and what they ask for.

use std::{borrow::Cow, time::Instant};

use burn::tensor::Device;
use burn_aten::registry::{AnyTensor, Registry, Value};

use super::{
    Fault, Result,
    answer::Outcome,
    expression::{Builder, Invocation},
    json::{Json, parse_object},
    literal::Loader,
};

const MAX_REPEAT: u32 = 1_000_000;

#[derive(Default)]
pub(super) struct Request<'a> {
    /// What is wrong with the line. The keys before that point are kept, to label the answer.
    fault: Option<Fault>,
    pub(super) id: Option<Json<'a>>,
    op: Option<Json<'a>>,
    args: Option<Json<'a>>,
    cotangent: Option<Json<'a>>,
    wrt: Option<Json<'a>>,
    pub(super) repeat: Option<Json<'a>>,
    pub(super) expect: Option<Json<'a>>,
    pub(super) tolerance: Option<Json<'a>>,
    pub(super) cpu_only: Option<Json<'a>>,
    skipped: Option<Json<'a>>,
}

/// Everything that one run needs, on the device.
#[derive(Clone)]
struct Job {
    invocation: Invocation,
    /// The cotangent, and the tensor whose gradient is wanted.
    backward: Option<(AnyTensor, AnyTensor)>,
}

impl<'a> Request<'a> {
    pub(super) fn parse(line: Result<&'a str>) -> Self {
        let keys = [
            "id",
            "op",
            "args",
            "cotangent",
            "wrt",
            "repeat",
            "expect",
            "tolerance",
            "cpu_only",
            "skipped",
        ];
        let (fields, result) = match line {
            Ok(line) => parse_object(line, keys),
            Err(fault) => return Self { fault: Some(fault), ..Self::default() },
        };
        let [id, op, args, cotangent, wrt, repeat, expect, tolerance, cpu_only, skipped] = fields;
        let fault = result.err();
        Self { fault, id, op, args, cotangent, wrt, repeat, expect, tolerance, cpu_only, skipped }
    }

    /// What the recorder skipped, if the line is such a note and no call.
    pub(super) fn note(&self) -> Option<Json<'a>> {
        self.skipped.filter(|_| self.op.is_none() && self.fault.is_none())
    }

    /// The operator's name.
    pub(super) fn name(&self) -> Option<Cow<'a, str>> {
        self.op?.string()
    }

    pub(super) fn run(&self, registry: &Registry, device: &Device) -> Result<Outcome> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let runs = self.repeat.map(runs).transpose()?;
        let job = self.prepare(registry, device)?;
        match runs {
            Some(runs) => job.best_time(runs, device).map(Outcome::Seconds),
            None => job.run().and_then(|(outputs, grad)| Outcome::read_back(outputs, grad)),
        }
    }

    fn prepare(&self, registry: &Registry, device: &Device) -> Result<Job> {
        let op = self.op.ok_or_else(|| malformed!("a call needs \"op\""))?;
        let wrt = match (self.cotangent, self.wrt) {
            (None, None) => None,
            (None, Some(_)) => return Err(malformed!("wrt needs a cotangent")),
            (Some(_), wrt) => Some(wrt.map_or(Ok(0), position)?),
        };
        let device = if wrt.is_some() { device.clone().autodiff() } else { device.clone() };
        let mut builder = Builder::new(registry, Loader::new(device), wrt);
        let invocation = builder.invocation(op, self.args)?;
        let backward = match (self.cotangent, builder.leaf) {
            (Some(cotangent), Some(leaf)) => Some((builder.loader.load(cotangent)?, leaf)),
            (Some(_), None) if let Some(wrt) = self.wrt => {
                let count = builder.literals;
                return Err(malformed!(
                    "wrt must be below {count}, the number of tensors among the args, but is {wrt}"
                ));
            }
            (Some(_), None) => return Err(malformed!("a cotangent needs a tensor among the args")),
            (None, _) => None,
        };
        Ok(Job { invocation, backward })
    }
}

fn position(wrt: Json<'_>) -> Result<usize> {
    wrt.integer().ok_or_else(|| malformed!("wrt must count a tensor from 0, but is {wrt}"))
}

fn runs(repeat: Json<'_>) -> Result<u32> {
    let runs = repeat.integer::<u32>().filter(|runs| (1..=MAX_REPEAT).contains(runs));
    runs.ok_or_else(|| malformed!("repeat must be from 1 to {MAX_REPEAT}, but is {repeat}"))
}

impl Job {
    fn run(self) -> Result<(Vec<Value>, Option<AnyTensor>)> {
        let outputs = self.invocation.run()?;
        let grad = match (self.backward, outputs.first()) {
            (None, _) => None,
            (Some((cotangent, leaf)), Some(Value::Tensor(first))) => {
                Some(first.weighted_grad(cotangent, &leaf)?)
            }
            _ => return Err(Fault::Hindered("a cotangent needs a tensor as first output".into())),
        };
        Ok((outputs, grad))
    }

    /// The first run is not counted: it compiles kernels and waits for the uploads.
    fn best_time(&self, runs: u32, device: &Device) -> Result<f64> {
        self.time(device)?;
        (0..runs).try_fold(f64::INFINITY, |best, _| Ok(best.min(self.time(device)?)))
    }

    fn time(&self, device: &Device) -> Result<f64> {
        let job = self.clone();
        let start = Instant::now();
        // A lazy device may skip work whose results are gone, so they outlive the wait.
        let _results = job.run()?;
        device.sync().map_err(|error| Fault::Failed(format!("the device failed: {error}")))?;
        Ok(start.elapsed().as_secs_f64())
    }
}

//! Burn's side of the protocol: what this program does as a worker.

use std::{
    io::{self, Write},
    time::Instant,
};

use anyhow::{Context, Result};
use burn_aten_bench::profile;
use burn_aten_cli::device::DeviceArgs;
use serde::Serialize;
use serde_json::json;

use super::{
    protocol::{Job, Request},
    workload::Workload,
};
use crate::Ops;

/// Answers until standard input ends. An error is the last answer.
pub fn serve(ops: Ops, stored: bool, device: &DeviceArgs) -> Result<()> {
    if let Err(error) = answer_all(ops, stored, device) {
        writeln!(io::stdout(), "{}", json!({ "error": format!("{error:#}") }))?;
    }
    Ok(())
}

fn answer_all(ops: Ops, stored: bool, device: &DeviceArgs) -> Result<()> {
    let device = device.open()?;
    reply("Burn")?;
    let mut lines = io::stdin().lines();
    let job: Job = serde_json::from_str(&lines.next().context("no job was given")??)?;
    let mut workload = Workload::load(&job, ops, stored, device)?;
    reply(workload.weights())?;
    for line in lines {
        match serde_json::from_str::<Request>(&line?)? {
            Request::Run => reply(workload.run(|| {})?)?,
            Request::Turn(seconds) => reply(turn(&mut workload, seconds)?)?,
            Request::Profile => {
                let (output, profile) = profile::record(|restart| workload.run(restart));
                output?;
                reply(profile)?;
            }
        }
    }
    Ok(())
}

fn turn(workload: &mut Workload, seconds: f64) -> Result<f64> {
    let (began, mut best) = (Instant::now(), f64::INFINITY);
    loop {
        let mut start = Instant::now();
        workload.run(|| start = Instant::now())?;
        best = best.min(start.elapsed().as_secs_f64());
        if began.elapsed().as_secs_f64() >= seconds {
            return Ok(best);
        }
    }
}

fn reply(answer: impl Serialize) -> Result<()> {
    let answer = serde_json::to_string(&answer)?;
    Ok(writeln!(io::stdout(), "{{\"ok\":{answer}}}")?)
}

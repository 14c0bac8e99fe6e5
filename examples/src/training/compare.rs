//! Measures a training step on our operators and on Burn's.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use burn::tensor::Device;

use super::{CountingAllocator, Recipe, Run};
use crate::Ops;

/// These make the optimizer's state, start threads and compile kernels, and are not counted.
const UNMEASURED_STEPS: u64 = 3;

/// What a training step costs.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// The median time.
    pub time: Duration,
    /// The most host memory that a step took on top of the weights and the optimizer's state.
    /// On our side it counts what the pool holds.
    pub peak_bytes: usize,
    /// The last step's loss, which shows that both sides did the same work.
    pub loss: f64,
}

/// The costs on [`Ops::BOTH`]. The two runs take turns, so that a busy machine slows both alike.
pub fn compare(
    recipe: &Recipe,
    device: &Device,
    steps: u64,
    memory: &CountingAllocator,
) -> Result<[Cost; 2]> {
    ensure!(steps > 0, "--steps must be at least 1");
    let [ours, stock] = Ops::BOTH.map(|ops| Run::start(recipe, ops, device, None));
    let mut sides = [(ours?, Vec::new()), (stock?, Vec::new())];
    for round in 0..steps.saturating_add(UNMEASURED_STEPS) {
        for (run, costs) in &mut sides {
            // Our step reuses the pool's buffers, so they are its memory. Burn's leaves them alone.
            let pooled = if run.trainer.ops == Ops::Ours { burn_aten::pool::held() } else { 0 };
            let start = Instant::now();
            let (loss, peak_bytes) = memory.peak_of(|| -> Result<f64> {
                let loss = run.step()?;
                device.sync()?;
                Ok(loss)
            });
            let cost = Cost { time: start.elapsed(), peak_bytes: pooled + peak_bytes, loss: loss? };
            if round >= UNMEASURED_STEPS {
                costs.push(cost);
            }
        }
    }
    Ok(sides.map(|(_, costs)| summary(costs)))
}

fn summary(mut costs: Vec<Cost>) -> Cost {
    let loss = costs[costs.len() - 1].loss;
    let peak_bytes = costs.iter().map(|cost| cost.peak_bytes).fold(0, usize::max);
    costs.sort_by_key(|cost| cost.time);
    Cost { time: costs[costs.len() / 2].time, peak_bytes, loss }
}

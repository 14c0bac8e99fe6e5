//! Trains a small gated transformer on a text, then prints a sample of what it learnt.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use burn::{module::Module, tensor::Device};
use burn_aten_cli::{device::DeviceArgs, exit};
use burn_aten_examples::{
    Ops,
    training::{self, CountingAllocator, Recipe, Run},
};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};

const TRAINING_STEPS: u64 = 900;
const COMPARED_STEPS: u64 = 30;
/// The steps between checkpoints, and between lines of progress where no bar can be drawn.
const INTERVAL: u64 = 50;
const SAMPLE_LENGTH: usize = 400;

#[global_allocator]
static MEMORY: CountingAllocator = CountingAllocator::new();

/// Trains a small gated transformer on a text, then prints a sample
#[derive(Parser)]
#[command(name = "train", allow_negative_numbers = true)]
struct Args {
    /// A text file to learn, in place of the built-in story
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,
    #[arg(long, help = format!(
        "The step to stop at [default: {TRAINING_STEPS}; {COMPARED_STEPS} with --compare]"
    ))]
    steps: Option<u64>,
    /// Decides the first weights, the batches and the sample
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Whose operators the model runs on
    #[arg(long, value_enum, default_value_t = Ops::Ours)]
    ops: Ops,
    /// Save in this folder as training goes, and resume from what it holds
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// Measure a step's time and memory on both sets of operators, instead of training
    #[arg(long, conflicts_with_all = ["ops", "checkpoint"])]
    compare: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

fn main() -> ExitCode {
    // Burn reads a saved optimizer onto its default device before it moves it to the model's. In a
    // build with a GPU feature that would be the GPU, even on a machine that has none.
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("BURN_DEVICE", "flex") };

    exit::run(|| {
        let args = exit::parse::<Args>();
        ensure!(args.steps != Some(0), "--steps must be at least 1");
        let text = match &args.text {
            Some(path) => training::read_text(path, args.checkpoint.as_deref())
                .with_context(|| format!("cannot read {}", path.display()))?,
            None => training::TEXT.to_owned(),
        };
        let recipe = Recipe::new(&text, args.seed)?;
        let device = args.device.open()?;
        if args.compare {
            compare(&recipe, &device, args.steps.unwrap_or(COMPARED_STEPS))?;
        } else {
            train(&recipe, &device, &args)?;
        }
        args.device.report()
    })
}

fn train(recipe: &Recipe, device: &Device, args: &Args) -> Result<()> {
    let mut run = Run::start(recipe, args.ops, device, args.checkpoint.as_deref())?;
    let (first, last) = (run.steps(), args.steps.unwrap_or(TRAINING_STEPS));
    writeln!(io::stderr(), "{} parameters on {}", run.model().num_params(), args.device.device)?;
    if first > 0 {
        writeln!(io::stderr(), "resumed at step {first}")?;
    }

    let style = ProgressStyle::with_template("{wide_bar} step {pos}/{len}  {msg}  {eta} left")?;
    let bar = ProgressBar::new(last.max(first)).with_style(style).with_position(first);
    bar.reset_eta();
    let start = Instant::now();
    while run.steps() < last {
        let loss = run.step()?;
        let step = run.steps();
        bar.set_message(format!("loss {loss:.4}"));
        bar.set_position(step);
        if step.is_multiple_of(INTERVAL) || step == last {
            run.save()?;
            if bar.is_hidden() {
                writeln!(io::stderr(), "step {step}/{last}  loss {loss:.4}")?;
            }
        }
    }
    bar.finish();
    if last > first {
        writeln!(io::stderr(), "reached step {last} in {:.1} s", start.elapsed().as_secs_f64())?;
    }
    Ok(writeln!(io::stdout(), "{}", run.sample(SAMPLE_LENGTH)?)?)
}

fn compare(recipe: &Recipe, device: &Device, steps: u64) -> Result<()> {
    let [ours, stock] = training::compare(recipe, device, steps, &MEMORY)?;
    let mut out = io::stdout();
    writeln!(out, "ops    median step  peak host memory  last loss")?;
    for (name, cost) in [("ours", ours), ("stock", stock)] {
        let (time, memory) = (cost.time.as_secs_f64() * 1e3, cost.peak_bytes as f64 / 1e6);
        writeln!(out, "{name:5}  {time:8.1} ms  {memory:13.1} MB  {:9.4}", cost.loss)?;
    }
    let speed = stock.time.div_duration_f64(ours.time);
    let share = 100.0 * ours.peak_bytes as f64 / stock.peak_bytes as f64;
    Ok(writeln!(out, "ours runs at {speed:.2}x the speed, in {share:.0}% of the memory")?)
}

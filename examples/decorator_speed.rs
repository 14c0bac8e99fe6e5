//! Where the decorator pays: an unchanged `burn::nn` model on a plain device and on its decorated
//! form, taking turns in one run, and then what hosting costs by itself.
//!
//! ```sh
//! cargo run --release --features remote --example decorator_speed
//! ```

use std::{
    io::{self, Write},
    num::NonZeroUsize,
    process::ExitCode,
    time::Instant,
};

use anyhow::{Result, ensure};
use burn::{
    nn::{
        Linear, LinearConfig,
        transformer::{TransformerEncoder, TransformerEncoderConfig, TransformerEncoderInput},
    },
    prelude::*,
    tensor::{Distribution, activation::softmax},
};
use burn_aten::{
    decorator::counters,
    host::{Hosted, decorate},
};
use burn_aten_cli::{device, exit};
use clap::Parser;

/// The model's batch sizes and lengths.
const BATCHES: [[usize; 2]; 5] = [[1, 1], [1, 16], [1, 128], [8, 128], [8, 512]];

/// How many small calls one timing of the hosting cost covers.
const CALLS: usize = 1000;

/// Times a transformer encoder with a softmax head, plain and decorated.
#[derive(Parser)]
struct Args {
    /// The device to decorate: flex, ndarray, wgpu or cuda
    #[arg(long, default_value = "flex")]
    device: String,
    /// The number of encoder layers
    #[arg(long, default_value = "2")]
    layers: NonZeroUsize,
    /// The number of attention heads, of 32 features each
    #[arg(long, default_value = "4")]
    heads: NonZeroUsize,
    /// The number of classes in the head
    #[arg(long, default_value = "32000")]
    classes: NonZeroUsize,
    /// How often each is timed; the median is shown
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
}

#[derive(Module, Debug)]
struct Classifier {
    encoder: TransformerEncoder,
    head: Linear,
}

impl Classifier {
    /// The probability of each position's likeliest class.
    fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        let hidden = self.encoder.forward(TransformerEncoderInput::new(x));
        softmax(self.head.forward(hidden), 2).max_dim(2)
    }
}

/// Times work on both devices, and prints a table of the medians.
struct Race {
    devices: [Device; 2],
    rounds: usize,
}

impl Race {
    /// `work` gets the position of its device, and makes `calls` calls. The first round warms up.
    fn row(&self, name: &str, calls: usize, work: impl Fn(usize)) -> Result<()> {
        let mut seconds = [Vec::new(), Vec::new()];
        for _ in 0..=self.rounds {
            for (side, device) in self.devices.iter().enumerate() {
                let start = Instant::now();
                work(side);
                device.sync()?;
                seconds[side].push(start.elapsed().as_secs_f64());
            }
        }
        let [plain, decorated] = seconds.map(|mut seconds| {
            seconds.remove(0);
            seconds.sort_by(f64::total_cmp);
            seconds[seconds.len() / 2] * 1e3 / calls as f64
        });
        let ratio = plain / decorated;
        Ok(writeln!(io::stdout(), "| {name} | {plain:.4} | {decorated:.4} | {ratio:.2}× |")?)
    }

    /// The same random tensor on each device.
    fn inputs<const D: usize>(&self, shape: [usize; D]) -> [Tensor<D>; 2] {
        let x = Tensor::<D>::random(shape, Distribution::Normal(0.0, 1.0), &self.devices[0]);
        self.devices.each_ref().map(|device| x.clone().to_device(device))
    }
}

fn models(race: &Race, args: &Args) -> Result<()> {
    let (heads, plain) = (args.heads.get(), &race.devices[0]);
    let width = 32 * heads;
    let model = Classifier {
        encoder: TransformerEncoderConfig::new(width, 4 * width, heads, args.layers.get())
            .init(plain),
        head: LinearConfig::new(width, args.classes.get()).init(plain),
    };
    // Weights are drawn at their first use, which must come before they are copied.
    model.forward(Tensor::zeros([1, 1, width], plain)).try_into_data()?;
    let models = race.devices.each_ref().map(|device| model.clone().to_device(device));

    for [batch, length] in BATCHES {
        let x = race.inputs([batch, length, width]);
        let infer = |side: usize| models[side].forward(x[side].clone()).into_data();
        let (expected, found) = (infer(0), infer(1));
        let mut pairs = expected.iter::<f64>().zip(found.iter::<f64>());
        ensure!(pairs.all(|(a, b)| (a - b).abs() <= 1e-3 * a), "the two devices disagree");
        race.row(&format!("model, batch {batch}, length {length}"), 1, |side| drop(infer(side)))?;
    }
    Ok(())
}

fn hosting(race: &Race, hosted: &Hosted) -> Result<()> {
    let x = race.inputs([64]);
    race.row("an operator on 64 elements", CALLS, |side| {
        drop((0..CALLS).fold(x[side].clone(), |x, _| x.neg()));
    })?;
    for (elements, calls) in [(64, CALLS), (1 << 18, 10), (1 << 22, 1)] {
        let x = race.inputs([elements]);
        race.row(&format!("a read-back of {elements} elements"), calls, |side| {
            (0..calls).for_each(|_| drop(x[side].to_data()));
        })?;
    }
    let [x, _] = race.inputs([1 << 22]);
    let [plain, decorated] = &race.devices;
    let copied = best_of(race.rounds, || Ok(x.clone().to_device(decorated).to_device(plain)))?;
    let moved = best_of(race.rounds, || Ok(hosted.move_out(hosted.move_in(x.clone())?)?))?;
    Ok(writeln!(
        io::stdout(),
        "\n4194304 elements there and back take {copied:.3} ms by `to_device`, \
         and {moved:.3} ms by `move_in` and `move_out`."
    )?)
}

/// In milliseconds.
fn best_of(rounds: usize, work: impl Fn() -> Result<Tensor<1>>) -> Result<f64> {
    (0..=rounds).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        work()?;
        Ok(best.min(start.elapsed().as_secs_f64() * 1e3))
    })
}

fn main() -> ExitCode {
    let args = exit::parse::<Args>();
    exit::run(|| {
        let plain = device::open(&args.device)?;
        let hosted = decorate(&plain)?;
        plain.seed(0);
        let race = Race { devices: [plain, hosted.device()], rounds: args.rounds.get() };

        let Args { device, layers, heads, classes, .. } = &args;
        writeln!(
            io::stdout(),
            "{device}: {layers} layers, {heads} heads of 32 features, {classes} classes\n\n\
             | work | plain, ms | decorated, ms | speed-up |\n|---|--:|--:|--:|"
        )?;
        models(&race, &args)?;
        hosting(&race, &hosted)?;
        writeln!(io::stderr(), "\n{}", counters())?;
        Ok(())
    })
}

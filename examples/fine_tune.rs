//! Fine-tunes a text classifier that PyTorch exported. Nothing here knows the model's layers.

use std::{
    io::{self, Write},
    num::NonZeroUsize,
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use burn::{
    module::Module,
    optim::GradientsParams,
    tensor::{Device, Int, Tensor, TensorData},
};
use burn_aten::{CrossEntropyOptions, DropDim, export::Program, optim::AdamWConfig};
use burn_aten_cli::{device::DeviceArgs, exit, text_file};
use burn_aten_examples::{
    classifier::{self, Example},
    hub::Hub,
};
use clap::Parser;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

/// One example in this many is kept out of training, to measure the accuracy on.
const HELD_OUT: usize = 5;

/// Fine-tunes an exported text classifier; docs/export.md shows how to export one
#[derive(Parser)]
#[command(name = "fine_tune")]
struct Args {
    /// A file that torch.export.save wrote, with a dynamic batch and length
    model: PathBuf,
    /// Where its tokenizer.json is: an id on the Hugging Face hub, or a folder
    #[arg(long, default_value = "sentence-transformers/all-MiniLM-L6-v2")]
    tokenizer: String,
    /// Lines of a class from 0, a tab and a text [default: forty short reviews]
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// Start from the weights that --save wrote
    #[arg(long, value_name = "FILE")]
    load: Option<PathBuf>,
    /// Write the weights after each epoch, as a Burn record
    #[arg(long, value_name = "FILE.bpk")]
    save: Option<PathBuf>,
    #[arg(long, default_value_t = 4)]
    epochs: usize,
    #[arg(long, default_value = "8")]
    batch_size: NonZeroUsize,
    #[arg(long, default_value_t = 5e-5)]
    learning_rate: f64,
    /// A longer text loses its end
    #[arg(long, default_value = "128")]
    max_tokens: NonZeroUsize,
    #[command(flatten)]
    device: DeviceArgs,
}

fn main() -> ExitCode {
    exit::run(|| fine_tune(&exit::parse()))
}

fn fine_tune(args: &Args) -> Result<()> {
    let rate = args.learning_rate;
    ensure!(rate.is_finite() && rate > 0.0, "the learning rate must be above 0, but is {rate}");
    let is_record = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "bpk");
    ensure!(args.save.iter().all(is_record), "the name after --save must end in .bpk");
    let device = args.device.open()?;
    let (mut program, classes) = classifier::load(&args.model, &device)?;
    if let Some(path) = &args.load {
        program = program
            .try_load_file(path)
            .with_context(|| format!("cannot load {}", path.display()))?;
    }
    let mut examples = read_examples(args, classes)?;
    let mut rng = StdRng::seed_from_u64(0);
    examples.shuffle(&mut rng);
    let held_out = examples.split_off(examples.len() - examples.len() / HELD_OUT);

    let (mut out, batch_size) = (io::stdout().lock(), args.batch_size.get());
    let score = |program: &Program| -> Result<String> {
        let batches = held_out.chunks(batch_size).map(|batch| count_right(program, batch, &device));
        Ok(format!(
            "{} of {} held-out texts right",
            batches.sum::<Result<usize>>()?,
            held_out.len()
        ))
    };
    writeln!(out, "{} parameters; at the start, {}", program.num_params(), score(&program)?)?;

    let (mut program, mut optimizer) = (program.train(), AdamWConfig::new().init());
    for epoch in 1..=args.epochs {
        examples.shuffle(&mut rng);
        let mut total = 0.0;
        for batch in examples.chunks(batch_size) {
            let logits = classifier::logits(&program, batch, &device)?;
            let loss = burn_aten::cross_entropy(
                logits,
                labels(batch, &device),
                CrossEntropyOptions::new(),
            );
            let gradients = GradientsParams::from_grads(loss.backward(), &program);
            total += burn_aten::item(loss) * batch.len() as f64;
            program = optimizer.step(rate, program, gradients);
        }
        let loss = total / examples.len() as f64;
        ensure!(loss.is_finite(), "the loss is {loss}: try a lower learning rate");
        writeln!(out, "epoch {epoch}: loss {loss:.4}, {}", score(&program.valid())?)?;
        if let Some(path) = &args.save {
            program
                .valid()
                .save_file(path)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    args.device.report()
}

fn read_examples(args: &Args, classes: usize) -> Result<Vec<Example>> {
    let lines = match &args.data {
        Some(path) => {
            text_file::read(path).with_context(|| format!("cannot read {}", path.display()))?
        }
        None => classifier::SAMPLE.to_owned(),
    };
    let files = Hub::from_env().open(&args.tokenizer)?;
    let examples = classifier::parse_examples(&lines, &files, classes, args.max_tokens.get())?;
    ensure!(
        examples.len() >= HELD_OUT,
        "it takes {HELD_OUT} examples, but there are {}",
        examples.len()
    );
    let cut = examples.iter().filter(|example| example.is_cut).count();
    if cut > 0 {
        writeln!(
            io::stderr(),
            "{cut} texts are cut to {} tokens: see --max-tokens",
            args.max_tokens
        )?;
    }
    Ok(examples)
}

fn labels(batch: &[Example], device: &Device) -> Tensor<1, Int> {
    let labels: Vec<i32> = batch.iter().map(|example| example.label as i32).collect();
    Tensor::from_data(TensorData::new(labels, [batch.len()]), device)
}

fn count_right(program: &Program, batch: &[Example], device: &Device) -> Result<usize> {
    let best: Tensor<1, Int> =
        burn_aten::argmax(classifier::logits(program, batch, device)?, -1, DropDim);
    let best = best.into_data();
    Ok(best
        .iter::<i64>()
        .zip(batch)
        .filter(|(best, example)| *best as usize == example.label)
        .count())
}

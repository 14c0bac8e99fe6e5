//! Continues a prompt with a pretrained Llama model.

use std::{
    io::{self, Write},
    process::ExitCode,
    time::Instant,
};

use anyhow::{Result, ensure};
use burn_aten_cli::{device::DeviceArgs, exit};
use burn_aten_examples::{
    Ops, Precision, Tokenizer,
    hub::Hub,
    llama::{Generation, Llama, LlamaConfig},
    sampling::Sampler,
};
use clap::Parser;

/// Continues a prompt with a pretrained Llama model
#[derive(Parser)]
#[command(name = "generate", allow_negative_numbers = true)]
struct Args {
    /// The text to continue, taken as it is: no chat template and no start token
    #[arg(long, allow_hyphen_values = true)]
    prompt: String,
    /// The most tokens to add
    #[arg(long, default_value_t = 64)]
    max_tokens: usize,
    /// An id on the Hugging Face hub, or a folder
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    /// Sample at this temperature [default: 0, which is greedy; 1 with --top-k]
    #[arg(long)]
    temperature: Option<f64>,
    /// Sample among this many of the likeliest tokens
    #[arg(long)]
    top_k: Option<usize>,
    /// Decides the sampler's draws
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Whose operators the model runs on
    #[arg(long, value_enum, default_value_t = Ops::Ours)]
    ops: Ops,
    /// Widen half-precision weights to f32. Devices other than flex, and --ops stock, always do
    #[arg(long)]
    f32: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

fn main() -> ExitCode {
    exit::run(|| generate(&exit::parse()))
}

fn generate(args: &Args) -> Result<()> {
    // Whatever can be refused is refused before the weights are downloaded.
    ensure!(!args.prompt.is_empty(), "the prompt is empty");
    ensure!(args.max_tokens > 0, "--max-tokens must be at least 1");
    let temperature = args.temperature.unwrap_or(if args.top_k.is_some() { 1.0 } else { 0.0 });
    let mut sampler = Sampler::new(temperature, args.top_k, args.seed)?;
    let device = args.device.open()?;
    let files = Hub::from_env().open(&args.model)?;
    let config = LlamaConfig::load(&files)?;
    let tokenizer = Tokenizer::load(&files)?;
    let prompt = tokenizer.encode(&args.prompt)?;
    config.check_prompt(&prompt)?;
    // On flex our products read halves in place. Elsewhere each would widen its weight first.
    let keep_halves = args.device.device == "flex" && !args.f32;
    let precision = if keep_halves { Precision::Stored } else { Precision::F32 };
    let model = Llama::load(&files, &config, args.ops, precision, &device)?;

    let mut generation = Generation::new(&model, args.ops, &mut sampler, &prompt)?;
    let mut text = tokenizer.stream(&prompt);
    let start = Instant::now();
    let mut seconds = Vec::new();
    for token in generation.by_ref().take(args.max_tokens) {
        show(&text.push(token?)?)?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    show(&text.finish()?)?;

    writeln!(io::stderr(), "\n{}", speed(prompt.len(), &seconds))?;
    if seconds.len() < args.max_tokens && generation.context_is_full() {
        writeln!(
            io::stderr(),
            "stopped at the model's context length of {} tokens",
            config.context
        )?;
    }
    args.device.report()
}

fn show(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

/// `seconds` says when each token came. The first comes with the prompt, so it is timed apart.
fn speed(prompt: usize, seconds: &[f64]) -> String {
    let (count, Some(first), Some(last)) = (seconds.len(), seconds.first(), seconds.last()) else {
        return "the model ended the text at once".to_owned();
    };
    let rate = if count > 1 { (count - 1) as f64 / (last - first) } else { first.recip() };
    format!("{rate:.1} tokens/s over {count}, after {first:.2} s for the prompt's {prompt}")
}

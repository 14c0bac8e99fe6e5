//! Embeds sentences with a pretrained BERT, and prints how alike they are.

use std::{
    io::{self, BufWriter, IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use burn_aten_cli::{device::DeviceArgs, exit, text_file};
use burn_aten_examples::{
    Ops,
    bert::{Bert, BertConfig, SentenceTokenizer, similarities},
    hub::Hub,
};
use clap::Parser;

/// Up to this many sentences, a table shows every pair.
const MOST_IN_A_TABLE: usize = 8;
/// Beyond that, each sentence is shown with this many others.
const NEAREST: usize = 3;
/// The characters of a sentence that are shown.
const SHOWN: usize = 72;

/// Embeds sentences with a pretrained BERT, and prints their cosine similarities
#[derive(Parser)]
#[command(name = "embed")]
struct Args {
    /// The sentences [default: the lines of standard input]
    sentences: Vec<String>,
    /// Read the sentences from a file, one a line
    #[arg(long, conflicts_with = "sentences")]
    file: Option<PathBuf>,
    /// Print the sentences, their embeddings and all their similarities as JSON
    #[arg(long)]
    json: bool,
    /// An id on the Hugging Face hub, or a folder
    #[arg(long, default_value = "sentence-transformers/all-MiniLM-L6-v2")]
    model: String,
    /// Whose operators the model runs on
    #[arg(long, value_enum, default_value_t = Ops::Ours)]
    ops: Ops,
    #[command(flatten)]
    device: DeviceArgs,
}

/// What is printed.
struct Embedded {
    sentences: Vec<String>,
    embeddings: Vec<Vec<f32>>,
    ops: Ops,
    device: Device,
}

fn main() -> ExitCode {
    exit::run(|| embed(&exit::parse()))
}

fn embed(args: &Args) -> Result<()> {
    // Whatever can be refused is refused before the weights are downloaded.
    let sentences = sentences(args)?;
    let device = args.device.open()?;
    let files = Hub::from_env().open(&args.model)?;
    let config = BertConfig::load(&files)?;
    let tokens = tokenize(&SentenceTokenizer::load(&files, &config)?, &sentences)?;
    let model = Bert::load(&files, &config, args.ops, &device)?;

    let start = Instant::now();
    let embeddings = model.embed_all(&tokens.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
    let (count, seconds) = (sentences.len(), start.elapsed().as_secs_f64());
    writeln!(io::stderr(), "embedded {count} in {seconds:.2} s")?;

    let embedded = Embedded { sentences, embeddings, ops: args.ops, device };
    let mut out = BufWriter::new(io::stdout().lock());
    if args.json {
        embedded.write_json(&mut out)?;
    } else if count <= MOST_IN_A_TABLE {
        embedded.write_table(&mut out)?;
    } else {
        embedded.write_nearest(&mut out)?;
    }
    out.flush()?;
    args.device.report()
}

/// The arguments, or else the lines of the input that are not blank.
fn sentences(args: &Args) -> Result<Vec<String>> {
    const NONE: &str = "no sentences: give them as arguments, or one a line by --file or a pipe";
    let is_filled = |text: &&str| !text.trim().is_empty();
    if !args.sentences.is_empty() {
        for (number, text) in (1..).zip(&args.sentences) {
            ensure!(is_filled(&text.as_str()), "sentence {number} is empty");
        }
        return Ok(args.sentences.clone());
    }
    let text = match &args.file {
        Some(path) => {
            text_file::read(path).with_context(|| format!("cannot read {}", path.display()))?
        }
        None => {
            ensure!(!io::stdin().is_terminal(), NONE);
            io::read_to_string(io::stdin()).context("cannot read standard input")?
        }
    };
    let lines = text.trim_start_matches('\u{feff}').lines().filter(is_filled);
    let sentences: Vec<String> = lines.map(str::to_owned).collect();
    ensure!(!sentences.is_empty(), NONE);
    Ok(sentences)
}

fn tokenize(tokenizer: &SentenceTokenizer, sentences: &[String]) -> Result<Vec<Vec<u32>>> {
    let mut all = Vec::new();
    for (number, text) in (1..).zip(sentences) {
        let sentence =
            tokenizer.encode(text).with_context(|| format!("cannot embed sentence {number}"))?;
        if sentence.cut > 0 {
            let (kept, whole) = (sentence.tokens.len(), sentence.tokens.len() + sentence.cut);
            writeln!(
                io::stderr(),
                "sentence {number} is cut from {whole} tokens to the model's {kept}"
            )?;
        }
        all.push(sentence.tokens);
    }
    Ok(all)
}

impl Embedded {
    fn each_row(&self, each: impl FnMut(usize, &[f32]) -> Result<()>) -> Result<()> {
        similarities(&self.embeddings, self.ops, &self.device, each)
    }

    /// A sentence on one short line.
    fn shown(&self, index: usize) -> String {
        let mut characters = self.sentences[index].trim().chars();
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let start: String = characters.by_ref().take(SHOWN).map(printable).collect();
        if characters.next().is_some() { format!("{start}...") } else { start }
    }

    fn write_table(&self, out: &mut impl Write) -> Result<()> {
        let heading: String = (1..=self.sentences.len()).map(|n| format!("{n:7}")).collect();
        writeln!(out, " {heading}")?;
        self.each_row(|index, row| {
            let cells: String = row.iter().map(|cosine| format!("{cosine:7.3}")).collect();
            Ok(writeln!(out, "{}{cells}  {}", index + 1, self.shown(index))?)
        })
    }

    fn write_nearest(&self, out: &mut impl Write) -> Result<()> {
        self.each_row(|index, row| {
            let mut others: Vec<usize> = (0..row.len()).filter(|&other| other != index).collect();
            let nearer = |a: &usize, b: &usize| row[*b].total_cmp(&row[*a]).then(a.cmp(b));
            others.select_nth_unstable_by(NEAREST, nearer);
            others.truncate(NEAREST);
            others.sort_unstable_by(nearer);
            writeln!(out, "{}. {}", index + 1, self.shown(index))?;
            for other in others {
                writeln!(out, "  {:7.3}  {}. {}", row[other], other + 1, self.shown(other))?;
            }
            Ok(())
        })
    }

    /// The similarities are written as they come, since they grow with the square of the count.
    fn write_json(&self, out: &mut impl Write) -> Result<()> {
        writeln!(out, "{{\"sentences\":{},", serde_json::to_string(&self.sentences)?)?;
        writeln!(out, "\"embeddings\":{},", serde_json::to_string(&self.embeddings)?)?;
        write!(out, "\"similarities\":[")?;
        self.each_row(|index, row| {
            let comma = if index == 0 { "" } else { "," };
            Ok(write!(out, "{comma}\n{}", serde_json::to_string(row)?)?)
        })?;
        Ok(writeln!(out, "]}}")?)
    }
}

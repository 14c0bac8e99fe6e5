//! `burn-aten recorder`: hands out the Python file that records a PyTorch program for `replay`.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Parser;

const SOURCE: &str = include_str!("../record.py");

/// Writes record.py, which records a PyTorch program's calls for `replay --check`.
#[derive(Parser)]
pub struct Args {
    /// Where to write it; - is standard output
    #[arg(default_value = "record.py")]
    file: PathBuf,
}

/// Runs the command.
pub fn run(Args { file }: &Args) -> Result<()> {
    if file == Path::new("-") {
        return Ok(io::stdout().write_all(SOURCE.as_bytes())?);
    }
    let name = file.display();
    match File::create_new(file).and_then(|mut new| new.write_all(SOURCE.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let is_same =
                file.is_file() && fs::read(file).is_ok_and(|old| old == SOURCE.as_bytes());
            ensure!(
                is_same,
                "{name} exists and is not this recorder: move it, or name another file"
            );
        }
        written => written.with_context(|| format!("cannot write {name}"))?,
    }
    Ok(writeln!(io::stdout(), "Record with: python {name} --out calls.jsonl YOUR_SCRIPT.py")?)
}

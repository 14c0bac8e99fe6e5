//! `burn-aten recorder`: hands out the Python files that record a PyTorch program for `replay`.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use clap::Parser;

const PACKAGE: &str = "burn_aten_recorder";

macro_rules! files {
    ($($path:literal)*) => { [$(($path, include_str!(concat!("../python/", $path)))),*] };
}

/// Each file's path and text.
const FILES: [(&str, &str); 10] = files![
    "record.py"
    "burn_aten_recorder/__init__.py"
    "burn_aten_recorder/answers.py"
    "burn_aten_recorder/calls.py"
    "burn_aten_recorder/lines.py"
    "burn_aten_recorder/operators.py"
    "burn_aten_recorder/recorder.py"
    "burn_aten_recorder/strides.py"
    "burn_aten_recorder/tolerances.py"
    "burn_aten_recorder/translation.py"
];

/// Writes record.py and its package, which record a PyTorch program's calls for `replay --check`.
#[derive(Parser)]
pub struct Args {
    /// Where to write them
    #[arg(default_value = ".")]
    folder: PathBuf,
}

/// Runs the command. If any file is in the way, it writes none.
pub fn run(Args { folder }: &Args) -> Result<()> {
    for (path, text) in FILES {
        let file = folder.join(path);
        let is_same = || file.is_file() && fs::read(&file).is_ok_and(|old| old == text.as_bytes());
        ensure!(
            file.symlink_metadata().is_err() || is_same(),
            "{} exists and is not this version's: move it, or name another folder",
            file.display()
        );
    }
    let write_all = || {
        fs::create_dir_all(folder.join(PACKAGE))?;
        FILES.into_iter().try_for_each(|(path, text)| fs::write(folder.join(path), text))
    };
    write_all().with_context(|| format!("cannot write to {}", folder.display()))?;
    let script = folder.join("record.py");
    Ok(writeln!(
        io::stdout(),
        "Record with: python {} --out calls.jsonl YOUR_SCRIPT.py",
        script.display()
    )?)
}

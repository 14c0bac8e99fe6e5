//! Writes the CUDA form of the kernels and their launches: see `scripts/cuda-dump.sh`.

mod case;
mod large;
#[cfg(feature = "llvm")]
mod llvm;
mod small;
mod write;

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use burn_aten_kernels::offline;
use clap::Parser;
use rayon::prelude::*;

/// Writes one JSON file for each case, and the source of each of its kernels.
#[derive(Parser)]
struct Options {
    /// The folder to write into.
    folder: PathBuf,
    /// Write the small cases, which cover every plan, in place of those of 2^28 elements.
    #[arg(long)]
    small: bool,
    /// Write PTX from CubeCL's LLVM compiler, in place of CUDA C++.
    #[cfg(feature = "llvm")]
    #[arg(long)]
    llvm: bool,
    /// Write only the cases whose names contain one of these.
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let Options { folder, filter, .. } = &options;
    let mut cases = if options.small { small::cases() } else { large::cases() };
    cases.retain(|case| filter.is_empty() || filter.iter().any(|text| case.name.contains(text)));
    ensure!(!cases.is_empty(), "no case has {} in its name", filter.join(" or "));

    let compiler = write::Compiler { extension: "cu", compile: offline::cpp };
    #[cfg(feature = "llvm")]
    let compiler = if options.llvm { llvm::COMPILER } else { compiler };

    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    cases.par_iter().try_for_each(|case| write::case(case, &compiler, folder))?;
    println!("{} cases in {}", cases.len(), folder.display());
    Ok(())
}

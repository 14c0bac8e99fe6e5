//! Sets up a Python for PyTorch's workers.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const REQUIREMENTS: &str = include_str!("../../scripts/requirements.txt");

/// The Python of the benchmarks' own environment in Cargo's target folder. Those of `packages` that
/// it lacks are installed first.
pub fn own_python(packages: &[&str]) -> Result<PathBuf> {
    let program = env::current_exe()?;
    let target = (program.ancestors().find(|folder| folder.join("CACHEDIR.TAG").exists()))
        .context("this program is not in Cargo's target folder: pass --python")?;
    let folder = target.join("bench-python");
    let python = folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    // Written last, so that an interrupted installation is taken up again.
    let list = folder.join("installed.txt");
    let installed = fs::read_to_string(&list).unwrap_or_default();
    let wanted = packages.iter().map(|package| pinned(package)).collect::<Result<Vec<_>>>()?;
    if wanted.iter().all(|&wanted| installed.lines().any(|line| line == wanted)) {
        return Ok(python);
    }
    writeln!(
        io::stderr(),
        "Installing {} in {}, once. It is a large download: --python PATH uses \
         an existing PyTorch, and --no-torch none.",
        wanted.join(" and "),
        folder.display()
    )?;
    let system = if cfg!(windows) { "python" } else { "python3" };
    complete("python -m venv", Command::new(system).args(["-m", "venv"]).arg(&folder))?;
    complete("pip install", Command::new(&python).args(["-m", "pip", "install"]).args(&wanted))?;
    fs::write(list, wanted.join("\n"))?;
    Ok(python)
}

/// The package with its version, as `requirements.txt` has it.
fn pinned(package: &str) -> Result<&'static str> {
    (REQUIREMENTS.lines().find(|line| line.split("==").next() == Some(package)))
        .with_context(|| format!("requirements.txt does not name {package}"))
}

fn complete(name: &str, command: &mut Command) -> Result<()> {
    let status =
        command.stdout(io::stderr()).status().with_context(|| format!("cannot run `{name}`"))?;
    ensure!(status.success(), "`{name}` failed ({status})");
    Ok(())
}

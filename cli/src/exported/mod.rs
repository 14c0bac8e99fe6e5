//! The commands for a model that `torch.export.save` wrote.

pub mod inspect;
pub mod run;
mod summary;
pub mod tensor_file;

use std::path::Path;

use anyhow::{Context, Result};
use burn_aten::export::Archive;

fn open(path: &Path) -> Result<Archive> {
    Archive::open(path).with_context(|| path.display().to_string())
}

//! Reads a text file that a person may have saved.

use std::{fs, path::Path};

use anyhow::{Result, ensure};

/// The text of a UTF-8 file, or of a UTF-16 one that has a byte-order mark. The mark is left out.
pub fn read(path: &Path) -> Result<String> {
    let bytes = fs::read(path)?;
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "it is not valid {}", encoding.name());
    Ok(text.into_owned())
}

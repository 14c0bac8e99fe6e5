//! The checks that every model's `config.json` gets.

use anyhow::{Result, ensure};
use serde_json::Value;

/// Far beyond any real model, and small enough that a product of two sizes cannot overflow.
const MAX_SIZE: usize = 1 << 30;

/// Refuses a model of another type, and a quantized one.
pub(crate) fn parse(text: &str, model_type: &str) -> Result<Value> {
    let json: Value = serde_json::from_str(text)?;
    let found = &json["model_type"];
    ensure!(
        found.as_str() == Some(model_type),
        "model_type must be {model_type:?}, but is {found}"
    );
    ensure!(json["quantization_config"].is_null(), "quantized models are not supported");
    Ok(json)
}

/// `name` is the size's key in the file.
pub(crate) fn check_size(name: &str, size: usize) -> Result<()> {
    ensure!((1..=MAX_SIZE).contains(&size), "{name} must be from 1 to 2^30, but is {size}");
    Ok(())
}

//! The index of a model that Hugging Face's libraries have saved in several files.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::{LIKELY_CAUSES, names};

/// The file that holds a tensor, and the tensor's name. `file` is the index, which lies at `path`.
pub fn find(path: &Path, file: File, name: Option<&str>) -> Result<(PathBuf, String)> {
    let index: Value = serde_json::from_reader(BufReader::new(file))
        .map_err(|error| anyhow!("the index is invalid: {error}\n{LIKELY_CAUSES}"))?;
    let shards = index["weight_map"].as_object().context("the index has no `weight_map`")?;
    let mut names = Vec::from_iter(shards.keys().cloned());
    let name = names.swap_remove(names::choose(&names, name)?);
    let shard = shards[&name].as_str().context("the index names no file for that tensor")?;
    Ok((path.with_file_name(shard), name))
}

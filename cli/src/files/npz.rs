//! NumPy's archives: a zip file with one `.npy` for each array.

use std::fs::File;
use std::io::{self, Read};

use anyhow::{Result, anyhow, ensure};
use zip::ZipArchive;

use super::{Header, LIKELY_CAUSES, check_length, names, npy};

/// Returns the header and its entry's number.
pub fn open(file: &File, name: Option<&str>) -> Result<(Header, usize)> {
    /// Deflate can do no better.
    const BEST_RATIO: u64 = 1032;
    let mut archive = ZipArchive::new(file).map_err(|error| anyhow!("{error}\n{LIKELY_CAUSES}"))?;
    let names = (0..archive.len()).filter_map(|entry| archive.name_for_index(entry));
    let names: Vec<_> =
        names.map(|name| name.strip_suffix(".npy").unwrap_or(name).to_owned()).collect();
    // As in NumPy, an array also goes by its entry's name.
    let is_known = name.is_some_and(|name| names.iter().any(|known| known == name));
    let name = name.map(|name| name.strip_suffix(".npy").filter(|_| !is_known).unwrap_or(name));
    let number = names::choose(&names, name)?;
    let entry = archive.by_index(number)?;
    let size = entry.size();
    ensure!(
        size / BEST_RATIO <= file.metadata()?.len(),
        "the archive is damaged: it cannot hold the {size} bytes that it claims"
    );
    let (header, bytes) = npy::read_header(entry)?;
    check_length(bytes, size.saturating_sub(header.data_start), "data")?;
    Ok((header, number))
}

pub fn read(file: &File, entry: usize, start: u64, data: &mut [u8]) -> Result<()> {
    let mut archive = ZipArchive::new(file)?;
    let mut entry = archive.by_index(entry)?;
    io::copy(&mut entry.by_ref().take(start), &mut io::sink())?;
    entry.read_exact(data)?;
    // Reading to the end compares the checksum.
    ensure!(entry.read(&mut [0])? == 0, "the archive is damaged: it holds more than it claims");
    Ok(())
}

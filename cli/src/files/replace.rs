//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// Writes a file beside `path`, then renames it. Links and permissions behave as in a plain write.
pub fn replace(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let path = link_target(path)?;
    let folder = path.parent().context("the path names no file")?;
    let mut draft = tempfile::Builder::new()
        .prefix(".tilewright")
        .make_in(folder, |at| File::create_new(at))?;
    if let Ok(old) = fs::metadata(&path) {
        ensure!(old.is_file(), "it is not a regular file");
        ensure!(!old.permissions().readonly(), "it is read-only");
        draft.as_file().set_permissions(old.permissions())?;
    }
    write(draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    draft.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}

/// Where a chain of links leads, whether or not anything is there yet.
fn link_target(path: &Path) -> Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    bail!("it is a loop of symbolic links")
}

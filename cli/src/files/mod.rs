//! Tensors in files. Opening one reads and checks its header; its data is read when there is a
//! place for it.

mod npy;
mod safetensors;

use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use crate::dtype::Dtype;

const _: () = assert!(cfg!(target_endian = "little"), "files are written as memory holds them");

/// `file.npy` or `file.safetensors:name`.
#[derive(Clone)]
pub struct Location {
    path: PathBuf,
    format: Format,
}

#[derive(Clone)]
enum Format {
    Npy,
    Safetensors { name: Option<String> },
}

/// What a file says about one tensor.
#[derive(Clone)]
pub struct Header {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    /// Whether the first dimension varies fastest.
    pub fortran_order: bool,
    big_endian: bool,
    data_start: u64,
}

/// An open file that is known to hold all of a tensor's data.
pub struct Source {
    pub header: Header,
    location: Location,
    file: File,
}

impl Location {
    pub fn open(&self) -> Result<Source> {
        let open = || -> Result<_> {
            let mut file = File::open(&self.path)?;
            let header = match &self.format {
                Format::Npy => npy::read_header(&mut file)?,
                Format::Safetensors { name } => {
                    safetensors::read_header(&mut file, name.as_deref())?
                }
            };
            Ok(Source { header, location: self.clone(), file })
        };
        open().with_context(|| format!("cannot read {self}"))
    }

    /// Writes a tensor, given in row-major order. The file appears whole or not at all.
    pub fn save(&self, dtype: Dtype, shape: &[usize], data: &[u8]) -> Result<()> {
        let saved = replace(&self.path, |file| match &self.format {
            Format::Npy => npy::write(file, dtype, shape, data),
            Format::Safetensors { name } => {
                let name = name.as_deref().unwrap_or("result");
                safetensors::check_replaceable(&self.path, name)?;
                safetensors::write(file, name, dtype, shape, data)
            }
        });
        saved.with_context(|| format!("cannot write {self}"))
    }
}

impl FromStr for Location {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        // Paths and tensor names may both hold colons.
        let (path, format) = match text.split_once(".safetensors:") {
            Some((stem, name)) => {
                (format!("{stem}.safetensors"), Format::Safetensors { name: Some(name.into()) })
            }
            None if text.ends_with(".safetensors") => {
                (text.into(), Format::Safetensors { name: None })
            }
            None if text.ends_with(".npy") => (text.into(), Format::Npy),
            None => bail!("expected FILE.npy or FILE.safetensors:NAME"),
        };
        Ok(Self { path: path.into(), format })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.format {
            Format::Safetensors { name: Some(name) } => {
                write!(f, "`{}:{name}`", self.path.display())
            }
            _ => write!(f, "`{}`", self.path.display()),
        }
    }
}

impl Source {
    /// Fills `data` with the tensor's elements, in the file's order and the machine's byte order.
    pub fn read_into(&mut self, data: &mut [u8]) -> Result<()> {
        self.file
            .seek(SeekFrom::Start(self.header.data_start))
            .and_then(|_| self.file.read_exact(data))
            .with_context(|| format!("cannot read {}", self.location))?;
        if self.header.big_endian {
            data.chunks_exact_mut(self.header.dtype.size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}

/// Refuses a file that ends before the `claimed` bytes that follow the place it has been read to.
fn check_remaining(file: &mut File, claimed: usize, what: &str) -> Result<()> {
    let held = file.metadata()?.len().saturating_sub(file.stream_position()?);
    ensure!(
        claimed as u64 <= held,
        "the file is truncated or damaged: it claims {claimed} bytes of {what}, but holds {held}"
    );
    Ok(())
}

/// Writes a file beside `path`, then renames it. Links and permissions behave as in a plain write.
fn replace(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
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

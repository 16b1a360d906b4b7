//! Tensors in files. Opening one reads and checks its header; its data is read when there is a
//! place for it.

mod names;
mod npy;
mod npz;
mod replace;
mod safetensors;
mod shards;

use std::fmt;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use self::replace::replace;
use crate::dtype::Dtype;

const _: () = assert!(cfg!(target_endian = "little"), "files are written as memory holds them");

/// `file.npy`, `file.npz:name`, `file.safetensors:name` or `file.safetensors.index.json:name`.
#[derive(Clone)]
pub struct Location {
    path: PathBuf,
    format: Format,
    name: Option<String>,
}

#[derive(Clone, Copy)]
enum Format {
    Npy,
    Npz,
    Safetensors,
    Shards,
}

const EXTENSIONS: [(&str, Format); 4] = [
    (".npy", Format::Npy),
    (".npz", Format::Npz),
    (".safetensors", Format::Safetensors),
    (".index.json", Format::Shards),
];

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
    /// Its entry, if the file is an archive.
    entry: Option<usize>,
}

impl Location {
    pub fn open(&self) -> Result<Source> {
        let open = || -> Result<_> {
            // Opening a pipe would wait for a writer.
            ensure!(
                fs::metadata(&self.path)?.is_file(),
                "it is not a regular file\nhelp: save what a pipe gives to a file first"
            );
            let (mut file, name) = (File::open(&self.path)?, self.name.as_deref());
            let (header, entry) = match self.format {
                Format::Npy => (npy::open(&mut file)?, None),
                Format::Npz => {
                    npz::open(&file, name).map(|(header, entry)| (header, Some(entry)))?
                }
                Format::Safetensors => (safetensors::read_header(&mut file, name)?, None),
                Format::Shards => {
                    let (path, name) = shards::find(&self.path, file, name)?;
                    return Self { path, format: Format::Safetensors, name: Some(name) }.open();
                }
            };
            Ok(Source { header, location: self.clone(), file, entry })
        };
        open().with_context(|| format!("cannot read {self}"))
    }

    /// Writes a tensor, given in row-major order. The file appears whole or not at all.
    pub fn save(&self, dtype: Dtype, shape: &[usize], data: &[u8]) -> Result<()> {
        let saved = replace(&self.path, |file| match self.format {
            Format::Npy => npy::check_replaceable(&self.path)
                .and_then(|()| npy::write(file, dtype, shape, data)),
            Format::Npz => bail!(
                "archives are only read\nhelp: write the result to FILE.npy or FILE.safetensors:NAME"
            ),
            Format::Shards => bail!(
                "sharded models are only read\nhelp: write the result to FILE.npy or FILE.safetensors:NAME"
            ),
            Format::Safetensors => {
                let name = self.name.as_deref().unwrap_or("result");
                let notes = safetensors::notes_to_keep(&self.path, name)?;
                safetensors::write(file, name, dtype, shape, data, notes)
            }
        });
        saved.with_context(|| format!("cannot write {self}"))
    }
}

impl FromStr for Location {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        // Paths and tensor names may both hold colons and extensions. The first file with a name is meant.
        let named = EXTENSIONS[1..].iter().filter_map(|&(extension, format)| {
            Some((lower.find(&format!("{extension}:"))? + extension.len(), format))
        });
        let bare = EXTENSIONS.iter().find(|(extension, _)| lower.ends_with(extension));
        let bare = bare.map(|&(_, format)| (text.len(), format));
        let (end, format) = match (named.min_by_key(|&(end, _)| end), bare) {
            (Some(_), Some(bare)) if Path::new(text).exists() => bare,
            (Some(named), _) => named,
            (None, Some(bare)) => bare,
            (None, None) => bail!(
                "expected FILE.npy, FILE.npz[:NAME] or FILE.safetensors[:NAME]; save what a pipe gives to such a file first"
            ),
        };
        let (path, name) = (&text[..end], text.get(end + 1..).unwrap_or(""));
        Ok(Self { path: path.into(), format, name: (!name.is_empty()).then(|| name.into()) })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "`{}:{name}`", self.path.display()),
            None => write!(f, "`{}`", self.path.display()),
        }
    }
}

impl Source {
    /// Fills `data` with the tensor's elements, in the file's order and the machine's byte order.
    pub fn read_into(&mut self, data: &mut [u8]) -> Result<()> {
        let start = self.header.data_start;
        let outcome = match self.entry {
            Some(entry) => npz::read(&self.file, entry, start, data),
            None => self
                .file
                .seek(SeekFrom::Start(start))
                .and_then(|_| self.file.read_exact(data))
                .map_err(Into::into),
        };
        outcome.with_context(|| format!("cannot read {}", self.location))?;
        if self.header.big_endian {
            data.chunks_exact_mut(self.header.dtype.size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}

/// For a file that does not even begin as its name promises.
const LIKELY_CAUSES: &str = "help: it may be a Git LFS pointer (run `git lfs pull`), a download that failed, or \
                             another format under this name, such as `torch.save`'s";

/// Refuses a file that does not hold just the bytes that its header claims.
fn check_length(claimed: usize, held: u64, what: &str) -> Result<()> {
    ensure!(
        claimed as u64 <= held,
        "the file is truncated or damaged: it claims {claimed} bytes of {what}, but holds {held}"
    );
    ensure!(
        claimed as u64 == held,
        "the file's length disagrees with its header: it claims {claimed} bytes of {what}, but holds {held}\n\
         help: a download that was resumed may have been appended to; fetch it again"
    );
    Ok(())
}

/// The bytes after the place that a file has been read to.
fn remaining(file: &mut File) -> Result<u64> {
    Ok(file.metadata()?.len().saturating_sub(file.stream_position()?))
}

//! Hugging Face's format: the header's length, the header as JSON, then every tensor's data.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use safetensors::Dtype as Code;
use safetensors::tensor::{Metadata, TensorView};

use super::{Header, LIKELY_CAUSES, check_length, names, remaining};
use crate::dtype::Dtype;

const CODES: [(Dtype, Code); 13] = [
    (Dtype::Bool, Code::BOOL),
    (Dtype::F16, Code::F16),
    (Dtype::Bf16, Code::BF16),
    (Dtype::F32, Code::F32),
    (Dtype::F64, Code::F64),
    (Dtype::I8, Code::I8),
    (Dtype::I16, Code::I16),
    (Dtype::I32, Code::I32),
    (Dtype::I64, Code::I64),
    (Dtype::U8, Code::U8),
    (Dtype::U16, Code::U16),
    (Dtype::U32, Code::U32),
    (Dtype::U64, Code::U64),
];

pub fn read_header(file: &mut File, name: Option<&str>) -> Result<Header> {
    let contents = read_contents(file)?;
    let names = contents.offset_keys();
    let info =
        contents.info(&names[names::choose(&names, name)?]).context("the header is invalid")?;
    let &(dtype, _) = CODES.iter().find(|entry| entry.1 == info.dtype).with_context(|| {
        let supported = CODES.map(|(dtype, _)| dtype.to_string()).join(", ");
        format!("unsupported dtype {}; the types are {supported}", info.dtype)
    })?;
    let data_start = file.stream_position()? + info.data_offsets.0 as u64;
    let shape = info.shape.clone();
    Ok(Header { dtype, shape, fortran_order: false, big_endian: false, data_start })
}

/// Reads up to the data. The library's own reader wants the whole file in memory.
fn read_contents(file: &mut File) -> Result<Metadata> {
    let mut length = [0; 8];
    file.read_exact(&mut length)
        .map_err(|_| anyhow!("the file is truncated: it ends within its header"))?;
    let (length, held) = (u64::from_le_bytes(length), remaining(file)?);
    ensure!(
        length <= held,
        "the file is truncated or damaged: it claims {length} bytes of header, but holds {held}\n{LIKELY_CAUSES}"
    );
    let contents: Metadata = serde_json::from_reader(BufReader::new(Read::take(&*file, length)))
        .map_err(|error| anyhow!("the header is invalid: {error}\n{LIKELY_CAUSES}"))?;
    check_length(contents.data_len(), held - length, "data")?;
    Ok(contents)
}

/// A file's `__metadata__`.
type Notes = Option<HashMap<String, String>>;

/// Refuses to write `name` over a file that may hold other tensors, such as the model that it came from.
pub fn notes_to_keep(path: &Path, name: &str) -> Result<Notes> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let contents = (remaining(&mut file)? > 0).then(|| read_contents(&mut file)).transpose().map_err(|error| {
        let cause = error.to_string();
        anyhow!(
            "the file cannot be read, so what it holds might be lost: {}\nhelp: write to a new file, or remove this one first",
            cause.lines().next().unwrap_or("")
        )
    })?;
    let mut others = contents.iter().flat_map(Metadata::offset_keys).filter(|other| other != name);
    if let Some(other) = others.next() {
        bail!(
            "the file holds other tensors, such as `{other}`, which would be lost\n\
             help: write to a new file, or remove this one first"
        );
    }
    Ok(contents.as_ref().and_then(|contents| contents.metadata().clone()))
}

pub fn write(
    file: &mut File,
    name: &str,
    dtype: Dtype,
    shape: &[usize],
    data: &[u8],
    notes: Notes,
) -> Result<()> {
    ensure!(name != "__metadata__", "the format reserves that name");
    let &(_, code) = CODES.iter().find(|entry| entry.0 == dtype).expect("every type has a code");
    let tensor = TensorView::new(code, shape.to_vec(), data)?;
    Vec::<u8>::new()
        .try_reserve_exact(data.len())
        .context("cannot get the memory for a copy of the result")?;
    Ok(file.write_all(&safetensors::serialize([(name, tensor)], notes)?)?)
}

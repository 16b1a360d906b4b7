//! Hugging Face's format: the header's length, the header as JSON, then every tensor's data.

use std::fs::File;
use std::io::{BufReader, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use safetensors::Dtype as Code;
use safetensors::tensor::{Metadata, TensorView};

use super::{Header, check_remaining};
use crate::dtype::Dtype;

const CODES: [(Dtype, Code); 12] = [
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
    let Some(info) = name.and_then(|name| contents.info(name)) else {
        let cause = name.map_or("name a tensor, as in FILE.safetensors:NAME".into(), |name| {
            format!("there is no tensor `{name}`")
        });
        bail!("{cause}; the file holds {}", listing(contents.offset_keys()));
    };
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
    check_remaining(file, length.len(), "header")?;
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    check_remaining(file, length.try_into()?, "header")?;
    let contents: Metadata = serde_json::from_reader(BufReader::new(Read::take(&*file, length)))
        .context("the header is invalid")?;
    check_remaining(file, contents.data_len(), "data")?;
    Ok(contents)
}

fn listing(mut names: Vec<String>) -> String {
    names.sort();
    match names.len() {
        0 => "no tensors".into(),
        1 => format!("only `{}`", names[0]),
        count => format!("these {count}:\n  {}", names.join("\n  ")),
    }
}

/// Refuses to write `name` over a file with other tensors, such as the model that it came from.
pub fn check_replaceable(path: &Path, name: &str) -> Result<()> {
    let contents = File::open(path).ok().and_then(|mut file| read_contents(&mut file).ok());
    let mut others = contents.iter().flat_map(Metadata::offset_keys).filter(|other| other != name);
    if let Some(other) = others.next() {
        bail!(
            "the file holds other tensors, such as `{other}`, which would be lost\n\
             help: write to a new file, or remove this one first"
        );
    }
    Ok(())
}

pub fn write(
    file: &mut File,
    name: &str,
    dtype: Dtype,
    shape: &[usize],
    data: &[u8],
) -> Result<()> {
    ensure!(name != "__metadata__", "the format reserves that name");
    let &(_, code) = CODES.iter().find(|entry| entry.0 == dtype).expect("every type has a code");
    let tensor = TensorView::new(code, shape.to_vec(), data)?;
    Ok(file.write_all(&safetensors::serialize([(name, tensor)], None)?)?)
}
